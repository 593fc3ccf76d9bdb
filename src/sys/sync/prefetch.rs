//! A hint to the processor. Contexts and probes were last written by another core, and without it
//! each dispatch would wait for their cache lines.

// There is no safe way to say it.
#![allow(unsafe_code)]

/// Asks for the line that lies `BYTES` after `near`, in order to write to it. It need not exist.
#[inline(always)]
pub fn prefetch_after<const BYTES: usize, T>(near: &T) {
    // SAFETY: a prefetch never faults, and changes nothing that a program can see.
    unsafe {
        std::arch::asm!(
            "prefetchw [{near} + {BYTES}]",
            near = in(reg) near,
            BYTES = const BYTES,
            options(nostack, preserves_flags, readonly),
        );
    }
}
