//! Turns what has been traced into records. Runs on the writer thread.

use std::sync::atomic::Ordering::Relaxed;

use hsaprof_capture::tracing::{Call, Domain, Event, Marker, Totals};

use super::ranges::{Edge, Ranges};
use super::ring::{Entry, Time, kind};
use super::{TRACER, hip, hsa, install, lock, lose, pause, rccl};
use crate::dispatch::{Ending, Events};
use crate::record::Output;
use crate::record::recorder::Recorder;
use crate::sys::os::now_ns;

/// The writer's way to all that is traced.
pub struct Source;

#[derive(Default)]
pub struct Drain {
    /// The owner of each ring, as far as it has been read.
    thread_ids: Vec<u32>,
    /// For each ring, the function and the stack of the call that it is in, if that has one.
    stacks: Vec<Option<(u32, u32)>>,
    ranges: Ranges,
    /// By function id.
    is_named: Vec<bool>,
    totals: Totals,
    written_totals: Totals,
}

impl Events for Source {
    fn is_active(&self) -> bool {
        TRACER.get().is_some()
    }

    fn drain(
        &self,
        output: &mut dyn Output,
        recorder: &Recorder,
        ending: Option<Ending>,
        on_progress: &dyn Fn(),
    ) {
        pause::answer(&recorder.control, ending.is_some());
        let Some(tracer) = TRACER.get() else { return };
        // Only the holder of the output takes it.
        let drain = &mut *tracer.drain.lock();
        tracer.is_awaited.store(false, Relaxed);

        let rings = lock(&tracer.rings).map_or(Vec::new(), |rings| rings.all.clone());
        drain
            .thread_ids
            .resize(rings.len().max(drain.thread_ids.len()), 0);
        drain.stacks.resize(drain.thread_ids.len(), None);
        for (index, ring) in rings
            .into_iter()
            .enumerate()
            .filter(|(_, ring)| !ring.is_empty())
        {
            let skipped = ring.drain(|entry| drain.take(index, &entry, output));
            if skipped > 0 {
                lose(skipped as u64);
                drain.ranges.forget(index, 0);
            }
            output.flush(recorder);
            on_progress();
        }
        drain.ranges.end_round(&mut drain.totals);
        if ending == Some(Ending::Process) {
            put(drain.ranges.end_all(now_ns(), &mut drain.totals), output);
        }

        if ending.is_some() {
            tracer.transfers.end();
        }
        tracer.transfers.poll(&mut drain.totals);
        let names = lock(&tracer.names).map(|mut names| std::mem::take(&mut *names));
        names
            .into_iter()
            .flatten()
            .for_each(|record| output.record(record));
        let events = lock(&tracer.events).map(|mut events| std::mem::take(&mut *events));
        let pause = ending.and_then(|_| lock(&tracer.pause)?.cut());
        events
            .into_iter()
            .flatten()
            .chain(pause)
            .for_each(|event| output.event(&event));
        output.flush(recorder);

        let totals = &mut drain.totals;
        totals.open_ranges = drain.ranges.long_open(now_ns());
        totals.traces_hip = hip::traces_runtime();
        totals.traces_copies = install::settings().0.domains.has(Domain::MemoryCopy);
        totals.dropped = recorder.lose_events(tracer.dropped.swap(0, Relaxed));
        if let Some(memory) = lock(&tracer.memory) {
            totals.memory = memory.totals();
        }
        if *totals != drain.written_totals {
            drain.written_totals = totals.clone();
            output.record(totals.clone().into());
        }
    }

    fn unended(&self) -> Vec<Event> {
        let Some(tracer) = TRACER.get() else {
            return Vec::new();
        };
        let ranges = tracer
            .drain
            .lock()
            .ranges
            .clone()
            .end_all(now_ns(), &mut Totals::default());
        let pause = lock(&tracer.pause).and_then(|pause| pause.so_far());
        ranges.into_iter().map(Event::Marker).chain(pause).collect()
    }
}

