//! Tells a signal that was sent to us from one that was sent to our whole process group. The program
//! has had the second kind already, and many take a repeated SIGTERM as the order not to save.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// Long enough for a scheduler that signals a job's processes one by one.
const SETTLE: Duration = Duration::from_millis(20);

/// An idle member of our group. It inherits our signal mask, so what it is sent stays pending.
pub struct Sentinel(Option<Child>);

impl Sentinel {
    /// It ends when its input does, and so with us at the latest.
    pub fn start() -> Self {
        let mut command = Command::new("/bin/cat");
        command.env_clear().stdin(Stdio::piped());
        Self(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .ok(),
        )
    }

    /// The signals that the group was sent since the last call, as bits from signal 1 up.
    pub fn take_signals(&mut self) -> u64 {
        std::thread::sleep(SETTLE);
        let read = |child: &Child| {
            let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
            let mask = status
                .lines()
                .find_map(|line| line.strip_prefix("ShdPnd:"))?;
            u64::from_str_radix(mask.trim(), 16).ok()
        };
        let signals = self.0.as_ref().and_then(read).unwrap_or(0);
        if signals != 0 {
            *self = Self::start();
        }
        signals
    }
}

impl Drop for Sentinel {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
