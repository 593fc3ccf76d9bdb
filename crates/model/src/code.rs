//! What a code object says of a kernel.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelCode {
    /// As in [`Kernel::display_name`](crate::Kernel::display_name).
    pub name: String,
    /// Such as `gfx90a`.
    pub architecture: String,
    /// With the AGPRs, where both come out of one file.
    pub vgprs: u32,
    pub sgprs: u32,
    pub vgpr_spills: u32,
    /// Static LDS, in bytes per workgroup.
    pub lds_size: u32,
    /// Static scratch, in bytes per work-item.
    pub scratch_size: u32,
    /// The launch bound that it was compiled for.
    pub max_workgroup_size: u32,
    pub wave_size: u32,
    /// `None` if hsaprof does not know the instruction set, or the kernel's symbol has no size.
    pub instructions: Option<Instructions>,
}

/// The telling instructions of a kernel, without those of the functions that it calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Instructions {
    /// From global memory.
    pub loads: Sites,
    /// In bytes for each lane.
    pub widest_load: u32,
    /// Of loads and stores, those of scratch too.
    pub widest_access: u32,
    pub scratch_accesses: Sites,
    /// Conversions from float to double.
    pub widenings: Sites,
    /// Conversions from double to float.
    pub narrowings: u32,
    /// Compare-and-swaps on global memory that lie in a loop.
    pub swap_loops: Sites,
    /// Arithmetic on two floats at once.
    pub packed: u32,
    pub calls: u32,
}

/// The instructions of one kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sites {
    pub count: u32,
    /// The first few distinct ones, as `file:line`. Empty without line tables.
    pub lines: Vec<String>,
}
