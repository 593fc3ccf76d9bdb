//! Reads the CPython frames of this thread, without the GIL.
//!
//! The thread is inside a call, so its frames stand still and keep their code objects alive. Nothing
//! of the interpreter is changed, except that [`free_code`] stands before its destructor of code.

// It reads the interpreter's structures.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use hsaprof_capture::stacks::Location;

use super::End;
use super::cache::mix;
use super::table::Walked;
use crate::sys::os::Library;

/// Python's own limit is 1,000 by default.
const DEEPEST: usize = 1024;
const LONGEST_TEXT: usize = 1024;

/// Offsets in bytes, on a 64-bit build with the GIL, from each release's headers.
struct Layout {
    minor: u32,
    /// In the thread's state: its id, and its innermost frame or, in 3.11 and 3.12, its C frame.
    thread_id: usize,
    top: usize,
    /// In a frame. In 3.10 `instruction` is an index, and later a pointer into the code object.
    previous: usize,
    code: usize,
    instruction: usize,
    /// In a code object. Its instructions come last, so `code_size` is also where they begin.
    file: usize,
    function: usize,
    code_size: usize,
    /// Where the characters of a string begin, if they are ASCII and if not.
    ascii: usize,
    other_text: usize,
    /// In a frame, from 3.12: its owner, which is 3 or more for a frame that lies on the C stack.
    owner: usize,
    /// From 3.13 the interpreter publishes its offsets. These are the places in `_PyRuntime` of
    /// `top`, `previous`, `code`, `instruction`, `owner`, `file` and `function`.
    published: Option<[usize; 7]>,
}

const PYTHON_3_10: Layout = Layout {
    minor: 10,
    thread_id: 176,
    top: 24,
    previous: 24,
    code: 32,
    instruction: 96,
    file: 104,
    function: 112,
    code_size: 176,
    ascii: 48,
    other_text: 72,
    owner: 0,
    published: None,
};
const PYTHON_3_11: Layout = Layout {
    minor: 11,
    thread_id: 152,
    top: 56,
    previous: 48,
    instruction: 56,
    file: 112,
    function: 128,
    code_size: 184,
    ..PYTHON_3_10
};
const PYTHON_3_12: Layout = Layout {
    minor: 12,
    thread_id: 136,
    previous: 8,
    code: 0,
    code_size: 192,
    ascii: 40,
    other_text: 56,
    owner: 70,
    ..PYTHON_3_11
};
const PYTHON_3_13: Layout = Layout {
    minor: 13,
    thread_id: 152,
    top: 72,
    code_size: 200,
    published: Some([184, 232, 240, 248, 264, 280, 296]),
    ..PYTHON_3_12
};
const PYTHON_3_14: Layout = Layout {
    minor: 14,
    code_size: 208,
    owner: 74,
    published: Some([208, 256, 264, 272, 288, 320, 336]),
    ..PYTHON_3_13
};
const LAYOUTS: [&Layout; 5] = [
    &PYTHON_3_10,
    &PYTHON_3_11,
    &PYTHON_3_12,
    &PYTHON_3_13,
    &PYTHON_3_14,
];

/// These are the same in all five.
const OBJECT_TYPE: usize = 8;
const TYPE_SIZE: usize = 32;
const TYPE_DESTRUCTOR: usize = 48;
const STRING_LENGTH: usize = 16;
const STRING_STATE: usize = 32;

#[derive(Clone, Copy)]
pub struct Interpreter {
    layout: &'static Layout,
    code_type: usize,
    /// None of these three needs the GIL.
    state_of_this_thread: unsafe extern "C" fn() -> usize,
    is_finalizing: unsafe extern "C" fn() -> c_int,
    line_of: unsafe extern "C" fn(code: usize, offset: c_int) -> c_int,
}

/// # Safety
///
/// There is a `T` at that place.
#[inline(always)]
unsafe fn field<T>(structure: usize, offset: usize) -> T {
    // SAFETY: by the caller's promise.
    unsafe { ((structure + offset) as *const T).read() }
}

impl Interpreter {
    /// `None` if the process has no CPython. The error says why the one that it has is not read.
    pub fn find() -> Result<Option<Self>, String> {
        // A handle of the library itself keeps it loaded when the program closes its own.
        let mut libraries = Library::loaded("libpython3").chain(Library::global());
        let Some(python) = libraries.find(|library| library.address(c"Py_GetVersion").is_some())
        else {
            return Ok(None);
        };
        // SAFETY: that is its type. It may be called at any time, and gives a C string.
        let version = unsafe {
            let version = python.function::<extern "C" fn() -> *const c_char>(c"Py_GetVersion");
            version.map(|version| CStr::from_ptr(version()).to_string_lossy())
        };
        let version = version.unwrap_or_default();
        let number = version.split(' ').next().unwrap_or_default();
        let interpreter = Self::confirm(python, number).ok_or_else(|| {
            format!(
                "this build of Python {number} is not known; CPython 3.10 to 3.14 with the GIL are"
            )
        })?;
        interpreter.watch_code();
        Ok(Some(interpreter))
    }

