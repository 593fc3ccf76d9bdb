//! Turns what has been traced into records. Runs on the writer thread.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hsaprof_capture::tracing::{Call, Domain, Event, Marker, Totals};

use super::ranges::{Edge, Ranges};
use super::ring::{Entry, Time, kind};
use super::{TRACER, hip, hsa, install, lock, lose};
use crate::os::now_ns;
use crate::output::Output;
use crate::recorder::Recorder;

static IS_ENDING: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct Drain {
    /// The owner of each ring, as far as it has been read.
    thread_ids: Vec<u32>,
    ranges: Ranges,
    /// By function id.
    is_named: Vec<bool>,
    totals: Totals,
    written_totals: Totals,
}

/// The next close is the last, so ranges that are open then will never be closed.
pub fn end_process() {
    IS_ENDING.store(true, Relaxed);
}

/// Writes all that there is. `on_progress` is called between writes.
pub fn drain(output: &mut dyn Output, recorder: &Recorder, is_close: bool, on_progress: impl Fn()) {
    let Some(tracer) = TRACER.get() else { return };
    // Only the holder of the output takes it.
    let drain = &mut *tracer.drain.lock();
    tracer.is_awaited.store(false, Relaxed);

    let rings = lock(&tracer.rings).map_or(Vec::new(), |rings| rings.all.clone());
    drain
        .thread_ids
        .resize(rings.len().max(drain.thread_ids.len()), 0);
    for (index, ring) in rings
        .into_iter()
        .enumerate()
        .filter(|(_, it)| !it.is_empty())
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
    if is_close && IS_ENDING.load(Relaxed) {
        put(drain.ranges.end_all(now_ns(), &mut drain.totals), output);
    }

    tracer.transfers.poll(is_close, &mut drain.totals);
    let names = lock(&tracer.names).map(|mut names| std::mem::take(&mut *names));
    (names.into_iter().flatten()).for_each(|record| output.record(record));
    let events = lock(&tracer.events).map(|mut events| std::mem::take(&mut *events));
    let pause = is_close.then(|| lock(&tracer.pause)?.cut()).flatten();
    (events.into_iter().flatten().chain(pause)).for_each(|event| output.event(&event));
    output.flush(recorder);

    drain.totals.traces_hip = hip::traces_runtime();
    drain.totals.traces_copies = install::start().0.domains.has(Domain::MemoryCopy);
    drain.totals.dropped = tracer.dropped.load(Relaxed);
    (recorder.dropped_events).store(drain.totals.dropped, Relaxed);
    if let Some(memory) = lock(&tracer.memory) {
        drain.totals.memory = memory.totals();
    }
    if drain.totals != drain.written_totals {
        drain.written_totals = drain.totals.clone();
        output.record(drain.totals.clone().into());
    }
}

fn put(markers: impl IntoIterator<Item = Marker>, output: &mut dyn Output) {
    (markers.into_iter()).for_each(|marker| output.event(&Event::Marker(marker)));
}

impl Drain {
    /// Gives the length of the entry.
    #[inline]
    fn take(&mut self, ring: usize, entry: &Entry, output: &mut dyn Output) -> Option<usize> {
        let ([first], thread_id) = (entry.words(), self.thread_ids[ring]);
        match first as u8 {
            kind::CALL => {
                let [
                    _,
                    correlation_id,
                    parent_id,
                    start_s,
                    start_ns,
                    end_s,
                    end_ns,
                ] = entry.words();
                let function_id = (first >> 8) as u32;
                if self.is_named.get(function_id as usize) != Some(&true) {
                    self.name(function_id, output)?;
                }
                if hsa::moves_write_index(function_id) && hip::traces_runtime() {
                    self.totals.reservations_outside_hip += 1;
                }
                output.event(&Event::Call(Call {
                    function_id,
                    thread_id,
                    correlation_id,
                    parent_id,
                    start_ns: Time(start_s, start_ns).ns(),
                    end_ns: Time(end_s, end_ns).ns(),
                    ..Call::default()
                }));
                Some(7)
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

    #[cold]
    fn name(&mut self, id: u32, output: &mut dyn Output) -> Option<()> {
        output.record(hsa::function(id).or_else(|| hip::function(id))?.into());
        (self.is_named).resize(self.is_named.len().max(id as usize + 1), false);
        self.is_named[id as usize] = true;
        Some(())
    }
}
