//! The counters that `hsaprof run --explain` and `--roofline` collect. The passes are fixed, so
//! that the two sides of a ratio come from one run.

/// How many launches of each kernel and shape are counted.
pub const COUNTED_LAUNCHES: u64 = 3;

/// Of names with `|` between them, the first that the GPU has is taken.
const CDNA_LIMITER: &[&str] = &[
    "GRBM_GUI_ACTIVE SQ_WAVE_CYCLES SQ_WAIT_ANY SQ_WAIT_INST_ANY \
    SQ_ACTIVE_INST_VALU SQ_THREAD_CYCLES_VALU SQ_VALU_MFMA_BUSY_CYCLES|SQ_INSTS_MFMA \
    SQ_LDS_IDX_ACTIVE SQ_LDS_BANK_CONFLICT TA_TA_BUSY TA_TOTAL_WAVEFRONTS TCP_TCC_READ_REQ \
    TCP_TCC_WRITE_REQ TCC_EA0_RDREQ|TCC_EA_RDREQ TCC_EA0_RDREQ_128B|TCC_BUBBLE|TCC_EA_RDREQ_32B \
    TCC_EA0_WRREQ|TCC_EA_WRREQ TCC_EA0_WRREQ_64B|TCC_EA_WRREQ_64B",
];
const CDNA_ROOFLINE: &[&str] = &[
    "TCC_HIT TCC_MISS SQ_INSTS_VALU_ADD_F32 SQ_INSTS_VALU_MUL_F32 SQ_INSTS_VALU_FMA_F32 \
     SQ_INSTS_VALU_TRANS_F32 SQ_INSTS_VALU_ADD_F64 SQ_INSTS_VALU_MUL_F64 SQ_INSTS_VALU_FMA_F64 \
     SQ_INSTS_VALU_TRANS_F64",
    "SQ_INSTS_VALU_ADD_F16 SQ_INSTS_VALU_MUL_F16 SQ_INSTS_VALU_FMA_F16 SQ_INSTS_VALU_TRANS_F16 \
     SQ_INSTS_VALU_INT32 SQ_INSTS_VALU_INT64",
    "SQ_INSTS_VALU_MFMA_MOPS_F64 SQ_INSTS_VALU_MFMA_MOPS_F32 SQ_INSTS_VALU_MFMA_MOPS_F16 \
     SQ_INSTS_VALU_MFMA_MOPS_BF16 SQ_INSTS_VALU_MFMA_MOPS_I8 SQ_INSTS_VALU_MFMA_MOPS_F8 \
     SQ_INSTS_VALU_MFMA_MOPS_F6F4",
];
/// On gfx906 and Radeons, the sizes of reads take all four counters of L2.
const READS: &str = "GRBM_GUI_ACTIVE SQ_WAVE_CYCLES SQ_WAIT_ANY SQ_WAIT_INST_ANY \
    SQ_ACTIVE_INST_VALU|SQ_INSTS_VALU SQ_THREAD_CYCLES_VALU SQC_LDS_IDX_ACTIVE \
    SQC_LDS_BANK_CONFLICT|SQ_LDS_BANK_CONFLICT MemUnitBusy FETCH_SIZE";

/// The names of each pass for a GPU, given which names it has.
pub fn counter_passes(
    architecture: &str,
    is_for_roofline: bool,
    has: impl Fn(&str) -> bool,
) -> Vec<Vec<&'static str>> {
    let (limiter, roofline): (&[&'static str], &[&'static str]) = match architecture {
        name if name.starts_with("gfx12") => (&[READS], &["L2CacheHit"]),
        name if name.starts_with("gfx1") => (&[READS, "WRITE_SIZE L2CacheHit"], &[]),
        name if name.starts_with("gfx906") => (&[READS, "WRITE_SIZE"], &["L2CacheHit"]),
        _ => (CDNA_LIMITER, CDNA_ROOFLINE),
    };
    let passes = limiter
        .iter()
        .chain(roofline.iter().filter(|_| is_for_roofline));
    let names = |pass: &&'static str| {
        let first = |names: &'static str| names.split('|').find(|name| has(name));
        pass.split_whitespace()
            .filter_map(first)
            .collect::<Vec<_>>()
    };
    passes
        .map(names)
        .filter(|names| !names.is_empty())
        .collect()
}