    fn confirm(python: Library, version: &str) -> Option<Self> {
        // Layouts change until the first release candidate.
        let (minor, patch) = version.strip_prefix("3.")?.split_once('.')?;
        let minor: u32 = minor.parse().ok().filter(|_| !patch.contains(['a', 'b']))?;
        let layout = *LAYOUTS.iter().find(|layout| layout.minor == minor)?;
        let address = |name| Some(python.address(name)?.as_ptr() as usize);
        let code_type = address(c"PyCode_Type")?;
        // SAFETY: a type is longer than that in every build, and `_PyRuntime` starts with the
        // offsets in those releases. The functions have these types.
        unsafe {
            // Objects have a longer header in a build without the GIL, or one that traces references.
            let mut is_confirmed = field::<usize>(code_type, TYPE_SIZE) == layout.code_size;
            if let Some(places) = layout.published {
                let runtime = address(c"_PyRuntime")?;
                let ours = [
                    layout.top,
                    layout.previous,
                    layout.code,
                    layout.instruction,
                    layout.owner,
                    layout.file,
                    layout.function,
                ];
                is_confirmed &= places.map(|place| field::<usize>(runtime, place)) == ours;
            }
            is_confirmed.then_some(Self {
                layout,
                code_type,
                state_of_this_thread: python.function(c"PyGILState_GetThisThreadState")?,
                is_finalizing: python
                    .function(c"Py_IsFinalizing")
                    .or_else(|| python.function(c"_Py_IsFinalizing"))?,
                line_of: python.function(c"PyCode_Addr2Line")?,
            })
        }
    }

    fn watch_code(&self) {
        // SAFETY: the type is writable, and lasts for the process.
        let slot =
            unsafe { AtomicUsize::from_ptr((self.code_type + TYPE_DESTRUCTOR) as *mut usize) };
        // The child of a `fork` has ours there already.
        if FREE_CODE.set(slot.load(Ordering::Relaxed)).is_ok() {
            slot.store(free_code as *const () as usize, Ordering::Release);
        }
    }

    /// The state of this thread, and its innermost frame. `None` if it runs no Python.
    #[inline(always)]
    fn top(&self) -> Option<(usize, usize)> {
        let layout = self.layout;
        // SAFETY: the state is this thread's own. An interpreter that finalizes frees the states of
        // other threads, though not their frames, so what was read counts only if it had not begun.
        unsafe {
            let state = (self.state_of_this_thread)();
            if state == 0 || (self.is_finalizing)() != 0 {
                return None;
            }
            let (top, owner): (usize, libc::pthread_t) =
                (field(state, layout.top), field(state, layout.thread_id));
            if top == 0 || owner != libc::pthread_self() || (self.is_finalizing)() != 0 {
                return None;
            }
            let frame = match layout.minor {
                11 => field(top, 8),
                12 => field(top, 0),
                _ => top,
            };
            Some((state, frame))
        }
    }

    /// A hash that tells this thread's stack from all others, until a code object is freed.
    #[inline(always)]
    pub fn key(&self) -> u64 {
        let top = self.top().map_or(0, |(_, frame)| frame);
        let Layout {
            minor,
            code,
            instruction,
            ..
        } = *self.layout;
        // With two hashes that take turns, a frame need not wait for the last one's multiplication.
        let (mut older, mut newer) = (0, 0);
        let mut add = |place: u64| (older, newer) = (newer, mix(older, place));
        // SAFETY: each frame is alive, and has this layout.
        let end = unsafe {
            if minor == 10 {
                self.walk(top, |frame| {
                    add(field::<u64>(frame, code)
                        ^ u64::from(field::<u32>(frame, instruction)) << 47)
                })
            } else {
                self.walk(top, |frame| add(field(frame, instruction)))
            }
        };
        mix(older, end as u64) ^ newer
    }

    /// From `frame` outwards.
    #[inline(always)]
    fn walk(&self, mut frame: usize, mut visit: impl FnMut(usize)) -> End {
        let previous = self.layout.previous;
        for _ in 0..DEEPEST {
            if frame == 0 {
                return End::Whole;
            }
            visit(frame);
            // SAFETY: the frame is alive, and has this layout.
            frame = unsafe { field(frame, previous) };
        }
        End::Cut
    }

