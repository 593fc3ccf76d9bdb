//! HIP's calls, through its dispatch tables.
//!
//! Each of HIP's exported functions jumps through a table, which is its size in bytes and then
//! function pointers. Releases only append to it. Each slot that we know gets a stub that calls
//! [`traced`], which serves every signature by passing the arguments on as plain words. Slots of a
//! later HIP are left alone.

// It stands in for C functions of any type.
#![allow(unsafe_code)]

use std::mem::{MaybeUninit, transmute};
use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::signatures::{self, Action, Role, Signature, Stream};
use super::{FUNCTION_IDS, domain_of, followed, ids, is_on, wants_table};
use crate::dispatch::Session;
use crate::dispatch::cause::{self, Target, ThreadCause};
use crate::tracing::thread::{self, Details, Open};

const REGISTER_WORDS: usize = 6;
/// No function of HIP has more arguments on the stack.
const MOST_STACK_WORDS: usize = 16;
/// Where both kinds of launch configuration have their stream.
const STREAM_IN_CONFIGURATION: usize = 32;
const STUB_BYTES: usize = 16;
/// The compiler's table takes the last few function ids.
const FIRST_COMPILER_ID: u32 = FUNCTION_IDS - 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Table {
    Runtime,
    Compiler,
}

static TAKEN: [OnceLock<Taken>; 2] = [const { OnceLock::new() }; 2];

struct Taken {
    slots: Vec<Slot>,
    has_unknown_functions: bool,
}

struct Slot {
    original: usize,
    signature: Signature,
    is_recorded: bool,
    /// Whether stacks or collectives need to see its calls.
    is_followed: bool,
}

impl Table {
    pub(super) fn is_taken(self) -> bool {
        TAKEN[self as usize].get().is_some()
    }

    /// From what HIP 6.1 has, to far more than any has yet.
    pub(super) fn slots(self) -> RangeInclusive<usize> {
        match self {
            Self::Runtime => 437..=4096,
            Self::Compiler => 9..=16,
        }
    }
}

/// Puts our stubs in the slots whose calls are traced. Only the first table of its kind is taken.
///
/// # Safety
///
/// `table` is that table of a HIP that stays loaded.
pub unsafe fn take_table(which: Table, table: *mut usize) {
    if !wants_table() || which.is_taken() {
        return;
    }
    // SAFETY: by the caller's promise. HIP only reads a table once it has filled it.
    let live = unsafe {
        let slots = (*table / size_of::<usize>()).saturating_sub(1);
        std::slice::from_raw_parts(table.add(1).cast::<AtomicUsize>(), slots)
    };
    let (known, first_id) = match which {
        Table::Runtime => (signatures::RUNTIME, 0),
        Table::Compiler => (signatures::COMPILER, FIRST_COMPILER_ID),
    };
    let slots = live
        .iter()
        .zip(signatures::parse(known))
        .map(|(slot, signature)| {
            let is_recorded = is_on(domain_of(signature.name));
            Slot {
                original: slot.load(Ordering::Relaxed),
                signature,
                is_recorded,
                is_followed: followed::is_needed(&signature, is_recorded),
            }
        });
    let slots: Vec<_> = slots.collect();
    let has_unknown_functions = live.len() > slots.len();
    let cell = &TAKEN[which as usize];
    if cell
        .set(Taken {
            slots,
            has_unknown_functions,
        })
        .is_err()
    {
        return;
    }
    let slots = cell.get().into_iter().flat_map(|taken| &taken.slots);
    for ((id, live), slot) in (first_id as usize..).zip(live).zip(slots) {
        if slot.original != 0 && (slot.is_recorded || slot.is_followed) {
            live.store(
                hsaprof_hip_stubs as *const () as usize + id * STUB_BYTES,
                Ordering::Release,
            );
        }
    }
}

pub fn has_unknown_functions() -> bool {
    TAKEN[Table::Runtime as usize]
        .get()
        .is_some_and(|taken| taken.has_unknown_functions)
}

/// HIP's own function, which no stub stands before.
pub(super) fn original(name: &str) -> Option<usize> {
    let slots = &TAKEN[Table::Runtime as usize].get()?.slots;
    let slot = slots.iter().find(|slot| slot.signature.name == name)?;
    (slot.original != 0).then_some(slot.original)
}

pub fn name(id: u32) -> Option<&'static str> {
    Some(slot(id)?.signature.name)
}

#[inline(always)]
fn slot(id: u32) -> Option<&'static Slot> {
    let (which, place) = match id.checked_sub(FIRST_COMPILER_ID) {
        Some(place) => (Table::Compiler, place),
        None => (Table::Runtime, id),
    };
    TAKEN[which as usize].get()?.slots.get(place as usize)
}

unsafe extern "C" {
    fn hsaprof_hip_stubs();
}

