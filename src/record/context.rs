//! Profiling contexts: one per dispatch, from its submission until its record has been written.
//!
//! They lie in the journal, so each change of state is what a reader finds after a crash. One
//! stage owns a context at a time, and hands it on through a ring or the writer's channel.

use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use hsaprof_capture::{Dispatch, journal};
use parking_lot::Mutex;
use rtrb::{Consumer, Producer, RingBuffer};
use zerocopy::transmute;

use crate::record::recorder::Recorder;
use crate::sys::sync::prefetch_after;

pub const WORDS: usize = size_of::<journal::Context>() / 8;
/// The state, then the dispatch.
pub type Words = [AtomicU64; WORDS];

const LATER_TIMES: [usize; 3] = [
    offset_of!(Dispatch, begin_ns) / 8,
    offset_of!(Dispatch, end_ns) / 8,
    offset_of!(Dispatch, complete_ns) / 8,
];

/// Words that only tracing sets. In a process without it they stay 0 without being written.
const TRACED: [usize; 3] = [
    offset_of!(Dispatch, correlation_id) / 8,
    offset_of!(Dispatch, stream_id) / 8,
    offset_of!(Dispatch, graph_node) / 8,
];

/// A bit for each word that a submitter stores, with tracing and without.
const SUBMITTED: u32 = !bits(LATER_TIMES);
const UNTRACED: u32 = SUBMITTED & !bits(TRACED);

const fn bits([first, second, third]: [usize; 3]) -> u32 {
    1 << first | 1 << second | 1 << third
}

/// What a dispatch gains by finishing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Times {
    /// Begin, end and complete.
    pub later_ns: [u64; 3],
    pub flags: u16,
}

