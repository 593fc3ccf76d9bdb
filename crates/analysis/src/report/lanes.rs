//! Slices of time, packed into lanes and written small. `page/lanes.js` reads them.

use std::cmp::Reverse;

use base64::prelude::{BASE64_STANDARD, Engine};
use hsaprof_trace::Span;

const DEEPEST: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub span: Span,
    /// A row of the kernel table. The labels follow those.
    pub name: u32,
}

/// Gives each slice the first lane in which it overlaps nothing, so a nested call lies below its
/// caller. Also counts the slices that found none.
pub(super) fn pack(mut slices: Vec<Slice>) -> (Vec<Vec<Slice>>, usize) {
    slices.sort_by_key(|it| (it.span.start_ns, Reverse(it.span.end_ns)));
    let (mut lanes, mut left_out) = (Vec::<Vec<Slice>>::new(), 0);
    for slice in slices {
        let is_free = |lane: &Vec<Slice>| lane[lane.len() - 1].span.end_ns <= slice.span.start_ns;
        match lanes.iter().position(is_free) {
            Some(free) => lanes[free].push(slice),
            None if lanes.len() < DEEPEST => lanes.push(vec![slice]),
            None => left_out += 1,
        }
    }
    (lanes, left_out)
}

/// Neighbours that together fit into `resolution_ns` become one block, named after its longest.
///
/// A block is these numbers, as LEB128: the time since the last block's end, its duration, and
/// twice its name. If it has several slices, that is odd, and their count and time follow.
pub(super) fn encode(lane: &[Slice], resolution_ns: u64) -> String {
    let (mut bytes, mut end_ns, mut rest) = (Vec::new(), 0, lane);
    while let Some(first) = rest.first() {
        let start_ns = first.span.start_ns;
        let fits = |it: &&Slice| it.span.end_ns - start_ns < resolution_ns;
        let block;
        (block, rest) = rest.split_at(rest.iter().take_while(fits).count().max(1));
        let longest = block.iter().max_by_key(|it| it.span.duration_ns());
        let name = 2 * u64::from(longest.unwrap_or(first).name);
        put(start_ns - end_ns, &mut bytes);
        end_ns = block[block.len() - 1].span.end_ns;
        put(end_ns - start_ns, &mut bytes);
        put(name + u64::from(block.len() > 1), &mut bytes);
        if block.len() > 1 {
            let busy_ns = block.iter().map(|it| it.span.duration_ns()).sum();
            put(block.len() as u64, &mut bytes);
            put(busy_ns, &mut bytes);
        }
    }
    BASE64_STANDARD.encode(bytes)
}

fn put(mut number: u64, bytes: &mut Vec<u8>) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slices(spans: &[(u64, u64)]) -> Vec<Slice> {
        let slice = |(name, &(start, end))| Slice {
            span: Span::new(start, end),
            name,
        };
        (0..).zip(spans).map(slice).collect()
    }

    #[test]
    fn a_slice_lies_below_the_one_around_it() {
        let (lanes, left_out) = pack(slices(&[(0, 4), (0, 10), (10, 12), (4, 6), (5, 6)]));
        let names = |lane: &Vec<Slice>| Vec::from_iter(lane.iter().map(|it| it.name));
        let names = Vec::from_iter(lanes.iter().map(names));
        assert_eq!(
            (names, left_out),
            (vec![vec![1, 2], vec![0, 3], vec![4]], 0)
        );
        assert_eq!(pack(slices(&[(0, 9); DEEPEST + 2])).1, 2);
    }

    #[test]
    fn a_block_keeps_the_count_and_the_time_of_its_slices() {
        let lane = slices(&[(5, 6), (7, 10), (11, 12), (20, 220)]);
        let bytes = |resolution| BASE64_STANDARD.decode(encode(&lane, resolution)).unwrap();
        assert_eq!(bytes(0), [5, 1, 0, 1, 3, 2, 1, 1, 4, 8, 200, 1, 6]);
        assert_eq!(bytes(10), [5, 7, 3, 3, 5, 8, 200, 1, 6]);
    }
}