fn put(markers: impl IntoIterator<Item = Marker>, output: &mut dyn Output) {
    for marker in markers {
        output.event(&Event::Marker(marker));
    }
}

impl Drain {
    /// Gives the length of the entry.
    #[inline]
    fn take(&mut self, ring: usize, entry: &Entry, output: &mut dyn Output) -> Option<usize> {
        let ([first], thread_id) = (entry.words(), self.thread_ids[ring]);
        match first as u8 {
            kind::CALL => {
                let [.., end_s, end_ns] = entry.words::<7>();
                let call = self.call(entry, thread_id, Time(end_s, end_ns), output)?;
                if hsa::moves_write_index(call.function_id) && hip::traces_runtime() {
                    self.totals.reservations_outside_hip += 1;
                }
                output.event(&Event::Call(call));
                Some(7)
            }
            kind::HIP_CALL => {
                let [.., target, bytes, end_s, end_ns] = entry.words::<9>();
                let stack =
                    self.stacks[ring].take_if(|(function, _)| *function == first as u32 >> 8);
                let call = Call {
                    stack_id: stack.map_or(0, |(_, stack_id)| stack_id),
                    result: Some((first >> 32) as u32).filter(|&status| status != u32::MAX),
                    stream_id: target as u32,
                    graph_id: (target >> 32) as u32,
                    bytes: Some(bytes).filter(|&bytes| bytes != u64::MAX),
                    ..self.call(entry, thread_id, Time(end_s, end_ns), output)?
                };
                output.event(&Event::Call(call));
                Some(9)
            }
            kind @ kind::MARK..=kind::STOP => {
                let [_, number, seconds, ns] = entry.words();
                let bytes = usize::from((first >> 16) as u16);
                let edge = Edge {
                    kind,
                    thread_id,
                    time_ns: Time(seconds, ns).ns(),
                    generation: (first >> 32) as u32,
                    number,
                    text: (first & 1 << 8 == 0).then(|| entry.text(4, bytes)),
                };
                put(self.ranges.add(ring, edge, &mut self.totals), output);
                Some(4 + bytes.div_ceil(8))
            }
            kind::STACK => {
                let [_, stack_id] = entry.words();
                self.stacks[ring] = Some((first as u32 >> 8, stack_id as u32));
                Some(4)
            }
            kind::BEGIN => {
                self.thread_ids[ring] = (first >> 8) as u32;
                let [_, stale_depth] = entry.words();
                self.ranges.forget(ring, stale_depth);
                Some(4)
            }
            kind::END => {
                let [_, seconds, ns] = entry.words();
                let time_ns = Time(seconds, ns).ns();
                put(
                    self.ranges.end_thread(ring, time_ns, &mut self.totals),
                    output,
                );
                Some(3)
            }
            _ => None,
        }
    }

    /// What both kinds of call have.
    #[inline(always)]
    fn call(
        &mut self,
        entry: &Entry,
        thread_id: u32,
        end: Time,
        output: &mut dyn Output,
    ) -> Option<Call> {
        let [first, correlation_id, parent_id, start_s, start_ns] = entry.words();
        let function_id = first as u32 >> 8;
        if self.is_named.get(function_id as usize) != Some(&true) {
            self.name(function_id, output)?;
        }
        Some(Call {
            function_id,
            thread_id,
            correlation_id,
            parent_id,
            start_ns: Time(start_s, start_ns).ns(),
            end_ns: end.ns(),
            ..Call::default()
        })
    }

    #[cold]
    fn name(&mut self, id: u32, output: &mut dyn Output) -> Option<()> {
        let function = rccl::function(id).or_else(|| hsa::function(id));
        output.record(function.or_else(|| hip::function(id))?.into());
        self.is_named
            .resize(self.is_named.len().max(id as usize + 1), false);
        self.is_named[id as usize] = true;
        Some(())
    }
}
