//! The ten functions of `hsa_ven_amd_aqlprofile.h`. Their callers owe what that header says: valid
//! pointers, and buffers of the sizes that the profile states.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::LazyLock;

use hsa_sys::{
    hsa_ven_amd_aqlprofile_event_t as Event, hsa_ven_amd_aqlprofile_profile_t as Profile, *,
};

use crate::libraries::{describe, replacement};
use crate::registers::Block;
use crate::streams::{self, Layout, READ, START, STOP_STREAM, Stream};

type Packet = [u32; 16];
type Callback = unsafe extern "C" fn(u32, *mut Sample, *mut c_void) -> hsa_status_t;
/// An error's text is what `error_string` gives.
type Outcome = Result<hsa_status_t, String>;

/// `hsa_ven_amd_aqlprofile_info_data_t`, with the member of its union that counters use.
#[repr(C)]
struct Sample {
    id: u64,
    event: Event,
    result: u64,
}

/// Like C's `atoi`, it takes anything but a number for 0.
static READ_API: LazyLock<bool> = LazyLock::new(|| {
    std::env::var("AQLPROFILE_READ_API").map_or(true, |text| {
        text.trim().parse().is_ok_and(|number: i64| number != 0)
    })
});

thread_local!(static LAST_ERROR: RefCell<CString> = RefCell::default());

fn status(outcome: Outcome) -> hsa_status_t {
    outcome.unwrap_or_else(|text| {
        let text = CString::new(text).unwrap_or_default();
        // An exit handler may run after the thread's variables are gone.
        let _ = LAST_ERROR.try_with(|last| last.replace(text));
        HSA_STATUS_ERROR
    })
}

/// Exports functions that give way to the real library's, if there is one.
macro_rules! exports {
    ($($name:ident($($argument:ident: $type:ty),*) = $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            type Function = unsafe extern "C" fn($($type),*) -> u32;
            // SAFETY: the real function has this signature, and the caller keeps the header's rules.
            unsafe {
                match replacement(stringify!($name)) {
                    Some(real) => std::mem::transmute::<*mut c_void, Function>(real)($($argument),*),
                    None => $body,
                }
            }
        }
    )*};
}

exports! {
    // ROCr calls this one first, so here the library "loads".
    hsa_ven_amd_aqlprofile_version_major() = {
        LazyLock::force(&READ_API);
        2
    };
    hsa_ven_amd_aqlprofile_version_minor() = 0;
    hsa_ven_amd_aqlprofile_error_string(text: *mut *const c_char) = {
        *text = LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr());
        HSA_STATUS_SUCCESS
    };
    hsa_ven_amd_aqlprofile_validate_event(agent: hsa_agent_t, event: *const Event, valid: *mut bool) = {
        let gpu = describe(agent);
        *valid = gpu.as_ref().is_ok_and(|gpu| gpu.block_of(&*event).is_ok());
        status(gpu.map(|_| HSA_STATUS_SUCCESS))
    };
    hsa_ven_amd_aqlprofile_start(profile: *mut Profile, packet: *mut Packet) =
        status(start(&mut *profile, packet));
    hsa_ven_amd_aqlprofile_stop(profile: *const Profile, packet: *mut Packet) =
        status(point_at_stream(&*profile, STOP_STREAM, packet));
    hsa_ven_amd_aqlprofile_read(profile: *const Profile, packet: *mut Packet) =
        status(point_at_stream(&*profile, READ, packet));
    hsa_ven_amd_aqlprofile_legacy_get_pm4(_packet: *const Packet, _data: *mut c_void) =
        status(Err("only gfx8 needs this".into()));
    hsa_ven_amd_aqlprofile_get_info(profile: *mut Profile, attribute: u32, value: *mut c_void) =
        status(get_info(profile, attribute, value));
    hsa_ven_amd_aqlprofile_iterate_data(profile: *const Profile, callback: Callback, data: *mut c_void) =
        status(iterate(&*profile, |sample| callback(HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA, sample, data)));
}

