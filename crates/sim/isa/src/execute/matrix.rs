//! D = A × B + C on matrices that are spread over a wave's lanes, as in "Matrix fused-multiply-add"
//! of AMD's ISA manual. Every lane takes part, whatever the execution mask.

use super::Context;
use crate::decode::field;
use crate::instruction::{Instruction, Operand};
use crate::opcode::{Element, Product};
use crate::types::{F16, Repr};
use crate::wave::{LANES, Wave};

/// A lane, and the place of a value among that lane's.
type Place = (usize, usize);

impl Product {
    /// Of element `k` of a row of A, or of a column of B.
    fn input(self, block: usize, row: usize, k: usize) -> Place {
        let (side, blocks, in_a_lane) = (
            usize::from(self.side),
            usize::from(self.blocks),
            self.inputs_in_a_lane(),
        );
        (
            row + side * (block + blocks * (k / in_a_lane)),
            k % in_a_lane,
        )
    }

    /// The block, row and column of what a lane holds of C and D.
    fn output(self, (lane, item): Place) -> [usize; 3] {
        let side = usize::from(self.side);
        let (group, column) = (lane / side, lane % side);
        match (self.element, side) {
            (Element::F64, 4) => [group % 4, group / 4, column],
            (Element::F64, _) => [0, 4 * item + group, column],
            (_, 4) => [group, item, column],
            // Four rows lie in one lane, the next four in the next group of lanes, and so on.
            _ => {
                let row = item % 4 + 4 * (group + LANES / side * (item / 4));
                [row / side, row % side, column]
            }
        }
    }
}

fn read(wave: &Wave, operand: Operand, element: Element, (lane, item): Place) -> f64 {
    let bit = item * element.bits();
    let word = |offset: usize| wave.vector(operand, (bit / 32 + offset) as u8)[lane];
    let bits = word(0) >> (bit % 32);
    match element {
        Element::I8 => (bits as i8).into(),
        Element::F16 => F16::decode(u64::from(bits as u16)),
        Element::Bf16 => f32::from_bits(bits << 16).into(),
        Element::F32 => f32::from_bits(bits).into(),
        Element::F64 => f64::from_bits(u64::from(bits) | u64::from(word(1)) << 32),
    }
}

/// The lane whose part of B a lane uses, by the instruction's BLGP field.
fn lane_of_b(lane: usize, pattern: usize) -> usize {
    match pattern {
        0 => lane,
        1 => lane % 32,
        2 => 32 + lane % 32,
        3 => (lane + 16) % LANES,
        _ => 16 * (pattern - 4) + lane % 16,
    }
}

pub fn run(context: &mut Context, instruction: &Instruction, product: Product) {
    let [a, b, c, _] = instruction.sources.map(|source| source.operand);
    let [word, extra] = instruction.words;
    // CBSZ and ABID give one block of A to a group of blocks.
    let (group_mask, chosen) = ((1 << field(word, 8, 3)) - 1, field(word, 11, 4) as usize);
    let (side, depth) = (usize::from(product.side), usize::from(product.depth));
    let (mut rows, mut columns) = (Vec::new(), Vec::new());
    for index in 0..usize::from(product.blocks) * side * depth {
        let (block, row, k) = (index / depth / side, index / depth % side, index % depth);
        let place = product.input(block & !group_mask | chosen, row, k);
        rows.push(read(context.wave, a, product.element, place));
        let (lane, item) = product.input(block, row, k);
        let place = (lane_of_b(lane, field(extra, 29, 3) as usize), item);
        columns.push(read(context.wave, b, product.element, place));
    }

    let words = product.words_of_a_sum();
    let mut results = vec![[0; LANES]; product.outputs_in_a_lane()];
    for (item, results) in results.iter_mut().enumerate() {
        for (lane, result) in results.iter_mut().enumerate() {
            let [block, row, column] = product.output((lane, item));
            let [row, column] = [row, column].map(|index| (block * side + index) * depth);
            let pairs = rows[row..][..depth].iter().zip(&columns[column..]);
            let start = match c {
                Operand::Constant(bits) => bits,
                _ => context.wave.lane(c.part(item as u8, words), lane),
            };
            *result = match product.element {
                Element::F64 => pairs
                    .fold(f64::from_bits(start), |sum, (a, b)| a.mul_add(*b, sum))
                    .to_bits(),
                Element::I8 => {
                    pairs.fold(start as i32, |sum, (a, b)| sum.wrapping_add((a * b) as i32)) as u64
                }
                _ => {
                    let start = f32::from_bits(start as u32);
                    pairs
                        .fold(start, |sum, (a, b)| (a * b + f64::from(sum)) as f32)
                        .to_bits()
                        .into()
                }
            };
        }
    }
    for (item, results) in (0..).zip(&results) {
        let destination = instruction.destination.part(item, words);
        for word in 0..words {
            context.wave.update(destination, word, u64::MAX, |lane, _| {
                (results[lane] >> (32 * word)) as u32
            });
        }
    }
    context.work.matrix_cycles += u64::from(product.cycles);
    context.work.matrix_operations += 2 * (rows.len() * side) as u64;
}