// A stub for each function id. It pushes the argument registers, so that they lie right below the
// return address and the arguments on the stack, and calls `traced` with their place and the id.
std::arch::global_asm!(
    ".pushsection .text.hsaprof_hip_stubs, \"ax\", @progbits",
    ".globl hsaprof_hip_stubs",
    ".hidden hsaprof_hip_stubs",
    ".type hsaprof_hip_stubs, @function",
    ".balign {STUB_BYTES}",
    "hsaprof_hip_stubs:",
    ".cfi_startproc",
    ".set .Lid, 0",
    ".rept {FUNCTION_IDS}",
    ".balign {STUB_BYTES}",
    "endbr64",
    "movl $.Lid, %r11d",
    "jmp 2f",
    ".set .Lid, .Lid + 1",
    ".endr",
    "2:",
    ".irp register, r9, r8, rcx, rdx, rsi, rdi, rax",
    "push %\\register",
    ".cfi_adjust_cfa_offset 8",
    ".endr",
    // The last push only aligns the stack.
    "lea 8(%rsp), %rdi",
    "mov %r11d, %esi",
    "call {traced}",
    "add $56, %rsp",
    ".cfi_adjust_cfa_offset -56",
    "ret",
    ".cfi_endproc",
    ".size hsaprof_hip_stubs, . - hsaprof_hip_stubs",
    ".popsection",
    STUB_BYTES = const STUB_BYTES,
    FUNCTION_IDS = const FUNCTION_IDS,
    traced = sym traced,
    options(att_syntax),
);

/// The arguments of a call, as its stub has laid them out.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Arguments(*const u64);

/// More than two words in a structure are passed on the stack, like the arguments that they stand for.
#[repr(C)]
struct OnStack<const WORDS: usize>([MaybeUninit<u64>; WORDS]);

impl Arguments {
    /// # Safety
    ///
    /// The call has that many words.
    #[inline(always)]
    pub(super) unsafe fn word(self, word: u8) -> u64 {
        let word = usize::from(word);
        // SAFETY: by the caller's promise. The return address lies behind the registers.
        unsafe {
            self.0
                .add(word + usize::from(word >= REGISTER_WORDS))
                .read()
        }
    }

    /// # Safety
    ///
    /// They are those of the slot's function, which has at most `WORDS` on the stack.
    #[inline(always)]
    unsafe fn pass_on<const WORDS: usize>(self, slot: &Slot, [x, y]: [f64; 2]) -> u64 {
        type Function<const WORDS: usize> = unsafe extern "C-unwind" fn(
            u64,
            u64,
            u64,
            u64,
            u64,
            u64,
            f64,
            f64,
            OnStack<WORDS>,
        ) -> u64;
        let mut stack = OnStack([MaybeUninit::uninit(); WORDS]);
        // SAFETY: a function ignores the registers and the stack beyond its own arguments.
        unsafe {
            for (n, word) in stack
                .0
                .iter_mut()
                .enumerate()
                .take(slot.signature.stack_words.into())
            {
                *word = self
                    .0
                    .add(REGISTER_WORDS + 1 + n)
                    .cast::<MaybeUninit<u64>>()
                    .read();
            }
            let [a, b, c, d, e, f] = self.0.cast::<[u64; REGISTER_WORDS]>().read();
            transmute::<usize, Function<WORDS>>(slot.original)(a, b, c, d, e, f, x, y, stack)
        }
    }

    /// The handle of the stream, if the function works on one.
    ///
    /// # Safety
    ///
    /// They are those of a function with this signature.
    #[inline(always)]
    pub(super) unsafe fn stream(self, signature: &Signature) -> Option<u64> {
        // SAFETY: by the caller's promise. A configuration is null, which HIP refuses, or whole.
        unsafe {
            match signature.stream {
                Stream::None => None,
                Stream::Default => Some(0),
                Stream::In(word) => Some(self.word(word)),
                Stream::InConfiguration(word) => {
                    let configuration = self.word(word) as *const u64;
                    (!configuration.is_null())
                        .then(|| configuration.byte_add(STREAM_IN_CONFIGURATION).read())
                }
            }
        }
    }

    /// # Safety
    ///
    /// They are those of a function with this signature.
    #[inline(always)]
    unsafe fn details(self, signature: &Signature) -> Details {
        // SAFETY: by the caller's promise.
        unsafe {
            let stream = self.stream(signature);
            let bytes = signature.bytes.map(|word| {
                let rows = signature.rows.map_or(1, |rows| self.word(rows));
                self.word(word)
                    .saturating_mul(rows)
                    .saturating_mul(signature.scale.into())
            });
            Details {
                target: Target {
                    stream_id: stream
                        .map_or(0, |handle| ids::of_stream(handle, signature.is_per_thread)),
                    graph_id: signature
                        .graph
                        .map_or(0, |word| ids::GRAPHS.of(self.word(word))),
                },
                status: u32::MAX,
                bytes: bytes.unwrap_or(u64::MAX),
            }
        }
    }
}