unsafe fn events(profile: &Profile) -> Result<&[Event], String> {
    match profile.event_count as usize {
        _ if profile.type_ != HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_PMC => {
            Err("thread trace is not simulated".into())
        }
        0 => Ok(&[]),
        // SAFETY: the profile has that many events.
        count => Ok(unsafe { std::slice::from_raw_parts(profile.events, count) }),
    }
}

unsafe fn start(profile: &mut Profile, packet: *mut Packet) -> Outcome {
    let gpu = describe(profile.agent)?;
    // SAFETY: the caller's promise.
    let counters = gpu.counters(unsafe { events(profile) }?)?;
    let output = profile.output_buffer.ptr as u64;
    let streams = streams::all(&gpu, &counters, output, *READ_API);
    let layout = Layout(streams.each_ref().map(|words| words.len() as u32));
    let command_bytes = layout.buffer_bytes(!profile.command_buffer.ptr.is_null());
    for (buffer, needed) in [
        (&mut profile.output_buffer, gpu.output_bytes(&counters)),
        (&mut profile.command_buffer, command_bytes),
    ] {
        if buffer.size < needed {
            buffer.size = needed;
            if !buffer.ptr.is_null() {
                return Ok(HSA_STATUS_ERROR_INVALID_ARGUMENT);
            }
        }
    }
    let buffer = profile.command_buffer.ptr;
    if buffer.is_null() {
        return Ok(HSA_STATUS_SUCCESS);
    }
    // SAFETY: the buffer is large enough for the layout.
    unsafe {
        buffer.cast::<Layout>().write_unaligned(layout);
        for (stream, words) in streams.iter().enumerate() {
            (buffer.byte_add(layout.offset(stream)))
                .copy_from(words.as_ptr().cast(), 4 * words.len());
        }
        point_at_stream(profile, START, packet)
    }
}

unsafe fn point_at_stream(profile: &Profile, stream: usize, packet: *mut Packet) -> Outcome {
    let buffer = profile.command_buffer.ptr;
    if stream == READ && !*READ_API {
        return Err("AQLPROFILE_READ_API is 0".into());
    } else if buffer.is_null() {
        return Err("the profile has no command buffer".into());
    }
    // SAFETY: `start` has put the layout there.
    let layout = unsafe { buffer.cast::<Layout>().read_unaligned() };
    let address = buffer as u64 + layout.offset(stream) as u64;
    // SAFETY: the caller's promise.
    unsafe { point_at(address, layout.0[stream], packet) }
}

/// Fills in a vendor packet, all but its header and its completion signal.
unsafe fn point_at(address: u64, dwords: u32, packet: *mut Packet) -> Outcome {
    // SAFETY: the caller's promise.
    let packet = unsafe { packet.as_mut() }.ok_or("the packet is null")?;
    let (format, jump) = (packet[0] & 0xffff | 1 << 16, 0xc002_3f00);
    let (low, high) = (address as u32, (address >> 32) as u32);
    packet[..6].copy_from_slice(&[format, jump, low, high, 0x1080_0000 | dwords, 10]);
    packet[6..14].fill(0);
    Ok(HSA_STATUS_SUCCESS)
}

