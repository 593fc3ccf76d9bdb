//! Segments on a made-up clock: what is kept, and what readers and followers make of it.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use hsaprof_capture::flight::{Followed, Follower, Rotation};
use hsaprof_capture::{Counts, Dispatch, Encoder, End, Kernel, Process, Record, file_header, read};
use tempfile::TempDir;

const SECOND_NS: u64 = 1_000_000_000;

/// Writes as the library does.
struct Recorder {
    directory: TempDir,
    head: PathBuf,
    file: File,
    rotation: Rotation,
    counts: Counts,
    now_ns: u64,
}

impl Recorder {
    fn new(keep: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let head = directory.path().join("host-1.hsaprof");
        let process = Process {
            capture_id: 7,
            ..Process::default()
        };
        let mut recorder = Self {
            file: File::create(&head).unwrap(),
            rotation: Rotation::new(keep.parse().unwrap(), &head, &process),
            counts: Counts::default(),
            now_ns: 0,
            head,
            directory,
        };
        let kernel = Kernel {
            id: 1,
            symbol: "add".into(),
            ..Kernel::default()
        };
        let mut encoder = Encoder::default();
        for record in [Record::from(process), kernel.into()] {
            recorder.rotation.record(&record);
            encoder.record(&record);
        }
        let opening = [&file_header(), encoder.finish()].concat();
        recorder.file.write_all(&opening).unwrap();
        recorder
    }

    fn next_dispatch(&mut self) -> Dispatch {
        let dispatch = Dispatch {
            id: self.counts.seen,
            kernel_id: 1,
            begin_ns: self.now_ns,
            end_ns: self.now_ns + 10,
            ..Dispatch::default()
        };
        self.counts.seen += 1;
        self.rotation.dispatch(&dispatch);
        dispatch
    }

    /// Each second has one dispatch, which is only counted if it `is_paused`.
    fn run(&mut self, seconds: u64, is_paused: bool) {
        for _ in 0..seconds {
            self.now_ns += SECOND_NS;
            let mut encoder = Encoder::default();
            if is_paused {
                self.counts.seen += 1;
                self.counts.filtered += 1;
            } else {
                encoder.dispatch(&self.next_dispatch());
            }
            encoder.record(&self.counts.into());
            self.file.write_all(encoder.finish()).unwrap();
            let length = self.file.metadata().unwrap().len();
            if self.rotation.is_due(length, self.now_ns) {
                (self.file, _) = self
                    .rotation
                    .rotate(length, self.counts, self.now_ns)
                    .unwrap();
            }
        }
    }

    fn bytes(&self) -> u64 {
        let files = fs::read_dir(&self.directory).unwrap();
        files
            .map(|file| file.unwrap().metadata().unwrap().len())
            .sum()
    }
}

#[test]
fn a_time_keeps_at_least_that_and_at_most_a_quarter_more() {
    let mut recorder = Recorder::new("80s");
    recorder.run(100, false);
    for _ in 0..25 {
        recorder.run(1, false);
        let capture = read(&recorder.head, |_, _| {}).unwrap();
        assert!(
            (80..=100).contains(&capture.finished),
            "{}",
            capture.finished
        );
        assert_eq!(capture.finished + capture.aged_out, recorder.counts.seen);
        let totals = capture.late_start.unwrap().kernels[0];
        assert_eq!(
            (totals.total_ns, totals.min_ns),
            (10 * capture.aged_out, 10)
        );
    }
}

#[test]
fn a_long_pause_pushes_nothing_out_and_stays_within_the_size() {
    let mut recorder = Recorder::new("1h,64K");
    recorder.run(500, false);
    recorder.run(10_000, true);
    let capture = read(&recorder.head, |_, _| {}).unwrap();
    assert_eq!(
        (capture.finished, capture.filtered, capture.missing()),
        (500, 10_000, 0)
    );
    assert!(recorder.bytes() <= 64 << 10);
}

#[test]
fn a_dispatch_that_could_not_be_written_is_in_no_total() {
    let mut recorder = Recorder::new("8s");
    recorder.run(3, false);
    recorder.next_dispatch();
    recorder.counts.dropped += 1;
    recorder.rotation.note_failed_write();
    recorder.run(30, false);
    let capture = read(&recorder.head, |_, _| {}).unwrap();
    assert_eq!(
        (capture.finished + capture.aged_out, capture.seen),
        (33, 34)
    );
}

#[test]
fn a_follower_gets_each_record_once_or_else_its_totals() {
    let mut recorder = Recorder::new("1000s,64K");
    let mut follower = Follower::open(&recorder.head, 0).unwrap();
    let (mut read, mut counted, mut definitions) = (0, 0, 0);
    let mut poll = || {
        let take = |_: &_, followed: Followed| match followed {
            Followed::Segment(segment) => counted = segment.earlier_dispatches(),
            Followed::Dispatch(_) => (read, counted) = (read + 1, counted + 1),
            Followed::Definition(_) => definitions += 1,
            _ => {}
        };
        follower.poll(take).unwrap();
        (read, counted, definitions)
    };
    recorder.run(300, false);
    assert_eq!(poll(), (300, 300, 1));
    // The head that it holds is replaced, without records, by one with the same number.
    recorder.run(300, true);
    assert_eq!(poll(), (300, 300, 1));
    recorder.run(300, true);
    recorder.run(300, false);
    assert_eq!(poll(), (600, 600, 1));
    recorder.run(5000, false);
    assert!(matches!(poll(), (..2000, 5600, 1)));
}

#[test]
fn symbols_that_follow_the_end_leave_a_capture_ended() {
    let mut encoder = Encoder::default();
    let symbols = hsaprof_capture::stacks::SymbolSearch::default();
    for record in [
        Process::default().into(),
        End::default().into(),
        symbols.into(),
    ] {
        encoder.record(&record);
    }
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    fs::write(&path, [&file_header(), encoder.finish()].concat()).unwrap();
    let mut follower = Follower::open(&path, 0).unwrap();
    follower.poll(|_, _| {}).unwrap();
    assert!(follower.end.is_some() && follower.catalog.stacks.search.is_some());
}
