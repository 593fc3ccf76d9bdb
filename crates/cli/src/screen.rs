//! The whole terminal, for a view that changes. It is left as it was found.

use std::io::{Write, stdin, stdout};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use anyhow::Result;
use libc::{SIGHUP, SIGINT, SIGTERM};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};

/// The alternate screen, without a cursor, and with long lines cut instead of wrapped.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?25h\x1b[?1049l";
const CLEAR_LINE: &str = "\x1b[2K";
/// With Ctrl-C and Ctrl-D.
const QUITTING_KEYS: [u8; 4] = [b'q', b'Q', 3, 4];
/// How soon a new size is noticed.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};

pub struct Screen {
    /// `None` if there is no keyboard.
    settings: Option<Termios>,
    is_told_to_end: Arc<AtomicBool>,
}

impl Screen {
    pub fn enter() -> Result<Self> {
        let screen = Self {
            settings: tcgetattr(stdin()).ok(),
            is_told_to_end: Arc::default(),
        };
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, screen.is_told_to_end.clone())?;
        }
        if let Some(mut raw) = screen.settings.clone() {
            raw.make_raw();
            tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        }
        crate::terminal::print(ENTER)?;
        Ok(screen)
    }

    /// Shows what `draw` gives for a width and a height, again whenever those change. False if the
    /// user wants to leave.
    pub fn show_until(
        &mut self,
        end: Instant,
        draw: impl Fn(usize, usize) -> String,
    ) -> Result<bool> {
        let mut drawn = None;
        while drawn.is_none() || Instant::now() < end {
            let size = tcgetwinsize(stdout())
                .ok()
                .filter(|size| size.ws_row > 0 && size.ws_col > 0);
            let (width, height) = size.map_or((80, 24), |size| (size.ws_col, size.ws_row));
            if drawn.replace((width, height)) != Some((width, height)) {
                let text = draw(width.into(), height.into());
                let lines = text.lines().chain(std::iter::repeat(""));
                let place = |(row, line)| format!("\x1b[{row}H{CLEAR_LINE}{line}");
                crate::terminal::print((1..=height).zip(lines).map(place).collect::<String>())?;
            }
            if self.wants_to_leave() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn wants_to_leave(&self) -> bool {
        let (keyboard, mut keys) = (stdin(), [0; 64]);
        let mut watched = [PollFd::new(&keyboard, PollFlags::IN)];
        let watched = &mut watched[..self.settings.is_some().into()];
        if poll(watched, Some(&TICK)) == Ok(1) {
            return match rustix::io::read(&keyboard, &mut keys) {
                Ok(count @ 1..) => keys[..count].iter().any(|key| QUITTING_KEYS.contains(key)),
                _ => true,
            };
        }
        self.is_told_to_end.load(Relaxed)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = write!(stdout(), "{LEAVE}").and_then(|()| stdout().flush());
        if let Some(settings) = &self.settings {
            let _ = tcsetattr(stdin(), OptionalActions::Now, settings);
        }
    }
}
