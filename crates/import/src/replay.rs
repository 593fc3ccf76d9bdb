//! Streams a process that its reader loaded whole.

use std::num::NonZeroU64;

use hsaprof_model::{
    CounterValue, Dispatch, Job, Kernel, Outcome, Process, Region, RegionKind, Result, Scope, Text,
};
use rustc_hash::FxHashSet;

use crate::reader::{Emitter, ProcessReader};

impl ProcessReader for crate::model::Process {
    fn process(&self) -> Process {
        Process {
            guid: self.guid.clone(),
            source: self.source.clone(),
            is_as_in_its_file: !self.spelling.differs_from_its_file,
            hostname: self.hostname.clone(),
            pid: self.pid,
            parent_pid: self.parent_pid,
            command: self.command.clone(),
            rocm_version: self.rocm_version.clone(),
            rank: self.rank,
            job: (self.job_size > 0).then_some(Job {
                size: self.job_size,
                identity: self.job_identity,
            }),
            format: self.spelling.format,
            ..Process::default()
        }
    }

    fn read(&self, out: &mut Emitter) -> Result<Outcome> {
        let catalog = &mut out.catalog;
        catalog.strings = self.strings.clone();
        catalog.agents = self.agents.clone();
        for (&index, spelling) in &self.spelling.agents {
            catalog.agents[index as usize].spelling.clone_from(spelling);
        }
        catalog.code_objects = self.code_objects.clone();
        catalog.thread_names = self.thread_names.clone();
        catalog.queue_names = self.queue_names.clone();
        catalog.stream_names = self.stream_names.clone();
        let kernels: Vec<u32> = self
            .kernels
            .iter()
            .map(|&kernel: &Kernel| catalog.add_kernel(kernel))
            .collect();
        let counters: Vec<u32> = self
            .counters
            .iter()
            .map(|counter| catalog.add_counter(counter))
            .collect();
        let mut queues = FxHashSet::default();
        for (index, old) in self.dispatches.iter().enumerate() {
            queues.insert((old.agent, old.queue_id));
            let values = self.values_of(index).iter().map(|value| CounterValue {
                counter: counters[value.counter as usize],
                value: value.value,
                exact: self
                    .spelling
                    .long_integers
                    .get(&(old.id, value.counter))
                    .copied()
                    .and_then(NonZeroU64::new),
            });
            let scope = (!old.label.is_empty()).then(|| {
                out.catalog.scopes.intern(Scope {
                    name: old.label,
                    ..Scope::default()
                })
            });
            out.push(Dispatch {
                id: old.id,
                kernel: kernels[old.kernel as usize],
                agent: old.agent,
                queue_id: old.queue_id,
                stream_id: old.stream_id,
                graph_id: None,
                graph_node: None,
                thread_id: old.thread_id,
                correlation_id: old.correlation_id,
                span: old.span,
                unfinished: old.unfinished,
                submit_ns: old.submit_ns,
                complete_ns: old.complete_ns,
                queue_index: old.queue_index,
                signal: old.signal,
                grid_size: old.grid_size,
                workgroup_size: old.workgroup_size,
                lds_size: old.lds_size,
                scratch_size: old.scratch_size,
                scope,
                counters: values.collect(),
            })?;
        }
        for old in &self.regions {
            out.push(Region {
                kind: RegionKind::of_category(&self.strings[old.category]),
                category: old.category,
                name: if old.name == old.message {
                    Text::default()
                } else {
                    old.name
                },
                message: self.strings[old.message].into(),
                arguments: self.strings[old.arguments].into(),
                thread_id: old.thread_id,
                correlation_id: old.correlation_id,
                parent_correlation_id: old.parent_correlation_id,
                span: old.span,
                ..Region::default()
            })?;
        }
        self.copies.iter().try_for_each(|&copy| out.push(copy))?;
        self.allocations
            .iter()
            .try_for_each(|&allocation| out.push(allocation))?;
        self.gauges.iter().try_for_each(|&gauge| out.push(gauge))?;
        Ok(Outcome {
            is_damaged: self.incomplete,
            lifetime: self.lifetime,
            queues: queues.len() as u64,
            has_all_copies: !self.copies.is_empty(),
            has_only_integer_counters: self.spelling.has_only_integers,
            ..Outcome::default()
        })
    }
}
