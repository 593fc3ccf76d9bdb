//! `run --keep`: a thread of the launcher lets the records of ended processes age out, so that a
//! server which keeps replacing its workers does not fill the disk.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use hsaprof_capture::flight::{Keep, reduce_to_totals};
use hsaprof_capture::{Process, recover_process, size_on_disk};

use super::{Member, RunDirectory, now_ns};
use crate::terminal::say;

const POLL: Duration = Duration::from_secs(10);
/// The last records of a crash are what a flight recorder is for. So these many processes that ended
/// last keep theirs, and so do all that ran beside them.
const LAST_TO_END: usize = 8;

/// Watches the processes that are `wanted`, until the other end of `running` is dropped.
pub fn age_out(
    keep: Keep,
    directory: &Path,
    is_wanted: impl Fn(&Process) -> bool,
    running: &Receiver<()>,
) {
    let (mut directory, mut members) = (RunDirectory::new(directory), Vec::new());
    loop {
        let is_last = running.recv_timeout(POLL) != Err(RecvTimeoutError::Timeout);
        let new = directory.new_members().into_iter();
        members.extend(new.filter(|member| is_wanted(&member.process)));
        for member in past_the_limit(keep, &members) {
            members.retain(|other| other.path != member.path);
            let reduced =
                recover_process(&member.process).and_then(|()| reduce_to_totals(&member.path));
            if let Err(error) = reduced {
                say(&format!(
                    "--keep: the records of an ended process stay: {error}"
                ));
            }
        }
        if is_last {
            return;
        }
    }
}

/// Apart from the last to end, the ended processes share the limit of one.
fn past_the_limit(keep: Keep, members: &[Member]) -> Vec<Member> {
    let ended = members.iter().filter(|member| !member.is_running());
    let mut ended: Vec<_> = ended
        .map(|member| (member.last_written_ns(), member))
        .collect();
    ended.sort_by_key(|&(end_ns, _)| Reverse(end_ns));
    let last_starts = ended
        .iter()
        .take(LAST_TO_END)
        .map(|(_, member)| member.process.start_ns);
    let last_start_ns = last_starts.min().unwrap_or(0);
    let oldest_ns = now_ns().saturating_sub(keep.ns.unwrap_or(u64::MAX));
    let (mut bytes, mut past) = (0, Vec::new());
    for &(end_ns, member) in ended.iter().skip(LAST_TO_END) {
        if end_ns < last_start_ns {
            bytes += size_on_disk(&member.path).unwrap_or(0);
            if end_ns < oldest_ns || keep.bytes.is_some_and(|most| bytes > most) {
                past.push(member.clone());
            }
        }
    }
    // One that has closed its journal by mistake looks ended, until it takes the lock again.
    if !past.is_empty() {
        std::thread::sleep(Duration::from_millis(500));
        past.retain(|member| member.path.exists() && !member.is_running());
    }
    past
}
