//! RCCL's table of functions, which has the form of HIP's. AMD's builds pass it to
//! rocprofiler-register, and in others it is found by its shape.

// It stands in for C functions.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};
use std::mem::transmute_copy;
use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use hsa_sys::table::Functions;
use hsa_sys::{hsa_executable_t, hsa_status_t};
use hsaprof_capture::tracing::{Collective, CollectiveKind as Kind, Domain, Function};

use super::communicators::{Communicators, identity_of};
use super::link::Operation;
use super::{GROUP_DEPTH, queue, traced};
use crate::stacks::address_in_library;
use crate::sys::guard::guard;
use crate::sys::hsa::{call, status};
use crate::sys::os::{Library, now_ns, thread_id};
use crate::tracing::hip::{ids, search};
use crate::tracing::install::{installed, settings};
use crate::tracing::{lock, lose, tracer};

const FILE: &str = "librccl.so";
/// Above those of HIP and HSA.
const FIRST_ID: u32 = 4096;
/// From what the first release with a table has, to far more than any has yet.
const SLOTS: RangeInclusive<usize> = 37..=256;
const COMM_COUNT: usize = 27;
const COMM_USER_RANK: usize = 29;
const SUCCESS: c_int = 0;
/// What a communicator that does not block returns instead.
const IN_PROGRESS: c_int = 7;

static ORIGINALS: OnceLock<Vec<usize>> = OnceLock::new();

/// A pointer or a handle.
type Word = u64;

#[derive(Clone, Copy)]
#[repr(C)]
struct UniqueId([u8; 128]);

/// # Safety
///
/// `F` is the type of that slot, whose table has been taken.
unsafe fn original<F>(slot: usize) -> F {
    // SAFETY: by the caller's promise. A hook is installed only after its original.
    unsafe { transmute_copy(&ORIGINALS.wait()[slot]) }
}

/// Each hook runs its body once the program's call has returned, with its start and its success.
/// An operation names its communicator after `on`.
macro_rules! hooks {
    ($($slot:literal $name:ident($($argument:ident: $type:ty),*) $(on $comm:ident)? |$start:pat_param, $is_ok:pat_param| $body:expr;)+) => {
        $(
            #[allow(non_snake_case)]
            unsafe extern "C-unwind" fn $name($($argument: $type),*) -> c_int {
                type Original = unsafe extern "C-unwind" fn($($type),*) -> c_int;
                let $start = now_ns();
                // SAFETY: RCCL's function gets the program's arguments. Once it has accepted them,
                // the body may read what they point to.
                unsafe {
                    let call = || {
                        $(guard(|| learn_place($comm));)?
                        original::<Original>($slot)($($argument),*)
                    };
                    traced(FIRST_ID + $slot, call, |status| {
                        let $is_ok = matches!(status, SUCCESS | IN_PROGRESS);
                        $body;
                    })
                }
            }
        )+

        fn hook(slot: usize) -> Option<(&'static str, usize)> {
            match slot {
                $($slot => Some((stringify!($name), $name as *const () as usize)),)+
                _ => None,
            }
        }
    };
}

