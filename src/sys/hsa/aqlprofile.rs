//! AMD's aqlprofile library, which writes the PM4 commands that program the counters.

// Calls through the library's function pointers, which write to buffers that we describe.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_void};
use std::mem::{ManuallyDrop, offset_of};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use hsa_sys::*;

use super::{HostMemory, Packet, Runtime, Usage};

pub type Event = hsa_ven_amd_aqlprofile_event_t;
type Profile = hsa_ven_amd_aqlprofile_profile_t;
type Table = hsa_ven_amd_aqlprofile_1_00_pfn_t;
type Result<T> = std::result::Result<T, String>;

const FILE: &str = "libhsa-amd-aqlprofile64.so";
/// The PM4 command of one word that does nothing, with which the driver pads its rings.
const PM4_NOP: u32 = 0xffff_1000;

/// The ten functions that every release fills in.
const TABLE_BYTES: usize = offset_of!(Table, hsa_ven_amd_aqlprofile_iterate_event_ids);

#[derive(Clone, Copy)]
pub struct AqlProfile(Table);

#[derive(Clone, Copy)]
pub struct Block {
    pub id: u32,
    pub instances: u32,
    /// Counters that each instance has.
    pub slots: u32,
}

/// The packets that count a list of events, and the buffers that they point to. They can be used
/// again and again, but for one dispatch at a time.
pub struct Pm4 {
    pub start: Packet,
    /// Without it, `stop` takes the sample.
    pub read: Option<Packet>,
    pub stop: Packet,
    profile: Profile,
    events: Arc<[Event]>,
    commands: HostMemory,
    /// What the commands were, while they are disabled.
    saved_commands: Option<Vec<u32>>,
    output: HostMemory,
}

// SAFETY: the profile points only to what the struct owns.
unsafe impl Send for Pm4 {}

impl Runtime {
    /// Loads the library.
    pub fn aqlprofile(&self) -> Result<AqlProfile> {
        if let Some(opened) = self.open_versioned_aqlprofile() {
            return Ok(*self.own_aqlprofile.get_or_init(|| opened));
        }
        let mut table = Table::default();
        let get = self.functions.core.hsa_system_get_major_extension_table_fn;
        let extension = HSA_EXTENSION_AMD_AQLPROFILE as u16;
        // SAFETY: the table is at least as long as we say.
        let loaded = unsafe { call!(get, extension, 1, TABLE_BYTES, (&raw mut table).cast()) };
        match (loaded, table.hsa_ven_amd_aqlprofile_start) {
            (Ok(()), Some(_)) => Ok(AqlProfile(table)),
            _ => Err(format!(
                "the runtime cannot load {FILE}; install ROCm's hsa-amd-aqlprofile, or put its \
                 directory in LD_LIBRARY_PATH"
            )),
        }
    }

    /// ROCr up to 7.2 knows only the name without a version, which Debian's package and AMD's wheels
    /// lack. aqlprofile asks the runtime for its own table and aborts if that fails, so only a tool,
    /// which can answer in the runtime's place, may open it.
    fn open_versioned_aqlprofile(&self) -> Option<AqlProfile> {
        self.functions.amd.hsa_amd_queue_intercept_create_fn?;
        let runtime = self.library_path()?;
        let find = |name: &str| open(&runtime.with_file_name(name)).or_else(|| open(name.as_ref()));
        find(FILE).is_none().then(|| find(&format!("{FILE}.1")))?
    }
}

/// Takes its ten functions by name. The library stays loaded.
fn open(path: &Path) -> Option<AqlProfile> {
    // SAFETY: it is AMD's library, which the runtime would load in the same way.
    let library = ManuallyDrop::new(unsafe { libloading::Library::new(path) }.ok()?);
    macro_rules! table {
        ($($function:ident),+) => {
            Table {
                // SAFETY: each slot has the type of the function that it is named after.
                $($function: Some(*unsafe { library.get(stringify!($function).as_bytes()) }.ok()?),)+
                ..Table::default()
            }
        };
    }
    Some(AqlProfile(table!(
        hsa_ven_amd_aqlprofile_version_major,
        hsa_ven_amd_aqlprofile_version_minor,
        hsa_ven_amd_aqlprofile_error_string,
        hsa_ven_amd_aqlprofile_validate_event,
        hsa_ven_amd_aqlprofile_start,
        hsa_ven_amd_aqlprofile_stop,
        hsa_ven_amd_aqlprofile_read,
        hsa_ven_amd_aqlprofile_legacy_get_pm4,
        hsa_ven_amd_aqlprofile_get_info,
        hsa_ven_amd_aqlprofile_iterate_data
    )))
}

