//! The conditions that take dispatches off the tuned path. They share a word, so that path
//! tests all at once. Only a pause is ever undone.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

const FAILED: u8 = 1;
const HAS_V1_CLIENT: u8 = 2;
const PAUSED: u8 = 0x80;

static MODE: AtomicU8 = AtomicU8::new(0);

#[inline(always)]
pub fn is_plain() -> bool {
    MODE.load(Relaxed) == 0
}

/// Whether kernels pass untimed for now.
pub fn is_paused() -> bool {
    MODE.load(Relaxed) & PAUSED != 0
}

#[expect(dead_code, reason = "nothing pauses yet")]
pub fn set_paused(is_paused: bool) {
    match is_paused {
        true => MODE.fetch_or(PAUSED, Relaxed),
        false => MODE.fetch_and(!PAUSED, Relaxed),
    };
}

/// Whether anything has panicked, so that our state can no longer be trusted.
pub fn has_failed() -> bool {
    MODE.load(Relaxed) & FAILED != 0
}

/// True the first time.
pub fn set_failed() -> bool {
    MODE.fetch_or(FAILED, Relaxed) & FAILED == 0
}

/// Whether the program has taken charge through the v1 API. It then gets no lines from us.
pub fn has_v1_client() -> bool {
    MODE.load(Relaxed) & HAS_V1_CLIENT != 0
}

pub fn set_v1_client() {
    MODE.fetch_or(HAS_V1_CLIENT, Relaxed);
}
