//! What each event number counts. Plain data. An event that is not here reads 0.

use super::registers::Block::{self, *};
use crate::arch::Arch;
use Quantity::*;

/// What the simulator measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// Of the whole GPU: the modelled duration of its kernels.
    Cycles,

    // Of each compute unit.
    Workgroups,
    Waves,
    WorkItems,
    Instructions,
    /// Four for each instruction.
    WaveCycles,
    Valu,
    ValuLanes,
    AddF16,
    MulF16,
    FmaF16,
    TransF16,
    AddF32,
    MulF32,
    FmaF32,
    TransF32,
    AddF64,
    MulF64,
    FmaF64,
    TransF64,
    Matrix,
    /// Operations, in units of 512.
    MatrixI8,
    MatrixF16,
    MatrixBf16,
    MatrixF32,
    MatrixF64,
    MatrixCycles,
    LdsCycles,
    LdsConflicts,
    Salu,
    Smem,
    Branches,
    Lds,
    Vmem,
    VmemReads,
    /// Stores and atomic operations.
    VmemWrites,
    Flat,
    FlatReads,
    FlatWrites,
    FlatAtomics,
    L1Reads,
    L1Writes,
    /// The waves in flight. It reads 0 after a kernel, but the next slot can accumulate it.
    WaveLevel,
    Accumulator,
    FineAccumulator,

    // Of each L2 channel.
    Requests,
    Reads,
    Writes,
    Atomics,
    Hits,
    Misses,
    Fetches,
    WriteBacks,
}

impl Quantity {
    pub const COUNT: usize = WriteBacks as usize + 1;
}

const FAMILIES: [&str; 5] = ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"];
/// AMD's definitions give no number.
const NONE: u32 = u32::MAX;

