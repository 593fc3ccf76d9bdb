//! Jobs of several processes.

use super::*;

const ALL_REDUCE: &str = "ncclDevKernel_Generic(ncclDevComm*)";

/// Ten steps on each rank, which computes, idles and communicates for these milliseconds.
fn job(steps: &[[u64; 3]]) -> Vec<Recording> {
    let rank = |(rank, &[computes, idles, communicates]): (u32, &[u64; 3])| {
        let mut run = script(|run| {
            run.repeat(10, |run| {
                run.run(kernel("step", computes * MS)).wait(idles * MS);
                match communicates {
                    0 => run,
                    _ => run.run(kernel(ALL_REDUCE, communicates * MS)),
                }
            });
        });
        let process = &mut run.process.catalog.process;
        (process.rank, process.pid) = (Some(rank), 100 + rank);
        run.process
    };
    (0..).zip(steps).map(rank).collect()
}

fn lag(job: &[Recording]) -> Option<Finding> {
    findings(job)
        .into_iter()
        .find(|finding| finding.kind == Kind::LaggingRank)
}

#[test]
fn a_rank_that_computes_longer_lags() {
    let mut ranks = job(&[[10, 0, 0], [10, 0, 0], [14, 0, 0], [11, 0, 0]]);
    let finding = lag(&ranks).unwrap();
    assert_eq!((finding.saving_ns, finding.pid), (40 * MS, 102));
    assert_says(&finding, "Rank 2 computes 40% longer");
    assert_says(
        &finding,
        "10 calls of 14.00 ms, against 10 calls of 10.00 ms",
    );

    ranks[3].catalog.process.rank = Some(0);
    assert!(lag(&ranks).is_none(), "two jobs are not one");
    ranks
        .iter_mut()
        .for_each(|rank| rank.catalog.process.rank = None);
    assert!(lag(&ranks).is_none(), "nothing ties these processes");
    assert!(lag(&job(&[[20, 0, 0], [21, 0, 0], [22, 0, 0]])).is_none());
}

#[test]
fn the_rank_that_waits_least_in_collectives_lags() {
    let mut ranks = job(&[[10, 5, 1], [10, 0, 6], [10, 0, 6]]);
    let finding = lag(&ranks).unwrap();
    assert_eq!(finding.saving_ns, 50 * MS);
    assert_says(&finding, "Rank 0 comes late");
    ranks
        .iter_mut()
        .for_each(|rank| rank.catalog.process.rank = None);
    assert_says(&lag(&ranks).unwrap(), "GPU 0 of pid 100 comes late");
    assert!(lag(&job(&[[10, 1, 5], [10, 0, 6], [10, 0, 6]])).is_none());
}

#[test]
fn collectives_that_run_alone_are_told_once_for_all_ranks() {
    let found = findings(&job(&[[10, 0, 10]; 3]));
    assert_eq!(kinds(&found), [Kind::Communication]);
    assert_eq!(found[0].saving_ns, 100 * MS);
    assert_says(&found[0], "The same holds for 2 other GPUs or processes");

    let hidden = script(|run| {
        run.run(kernel("step", 10 * MS)).now -= 10 * MS;
        run.run(kernel(ALL_REDUCE, 10 * MS));
    });
    assert_eq!(hidden.kinds(), []);
    assert_eq!(kinds(&findings(&job(&[[10, 0, 1]; 3]))), []);
}
