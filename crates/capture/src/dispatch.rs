//! One kernel dispatch, and its encoding as differences from the dispatch before it.

use std::mem::offset_of;

use prost::DecodeError;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::row;

/// Times are nanoseconds on `CLOCK_BOOTTIME`, and `submit <= begin <= end <= complete`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct Dispatch {
    /// Counts the dispatches of the process from 0, in order of submission.
    pub id: u64,
    /// The packet's index in the program's queue.
    pub queue_index: u64,
    /// When the submitting thread reserved the packet's slot.
    pub submit_ns: u64,
    pub begin_ns: u64,
    pub end_ns: u64,
    /// When the library saw that the kernel had ended.
    pub complete_ns: u64,
    /// The program's completion signal, or 0.
    pub signal: u64,
    /// That of the traced call which submitted it, or 0.
    pub correlation_id: u64,
    pub kernel_id: u32,
    pub queue_id: u32,
    pub thread_id: u32,
    /// In work-items.
    pub grid_size: [u32; 3],
    /// Scratch, in bytes per work-item.
    pub private_segment_size: u32,
    /// LDS, in bytes per workgroup.
    pub group_segment_size: u32,
    pub workgroup_size: [u16; 3],
    pub flags: u16,
    /// Counts the HIP streams of the process from 1, in the order of their first use. 0 if unknown.
    pub stream_id: u32,
    /// Likewise for the executable HIP graph whose launch submitted it.
    pub graph_id: u32,
    /// Its place among the kernels of that launch, from 1. 0 if unknown.
    pub graph_node: u32,
    /// That of a [`crate::stacks::Stack`], or 0. It is stored apart from the other fields.
    pub stack_id: u32,
}

const FIELDS: usize = 23;
/// The places in a row of the fields that count up.
const ID: usize = 7;
const QUEUE_INDEX: usize = 8;
const GRAPH_NODE: usize = 22;
const _: () = assert!(size_of::<Dispatch>() == 120);

/// Puts these fields in a row. Spelled out, each comparison is two or three instructions.
macro_rules! put {
    ($row:ident, $dispatch:ident, $previous:ident: $($n:literal)+) => {
        $($row.field($n, $dispatch.fields()[$n], expected_after($previous.fields())[$n]);)+
    };
}

impl Dispatch {
    /// Submitted, but not seen to end. The last three times are 0.
    pub const UNFINISHED: u16 = 1;
    /// The GPU's clock put `begin` before `submit`, so `begin` and `end` were moved together.
    pub const SHIFTED: u16 = 2;
    /// The GPU's clock put `end` before `begin`, so the two were swapped.
    pub const SWAPPED: u16 = 4;

    /// How long the kernel ran, unless it is unfinished.
    pub fn duration_ns(&self) -> Option<u64> {
        (self.flags & Self::UNFINISHED == 0).then(|| self.end_ns.saturating_sub(self.begin_ns))
    }

    /// This dispatch with no more than what was known when it was submitted.
    pub fn unfinished(self) -> Self {
        Self {
            begin_ns: 0,
            end_ns: 0,
            complete_ns: 0,
            flags: Self::UNFINISHED,
            ..self
        }
    }

    /// What the first of a run is taken to follow, so that each of its fields is expected to be 0.
    pub(crate) const BEFORE_RUN: Self = {
        let mut words = [0; size_of::<Self>() / 8];
        words[offset_of!(Self, id) / 8] = u64::MAX;
        words[offset_of!(Self, queue_index) / 8] = u64::MAX;
        zerocopy::transmute!(words)
    };

    #[inline(always)]
    pub(crate) fn encode(&self, previous: &Self, out: &mut row::Rows) {
        let Some(mut row) = out.next_row() else {
            return;
        };
        put!(row, self, previous: 0 1 2 3 4 5 6);
        let length = if self.has_expected_later_fields(previous) {
            row.finish()
        } else {
            self.encode_later_fields(previous, row)
        };
        out.add(length);
    }

