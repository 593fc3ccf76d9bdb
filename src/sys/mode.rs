//! The conditions that take dispatches off the tuned path. They share a word, so that path
//! tests all at once. Only a pause is ever undone.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

const FAILED: u8 = 1;
const HAS_CLIENT: u8 = 2;
const COUNTING: u8 = 4;
const IRREGULAR: u8 = 8;
const PAUSED: u8 = 0x80;

static MODE: AtomicU8 = AtomicU8::new(0);

#[inline(always)]
pub fn is_plain() -> bool {
    MODE.load(Relaxed) == 0
}

/// Whether a pause is the only one. That has a tuned path too.
#[inline(always)]
pub fn is_only_paused() -> bool {
    MODE.load(Relaxed) == PAUSED
}

/// Whether kernels pass untimed for now.
pub fn is_paused() -> bool {
    MODE.load(Relaxed) & PAUSED != 0
}

pub fn set_paused(is_paused: bool) {
    if is_paused {
        MODE.fetch_or(PAUSED, Relaxed);
    } else {
        MODE.fetch_and(!PAUSED, Relaxed);
    }
}

/// Whether anything has panicked, so that our state can no longer be trusted.
pub fn has_failed() -> bool {
    MODE.load(Relaxed) & FAILED != 0
}

/// True the first time.
pub fn set_failed() -> bool {
    MODE.fetch_or(FAILED, Relaxed) & FAILED == 0
}

/// Whether the program has taken charge through one of our C APIs. It then gets no lines from us.
pub fn has_client() -> bool {
    MODE.load(Relaxed) & HAS_CLIENT != 0
}

pub fn set_client() {
    MODE.fetch_or(HAS_CLIENT, Relaxed);
}

/// Whether counters have been asked for.
pub fn is_counting() -> bool {
    MODE.load(Relaxed) & COUNTING != 0
}

pub fn set_counting() {
    MODE.fetch_or(COUNTING, Relaxed);
}

/// Some queue needs what only the long way does.
pub fn set_irregular() {
    MODE.fetch_or(IRREGULAR, Relaxed);
}
