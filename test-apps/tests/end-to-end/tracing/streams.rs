//! What HIP's table tells beyond a call's name: streams, graphs, sizes and results.

use std::collections::{BTreeMap, BTreeSet};

use super::Traced;
use crate::harness::*;

const MIB: u64 = 1 << 20;
const INVALID_DEVICE: u32 = 101;

fn run(bed: &Bed) -> Traced {
    let program = bed.hip_program("streams", &["-pthread"]);
    let output = bed.profile(&["--runtime-trace"], program).run().success();
    assert_eq!(output.stdout, "PASS\n");
    let mut traced = Traced::read(bed);
    let kernels = &traced.capture.catalog.kernels;
    traced
        .dispatches
        .retain(|dispatch| kernels[&dispatch.kernel_id].symbol.starts_with(b"_Z2at"));
    traced
}

#[apply(on_runtimes)]
#[runtimes(rocm_6_3, rocm_7)]
fn each_kernel_and_copy_has_its_stream_and_each_node_its_graph(bed: &Bed) {
    let traced = run(bed);
    let (nodes, others): (Vec<_>, Vec<_>) = traced
        .dispatches
        .iter()
        .partition(|kernel| kernel.graph_id != 0);
    let places = |kernel: &&hsaprof_capture::Dispatch| (kernel.grid_size[0], kernel.stream_id);
    let own_stream = (1..=8).map(|place| (place, place));
    let expected = own_stream.chain([(11, 9), (12, 10), (13, 11), (14, 12), (21, 3)]);
    assert_eq!(
        others.iter().map(places).collect::<Vec<_>>(),
        expected.collect::<Vec<_>>()
    );
    assert!(others.iter().all(|kernel| kernel.graph_node == 0));

    let large = traced.copies.iter().filter(|copy| copy.bytes > MIB);
    let copies: BTreeMap<_, _> = large
        .map(|copy| (copy.bytes - MIB, copy.stream_id.into()))
        .collect();
    assert_eq!(
        copies,
        (1..=8)
            .map(|place| (place, place))
            .chain([(11, 9)])
            .collect()
    );

    // A node is the same kernel in each of its graph's three launches.
    assert_eq!(nodes.len(), 24);
    let mut kernels = BTreeMap::<_, BTreeSet<_>>::new();
    for node in nodes {
        assert_eq!(node.stream_id, 3 + node.graph_id);
        kernels
            .entry((node.graph_id, node.graph_node))
            .or_default()
            .insert(node.grid_size[0]);
    }
    let all_nodes = [1, 2]
        .into_iter()
        .flat_map(|graph| (1..=4).map(move |node| (graph, node)));
    assert!(kernels.keys().copied().eq(all_nodes), "{kernels:?}");
    assert!(
        kernels.values().all(|places| places.len() == 1),
        "{kernels:?}"
    );

    let sql = "SELECT count(DISTINCT stream_id), count(graph_node_id), sum(stream_id IS NULL) \
               FROM kernels WHERE name LIKE 'at(%'";
    let rows = bed
        .hsaprof(&["query", "out", "--sql", sql])
        .run()
        .success()
        .stdout;
    assert!(rows.ends_with("\n12,24,0\n"), "{rows}");
}

#[apply(on_runtimes)]
#[runtimes(rocm_6_3, rocm_7)]
fn calls_have_their_durations_results_and_arguments(bed: &Bed) {
    let traced = run(bed);
    let calls = |name: &str| -> Vec<_> {
        let all = traced
            .calls
            .values()
            .filter(|call| traced.function(call.correlation_id) == name);
        all.map(|call| (call.result, call.stream_id, call.graph_id, call.bytes))
            .collect()
    };
    assert!(
        traced
            .calls
            .values()
            .all(|call| call.start_ns < call.end_ns)
    );
    // The first is the call that starts HIP.
    assert_eq!(calls("hipMalloc"), [(Some(0), 0, 0, Some(2 * MIB))]);
    assert_eq!(calls("hipMemcpyAsync")[4], (Some(0), 5, 0, Some(MIB + 5)));
    assert_eq!(calls("hipGraphLaunch")[3], (Some(0), 5, 2, None));
    assert_eq!(calls("hipSetDevice"), [(Some(INVALID_DEVICE), 0, 0, None)]);
    assert_eq!(calls("hipCreateChannelDesc"), [(None, 0, 0, None)]);
}

#[apply(on_both_runtimes)]
fn without_hips_table_a_stream_is_null(bed: &Bed) {
    let option = if bed.rocm.release() < (6, 1) {
        "--runtime-trace"
    } else {
        "--kernel-trace"
    };
    bed.profile(&[option], bed.hip_program("launch_loop", &[]))
        .arg("2")
        .run()
        .success();
    let sql = "SELECT count(*), count(stream_id), count(graph_exec_id) FROM kernels";
    let rows = bed
        .hsaprof(&["query", "out", "--sql", sql])
        .run()
        .success()
        .stdout;
    assert!(rows.ends_with("\n3,0,0\n"), "{rows}");
}
