//! Sorting beside the work of a writer. Encoding records for a [`Sorter`] and decoding them again
//! cost about as much as reading and formatting them, so another thread does that.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use hsaprof_model::{Result, Sorted, Sorter};
use serde::Serialize;
use serde::de::DeserializeOwned;

const BATCH_ENTRIES: usize = 512;
const WAITING_BATCHES: usize = 4;

pub(crate) trait Sortable: Serialize + DeserializeOwned + Send + 'static {}
impl<T: Serialize + DeserializeOwned + Send + 'static> Sortable for T {}

pub(crate) struct BackgroundSorter<K, V> {
    batch: Vec<(K, V)>,
    sender: SyncSender<Vec<(K, V)>>,
    /// `None` once it has failed, and its error was returned.
    thread: Option<JoinHandle<Result<Sorted<K, V>>>>,
}

impl<K: Sortable + Ord + Copy, V: Sortable> BackgroundSorter<K, V> {
    pub(crate) fn new(memory_bytes: usize) -> Self {
        let (sender, batches) = sync_channel::<Vec<(K, V)>>(WAITING_BATCHES);
        let thread = thread::spawn(move || {
            let mut sorter = Sorter::new(memory_bytes);
            for batch in batches {
                for (key, value) in &batch {
                    sorter.push(*key, value)?;
                }
            }
            sorter.finish()
        });
        Self {
            batch: Vec::new(),
            sender,
            thread: Some(thread),
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, key: K, value: V) -> Result<()> {
        self.batch.push((key, value));
        if self.batch.len() == BATCH_ENTRIES {
            let batch = std::mem::replace(&mut self.batch, Vec::with_capacity(BATCH_ENTRIES));
            // The thread stops early only for an error.
            if self.sender.send(batch).is_err() {
                join(self.thread.take())?;
            }
        }
        Ok(())
    }

    /// Gives `visit` the entries in order.
    pub(crate) fn for_each(self, mut visit: impl FnMut(&K, &V) -> Result<()>) -> Result<()> {
        let _ = self.sender.send(self.batch);
        drop(self.sender);
        let sorted = join(self.thread)?;
        let (sender, batches) = sync_channel(WAITING_BATCHES);
        thread::scope(|scope| {
            let reading = scope.spawn(move || {
                let mut entries = sorted.iter()?;
                loop {
                    let mut batch = Vec::with_capacity(BATCH_ENTRIES);
                    for entry in entries.by_ref().take(BATCH_ENTRIES) {
                        batch.push(entry?);
                    }
                    if batch.is_empty() || sender.send(batch).is_err() {
                        return Ok(());
                    }
                }
            });
            for batch in batches {
                batch
                    .iter()
                    .try_for_each(|(key, value)| visit(key, value))?;
            }
            reading
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

fn join<T>(thread: Option<JoinHandle<T>>) -> T {
    let thread = thread.expect("a sink gets no call after an error");
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