hooks! {
    0 ncclAllGather(from: Word, to: Word, count: u64, data: u32, comm: Word, stream: Word) on comm
        |start, is_ok| is_ok.then(|| operate(Kind::AllGather, None, start, data, comm, stream, |ranks| [count, count.saturating_mul(ranks)]));
    1 ncclAllReduce(from: Word, to: Word, count: u64, data: u32, op: c_int, comm: Word, stream: Word) on comm
        |start, is_ok| is_ok.then(|| operate(Kind::AllReduce, None, start, data, comm, stream, |_| [count; 2]));
    2 ncclAllToAll(from: Word, to: Word, count: u64, data: u32, comm: Word, stream: Word) on comm
        |start, is_ok| is_ok.then(|| operate(Kind::AllToAll, None, start, data, comm, stream, |ranks| [count.saturating_mul(ranks); 2]));
    3 ncclAllToAllv(from: Word, sent: *const u64, from_offsets: Word, to: Word, received: *const u64, to_offsets: Word, data: u32, comm: Word, stream: Word) on comm
        |start, is_ok| is_ok.then(|| operate(Kind::AllToAllv, None, start, data, comm, stream, |ranks| [sum(sent, ranks), sum(received, ranks)]));
    4 ncclBroadcast(from: Word, to: Word, count: u64, data: u32, root: c_int, comm: Word, stream: Word) on comm
        |start, is_ok| is_ok.then(|| operate(Kind::Broadcast, None, start, data, comm, stream, |_| [count; 2]));
    5 ncclGather(from: Word, to: Word, count: u64, data: u32, root: c_int, comm: Word, stream: Word) on comm
        |start, is_ok| is_ok.then(|| operate(Kind::Gather, None, start, data, comm, stream, |ranks| [count, count.saturating_mul(ranks)]));
    6 ncclReduce(from: Word, to: Word, count: u64, data: u32, op: c_int, root: c_int, comm: Word, stream: Word) on comm
        |start, is_ok| is_ok.then(|| operate(Kind::Reduce, None, start, data, comm, stream, |_| [count; 2]));
    7 ncclReduceScatter(from: Word, to: Word, count: u64, data: u32, op: c_int, comm: Word, stream: Word) on comm
        |start, is_ok| is_ok.then(|| operate(Kind::ReduceScatter, None, start, data, comm, stream, |ranks| [count.saturating_mul(ranks), count]));
    8 ncclScatter(from: Word, to: Word, count: u64, data: u32, root: c_int, comm: Word, stream: Word) on comm
        |start, is_ok| is_ok.then(|| operate(Kind::Scatter, None, start, data, comm, stream, |ranks| [count.saturating_mul(ranks), count]));
    9 ncclSend(from: Word, count: u64, data: u32, peer: c_int, comm: Word, stream: Word) on comm
        |start, is_ok| is_ok.then(|| operate(Kind::Send, Some(peer as u32), start, data, comm, stream, |_| [count, 0]));
    10 ncclRecv(to: Word, count: u64, data: u32, peer: c_int, comm: Word, stream: Word) on comm
        |start, is_ok| is_ok.then(|| operate(Kind::Recv, Some(peer as u32), start, data, comm, stream, |_| [0, count]));
    13 ncclGroupStart() |_, is_ok| GROUP_DEPTH.set(GROUP_DEPTH.get() + u32::from(is_ok));
    14 ncclGroupEnd() |_, _| GROUP_DEPTH.set(GROUP_DEPTH.get().saturating_sub(1));
    17 ncclCommInitRank(comm: *const Word, ranks: c_int, id: UniqueId, rank: c_int)
        |_, is_ok| is_ok.then(|| communicators(|all| all.add(*comm, identity_of(id.0))));
    18 ncclCommInitAll(comms: *const Word, ranks: c_int, devices: Word)
        |start, is_ok| is_ok.then(|| communicators(|all| {
            let identity = identity_of((std::process::id(), start));
            (0..ranks).for_each(|rank| all.add(*comms.add(rank as usize), identity));
        }));
    19 ncclCommInitRankConfig(comm: *const Word, ranks: c_int, id: UniqueId, rank: c_int, config: Word)
        |_, is_ok| is_ok.then(|| communicators(|all| all.add(*comm, identity_of(id.0))));
    21 ncclCommDestroy(comm: Word) |_, _| communicators(|all| all.remove(comm));
    22 ncclCommAbort(comm: Word) |_, _| communicators(|all| all.remove(comm));
    23 ncclCommSplit(comm: Word, color: c_int, key: c_int, child: *const Word, config: Word)
        |_, is_ok| is_ok.then(|| communicators(|all| all.split(comm, color, Some(*child).filter(|&child| child != 0))));
}

fn communicators<T>(visit: impl FnOnce(&mut Communicators) -> T) -> Option<T> {
    Some(visit(&mut *lock(&tracer().communicators)?))
}

/// # Safety
///
/// There are that many counts.
unsafe fn sum(counts: *const u64, ranks: u64) -> u64 {
    // SAFETY: by the caller's promise.
    let counts = unsafe { std::slice::from_raw_parts(counts, ranks as usize) };
    counts.iter().copied().fold(0, u64::saturating_add)
}