impl AqlProfile {
    /// Fills in a table as the runtime does for its extension.
    ///
    /// # Safety
    ///
    /// `table` has that many `bytes`.
    pub unsafe fn copy_to(&self, table: *mut c_void, bytes: usize) {
        let ours = (&raw const self.0).cast();
        // SAFETY: by the caller's promise.
        unsafe { table.copy_from(ours, bytes.min(size_of::<Table>())) };
    }

    /// `None` if the GPU has no such block.
    pub fn block(&self, agent: hsa_agent_t, name: &str) -> Option<Block> {
        let name = CString::new(name).ok()?;
        let mut query = hsa_ven_amd_aqlprofile_id_query_t {
            name: name.as_ptr(),
            ..Default::default()
        };
        let get = self.0.hsa_ven_amd_aqlprofile_get_info;
        let (block_id, counters) = (
            HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_ID,
            HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_COUNTERS,
        );
        let mut slots = 0u32;
        // SAFETY: each output has the type of its attribute, and the events outlive the calls.
        unsafe {
            call!(get, &profile(agent, &[]), block_id, (&raw mut query).cast()).ok()?;
            let events = [Event {
                block_name: query.id,
                block_index: 0,
                counter_id: 0,
            }];
            let profile = profile(agent, &events);
            call!(get, &profile, counters, (&raw mut slots).cast()).ok()?;
        }
        Some(Block {
            id: query.id,
            instances: query.instance_count,
            slots,
        })
    }

    /// It checks the block and the instance, but not the event's number.
    pub fn accepts(&self, agent: hsa_agent_t, event: &Event) -> bool {
        let (validate, mut is_valid) = (self.0.hsa_ven_amd_aqlprofile_validate_event, false);
        // SAFETY: both pointers are valid.
        unsafe { call!(validate, agent, event, &mut is_valid) }.is_ok() && is_valid
    }

    pub fn build(
        &self,
        runtime: &Runtime,
        agent: hsa_agent_t,
        events: &Arc<[Event]>,
        allocate: impl Fn(usize, Usage) -> Result<HostMemory>,
    ) -> Result<Pm4> {
        let mut profile = profile(agent, events);
        // SAFETY: without buffers, the call only writes their sizes into the profile.
        unsafe {
            call!(
                self.0.hsa_ven_amd_aqlprofile_start,
                &mut profile,
                null_mut()
            )
        }
        .map_err(|_| self.failure())?;
        let commands = allocate(profile.command_buffer.size as usize, Usage::Commands)?;
        let output = match allocate(profile.output_buffer.size as usize, Usage::Output) {
            Ok(output) => output,
            Err(error) => {
                runtime.free(commands);
                return Err(error);
            }
        };
        profile.command_buffer.ptr = commands.address();
        profile.output_buffer.ptr = output.address();

        let [mut start, mut read, mut stop] = [Packet::EMPTY; 3];
        let place = |packet: &mut Packet| (&raw mut *packet).cast();
        let table = &self.0;
        // SAFETY: the buffers have the sizes that the library asked for, and a packet is 64 bytes.
        let (built, can_read) = unsafe {
            let (begin, end) = (
                table.hsa_ven_amd_aqlprofile_start,
                table.hsa_ven_amd_aqlprofile_stop,
            );
            let built = call!(begin, &mut profile, place(&mut start))
                .and_then(|()| call!(end, &profile, place(&mut stop)))
                .map_err(|_| self.failure());
            let sample = table.hsa_ven_amd_aqlprofile_read;
            let can_read = built.is_ok() && call!(sample, &profile, place(&mut read)).is_ok();
            (built, can_read)
        };
        let pm4 = Pm4 {
            start: start.as_vendor(),
            read: can_read.then(|| read.as_vendor()),
            stop: stop.as_vendor(),
            profile,
            events: events.clone(),
            commands,
            saved_commands: None,
            output,
        };
        match built {
            Ok(()) => Ok(pm4),
            Err(error) => {
                pm4.free(runtime);
                Err(error)
            }
        }
    }

    /// A packet that lets a queue's kernels add to the counters. Its buffer is never freed.
    pub fn enable_packet(
        &self,
        agent: hsa_agent_t,
        allocate: impl Fn(usize, Usage) -> Result<HostMemory>,
    ) -> Result<Packet> {
        let (mut profile, mut packet) = (profile(agent, &[]), Packet::EMPTY);
        let get = self.0.hsa_ven_amd_aqlprofile_get_info;
        let attribute = HSA_VEN_AMD_AQLPROFILE_INFO_ENABLE_CMD;
        // SAFETY: the first call writes the size into the profile, and the second fills a buffer
        // of that size and a packet.
        unsafe {
            call!(get, &raw mut profile, attribute, null_mut()).map_err(|_| self.failure())?;
            let commands = allocate(profile.command_buffer.size as usize, Usage::Commands)?;
            profile.command_buffer.ptr = commands.address();
            call!(get, &raw mut profile, attribute, (&raw mut packet).cast())
                .map_err(|_| self.failure())?;
        }
        Ok(packet.as_vendor())
    }

