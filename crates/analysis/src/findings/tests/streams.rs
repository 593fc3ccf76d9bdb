//! Captures, whose records come one at a time and not quite in order.

use hsaprof_capture::tracing::{self, Event, Pause};
use hsaprof_capture::{self as capture, Counts, Encoder, End, Record};
use hsaprof_trace::{Context, read};

use super::*;
use crate::Stats;

#[derive(Default)]
struct Writer {
    encoder: Encoder,
    id: u64,
}

impl Writer {
    fn kernel(&mut self, begin_ns: u64, ns: u64) {
        self.encoder.dispatch(&capture::Dispatch {
            id: self.id,
            kernel_id: 1,
            begin_ns,
            end_ns: begin_ns + ns,
            grid_size: [256, 256, 4],
            workgroup_size: [16, 16, 1],
            group_segment_size: 40 << 10,
            ..Default::default()
        });
        self.id += 1;
    }

    /// Kernels of 1 ms, every 2 ms.
    fn half_idle(&mut self, count: u64) {
        (0..count).for_each(|step| self.kernel(MS + step * 2 * MS, MS));
    }
}

/// What streaming the capture finds, and what loading it does.
fn read_both_ways(write: impl FnOnce(&mut Writer)) -> (Stats, Vec<Finding>) {
    let gpu = capture::Agent {
        is_gpu: true,
        name: "gfx90a".into(),
        compute_units: 110,
        ..Default::default()
    };
    let kernel = capture::Kernel {
        id: 1,
        symbol: b"_Z4stepv.kd".into(),
        arch_vgprs: 32,
        ..Default::default()
    };
    let (process, queue) = (capture::Process::default(), capture::Queue::default());
    let mut writer = Writer::default();
    for record in [process.into(), gpu.into(), queue.into(), kernel.into()] {
        writer.encoder.record(&record);
    }
    write(&mut writer);
    writer.encoder.record(&End::default().into());
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        [&capture::file_header(), writer.encoder.finish()].concat(),
    )
    .unwrap();

    let mut collector = crate::Collector::default();
    collector.add_capture(file.path(), |_, _| {}).unwrap();
    let trace = read::read(&[file.path()], &Context::default()).unwrap();
    (collector.finish(), findings(&trace.processes))
}

fn idle_ms(stats: &Stats) -> Option<u64> {
    let idle = stats.findings.iter().find(|it| it.kind == Kind::Idle);
    idle.map(|it| it.saving_ns / MS)
}

#[test]
fn a_stream_longer_than_the_window_gives_what_the_loaded_trace_does() {
    let (stats, loaded) = read_both_ways(|it| {
        it.half_idle(20_000);
        // A kernel and a copy that end late, and cover 1,000 and 10 gaps.
        it.kernel(37_001 * MS, 2000 * MS);
        it.encoder.event(&Event::Call(tracing::Call {
            end_ns: 40_000 * MS,
            ..Default::default()
        }));
        it.encoder.event(&Event::Marker(tracing::Marker {
            text: "epoch".into(),
            duration_ns: 40_000 * MS,
            ..Default::default()
        }));
        it.encoder.event(&Event::MemoryCopy(tracing::MemoryCopy {
            start_ns: 36_001 * MS,
            duration_ns: 20 * MS,
            ..Default::default()
        }));
    });
    assert_eq!(kinds(&loaded), [Kind::Idle, Kind::Occupancy]);
    assert_eq!(idle_ms(&stats), Some(19_999 - 1010));
    assert_eq!(format!("{:?}", stats.findings), format!("{loaded:?}"));
    assert!(stats.finding_limits.is_empty());
    assert_says(&loaded[0], "Of the 4,096 longest gaps");
    assert_says(&loaded[0], "100% of it falls in the range \"epoch\"");
}

#[test]
fn gaps_that_a_very_late_kernel_may_cover_are_not_claimed() {
    let (stats, _) = read_both_ways(|it| {
        it.half_idle(20_000);
        it.kernel(MS, 40_000 * MS);
    });
    assert_eq!(idle_ms(&stats), None);
    assert!(stats.finding_limits[0].contains("out of order"));
}

#[test]
fn dispatches_that_were_dropped_or_paused_leave_no_idle_time() {
    let (stats, _) = read_both_ways(|it| {
        it.half_idle(100);
        it.encoder.record(&Record::from(Counts {
            seen: 101,
            recorded: 100,
            dropped: 1,
            ..Default::default()
        }));
    });
    assert_eq!(kinds(&stats.findings), [Kind::Occupancy]);
    assert!(stats.finding_limits[0].contains("dispatches are missing"));

    let (stats, _) = read_both_ways(|it| {
        it.half_idle(100);
        let (start_ns, end_ns) = (300 * MS, 9000 * MS);
        it.encoder.event(&Event::Pause(Pause { start_ns, end_ns }));
        it.kernel(9001 * MS, MS);
    });
    assert_eq!(idle_ms(&stats), Some(99));
}