/// It comes before the program's operation, since a non-blocking communicator refuses every call
/// while one is in progress.
///
/// # Safety
///
/// The program is about to give `handle` to RCCL as a communicator.
unsafe fn learn_place(handle: Word) -> Option<()> {
    if communicators(|all| all.get(handle)?.place)?.is_some() {
        return Some(());
    }
    let ask = |slot| {
        let mut answer = 0;
        // SAFETY: both slots have this type, and check a communicator as an operation does.
        let status = unsafe {
            original::<unsafe extern "C" fn(Word, *mut u32) -> c_int>(slot)(handle, &mut answer)
        };
        (status == SUCCESS).then_some(answer)
    };
    let place = (ask(COMM_USER_RANK)?, ask(COMM_COUNT)?);
    communicators(|all| all.set_place(handle, place))
}

/// `counts` gives the elements that this rank gives and gets, from the number of ranks.
fn operate(
    kind: Kind,
    peer: Option<u32>,
    start_ns: u64,
    data_type: u32,
    handle: Word,
    stream: Word,
    counts: impl FnOnce(u64) -> [u64; 2],
) {
    let duration_ns = now_ns() - start_ns;
    let counted = communicators(|all| {
        let communicator = all.get(handle)?;
        let sequence = communicator.count(kind, peer);
        Some((communicator.identity, communicator.place?, sequence))
    });
    let Some((communicator, (rank, ranks), sequence)) = counted.flatten() else {
        return lose(1);
    };
    let [input_count, output_count] = counts(ranks.into());
    queue(Operation {
        handle,
        stream_id: ids::of_stream(stream, false),
        record: Collective {
            kind: kind.into(),
            data_type,
            input_count,
            output_count,
            communicator,
            rank,
            ranks,
            sequence,
            thread_id: thread_id(),
            correlation_id: 0,
            start_ns,
            duration_ns,
            peer,
        },
    });
}

pub fn function(id: u32) -> Option<Function> {
    let (name, _) = hook(id.checked_sub(FIRST_ID)? as usize)?;
    Some(Function {
        id,
        name: name.into(),
        category: "RCCL_API".into(),
    })
}

/// Only the first table is taken.
///
/// # Safety
///
/// `table` is that of an RCCL that stays loaded.
pub unsafe fn take_table(table: *mut usize) {
    // SAFETY: by the caller's promise. RCCL only reads its table once it has filled it.
    let live = unsafe {
        let slots = (*table / size_of::<usize>()).saturating_sub(1);
        std::slice::from_raw_parts(table.add(1).cast::<AtomicUsize>(), slots)
    };
    let originals: Vec<_> = live
        .iter()
        .map(|slot| slot.load(Ordering::Relaxed))
        .collect();
    let is_whole = SLOTS.contains(&live.len()) && !originals[..=COMM_USER_RANK].contains(&0);
    if settings().0.domains.has(Domain::Rccl) && is_whole && ORIGINALS.set(originals).is_ok() {
        for (index, slot) in live.iter().enumerate() {
            hook(index).inspect(|&(_, hook)| slot.store(hook, Ordering::Release));
        }
    }
}

pub fn install(functions: &mut Functions) {
    functions.core.hsa_executable_freeze_fn = Some(freeze);
    if let Some(rccl) = Library::loaded(FILE)
        .next()
        .filter(|_| ORIGINALS.get().is_none())
    {
        // SAFETY: that is its type. RCCL fills its table at the first call, and this one starts nothing.
        let version =
            unsafe { rccl.function::<extern "C" fn(*mut c_int) -> c_int>(c"ncclGetVersion") };
        version.inspect(|version| _ = version(&mut 0));
        if !find_table() {
            let text =
                "RCCL calls are not traced: this RCCL has no table of functions that is known";
            installed().session.recorder.notice(text.into());
        }
    }
}

/// Whether the table is ours by now.
fn find_table() -> bool {
    if ORIGINALS.get().is_none()
        && let Some(table) =
            address_in_library(FILE).and_then(|address| search::table_near(address, SLOTS))
    {
        // SAFETY: it has the shape of that table, and nothing else in RCCL has.
        unsafe { take_table(table) };
    }
    ORIGINALS.get().is_some()
}

/// An RCCL that is loaded after the runtime has started comes here as it loads its kernels.
unsafe extern "C" fn freeze(executable: hsa_executable_t, options: *const c_char) -> hsa_status_t {
    guard(find_table);
    // SAFETY: the program's arguments, as they are.
    status(unsafe {
        call!(
            installed().inner.core.hsa_executable_freeze_fn,
            executable,
            options
        )
    })
}
