//! RCCL's calls, and what each operation moves.
//!
//! `table` stands before RCCL's functions. An operation is only queued by its call, and launched
//! when the outermost call or group ends. So each thread collects its operations and the kernels
//! that RCCL launches, and `link` pairs them at that point.

mod communicators;
mod link;
mod table;

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;

pub use communicators::Communicators;
use hsaprof_capture::tracing::{Collective, Event};
pub use table::{function, install, take_table};

use self::link::{Launch, Operation};
use super::thread::Open;
use super::{MAX_LISTED, emit, lose};
use crate::dispatch::cause::ThreadCause;
use crate::sys::guard::guard;
use crate::sys::mode;

#[derive(Default)]
struct Pending {
    operations: Vec<Operation>,
    launches: Vec<Launch>,
}

thread_local! {
    /// RCCL calls its own functions. Only the program's calls count.
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
    static GROUP_DEPTH: Cell<u32> = const { Cell::new(0) };
    static PENDING: RefCell<Pending> = RefCell::default();
}

/// Does nothing while the thread ends.
fn with_pending(change: impl FnOnce(&mut Pending)) {
    guard(|| {
        PENDING.try_with(|pending| {
            pending
                .try_borrow_mut()
                .map(|mut pending| change(&mut pending))
        })
    });
}

/// Inside each HIP call that launches a kernel.
#[inline(always)]
pub fn note_launch(cause: &ThreadCause) {
    if IS_IN_CALL.get() {
        let launch = Launch {
            stream_id: cause.target.get().stream_id,
            correlation_id: cause.correlation_id.get(),
        };
        with_pending(|pending| {
            if pending.launches.len() < MAX_LISTED {
                pending.launches.push(launch);
            }
        });
    }
}

fn queue(operation: Operation) {
    with_pending(|pending| {
        if pending.operations.len() < MAX_LISTED {
            pending.operations.push(operation);
        } else {
            lose(1);
        }
    });
}

/// A call of the program's, which ends when this is dropped.
struct Call<'a> {
    open: &'a Open,
    function_id: u32,
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.open.exit::<false>(self.function_id);
        IS_IN_CALL.set(false);
    }
}

/// Records a call of `original`, unless RCCL itself makes it. `on_return` then gets its status.
fn traced(function_id: u32, original: impl FnOnce() -> i32, on_return: impl FnOnce(i32)) -> i32 {
    if IS_IN_CALL.replace(true) {
        return original();
    }
    let mut place = MaybeUninit::uninit();
    let call = Call {
        open: Open::enter::<false>(&mut place),
        function_id,
    };
    let status = original();
    drop(call);
    guard(|| on_return(status));
    if GROUP_DEPTH.get() == 0 {
        with_pending(
            |Pending {
                 operations,
                 launches,
             }| {
                if !mode::is_paused() {
                    for (operation, correlation_id) in operations
                        .iter()
                        .zip(link::kernels_of(operations, launches))
                    {
                        emit(Event::Collective(Collective {
                            correlation_id,
                            ..operation.record
                        }));
                    }
                }
                operations.clear();
                launches.clear();
            },
        );
    }
    status
}