unsafe fn get_info(profile: *mut Profile, attribute: u32, value: *mut c_void) -> Outcome {
    if profile.is_null() || value.is_null() && attribute < HSA_VEN_AMD_AQLPROFILE_INFO_ENABLE_CMD {
        return Err("an argument is null".into());
    }
    // SAFETY: `value` points to the type that the attribute names.
    unsafe {
        let gpu = describe((*profile).agent)?;
        match attribute {
            // AMD's library gives these constants, whatever the profile needs.
            HSA_VEN_AMD_AQLPROFILE_INFO_COMMAND_BUFFER_SIZE => *value.cast() = 0x2000_u32,
            HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA_SIZE => *value.cast() = 0x1800_u32,
            HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA => return look_up(&*profile, &mut *value.cast()),
            HSA_VEN_AMD_AQLPROFILE_INFO_TRACE_DATA => Err("thread trace is not simulated")?,
            HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_COUNTERS => {
                let event = (*profile).events.as_ref().ok_or("there is no event")?;
                *value.cast() = gpu.block_of(event)?.slots().len() as u32;
            }
            HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_ID => {
                let query = &mut *value.cast::<hsa_ven_amd_aqlprofile_id_query_t>();
                let name = CStr::from_ptr(query.name).to_string_lossy();
                let block = (Block::ALL.into_iter())
                    .find(|&block| streams::name_of(block) == name)
                    .ok_or_else(|| format!("block {name} is not simulated"))?;
                (query.id, query.instance_count) = (block as u32, gpu.instances(block));
            }
            _ => return single_command(profile, attribute, value.cast()),
        }
    }
    Ok(HSA_STATUS_SUCCESS)
}

unsafe fn single_command(profile: *mut Profile, attribute: u32, packet: *mut Packet) -> Outcome {
    let mut stream = Stream::default();
    match attribute - HSA_VEN_AMD_AQLPROFILE_INFO_ENABLE_CMD {
        0 => stream.enable(true),
        1 => stream.enable(false),
        2 => stream.wait_for_idle(),
        _ => return Err(format!("unknown attribute {attribute}")),
    }
    let dwords = stream.0.len() as u32;
    // SAFETY: the profile is writable when it asks for a size, and the buffer's size is checked.
    unsafe {
        let buffer = (*profile).command_buffer;
        if buffer.ptr.is_null() {
            (*profile).command_buffer.size = 4 * dwords;
            return Ok(HSA_STATUS_SUCCESS);
        } else if buffer.size != 4 * dwords {
            return Err("the command buffer must have exactly the size that was given".into());
        }
        (buffer.ptr).copy_from(stream.0.as_ptr().cast(), buffer.size as usize);
        point_at(buffer.ptr as u64, dwords, packet)
    }
}

/// One sample of an event, or the sum of all.
unsafe fn look_up(profile: &Profile, wanted: &mut Sample) -> Outcome {
    let key = |event: Event| (event.block_name, event.block_index, event.counter_id);
    wanted.result = 0;
    let visit = |sample: &mut Sample| {
        match wanted.id as u32 {
            _ if key(sample.event) != key(wanted.event) => {}
            u32::MAX => wanted.result = wanted.result.wrapping_add(sample.result),
            id if id == sample.id as u32 => wanted.result = sample.result,
            _ => {}
        }
        HSA_STATUS_SUCCESS
    };
    // SAFETY: the caller's promise.
    unsafe { iterate(profile, visit) }
}

/// As in AMD's library, any status but success ends only the current event's samples, and those of
/// the later events are then read from the wrong place.
unsafe fn iterate(profile: &Profile, mut visit: impl FnMut(&mut Sample) -> u32) -> Outcome {
    let gpu = describe(profile.agent)?;
    // SAFETY: the caller's promise.
    let counters = gpu.counters(unsafe { events(profile) }?)?;
    let output = profile.output_buffer;
    if output.ptr.is_null() || output.size < gpu.output_bytes(&counters) {
        return Err("the output buffer is too small".into());
    }
    let (mut next, mut status) = (output.ptr.cast::<u64>(), HSA_STATUS_SUCCESS);
    for counter in (0..gpu.xccs).flat_map(|_| &counters) {
        for id in 0..gpu.samples(counter) {
            status = visit(&mut Sample {
                id: id.into(),
                event: counter.event,
                // SAFETY: the buffer holds every sample.
                result: unsafe { next.read_unaligned() },
            });
            if status != HSA_STATUS_SUCCESS {
                break;
            }
            next = next.wrapping_add(1);
        }
    }
    Ok(match status {
        HSA_STATUS_INFO_BREAK => HSA_STATUS_SUCCESS,
        status => status,
    })
}
