//! Shows long work on a terminal, and its warnings afterwards.

use std::io::IsTerminal;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use hsaprof_model::Context;
use indicatif::{ProgressBar, ProgressStyle};

use crate::terminal::say;

/// Work that is over sooner shows nothing.
const DELAY: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(100);

/// Runs `work`, which should print nothing, and then prints the warnings that it left.
pub fn watch<T>(work: impl FnOnce(&Context) -> T) -> T {
    crate::os::remove_outputs_on_signal();
    let context = &Context::default();
    let result = std::thread::scope(|scope| {
        let (_working, ended) = channel();
        if std::io::stderr().is_terminal() {
            scope.spawn(move || draw(context, &ended));
        }
        work(context)
    });
    context.take_warnings().iter().for_each(|line| say(line));
    result
}

fn draw(context: &Context, ended: &Receiver<()>) {
    let goes_on = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if !goes_on(DELAY) {
        return;
    }
    let bar = ProgressBar::no_length();
    loop {
        let progress = context.progress();
        let template = match progress.total {
            0 => "{spinner} {msg} {elapsed}",
            _ => "{spinner} {msg} {bar:30} {percent}% {elapsed}",
        };
        bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        bar.set_message(progress.stage);
        bar.update(|state| {
            state.set_len(progress.total);
            state.set_pos(progress.done.min(progress.total));
        });
        if !goes_on(REDRAW) {
            return bar.finish_and_clear();
        }
    }
}