    /// They mostly are as expected, and comparing neighbours together is quicker.
    #[inline(always)]
    fn has_expected_later_fields(&self, previous: &Self) -> bool {
        let (own, expected) = (self.fields(), expected_after(previous.fields()));
        let same = |start: usize, end: usize| {
            self.as_bytes()[start..end] == previous.as_bytes()[start..end]
        };
        let (grid, workgroup) = (
            offset_of!(Self, grid_size),
            offset_of!(Self, workgroup_size),
        );
        own[ID] == expected[ID]
            && own[QUEUE_INDEX] == expected[QUEUE_INDEX]
            && own[GRAPH_NODE] == expected[GRAPH_NODE]
            && same(offset_of!(Self, signal), offset_of!(Self, kernel_id))
            && same(offset_of!(Self, queue_id), grid)
            && same(grid + size_of::<u32>(), workgroup)
            && same(workgroup + size_of::<u16>(), offset_of!(Self, graph_node))
    }

    #[inline(never)]
    fn encode_later_fields(&self, previous: &Self, mut row: row::Row) -> usize {
        put!(row, self, previous: 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22);
        row.finish()
    }

    /// Those that change most often come first, so that the mask of changes is usually one byte.
    #[inline(always)]
    fn fields(&self) -> [u64; FIELDS] {
        [
            self.submit_ns,
            self.begin_ns,
            self.end_ns.wrapping_sub(self.begin_ns),
            self.complete_ns,
            self.kernel_id.into(),
            self.grid_size[0].into(),
            self.workgroup_size[0].into(),
            self.id,
            self.queue_index,
            self.signal,
            self.group_segment_size.into(),
            self.private_segment_size.into(),
            self.grid_size[1].into(),
            self.grid_size[2].into(),
            self.workgroup_size[1].into(),
            self.workgroup_size[2].into(),
            self.queue_id.into(),
            self.thread_id.into(),
            self.flags.into(),
            self.correlation_id,
            self.stream_id.into(),
            self.graph_id.into(),
            self.graph_node.into(),
        ]
    }

    fn from_fields(fields: [u64; FIELDS]) -> Self {
        Self {
            submit_ns: fields[0],
            begin_ns: fields[1],
            end_ns: fields[1].wrapping_add(fields[2]),
            complete_ns: fields[3],
            kernel_id: fields[4] as u32,
            grid_size: [5, 12, 13].map(|n| fields[n] as u32),
            workgroup_size: [6, 14, 15].map(|n| fields[n] as u16),
            id: fields[ID],
            queue_index: fields[QUEUE_INDEX],
            signal: fields[9],
            group_segment_size: fields[10] as u32,
            private_segment_size: fields[11] as u32,
            queue_id: fields[16] as u32,
            thread_id: fields[17] as u32,
            flags: fields[18] as u16,
            correlation_id: fields[19],
            stream_id: fields[20] as u32,
            graph_id: fields[21] as u32,
            graph_node: fields[GRAPH_NODE] as u32,
            stack_id: 0,
        }
    }
}

/// What the next dispatch of a run is expected to be: the last one, with both indices one higher,
/// and the next node of its graph.
#[inline(always)]
fn expected_after(mut fields: [u64; FIELDS]) -> [u64; FIELDS] {
    fields[ID] = fields[ID].wrapping_add(1);
    fields[QUEUE_INDEX] = fields[QUEUE_INDEX].wrapping_add(1);
    let node = fields[GRAPH_NODE] as u32;
    fields[GRAPH_NODE] = node.wrapping_add((node != 0).into()).into();
    fields
}

/// Decodes the dispatches of one run.
#[derive(Default)]
pub(crate) struct Predictor([u64; FIELDS]);

impl Predictor {
    pub(crate) fn decode(&mut self, bytes: &mut &[u8]) -> Result<Dispatch, DecodeError> {
        let fields = row::decode(bytes, self.0)?;
        self.0 = expected_after(fields);
        Ok(Dispatch::from_fields(fields))
    }
}