#[derive(Clone, Copy)]
pub struct Context(&'static Words);

impl Context {
    /// The times after `submit_ns` are left as they were: nobody reads them in this state.
    #[inline(always)]
    pub fn submit<const IS_TRACED: bool>(self, dispatch: Dispatch) {
        let words: [u64; WORDS - 1] = transmute!(dispatch);
        // Contexts mostly come in order of address.
        prefetch_after::<256, _>(self.0);
        prefetch_after::<320, _>(self.0);
        // The compiler unrolls this form. With a `filter` it does not, at 200 instructions.
        for (n, word) in words.into_iter().enumerate() {
            let mask = if IS_TRACED { SUBMITTED } else { UNTRACED };
            if mask >> n & 1 == 1 {
                self.0[n + 1].store(word, Ordering::Relaxed);
            }
        }
        self.0[0].store(journal::Context::SUBMITTED, Ordering::Release);
    }

    /// Only these words are touched, which matters on the collector.
    #[inline]
    pub fn finish(self, times: Times) {
        for (n, ns) in LATER_TIMES.into_iter().zip(times.later_ns) {
            self.0[n + 1].store(ns, Ordering::Relaxed);
        }
        if let flags @ 1.. = times.flags {
            let words: [u64; WORDS - 1] = transmute!(Dispatch {
                flags,
                ..self.dispatch()
            });
            const FLAGS: usize = offset_of!(Dispatch, flags) / 8;
            self.0[FLAGS + 1].store(words[FLAGS], Ordering::Relaxed);
        }
        self.0[0].store(journal::Context::FINISHED, Ordering::Release);
    }

    /// For a stage that goes through many: they mostly come in order of address.
    #[inline(always)]
    pub fn prefetch_later_ones(self) {
        prefetch_after::<1024, _>(self.0);
        prefetch_after::<1088, _>(self.0);
    }

    /// From now on a reader finds nothing here.
    pub fn clear(self) {
        self.0[0].store(journal::Context::FREE, Ordering::Release);
    }

    #[inline]
    pub fn dispatch(self) -> Dispatch {
        let words: [u64; WORDS - 1] =
            std::array::from_fn(|n| self.0[n + 1].load(Ordering::Relaxed));
        transmute!(words)
    }

    /// The dispatch where it lies, which saves the writer a copy of each.
    ///
    /// # Safety
    ///
    /// The caller's stage owns the context for as long as it uses the result.
    #[allow(unsafe_code)]
    #[inline(always)]
    pub unsafe fn in_place<'a>(self) -> &'a Dispatch {
        // SAFETY: these words have its size and alignment, and only their owner writes to them.
        unsafe { &*self.0[1..].as_ptr().cast() }
    }

    #[inline(always)]
    pub fn submit_ns(self) -> u64 {
        self.0[1 + offset_of!(Dispatch, submit_ns) / 8].load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn queue_index(self) -> u64 {
        self.0[1 + offset_of!(Dispatch, queue_index) / 8].load(Ordering::Relaxed)
    }
}

/// The contexts of one queue. The writer gives them back here, and [`FreeContexts`] hands them out.
pub struct Pool {
    recorder: &'static Recorder,
    contexts: &'static [Words],
    /// So many of `contexts`, from the first on, have ever been handed out.
    touched: AtomicUsize,
    /// The two ends of one ring, each with a lock of its own, so that no taker waits for the writer.
    free: Mutex<Consumer<Context>>,
    returned: Mutex<Producer<Context>>,
    returned_count: AtomicU64,
}

impl Pool {
    /// With `count` contexts, beside those that [`FreeContexts`] keeps at hand.
    pub fn new(recorder: &'static Recorder, count: usize) -> std::io::Result<Arc<Self>> {
        let contexts = recorder.take_contexts(count + AT_HAND)?;
        let (returned, free) = RingBuffer::new(contexts.len());
        Ok(Arc::new(Self {
            recorder,
            contexts,
            touched: AtomicUsize::new(0),
            free: Mutex::new(free),
            returned: Mutex::new(returned),
            returned_count: AtomicU64::new(0),
        }))
    }

    /// For a kernel that reaches the handler without having been admitted.
    pub fn take_one(&self) -> Option<Context> {
        let mut taken = Vec::new();
        self.take(1, &mut taken);
        taken.pop()
    }

    /// Fills the empty `taken`. Used ones come first, so a shallow queue keeps to a few pages.
    fn take(&self, most: usize, taken: &mut Vec<Context>) {
        let mut free = self.free.lock();
        let count = free.slots().min(most);
        if let Ok(chunk) = free.read_chunk(count) {
            let (first, second) = chunk.as_slices();
            taken.extend_from_slice(first);
            taken.extend_from_slice(second);
            chunk.commit_all();
        }
        if taken.is_empty() {
            let untouched = &self.contexts[self.touched.load(Ordering::Acquire)..];
            taken.extend(untouched.iter().take(most).map(Context));
            self.touched.fetch_add(taken.len(), Ordering::AcqRel);
        }
    }

    pub fn give_back(&self, contexts: &[Context]) {
        contexts.iter().for_each(|context| context.clear());
        // The ring has room for every context.
        if let Ok(chunk) = self.returned.lock().write_chunk_uninit(contexts.len()) {
            chunk.fill_from_iter(contexts.iter().copied());
        }
        (self.returned_count).fetch_add(contexts.len() as u64, Ordering::Release);
    }

    pub fn returned_count(&self) -> u64 {
        self.returned_count.load(Ordering::Acquire)
    }

    /// What the contexts in use hold, in order of submission.
    pub fn outstanding(&self) -> Vec<Dispatch> {
        let mut dispatches = Vec::new();
        for words in self.ever_used() {
            match words[0].load(Ordering::Acquire) {
                journal::Context::FREE => {}
                journal::Context::FINISHED => dispatches.push(Context(words).dispatch()),
                _ => dispatches.push(Context(words).dispatch().unfinished()),
            }
        }
        dispatches.sort_unstable_by_key(|dispatch| dispatch.id);
        dispatches
    }

    /// Lets another queue have the contexts. Nothing may use this pool's any more.
    pub fn recycle(&self) {
        self.ever_used().for_each(|words| Context(words).clear());
        self.recorder.recycle_contexts(self.contexts);
    }

    /// This leaves the pages of the others untouched.
    fn ever_used(&self) -> impl Iterator<Item = &'static Words> {
        self.contexts[..self.touched.load(Ordering::Acquire)].iter()
    }
}

pub struct FreeContexts {
    /// Filled in bulk, so that taking one is a few instructions. It never grows.
    at_hand: Vec<Context>,
    pool: Arc<Pool>,
}

const AT_HAND: usize = 256;

impl FreeContexts {
    pub fn new(pool: Arc<Pool>) -> Self {
        Self {
            at_hand: Vec::with_capacity(AT_HAND),
            pool,
        }
    }

    pub fn take(&mut self) -> Option<Context> {
        if self.at_hand.is_empty() {
            self.pool.take(AT_HAND, &mut self.at_hand);
            // They are then used in order of address, which the prefetcher relies on.
            self.at_hand.reverse();
        }
        self.take_at_hand()
    }

    #[inline(always)]
    pub fn take_at_hand(&mut self) -> Option<Context> {
        self.at_hand.pop()
    }

    /// For one that was just taken, and not used.
    pub fn put_back(&mut self, context: Context) {
        self.at_hand.push(context);
    }
}
