//! What is known of each family's counter blocks without asking aqlprofile.

use crate::Gpu;
use crate::dimension::{Dimension, Dimensions};
use crate::formula::Resolution;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockLimits {
    /// How many events one instance counts at a time.
    pub slots: u32,
    pub instances: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Gfx906,
    Gfx90a,
    Gfx942,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// Each block, its slots, and its instances by [`Family`].
const BLOCKS: [(&str, u32, [u32; 6]); 19] = [
    ("SQ", 8, [1, 1, 1, 1, 1, 1]),
    ("GRBM", 2, [1, 1, 1, 1, 1, 1]),
    ("CPC", 2, [1, 1, 1, 1, 1, 1]),
    ("CPF", 2, [1, 1, 1, 1, 1, 1]),
    ("SPI", 6, [1, 1, 1, 1, 1, 1]),
    ("GDS", 4, [1, 1, 1, 1, 1, 0]),
    ("TA", 2, [16, 16, 16, 16, 16, 2]),
    ("TD", 2, [16, 16, 16, 0, 0, 2]),
    ("TCP", 4, [16, 16, 16, 0, 16, 2]),
    ("TCC", 4, [16, 32, 16, 0, 0, 0]),
    ("TCA", 4, [2, 32, 32, 0, 0, 0]),
    ("GL1C", 4, [0, 0, 0, 8, 4, 4]),
    ("GL2C", 4, [0, 0, 0, 32, 32, 16]),
    ("GL1A", 4, [0, 0, 0, 8, 4, 1]),
    ("GL2A", 4, [0, 0, 0, 32, 32, 4]),
    ("GCEA", 2, [16, 32, 32, 16, 16, 18]),
    ("SQG", 8, [0, 0, 0, 0, 0, 1]),
    ("CHA", 4, [0, 0, 0, 0, 0, 1]),
    ("CHC", 4, [0, 0, 0, 0, 0, 2]),
];

impl Gpu {
    fn family(&self) -> Option<Family> {
        let number = self.architecture().strip_prefix("gfx")?;
        Some(match (number, number.get(..2)?, number.len()) {
            ("900" | "902" | "906", ..) => Family::Gfx906,
            ("908" | "90a", ..) => Family::Gfx90a,
            (_, "94" | "95", 3) => Family::Gfx942,
            (_, "10", 4) => Family::Gfx10,
            (_, "11", 4) => Family::Gfx11,
            // gfx1250 has other blocks and other events.
            ("1200" | "1201", ..) => Family::Gfx12,
            _ => return None,
        })
    }

    /// The limits of a block as the open aqlprofile gives them, for planning without it.
    pub fn block_limits(&self, block: &str) -> Option<BlockLimits> {
        let &(_, slots, instances) = BLOCKS.iter().find(|&&(name, _, _)| name == block)?;
        let instances = match (self.architecture(), block) {
            ("gfx1201", "GL2C") => 32,
            ("gfx1201", "GCEA") => 36,
            ("gfx1201", "CHC") => 4,
            (name, "GL2A" | "GL2C") if name.starts_with("gfx115") => 4,
            _ => instances[self.family()? as usize],
        };
        (instances > 0).then_some(BlockLimits { slots, instances })
    }

    /// On gfx12, aqlprofile reports 16 SQ slots but has registers for 8.
    pub(crate) fn usable_slots(&self, block: &str, reported: u32) -> u32 {
        match (self.family(), block) {
            (Some(Family::Gfx12), "SQ") => reported.min(8),
            _ => reported,
        }
    }

    /// The dimensions along which one instance of `block` gives several samples.
    pub(crate) fn sampled_along(&self, block: &str) -> Dimensions {
        use Dimension::{Array, Engine, Wgp, Xcc};
        use Family::{Gfx11, Gfx12};
        Dimensions::of(match (block, self.family()) {
            ("SQ", Some(Gfx11 | Gfx12)) | ("TA" | "TD" | "TCP", Some(Gfx12)) => {
                &[Xcc, Engine, Array, Wgp]
            }
            ("GL1A" | "GL1C", _) | ("TCP", Some(Gfx11)) => &[Xcc, Engine, Array],
            ("SQ" | "SQG" | "TA" | "TD" | "TCP" | "SPI", _) => &[Xcc, Engine],
            _ => &[Xcc],
        })
    }

    /// The SQ event that sums, over time, the counter in the slot before it.
    pub(crate) fn accumulator(&self, resolution: Resolution) -> Option<u32> {
        match (resolution, self.architecture(), self.family()) {
            (Resolution::Low, ..) | (.., Some(Family::Gfx10 | Family::Gfx11)) => Some(1),
            (_, "gfx908", _) => Some(158),
            (_, "gfx90a", _) => Some(185),
            (_, "gfx950", _) => Some(200),
            (.., Some(Family::Gfx942)) => Some(184),
            _ => None,
        }
    }
}