/// AMD's name, and the event's number in each of [`FAMILIES`].
#[rustfmt::skip]
const EVENTS: &[(&str, Block, [u32; 5], Quantity)] = &[
    ("GRBM_COUNT",                Grbm, [   0,   0,   0,   0,   0], Cycles),
    ("GRBM_GUI_ACTIVE",           Grbm, [   2,   2,   2,   2,   2], Cycles),
    ("GRBM_CP_BUSY",              Grbm, [NONE,   3,   3,   3,   3], Cycles),
    ("GRBM_SPI_BUSY",             Grbm, [NONE,  11,  11,  11,  11], Cycles),
    ("CPC_CPC_STAT_BUSY",         Cpc,  [NONE,  25,  25,  25,  25], Cycles),
    ("CPF_CPF_STAT_BUSY",         Cpf,  [NONE,  23,  23,  23,  23], Cycles),
    ("SPI_CSN_BUSY",              Spi,  [NONE,  48,  48,  48,  48], Cycles),
    ("SPI_CSN_NUM_THREADGROUPS",  Spi,  [NONE,  49,  49,  49,  49], Workgroups),
    ("SPI_CSN_WAVE",              Spi,  [NONE,  52,  52,  52,  52], Waves),
    ("SQ_ACCUM_PREV",             Sq,   [NONE,   1,   1,   1,   1], Accumulator),
    ("SQ_ACCUM_PREV_HIRES",       Sq,   [NONE, 158, 185, 184, 200], FineAccumulator),
    ("SQ_CYCLES",                 Sq,   [NONE,   2,   2,   2,   2], Cycles),
    ("SQ_BUSY_CYCLES",            Sq,   [NONE,   3,   3,   3,   3], Cycles),
    ("SQ_WAVES",                  Sq,   [   4,   4,   4,   4,   4], Waves),
    ("SQ_LEVEL_WAVES",            Sq,   [NONE,   5,   5,   5,   5], WaveLevel),
    ("SQ_ITEMS",                  Sq,   [NONE,  14,  14,  14,  14], WorkItems),
    ("SQ_INSTS",                  Sq,   [NONE,  25,  25,  25,  25], Instructions),
    ("SQ_INSTS_VALU",             Sq,   [  26,  26,  26,  26,  26], Valu),
    ("SQ_INSTS_VMEM_WR",          Sq,   [  27,  28,  53,  57,  59], VmemWrites),
    ("SQ_INSTS_VMEM_RD",          Sq,   [  28,  29,  54,  58,  60], VmemReads),
    ("SQ_INSTS_VMEM",             Sq,   [NONE,  30,  55,  59,  61], Vmem),
    ("SQ_INSTS_SALU",             Sq,   [  30,  31,  56,  60,  62], Salu),
    ("SQ_INSTS_SMEM",             Sq,   [  31,  32,  57,  61,  63], Smem),
    ("SQ_INSTS_FLAT",             Sq,   [  32,  33,  58,  62,  64], Flat),
    ("SQ_INSTS_LDS",              Sq,   [  34,  35,  60,  65,  67], Lds),
    ("SQ_INSTS_BRANCH",           Sq,   [NONE,  39,  64,  69,  71], Branches),
    ("SQ_WAVE_CYCLES",            Sq,   [NONE,  47,  74,  79,  95], Instructions),
    ("SQ_ACTIVE_INST_ANY",        Sq,   [NONE,  69,  96, 101, 117], Instructions),
    ("SQ_ACTIVE_INST_VALU",       Sq,   [  71,  72,  99, 104, 120], Valu),
    ("SQ_INST_CYCLES_SALU",       Sq,   [  84,  85, 112, 117, 133], Salu),
    ("SQ_THREAD_CYCLES_VALU",     Sq,   [  85,  86, 113, 118, 134], ValuLanes),
    ("SQ_INSTS_VALU_ADD_F16",     Sq,   [NONE, NONE,  27,  27,  27], AddF16),
    ("SQ_INSTS_VALU_MUL_F16",     Sq,   [NONE, NONE,  28,  28,  28], MulF16),
    ("SQ_INSTS_VALU_FMA_F16",     Sq,   [NONE, NONE,  29,  29,  29], FmaF16),
    ("SQ_INSTS_VALU_TRANS_F16",   Sq,   [NONE, NONE,  30,  30,  30], TransF16),
    ("SQ_INSTS_VALU_ADD_F32",     Sq,   [NONE, NONE,  31,  31,  31], AddF32),
    ("SQ_INSTS_VALU_MUL_F32",     Sq,   [NONE, NONE,  32,  32,  32], MulF32),
    ("SQ_INSTS_VALU_FMA_F32",     Sq,   [NONE, NONE,  33,  33,  33], FmaF32),
    ("SQ_INSTS_VALU_TRANS_F32",   Sq,   [NONE, NONE,  34,  34,  34], TransF32),
    ("SQ_INSTS_VALU_ADD_F64",     Sq,   [NONE, NONE,  35,  35,  35], AddF64),
    ("SQ_INSTS_VALU_MUL_F64",     Sq,   [NONE, NONE,  36,  36,  36], MulF64),
    ("SQ_INSTS_VALU_FMA_F64",     Sq,   [NONE, NONE,  37,  37,  37], FmaF64),
    ("SQ_INSTS_VALU_TRANS_F64",   Sq,   [NONE, NONE,  38,  38,  38], TransF64),
    ("SQ_INSTS_MFMA",             Sq,   [NONE,   27,  52,  56,  58], Matrix),
    ("SQ_INSTS_VALU_MFMA_MOPS_I8", Sq,   [NONE, NONE,  47,  49,  50], MatrixI8),
    ("SQ_INSTS_VALU_MFMA_MOPS_F16", Sq,   [NONE, NONE,  48,  50,  51], MatrixF16),
    ("SQ_INSTS_VALU_MFMA_MOPS_BF16", Sq,   [NONE, NONE,  49,  51,  52], MatrixBf16),
    ("SQ_INSTS_VALU_MFMA_MOPS_F32", Sq,   [NONE, NONE,  50,  52,  53], MatrixF32),
    ("SQ_INSTS_VALU_MFMA_MOPS_F64", Sq,   [NONE, NONE,  51,  53,  54], MatrixF64),
    ("SQ_VALU_MFMA_BUSY_CYCLES",  Sq,   [NONE, NONE,  72,  77,  93], MatrixCycles),
    ("SQ_LDS_IDX_ACTIVE",         Sq,   [NONE,   99, 126, 131, 147], LdsCycles),
    ("SQ_LDS_BANK_CONFLICT",      Sq,   [  93,   94, 121, 126, 142], LdsConflicts),
    ("TA_TA_BUSY",                Ta,   [  15,  15,  15,  13,  13], Vmem),
    ("TA_TOTAL_WAVEFRONTS",       Ta,   [NONE,  32,  32,  29,  29], Vmem),
    ("TA_FLAT_WAVEFRONTS",        Ta,   [NONE, 100, 100,  51,  51], Flat),
    ("TA_FLAT_READ_WAVEFRONTS",   Ta,   [ 101, 101, 101,  52,  52], FlatReads),
    ("TA_FLAT_WRITE_WAVEFRONTS",  Ta,   [ 102, 102, 102,  53,  53], FlatWrites),
    ("TA_FLAT_ATOMIC_WAVEFRONTS", Ta,   [NONE, 103, 103,  54,  54], FlatAtomics),
    ("TD_TD_BUSY",                Td,   [NONE,   1,   1,   1,   1], Vmem),
    ("TCP_TCC_READ_REQ",          Tcp,  [NONE,  69,  69,  65,  68], L1Reads),
    ("TCP_TCC_WRITE_REQ",         Tcp,  [NONE,  70,  70,  66,  69], L1Writes),
    ("TCA_CYCLE",                 Tca,  [NONE,   1,   1,   1,   1], Cycles),
    ("TCC_CYCLE",                 Tcc,  [NONE,   1,   1,   1,   1], Cycles),
    ("TCC_REQ",                   Tcc,  [NONE,   3,   3,   3,   6], Requests),
    ("TCC_READ",                  Tcc,  [NONE,  12,  12,  12,  16], Reads),
    ("TCC_WRITE",                 Tcc,  [NONE,  13,  13,  13,  17], Writes),
    ("TCC_ATOMIC",                Tcc,  [NONE,  14,  14,  14,  18], Atomics),
    ("TCC_HIT",                   Tcc,  [  20,  17,  17,  17,  21], Hits),
    ("TCC_MISS",                  Tcc,  [  22,  19,  19,  19,  23], Misses),
    ("TCC_EA_WRREQ",              Tcc,  [  29,  26,  26,  26,  30], WriteBacks),
    ("TCC_EA_WRREQ_64B",          Tcc,  [  30,  27,  27,  27,  31], WriteBacks),
    ("TCC_EA_RDREQ",              Tcc,  [  41,  38,  38,  38,  42], Fetches),
];

