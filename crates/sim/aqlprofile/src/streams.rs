//! The commands that start, read and stop counters, and where their samples go. Pure.

use hsa_sys::hsa_ven_amd_aqlprofile_event_t as Event;

use crate::registers::*;

/// What the commands depend on.
pub struct Gpu {
    pub name: String,
    pub xccs: u32,
    /// In each XCC.
    pub engines: u32,
}

/// An event, and the slot that it was given.
pub struct Counter {
    pub event: Event,
    block: Block,
    registers: [u32; 3],
}

pub fn name_of(block: Block) -> String {
    format!("{block:?}").to_uppercase()
}

impl Gpu {
    /// The most instances that any GPU of the family has.
    pub fn instances(&self, block: Block) -> u32 {
        match block {
            Block::Ta | Block::Td | Block::Tcp => 16,
            Block::Tcc => l2_channels(&self.name),
            Block::Tca if self.name == "gfx906" => 2,
            Block::Tca => 32,
            _ => 1,
        }
    }

    /// The event's number is not checked, as in AMD's library.
    pub fn block_of(&self, event: &Event) -> Result<Block, String> {
        let (id, instance) = (event.block_name, event.block_index);
        match Block::ALL.into_iter().find(|&block| block as u32 == id) {
            Some(block) if instance < self.instances(block) => Ok(block),
            Some(block) => Err(format!("{} has no instance {instance}", name_of(block))),
            None => Err(format!("block {id} is not simulated")),
        }
    }

    /// Gives out slots in the order of the list.
    pub fn counters(&self, events: &[Event]) -> Result<Vec<Counter>, String> {
        let place = |event: &Event| (event.block_name, event.block_index);
        let counter = |(position, event): (usize, &Event)| {
            let block = self.block_of(event)?;
            let earlier = events[..position].iter();
            let slot = earlier.filter(|other| place(other) == place(event)).count();
            let full = || format!("{} has only {slot} counters", name_of(block));
            Ok(Counter {
                event: *event,
                block,
                registers: *block.slots().get(slot).ok_or_else(full)?,
            })
        };
        events.iter().enumerate().map(counter).collect()
    }

    /// A counter's samples in each XCC.
    pub fn samples(&self, counter: &Counter) -> u32 {
        if counter.block.is_per_engine() {
            self.engines
        } else {
            1
        }
    }

    pub fn output_bytes(&self, counters: &[Counter]) -> u32 {
        let samples = counters.iter().map(|counter| self.samples(counter));
        8 * self.xccs * samples.sum::<u32>()
    }

    /// The value of `GRBM_GFX_INDEX` for a counter in one engine, or in all.
    fn index(&self, counter: &Counter, engine: Option<u32>) -> u32 {
        let instance = match self.instances(counter.block) {
            1 => ALL_INSTANCES,
            _ => counter.event.block_index,
        };
        ALL_ARRAYS | instance | engine.map_or(ALL_ENGINES, |engine| engine << 16)
    }
}

#[derive(Default)]
pub struct Stream(pub Vec<u32>);

impl Stream {
    fn command(&mut self, opcode: u8, body: &[u32]) {
        let header = 3 << 30 | (body.len() as u32 - 1) << 16 | u32::from(opcode) << 8;
        self.0.push(header);
        self.0.extend(body);
    }

    fn set(&mut self, register: u32, value: u32) {
        self.command(SET_UCONFIG_REG, &[register - FIRST_UCONFIG_REG, value]);
    }

    pub fn wait_for_idle(&mut self) {
        self.command(EVENT_WRITE, &[WAIT_FOR_IDLE]);
    }

    pub fn enable(&mut self, enabled: bool) {
        let offset = COMPUTE_PERFCOUNT_ENABLE - FIRST_SH_REG;
        self.command(SET_SH_REG, &[offset, enabled.into()]);
    }

    pub fn start(&mut self, gpu: &Gpu, counters: &[Counter]) {
        use Block::*;
        const ALL_SIMDS_AND_CACHES: u32 = 0x0f0f_f000;
        self.wait_for_idle();
        self.set(GRBM_GFX_INDEX, BROADCAST);
        self.set(RLC_PERFMON_CLK_CNTL, 1);
        self.set(CP_PERFMON_CNTL, RESET);
        if (counters.iter()).any(|counter| matches!(counter.block, Ta | Td | Tcp | Tcc | Tca)) {
            self.set(SQ_PERFCOUNTER_CTRL, 0xffff_007f);
        }
        for counter in counters {
            let [select, ..] = counter.registers;
            let event = match counter.block {
                // AMD's library selects GDS event 0, whichever was asked for.
                Gds => 0,
                block => counter.event.counter_id & block.event_mask(),
            };
            self.set(GRBM_GFX_INDEX, gpu.index(counter, None));
            if counter.block == Sq {
                self.set(select, ALL_SIMDS_AND_CACHES | event);
                self.set(SQ_PERFCOUNTER_MASK, u32::MAX);
                self.set(SQ_PERFCOUNTER_CTRL, 0xffff_0057);
            } else {
                self.set(select, event);
            }
        }
        self.set(GRBM_GFX_INDEX, BROADCAST);
        self.enable(true);
        self.set(CP_PERFMON_CNTL, RESET);
        self.set(CP_PERFMON_CNTL, COUNT);
        self.wait_for_idle();
    }

