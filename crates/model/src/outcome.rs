//! How a process's recording ended, and what it lacks.

use crate::Span;

/// What is known of a process after its last record. The counts are of the whole process, even
/// where a window is cut from it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub ending: Ending,
    /// Part of its input is cut off or unreadable.
    pub is_damaged: bool,
    /// Kernels ran that are in none of the counts.
    pub has_gap: bool,
    /// From the profiler's start to its end. Empty if the input does not say.
    pub lifetime: Span,
    /// The queues that it created, or else those that it used.
    pub queues: u64,
    /// Dispatches that the profiler could not record.
    pub dropped: u64,
    /// Dispatches that were submitted while collection was paused.
    pub filtered: u64,
    /// Dispatches in a part of the file that is cut off or damaged.
    pub missing: u64,
    /// The records begin later than the process did.
    pub starts_late: bool,
    /// Those of `filtered` that were submitted before the records begin.
    pub filtered_earlier: u64,
    /// The kernels whose records a flight recorder has let go. A window has none of them.
    pub aged_out: Vec<AgedOut>,
    /// Packets that may have run kernels which are in no count.
    pub unseen_packets: u64,
    /// Dispatches whose times the profiler moved, so that none begins before it was submitted.
    pub shifted: u64,
    /// Dispatches whose start lay after their end, so that the two were swapped.
    pub adjusted: u64,
    /// Calls, markers and other events that the profiler could not record.
    pub dropped_events: u64,
    /// Copies were traced and none was lost, so where there is no record there was no copy.
    pub has_all_copies: bool,
    /// Totals that the profiler kept itself, pauses included. `None` where they have to be added
    /// up from the [`Allocation`](crate::Allocation)s.
    pub memory: Option<Vec<MemoryUse>>,
    /// The input is a table of counters that wrote every value as an integer.
    pub has_only_integer_counters: bool,
    /// What is wrong with a capture, what its profiler had to say, and what did not match between
    /// passes, without the file's name. These are not
    /// among the warnings of the [`Context`](crate::Context).
    pub notices: Vec<String>,
}

/// The totals that remain of one kernel's earlier dispatches.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AgedOut {
    /// An index into `kernels`.
    pub kernel: u32,
    pub calls: u64,
    pub total_ns: u64,
    pub min_ns: u64,
    pub max_ns: u64,
}

/// How far the process got with its recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Closed,
    Running,
    /// The process ended without closing it.
    Died,
    /// It just stops: a cut copy, or a process on another host.
    Cut,
}

/// The allocations on one agent. Scratch is apart.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MemoryUse {
    /// An index into `agents`.
    pub agent: u32,
    pub allocations: u64,
    pub frees: u64,
    pub peak_bytes: u64,
    pub unfreed_bytes: u64,
}

impl Outcome {
    /// Whether every dispatch of the process is either a record or in one of the counts.
    pub fn is_complete(&self) -> bool {
        self.ending == Ending::Closed && !self.is_damaged && !self.has_gap
    }

    /// Dispatches that should have had a record, and have none.
    pub fn lost(&self) -> u64 {
        self.dropped.saturating_add(self.missing)
    }

    /// Whether kernels may have run outside pauses at times where the records show none.
    pub fn may_lack_dispatches(&self) -> bool {
        self.dropped > 0 || self.unseen_packets > 0 || self.is_damaged || self.has_gap
    }

    pub fn aged_out_calls(&self) -> u64 {
        let calls = self.aged_out.iter().map(|kernel| kernel.calls);
        calls.fold(0, u64::saturating_add)
    }

    /// All that the profiler saw, given how many dispatch records there were.
    pub fn seen(&self, records: u64) -> u64 {
        records
            .saturating_add(self.lost())
            .saturating_add(self.filtered)
            .saturating_add(self.aged_out_calls())
    }

    /// The ending and the losses in words, followed by the notices.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        match self.ending {
            Ending::Running => caveats.push("its process is still running".into()),
            Ending::Died => caveats.push("its process ended without closing it".into()),
            Ending::Closed | Ending::Cut => {}
        }
        if self.dropped > 0 {
            caveats.push(format!("{} dispatches were not recorded", self.dropped));
        }
        if self.missing > 0 {
            caveats.push(format!(
                "{} dispatches are missing from the file",
                self.missing
            ));
        }
        if let calls @ 1.. = self.aged_out_calls() {
            caveats.push(format!(
                "{calls} earlier dispatches have aged out; `hsaprof stats` has their totals"
            ));
        }
        caveats.extend(self.notices.iter().cloned());
        caveats
    }
}
