//! Slices of time, packed into lanes and written small. `page/lanes.js` reads them.

use base64::prelude::{BASE64_STANDARD, Engine};
use hsaprof_model::Span;

const DEEPEST: usize = 16;

/// One slice, or neighbours that together fit into the resolution.
#[derive(Clone, Copy)]
pub(super) struct Block {
    span: Span,
    /// That of its longest slice: a row of the kernel table. The labels follow those.
    name: u64,
    longest_ns: u64,
    slices: u64,
    busy_ns: u64,
}

impl Block {
    pub fn of_slice(span: Span, name: u64) -> Self {
        let ns = span.duration_ns();
        Self {
            span,
            name,
            longest_ns: ns,
            slices: 1,
            busy_ns: ns,
        }
    }
}

/// Blocks that never overlap, in order of time.
///
/// A block is these numbers, as LEB128: the time since the last block's end, its duration, and
/// twice its name. If it has several slices, that is odd, and their count and time follow.
#[derive(Default)]
pub(super) struct Lane {
    bytes: Vec<u8>,
    written_until_ns: u64,
    /// The last block, which may still grow.
    open: Option<Block>,
    pub slices: u64,
}

impl Lane {
    pub fn byte_count(&self) -> usize {
        self.bytes.len()
    }

    fn add(&mut self, block: Block, resolution_ns: u64) {
        self.slices += block.slices;
        match &mut self.open {
            Some(open) if block.span.end_ns - open.span.start_ns < resolution_ns => {
                open.span.end_ns = block.span.end_ns;
                open.slices += block.slices;
                open.busy_ns += block.busy_ns;
                if block.longest_ns >= open.longest_ns {
                    (open.name, open.longest_ns) = (block.name, block.longest_ns);
                }
            }
            _ => {
                self.close_block();
                self.open = Some(block);
            }
        }
    }

    fn close_block(&mut self) {
        let Some(block) = self.open.take() else {
            return;
        };
        let is_merged = block.slices > 1;
        let numbers = [
            block.span.start_ns - self.written_until_ns,
            block.span.duration_ns(),
            2 * block.name + u64::from(is_merged),
            block.slices,
            block.busy_ns,
        ];
        for mut number in numbers.into_iter().take(if is_merged { 5 } else { 3 }) {
            while number >= 0x80 {
                self.bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.bytes.push(number as u8);
        }
        self.written_until_ns = block.span.end_ns;
    }

    /// Merges its blocks further.
    pub fn coarsen(&mut self, resolution_ns: u64) {
        self.close_block();
        let bytes = std::mem::take(self).bytes;
        let value = |digits: &[u8]| {
            digits
                .iter()
                .rfold(0, |value, &digit| value << 7 | u64::from(digit & 0x7f))
        };
        let mut numbers = bytes.split_inclusive(|&byte| byte < 0x80).map(value);
        let mut end_ns = 0;
        while let Some(since_ns) = numbers.next() {
            let mut next = || numbers.next().unwrap_or(0);
            let (start_ns, ns, name) = (end_ns + since_ns, next(), next());
            end_ns = start_ns + ns;
            let mut block = Block::of_slice(Span::new(start_ns, end_ns), name / 2);
            if name % 2 == 1 {
                (block.slices, block.busy_ns) = (next(), next());
                block.longest_ns = block.busy_ns / block.slices;
            }
            self.add(block, resolution_ns);
        }
    }

    pub fn into_base64(mut self) -> String {
        self.close_block();
        BASE64_STANDARD.encode(self.bytes)
    }
}

/// Gives a slice the first lane in which it overlaps nothing, so a nested call lies below its
/// caller. Slices come by their start, and the longer first. Returns whether there was a lane.
pub(super) fn place(lanes: &mut Vec<Lane>, slice: Block, resolution_ns: u64) -> bool {
    let is_free = |lane: &Lane| {
        lane.open
            .is_none_or(|last| last.span.end_ns <= slice.span.start_ns)
    };
    let free = lanes.iter().position(is_free).unwrap_or(lanes.len());
    if free == DEEPEST {
        return false;
    }
    lanes.resize_with(lanes.len().max(free + 1), Lane::default);
    lanes[free].add(slice, resolution_ns);
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(spans: &[(u64, u64)], resolution_ns: u64) -> Vec<Lane> {
        let mut lanes = Vec::new();
        for (name, &(start, end)) in (0..).zip(spans) {
            place(
                &mut lanes,
                Block::of_slice(Span::new(start, end), name),
                resolution_ns,
            );
        }
        lanes
    }

    fn bytes(lane: Lane) -> Vec<u8> {
        BASE64_STANDARD.decode(lane.into_base64()).unwrap()
    }

    #[test]
    fn a_slice_lies_below_the_one_around_it() {
        let lanes = packed(&[(0, 10), (0, 4), (4, 6), (5, 6), (10, 12)], 0);
        let names = |lane| bytes(lane).chunks(3).map(|block| block[2] / 2).collect();
        let names: Vec<Vec<u8>> = lanes.into_iter().map(names).collect();
        assert_eq!(names, [vec![0, 4], vec![1, 2], vec![3]]);
        assert_eq!(packed(&[(0, 9); DEEPEST + 2], 0).len(), DEEPEST);
    }

    #[test]
    fn a_block_keeps_the_count_and_the_time_of_its_slices_whenever_it_is_merged() {
        let lane = |resolution_ns| {
            packed(&[(5, 6), (7, 10), (11, 12), (20, 220)], resolution_ns).remove(0)
        };
        assert_eq!(bytes(lane(0)), [5, 1, 0, 1, 3, 2, 1, 1, 4, 8, 200, 1, 6]);
        let mut coarsened = lane(6);
        coarsened.coarsen(10);
        for lane in [lane(10), coarsened] {
            assert_eq!(bytes(lane), [5, 7, 3, 3, 5, 8, 200, 1, 6]);
        }
    }
}