    pub fn read(&mut self, gpu: &Gpu, counters: &[Counter], output: u64) {
        self.set(CP_PERFMON_CNTL, COUNT | SAMPLE);
        let bytes = u64::from(gpu.output_bytes(counters));
        for xcc in 0..gpu.xccs {
            let mut part = Self::default();
            let offset = bytes / u64::from(gpu.xccs) * u64::from(xcc);
            part.read_xcc(gpu, counters, output + offset);
            if gpu.xccs > 1 {
                self.command(PRED_EXEC, &[1 << 24 << xcc | part.0.len() as u32 & 0x3fff]);
            }
            self.0.extend(part.0);
        }
        // Flushes the output from the caches, in units of 256 bytes.
        let units = (output % 256 + bytes) / 256 + u64::from(!bytes.is_multiple_of(256));
        let (low, high) = ((output >> 8) as u32, (output >> 40) as u32 & 0xff);
        self.command(
            ACQUIRE_MEM,
            &[0x28c4_0000, units as u32, 0, low, high, 0x10],
        );
    }

    fn read_xcc(&mut self, gpu: &Gpu, counters: &[Counter], mut output: u64) {
        self.set(GRBM_GFX_INDEX, BROADCAST);
        self.wait_for_idle();
        for counter in counters {
            self.set(GRBM_GFX_INDEX, BROADCAST);
            for engine in 0..gpu.samples(counter) {
                let engine = counter.block.is_per_engine().then_some(engine);
                self.set(GRBM_GFX_INDEX, gpu.index(counter, engine));
                for &register in &counter.registers[1..] {
                    let (low, high) = (output as u32, (output >> 32) as u32);
                    self.command(COPY_DATA, &[REGISTER_TO_MEMORY, register, 0, low, high]);
                    output += 4;
                }
            }
        }
        self.set(GRBM_GFX_INDEX, BROADCAST);
    }

    pub fn stop(&mut self) {
        self.set(GRBM_GFX_INDEX, BROADCAST);
        self.set(CP_PERFMON_CNTL, STOP);
        self.set(RLC_PERFMON_CLK_CNTL, 0);
        self.wait_for_idle();
    }
}

/// The dwords of the read, start and stop streams. A command buffer begins with this, and each stream
/// follows at a multiple of 256 bytes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Layout(pub [u32; 3]);

pub const READ: usize = 0;
pub const START: usize = 1;
pub const STOP_STREAM: usize = 2;

impl Layout {
    pub fn offset(self, stream: usize) -> usize {
        let padded = |&dwords| (4 * dwords as usize).next_multiple_of(256);
        256 + self.0[..stream].iter().map(padded).sum::<usize>()
    }

    /// With as much to spare as AMD's library asks for. When that is given no buffer, it counts the
    /// read stream twice.
    pub fn buffer_bytes(mut self, has_buffer: bool) -> u32 {
        if !has_buffer {
            self.0[START] += self.0[READ];
        }
        (self.offset(self.0.len()) as u32 + 0x1800) & !0xfff
    }
}

/// The three streams. Without the read API, the stop stream takes the sample.
pub fn all(gpu: &Gpu, counters: &[Counter], output: u64, read_api: bool) -> [Vec<u32>; 3] {
    let mut streams: [Stream; 3] = Default::default();
    streams[if read_api { READ } else { STOP_STREAM }].read(gpu, counters, output);
    streams[START].start(gpu, counters);
    streams[STOP_STREAM].stop();
    streams.map(|stream| stream.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu() -> Gpu {
        Gpu {
            name: "gfx90a".into(),
            xccs: 1,
            engines: 8,
        }
    }

    fn counters(blocks: &[(Block, u32)]) -> Result<Vec<Counter>, String> {
        let event = |&(block, block_index): &(Block, u32)| Event {
            block_name: block as u32,
            block_index,
            counter_id: 4,
        };
        gpu().counters(&blocks.iter().map(event).collect::<Vec<_>>())
    }

    #[test]
    fn the_sizes_are_those_of_amds_library() {
        use Block::*;
        let counters = counters(&[(Sq, 0), (Sq, 0), (Grbm, 0), (Ta, 3), (Tcc, 5)]).unwrap();
        let dwords = |read_api| all(&gpu(), &counters, 0, read_api).map(|words| words.len() as u32);
        assert_eq!(dwords(true), [423, 70, 11]);
        assert_eq!(dwords(false), [0, 70, 434]);
        assert_eq!(gpu().output_bytes(&counters), 208);
        assert_eq!(Layout(dwords(true)).buffer_bytes(false), 8192);
    }

    #[test]
    fn each_instance_has_its_own_few_slots() {
        let error = |instances: &[u32]| {
            counters(
                &instances
                    .iter()
                    .map(|&n| (Block::Ta, n))
                    .collect::<Vec<_>>(),
            )
            .err()
        };
        assert_eq!(error(&[0, 1, 0, 1]), None);
        assert_eq!(error(&[1, 1, 1]).unwrap(), "TA has only 2 counters");
        assert_eq!(error(&[16]).unwrap(), "TA has no instance 16");
    }
}