pub fn quantity(arch: Arch, block: Block, event: u32) -> Option<Quantity> {
    let family = FAMILIES.iter().position(|&name| name == arch.name)?;
    EVENTS
        .iter()
        .find(|row| row.1 == block && row.2[family] == event)
        .map(|row| row.3)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFINITIONS: &str = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../../shared/data/counter-defs/sdk-2025-08/source/share/rocprofiler-sdk/counter_defs.yaml"
    );

    #[test]
    fn the_numbers_are_those_of_amds_definitions() {
        let Ok(text) = std::fs::read_to_string(DEFINITIONS) else {
            assert!(std::env::var("HSAPROF_NEED_SHARED").as_deref() != Ok("1"));
            return eprintln!("SKIPPED: no {DEFINITIONS}");
        };
        // From gfx942 on, the memory interface is called EA0.
        let text = text.replace("TCC_EA0_", "TCC_EA_");
        for &(name, block, numbers, _) in EVENTS {
            let block = format!("block: {block:?}\n").to_uppercase();
            let find = |family| {
                let counters = text.split("- name: ");
                let definition = counters
                    .filter(|counter| counter.lines().next() == Some(name))
                    .flat_map(|counter| counter.split("- architectures:"))
                    .filter(|definition| definition.to_uppercase().contains(&block))
                    .find(|definition| definition.contains(&format!("- {family}\n")))?;
                let (_, event) = definition.split_once("event: ")?;
                event.lines().next()?.parse().ok()
            };
            let defined = FAMILIES.map(|family| find(family).unwrap_or(NONE));
            assert_eq!(numbers, defined, "{name}");
        }
    }
}
