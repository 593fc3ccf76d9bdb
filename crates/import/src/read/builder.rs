//! Fills a process from rows that repeat their kernel and counter instead of naming them by id.

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashMap;

use crate::{Counter, Kernel, Process};

#[derive(Default)]
pub(crate) struct Builder {
    process: Process,
    kernels: FxHashMap<Kernel, u32>,
    counters: FxHashMap<Box<str>, u32>,
}

impl Builder {
    /// The index of `kernel`, which is added if it is new.
    pub(crate) fn kernel_index(&mut self, kernel: Kernel) -> u32 {
        *self.kernels.entry(kernel).or_insert_with(|| {
            self.process.kernels.push(kernel);
            self.process.kernels.len() as u32 - 1
        })
    }

    /// The index of the counter with this name, which is added if it is new.
    pub(crate) fn counter_index(&mut self, name: &str) -> u32 {
        if let Some(&index) = self.counters.get(name) {
            return index;
        }
        let index = self.process.counters.len() as u32;
        self.counters.insert(name.into(), index);
        self.process.counters.push(Counter {
            name: name.into(),
            ..Counter::default()
        });
        index
    }

    pub(crate) fn finish(self) -> Process {
        self.process
    }
}

impl Deref for Builder {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Builder {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
