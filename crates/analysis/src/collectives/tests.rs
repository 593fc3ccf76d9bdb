use hsaprof_model::{Collective, Recording};

use crate::script::*;

/// One of two ranks. Each of its kernels has a duration, and the bytes of the all-reduces in it.
fn rank(rank: u32, has_sequences: bool, kernels: &[(u64, &[u64])]) -> Recording {
    let mut sequence = 0;
    let run = script(|script| {
        // The hosts' clocks differ.
        script.wait(u64::from(rank) * 777 * MS);
        for (correlation_id, &(ns, sizes)) in (1..).zip(kernels) {
            script
                .run(kernel("ncclDevKernel_Generic", ns))
                .last()
                .correlation_id = correlation_id;
            for &bytes in sizes {
                sequence += 1;
                let strings = &mut script.process.catalog.strings;
                let collective = Collective {
                    operation: strings.intern(["ncclAllReduce", "allreduce"][rank as usize]),
                    communicator: strings.intern("world"),
                    bytes: Some(bytes),
                    rank: Some(rank),
                    ranks: Some(2),
                    sequence: has_sequences.then_some(sequence),
                    correlation_id,
                    ..Collective::default()
                };
                script.process.push(collective);
            }
        }
    });
    run.process
}

#[test]
fn the_shortest_kernel_moves_the_data_and_the_others_wait_for_its_rank() {
    for has_sequences in [true, false] {
        let early = rank(0, has_sequences, &[(9 * US, &[4000]), (US, &[4000])]);
        let late = rank(1, has_sequences, &[(US, &[4000]), (5 * US, &[4000])]);
        let [row] = &stats([&early, &late]).collectives[..] else {
            panic!("not one row")
        };
        assert_eq!(
            (&*row.operation, row.ranks, row.bytes),
            ("AllReduce", Some(2), Some(4000))
        );
        assert_eq!((row.calls, row.matched, row.total_ns), (4, 4, 16 * US));
        assert_eq!(
            (row.waiting_ns, row.moving_ns, row.last_rank),
            (Some(12 * US), Some(4 * US), Some(1))
        );
        assert_eq!(
            (row.bus_bytes_per_second, row.moving_bus_bytes_per_second),
            (Some(1e9), Some(4e9))
        );
    }
}

#[test]
fn a_group_shares_its_kernel_by_bytes() {
    let rows = stats([&rank(0, true, &[(8 * US, &[1000, 3000])])]).collectives;
    let times: Vec<_> = rows
        .iter()
        .map(|row| (row.bytes, row.total_ns, row.waiting_ns))
        .collect();
    assert_eq!(
        times,
        [(Some(3000), 6 * US, None), (Some(1000), 2 * US, None)]
    );
}

#[test]
fn calls_that_differ_or_come_twice_are_not_matched() {
    let (small, large) = (
        rank(0, false, &[(US, &[8])]),
        rank(1, false, &[(US, &[16])]),
    );
    for ranks in [[&small, &large], [&small, &small]] {
        let rows = stats(ranks).collectives;
        assert_eq!(
            rows.iter()
                .map(|row| [row.calls, row.matched])
                .fold([0, 0], |a, b| [a[0] + b[0], a[1] + b[1]]),
            [2, 0]
        );
    }
}

/// One of three ranks. Each kernel has a duration, and operations of 4,000 bytes with their peers.
fn stage(rank: u32, kernels: &[(u64, &[(&str, u32)])]) -> Recording {
    let run = script(|script| {
        for (correlation_id, &(ns, operations)) in (1..).zip(kernels) {
            let dispatch = script.run(kernel("ncclDevKernel_Generic", ns)).last();
            dispatch.correlation_id = correlation_id;
            for &(operation, peer) in operations {
                let collective = Collective {
                    operation: script.process.catalog.strings.intern(operation),
                    bytes: Some(4000),
                    rank: Some(rank),
                    ranks: Some(3),
                    peer: Some(peer),
                    correlation_id,
                    ..Collective::default()
                };
                script.process.push(collective);
            }
        }
    });
    run.process
}

#[test]
fn a_receive_waits_for_the_send_of_its_own_peer() {
    // Rank 1 receives in another order than the others send, and nobody receives its send.
    let middle = [
        (US, &[("recv", 2)][..]),
        (9 * US, &[("recv", 0)]),
        (US, &[("send", 0)]),
    ];
    let stages = [
        stage(0, &[(2 * US, &[("send", 1)])]),
        stage(1, &middle),
        stage(2, &[(US, &[("send", 1)])]),
    ];
    let rows = stats(&stages).collectives;
    let found: Vec<_> = rows
        .iter()
        .map(|row| (&*row.operation, row.matched, row.waiting_ns, row.last_rank))
        .collect();
    assert_eq!(
        found,
        [
            ("Recv", 2, Some(7 * US), Some(0)),
            ("Send", 2, Some(0), None)
        ]
    );
}

#[test]
fn a_send_beside_a_receive_shares_the_time_but_keeps_its_bandwidth() {
    let stages = [
        stage(0, &[(2 * US, &[("send", 1)])]),
        stage(1, &[(2 * US, &[("recv", 0), ("send", 2)])]),
        stage(2, &[(2 * US, &[("recv", 1)])]),
    ];
    let rows = stats(&stages).collectives;
    assert_eq!(rows.len(), 2);
    for row in rows {
        assert_eq!(
            (row.total_ns, row.matched, row.waiting_ns),
            (3 * US, 2, Some(0))
        );
        assert_eq!(row.bus_bytes_per_second, Some(2e9));
    }
}

#[test]
fn a_real_trace_of_one_rank_has_its_bandwidths() {
    let Some(processes) = read_shared("recordings/timelines/resnet_act_checkpoint.json.gz") else {
        return;
    };
    let stats = stats(&processes);
    let rows = &stats.collectives;
    // Five more of RCCL's kernels were launched before the trace began, and name no operation.
    assert_eq!(rows.iter().map(|row| row.calls).sum::<u64>(), 12);
    assert_eq!(rows.iter().map(|row| row.total_ns).sum::<u64>(), 47_200_310);
    let largest = rows.iter().max_by_key(|row| row.bytes).unwrap();
    assert_eq!(
        (&*largest.operation, largest.ranks, largest.bytes),
        ("AllReduce", Some(8), Some(2 * 8_816_192))
    );
    let expected = 1e9 * 1.75 * (2 * 8_816_192 * largest.calls) as f64 / largest.total_ns as f64;
    assert!((largest.bus_bytes_per_second.unwrap() / expected - 1.0).abs() < 1e-9);
    assert_eq!(largest.waiting_ns, None);
}