    /// Adds the frames, innermost first.
    pub fn describe(&self, frames: &mut Vec<Walked>) -> End {
        let Some((state, top)) = self.top() else {
            return End::Whole;
        };
        let layout = self.layout;
        // Each call of the interpreter from C runs some frames, and has a structure on the C stack.
        // Up to 3.11 those are a list of their own. Later they are frames, after those that they run.
        // SAFETY: the state and the frames are alive, and have this layout.
        unsafe {
            let (mut c_frame, link) = match layout.minor {
                10 => (field(state, 48), 8),
                11 => (field(state, layout.top), 16),
                _ => (0, 0),
            };
            let (mut running, mut place) = (Vec::new(), 0);
            let end = self.walk(top, |address| {
                let is_on_c_stack = layout.minor >= 12 && field::<u8>(address, layout.owner) >= 3;
                if !is_on_c_stack {
                    running.extend(self.locate(address));
                }
                let is_first_of_call =
                    layout.minor == 10 || (layout.minor == 11 && field::<u8>(address, 68) != 0);
                if is_on_c_stack || (is_first_of_call && c_frame != 0) {
                    // `throw` links a generator's frames without such a call, so the list can run
                    // out early. The frames must keep their order all the same.
                    place = place.max(if is_on_c_stack { address } else { c_frame });
                    frames.extend(
                        running
                            .drain(..)
                            .map(|location| Walked::Python(location, place)),
                    );
                    if !is_on_c_stack {
                        c_frame = field(c_frame, link);
                    }
                }
            });
            frames.extend(
                running
                    .into_iter()
                    .map(|location| Walked::Python(location, usize::MAX)),
            );
            end
        }
    }

    /// # Safety
    ///
    /// `frame` is one of this thread's.
    unsafe fn locate(&self, frame: usize) -> Option<Location> {
        let layout = self.layout;
        // SAFETY: the frame keeps its code alive, and that keeps its names.
        unsafe {
            // From 3.14 the lowest bits of this pointer are flags.
            let code = field::<usize>(frame, layout.code) & !3;
            if code == 0 || field::<usize>(code, OBJECT_TYPE) != self.code_type {
                return None;
            }
            mark_of(code).store(true, Ordering::SeqCst);
            let offset =
                match layout.minor {
                    10 => 2 * field::<c_int>(frame, layout.instruction),
                    _ => field::<usize>(frame, layout.instruction)
                        .wrapping_sub(code + layout.code_size) as c_int,
                };
            let location = Location {
                function: self.text(field(code, layout.function)),
                file: self.text(field(code, layout.file)),
                line: (self.line_of)(code, offset).max(0) as u32,
            };
            // From 3.13 a constructor that is called often gets a frame of the interpreter's own.
            (location.file != "__init__").then_some(location)
        }
    }

    /// # Safety
    ///
    /// `string` is a live `str`.
    unsafe fn text(&self, string: usize) -> String {
        const COMPACT: u8 = 1 << 5;
        const ASCII: u8 = 1 << 6;
        // SAFETY: a compact string has its characters behind its header.
        unsafe {
            let state: u8 = field(string, STRING_STATE);
            if state & COMPACT == 0 {
                return "?".into();
            }
            let start = string
                + if state & ASCII == 0 {
                    self.layout.other_text
                } else {
                    self.layout.ascii
                };
            let code_point = |n: usize| match state >> 2 & 7 {
                1 => field::<u8>(start, n).into(),
                2 => field::<u16>(start, 2 * n).into(),
                _ => field::<u32>(start, 4 * n),
            };
            (0..field::<usize>(string, STRING_LENGTH).min(LONGEST_TEXT))
                .map(|n| char::from_u32(code_point(n)).unwrap_or(char::REPLACEMENT_CHARACTER))
                .collect()
        }
    }
}

/// The interpreter's own destructor of code objects.
static FREE_CODE: OnceLock<usize> = OnceLock::new();

/// Whether a code object at this address may be in a stack that is cached. Addresses share marks.
fn mark_of(code: usize) -> &'static AtomicBool {
    static MARKS: [AtomicBool; 1 << 16] = [const { AtomicBool::new(false) }; 1 << 16];
    &MARKS[mix(code as u64, 0) as usize % MARKS.len()]
}

/// The next code object is likely to get the address of this one.
unsafe extern "C" fn free_code(code: usize) {
    if mark_of(code).swap(false, Ordering::SeqCst) {
        super::note_freed_code();
    }
    if let Some(&original) = FREE_CODE.get() {
        // SAFETY: it came from the slot that this function is in.
        unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(usize)>(original)(code) }
    }
}