/// A call that ends when this is dropped, also if an exception or a cancellation passes through it.
struct Scope<'a> {
    open: &'a Open,
    id: u32,
    details: Details,
    outer_target: Target,
}

impl Drop for Scope<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.open.cause.target.set(self.outer_target);
        self.open.exit_with(self.id, self.details);
    }
}

/// No function of HIP has more than two floating-point arguments. It cannot panic.
unsafe extern "C-unwind" fn traced(arguments: Arguments, id: u32, x: f64, y: f64) -> u64 {
    // A stub is installed only after its slot.
    let Some(slot) = slot(id) else {
        std::process::abort()
    };
    // SAFETY: they are the arguments of this slot's function.
    unsafe {
        if slot.is_followed {
            return follow(arguments, id, slot, [x, y]);
        }
        record(arguments, id, slot, [x, y], |_| {})
    }
}

/// Makes the call and records it. `on_entry` runs within it.
///
/// # Safety
///
/// They are the arguments of this slot's function.
#[inline(always)]
unsafe fn record(
    arguments: Arguments,
    id: u32,
    slot: &Slot,
    floats: [f64; 2],
    on_entry: impl FnOnce(&ThreadCause),
) -> u64 {
    let signature = &slot.signature;
    // SAFETY: by the caller's promise.
    unsafe {
        let details = arguments.details(signature);
        let mut place = MaybeUninit::uninit();
        let open = Open::enter::<true>(&mut place);
        let outer_target = aim(open.cause, arguments, signature.action, details.target);
        let mut scope = Scope {
            open,
            id,
            details,
            outer_target,
        };
        on_entry(open.cause);
        let result = if signature.stack_words <= 4 {
            arguments.pass_on::<4>(slot, floats)
        } else {
            arguments.pass_on::<MOST_STACK_WORDS>(slot, floats)
        };
        if signature.has_status {
            scope.details.status = result as u32;
        }
        result
    }
}

/// Makes `target` that of the thread's packets, and gives the one before.
///
/// # Safety
///
/// They are the arguments of a function with this action.
#[inline(always)]
unsafe fn aim(cause: &ThreadCause, arguments: Arguments, action: Action, target: Target) -> Target {
    let mut graph_id = 0;
    // SAFETY: by the caller's promise.
    let handle = || unsafe { arguments.word(0) };
    match action {
        Action::None => {}
        Action::DestroysGraph => ids::GRAPHS.forget(handle()),
        Action::DestroysStream => ids::STREAMS.forget(handle()),
        Action::LaunchesGraph => {
            if let Some(session) = Session::newest() {
                cause.place.set(session.graph_launches.begin());
                graph_id = target.graph_id;
            }
        }
    }
    cause.target.replace(Target { graph_id, ..target })
}

/// # Safety
///
/// They are the arguments of this slot's function.
#[inline(never)]
unsafe fn follow(arguments: Arguments, id: u32, slot: &Slot, floats: [f64; 2]) -> u64 {
    let signature = &slot.signature;
    // SAFETY: by the caller's promise.
    unsafe {
        let capture = followed::before(arguments, id, signature);
        let result = if slot.is_recorded {
            let on_entry = |cause: &ThreadCause| followed::on_entry(signature, cause);
            record(arguments, id, slot, floats, on_entry)
        } else if signature.role != Role::None {
            arguments.pass_on::<MOST_STACK_WORDS>(slot, floats)
        } else {
            // Without its graph and its node, a kernel could not be given the stack that captured it.
            let (cause, target) = (cause::of_this_thread(), arguments.details(signature).target);
            let outer_target = aim(cause, arguments, signature.action, target);
            let outer_id = cause.correlation_id.replace(thread::new_correlation_id());
            let result = arguments.pass_on::<MOST_STACK_WORDS>(slot, floats);
            cause.correlation_id.set(outer_id);
            cause.target.set(outer_target);
            result
        };
        followed::after(arguments, signature, capture, result as u32 == 0);
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_signature_fits_its_stub() {
        let runtime: Vec<_> = signatures::parse(signatures::RUNTIME).collect();
        assert!(Table::Runtime.slots().contains(&runtime.len()));
        assert!(runtime.len() <= FIRST_COMPILER_ID as usize);
        for signature in runtime
            .into_iter()
            .chain(signatures::parse(signatures::COMPILER))
        {
            let stack_words = usize::from(signature.stack_words);
            let stream = match signature.stream {
                Stream::In(word) | Stream::InConfiguration(word) => Some(word),
                Stream::None | Stream::Default => None,
            };
            let last = [stream, signature.graph, signature.bytes, signature.rows]
                .into_iter()
                .max();
            let is_within = |word| usize::from(word) < REGISTER_WORDS + stack_words;
            assert!(stack_words <= MOST_STACK_WORDS, "{}", signature.name);
            assert!(last.flatten().is_none_or(is_within), "{}", signature.name);
        }
    }
}
