//! RCCL's calls, on a stand-in. `ci/real-programs.sh` runs the real one.

use std::fs;

use hsaprof_capture::tracing::CollectiveKind::{AllReduce, Recv, Send};

use super::*;

#[apply(on_both_runtimes)]
fn a_communicator_that_does_not_block_keeps_its_operations_and_is_never_asked_too_soon(bed: &Bed) {
    let library = bed.path("librccl.so.1");
    fs::copy(bed.c_program("fake_rccl", &["-shared", "-fPIC"]), &library).unwrap();
    let program = bed.c_program("fake_rccl", &["-DPROGRAM", "-lhsa-runtime64", "-ldl"]);
    bed.profile(&["--rccl-trace"], program)
        .arg(library)
        .run()
        .success();

    let mut parts = Vec::new();
    let visit = |_: &_, event: &Event| {
        if let Event::Collective(part) = event {
            parts.push(*part);
        }
    };
    read_traced(&Profile::files(bed, ".hsaprof")[0], |_, _| {}, visit).unwrap();
    let found = parts.iter().map(|part| {
        let is_world = part.communicator == parts[0].communicator;
        (part.kind(), is_world, part.rank, part.peer, part.sequence)
    });
    assert_eq!(
        found.collect::<Vec<_>>(),
        [
            (AllReduce, true, 0, None, 1),
            (AllReduce, false, 0, None, 1),
            (Send, true, 0, Some(1), 1),
            (AllReduce, true, 1, None, 1),
            (AllReduce, false, 1, None, 1),
            (Recv, true, 1, Some(0), 1),
        ]
    );
    assert_eq!(parts[1].communicator, parts[4].communicator);
}