    /// Gives `take` each sample: the event's position in the list, the sample's id, and its count.
    pub fn samples(&self, pm4: &Pm4, take: &mut dyn FnMut(usize, u32, u64)) -> Result<()> {
        let mut reader = SampleReader {
            events: &pm4.events,
            current: pm4.events.len().saturating_sub(1),
            take,
        };
        let iterate = self.0.hsa_ven_amd_aqlprofile_iterate_data;
        let data = (&raw mut reader).cast();
        // SAFETY: the profile is the one that made the packets, and the callback gets its reader.
        unsafe { call!(iterate, &pm4.profile, Some(on_sample), data) }.map_err(|_| self.failure())
    }

    fn failure(&self) -> String {
        let mut text = null();
        // SAFETY: the library leaves the pointer alone, or points it at its last message.
        let text = unsafe {
            let _ = call!(self.0.hsa_ven_amd_aqlprofile_error_string, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
        };
        format!("aqlprofile failed: {}", text.unwrap_or_default().trim())
    }
}

impl Pm4 {
    /// Makes packets that are in a queue already do nothing. Their commands would wait for all the
    /// queue's kernels to end. The queue must stand at a barrier before them meanwhile.
    pub fn disable(&mut self) {
        let commands = self.commands.words();
        self.saved_commands.get_or_insert_with(|| commands.to_vec());
        commands.fill(PM4_NOP);
    }

    /// Makes them ready for another dispatch.
    pub fn reset(&mut self) {
        if let Some(saved) = self.saved_commands.take() {
            self.commands.words().copy_from_slice(&saved);
        }
        // Some counters write only their low half.
        self.output.words().fill(0);
    }

    /// Once none of its packets can still run.
    pub fn free(self, runtime: &Runtime) {
        runtime.free(self.commands);
        runtime.free(self.output);
    }
}

fn profile(agent: hsa_agent_t, events: &[Event]) -> Profile {
    Profile {
        agent,
        type_: HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_PMC,
        events: events.first().map_or(null(), |_| events.as_ptr()),
        event_count: events.len() as u32,
        ..Default::default()
    }
}

struct SampleReader<'a> {
    events: &'a [Event],
    current: usize,
    take: &'a mut dyn FnMut(usize, u32, u64),
}

impl SampleReader<'_> {
    /// Samples mostly follow the list, in which an accumulator can stand several times. So a first
    /// sample belongs to the next event that matches.
    fn read(&mut self, event: Event, sample_id: u32, count: u64) {
        let key = |event: &Event| (event.block_name, event.block_index, event.counter_id);
        let (from, length) = (
            self.current + usize::from(sample_id == 0),
            self.events.len(),
        );
        let mut places = (from..from + length).map(|place| place % length);
        if let Some(place) = places.find(|&place| key(&self.events[place]) == key(&event)) {
            self.current = place;
            (self.take)(place, sample_id, count);
        }
    }
}

unsafe extern "C" fn on_sample(
    kind: hsa_ven_amd_aqlprofile_info_type_t,
    info: *mut hsa_ven_amd_aqlprofile_info_data_t,
    reader: *mut c_void,
) -> hsa_status_t {
    if kind == HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA {
        // SAFETY: for this kind the union holds a sample, and `samples` passed the reader.
        let (sample_id, sample, reader) = unsafe {
            let reader = &mut *reader.cast::<SampleReader>();
            ((*info).sample_id, (*info).__bindgen_anon_1.pmc_data, reader)
        };
        crate::sys::guard::guard(|| reader.read(sample.event, sample_id, sample.result));
    }
    HSA_STATUS_SUCCESS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_accumulator_keeps_its_places_on_every_xcc() {
        let event = |counter_id| Event {
            block_name: 6,
            block_index: 0,
            counter_id,
        };
        let events = [5, 185, 7, 185].map(event);
        let mut places = Vec::new();
        let mut reader = SampleReader {
            events: &events,
            current: 3,
            take: &mut |place, _, _| places.push(place),
        };
        for event in events.repeat(2) {
            (0..2).for_each(|sample_id| reader.read(event, sample_id, 1));
        }
        assert_eq!(places, [0, 0, 1, 1, 2, 2, 3, 3].repeat(2));
    }
}
