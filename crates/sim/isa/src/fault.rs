//! Why a kernel stopped before its end, and where.

use std::fmt;

use crate::BadAddress;

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The packet or the kernel descriptor asks for something that gfx90a cannot do.
    #[error("invalid dispatch: {0}")]
    InvalidLaunch(&'static str),
    /// The opcode is not in the interpreter's tables.
    #[error("unknown instruction")]
    UnknownInstruction,
    /// The opcode is known, but not with this operand, modifier or mode.
    #[error("unsupported {0}")]
    Unsupported(&'static str),
    /// An operand lies beyond the registers that the kernel descriptor asked for.
    #[error("register out of range")]
    BadRegister,
    /// Global memory refused an access.
    #[error("bad address {0:#x}")]
    BadAddress(u64),
    /// An atomic operation's address is not a multiple of its size.
    #[error("misaligned atomic access at {0:#x}")]
    Misaligned(u64),
    /// An access lies beyond the workgroup's LDS.
    #[error("bad LDS address {0:#x}")]
    BadLdsAddress(u64),
    /// An access lies beyond the work-item's private memory.
    #[error("bad private address {0:#x}")]
    BadPrivateAddress(u64),
    /// The kernel executed `s_trap` with this code, as `abort` and failed assertions do.
    #[error("trap {0}")]
    Trap(u16),
}

impl From<BadAddress> for Cause {
    fn from(BadAddress(address): BadAddress) -> Self {
        Self::BadAddress(address)
    }
}

/// The instruction at which a wave stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// Bytes from the kernel's first instruction. A called function may lie before it.
    pub offset: i64,
    /// The instruction's encoding; empty if it could not be fetched.
    pub words: Vec<u32>,
    /// The instruction's name, if its opcode is known.
    pub mnemonic: Option<&'static str>,
    /// The workgroup's id.
    pub workgroup: [u32; 3],
}

/// The end of a dispatch that cannot go on. Its text lacks only the kernel's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What went wrong.
    pub cause: Cause,
    /// Where, unless the kernel never started.
    pub place: Option<Place>,
}

impl From<Cause> for Fault {
    fn from(cause: Cause) -> Self {
        Self { cause, place: None }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(place) = &self.place else {
            return write!(f, "{} before the first instruction", self.cause);
        };
        let sign = if place.offset < 0 { "-" } else { "" };
        let offset = place.offset.unsigned_abs();
        write!(f, "{} at offset {sign}{offset:#x}", self.cause)?;
        if let Some(mnemonic) = place.mnemonic {
            write!(f, " {mnemonic}")?;
        }
        for word in &place.words {
            write!(f, " [{word:08X}]")?;
        }
        let [x, y, z] = place.workgroup;
        write!(f, " in workgroup ({x}, {y}, {z})")
    }
}

impl std::error::Error for Fault {}
