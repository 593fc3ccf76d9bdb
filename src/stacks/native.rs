//! Walks the native frames of this thread on x86-64, without frame pointers.
//!
//! The way from a frame to its caller is in its module's `.eh_frame`. It is worked out once for each
//! return address, and kept as a [`Rule`] of one word. Nothing is read outside the thread's stack.

// It reads registers and the stack.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, RegisterRule, UnwindContext,
    UnwindExpression, UnwindSection, X86_64,
};
use zerocopy::{FromBytes, Immutable, IntoBytes, transmute};

use super::End;
use super::cache::Cache;
use super::modules::Loaded;

/// Hidden ones count too.
const DEEPEST: usize = 1024;

/// Their frames are the same for every launch, and say nothing about the program.
const HIDDEN: [&str; 5] = [
    "libamdhip64",
    "libhsa-runtime64",
    "librocprofiler-sdk",
    "libc.so",
    "libpthread",
];
/// Python's own frames stand for these.
const INTERPRETER: [&str; 2] = ["python", "libpython"];

#[derive(Clone, Copy)]
pub struct NativeFrame {
    /// Within its call instruction.
    pub address: usize,
    /// Its stack pointer.
    pub stack_address: usize,
}

/// How to find the *canonical frame address*, which is the caller's stack pointer. The return
/// address lies right below it.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Rule {
    offset: i32,
    /// Where the caller's `rbp` is saved, from that address. 0 if it is unchanged.
    rbp_offset: i16,
    base: u8,
    is_hidden: u8,
}

/// What the offset of a [`Rule`] counts from. With 0, the module does not say, or not in a known way.
mod base {
    pub const RSP: u8 = 1;
    pub const RBP: u8 = 2;
    /// GCC has realigned the stack. The address is saved at that offset from `rbp`, and the
    /// caller's `rbp` at `rbp` itself.
    pub const SAVED: u8 = 3;
    /// It has no caller.
    pub const OUTERMOST: u8 = 4;
}

pub struct Unwinder {
    rules: Cache,
    hides_interpreter: bool,
}

impl Unwinder {
    pub fn new(rules: Cache, hides_interpreter: bool) -> Self {
        Self {
            rules,
            hides_interpreter,
        }
    }

    /// Innermost first.
    #[inline(always)]
    pub fn walk(&self, epoch: u64, mut visit: impl FnMut(NativeFrame)) -> End {
        let (mut address, mut rsp, mut rbp): (usize, usize, usize);
        // SAFETY: it only copies registers. The outputs are named, so that none of them is `rbp`.
        unsafe {
            std::arch::asm!(
                "lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp",
                out("rax") address, out("rcx") rsp, out("rdx") rbp,
                options(nomem, nostack, preserves_flags),
            );
        }
        // A fiber or a signal handler may run on other memory, whose end is unknown.
        let (lowest, top) = stack_of_this_thread();
        if !(lowest..top).contains(&rsp) {
            return End::Cut;
        }
        let (first, last) = (rsp, top - size_of::<usize>());
        let read = |place: usize| {
            // SAFETY: from the stack pointer up, the stack is mapped.
            (first..=last)
                .contains(&place)
                .then(|| unsafe { (place as *const usize).read_unaligned() })
        };
        for _ in 0..DEEPEST {
            let rule = self.rule(epoch, address);
            if rule.base == base::OUTERMOST {
                return End::Whole;
            } else if rule.is_hidden == 0 {
                visit(NativeFrame {
                    address,
                    stack_address: rsp,
                });
            }
            let Some(caller) = rule.caller(rsp, rbp, read) else {
                break;
            };
            (address, rsp, rbp) = caller;
        }
        End::Cut
    }

    #[inline(always)]
    fn rule(&self, epoch: u64, address: usize) -> Rule {
        // Addresses have 47 bits.
        let key = address as u64 ^ epoch << 47;
        transmute!(
            self.rules
                .get(key)
                .unwrap_or_else(|| self.add_rule(key, address))
        )
    }

    #[cold]
    #[inline(never)]
    fn add_rule(&self, key: u64, address: usize) -> u64 {
        let mut rule = Rule::default();
        if let Some(module) = Loaded::around(address) {
            rule = read_rule(&module, address).unwrap_or_default();
            rule.is_hidden = self.hides(&module).into();
        }
        let word = transmute!(rule);
        self.rules.insert(key, word);
        word
    }

    fn hides(&self, module: &Loaded) -> bool {
        let path = module.name();
        let name = path.file_name().unwrap_or_default().as_bytes();
        let is_among = |prefixes: &[&str]| {
            prefixes
                .iter()
                .any(|prefix| name.starts_with(prefix.as_bytes()))
        };
        module.contains(read_rule as *const () as usize)
            || is_among(&HIDDEN)
            || (self.hides_interpreter && is_among(&INTERPRETER))
    }
}

impl Rule {
    /// The caller's address, `rsp` and `rbp`.
    #[inline(always)]
    fn caller(
        self,
        rsp: usize,
        rbp: usize,
        read: impl Fn(usize) -> Option<usize>,
    ) -> Option<(usize, usize, usize)> {
        let from = |register: usize| register.wrapping_add_signed(self.offset as isize);
        let (frame, mut rbp) = match self.base {
            base::RSP => (from(rsp), rbp),
            base::RBP => (from(rbp), rbp),
            base::SAVED => (read(from(rbp))?, read(rbp)?),
            _ => return None,
        };
        if self.rbp_offset != 0 {
            rbp = read(frame.wrapping_add_signed(self.rbp_offset.into()))?;
        }
        let return_address = read(frame.wrapping_sub(size_of::<usize>()))?;
        (frame > rsp).then_some((return_address.wrapping_sub(1), frame, rbp))
    }
}

fn read_rule(module: &Loaded, address: usize) -> Option<Rule> {
    let index = module.unwind_index()?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(index.as_ptr() as u64);
    let index = EhFrameHdr::new(index, NativeEndian).parse(&bases, 8).ok()?;
    let start = index.eh_frame_ptr().direct().ok()?;
    let bytes = module.bytes_from(start as usize)?;
    let (section, bases) = (EhFrame::new(bytes, NativeEndian), bases.set_eh_frame(start));
    let mut context = UnwindContext::new();
    let row = index
        .table()?
        .unwind_info_for_address(
            &section,
            &bases,
            &mut context,
            address as u64,
            EhFrame::cie_from_offset,
        )
        .ok()?;
    let code = |expression: &UnwindExpression<usize>| {
        bytes.get(expression.offset..)?.get(..expression.length)
    };
    const RBP_PLUS: u8 = gimli::DW_OP_breg6.0;
    const DEREFERENCE: u8 = gimli::DW_OP_deref.0;

    let (base, offset) = match (row.register(X86_64::RA), row.cfa()) {
        (RegisterRule::Undefined, _) => (base::OUTERMOST, 0),
        (RegisterRule::Offset(-8), &CfaRule::RegisterAndOffset { register, offset }) => {
            match register {
                X86_64::RSP => (base::RSP, offset),
                X86_64::RBP => (base::RBP, offset),
                _ => return None,
            }
        }
        (RegisterRule::Offset(-8), CfaRule::Expression(expression)) => match code(expression)? {
            // The offset is a signed number of seven bits.
            &[RBP_PLUS, offset @ ..0x80, DEREFERENCE] => {
                (base::SAVED, ((offset << 1).cast_signed() >> 1).into())
            }
            _ => return None,
        },
        _ => return None,
    };
    let rbp_offset = match row.register(X86_64::RBP) {
        RegisterRule::Undefined | RegisterRule::SameValue => 0,
        RegisterRule::Offset(offset) => offset.try_into().ok()?,
        RegisterRule::Expression(expression)
            if base == base::SAVED && code(&expression)? == [RBP_PLUS, 0] =>
        {
            0
        }
        _ => return None,
    };
    Some(Rule {
        offset: offset.try_into().ok()?,
        rbp_offset,
        base,
        is_hidden: 0,
    })
}

/// Its lowest address and its end, or an empty range if libc cannot tell.
#[inline(always)]
fn stack_of_this_thread() -> (usize, usize) {
    thread_local! {
        static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
    }
    #[cold]
    fn ask() -> (usize, usize) {
        let (mut attributes, mut lowest, mut size) =
            (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
        // SAFETY: the attributes are read and destroyed only once they are filled in.
        unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
                libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
            }
        }
        let mut bounds = (lowest as usize, lowest as usize + size);
        // With no limit on its size, the main thread's stack is said to reach down to the heap, and
        // memory that is mapped later falls within that.
        bounds.0 = bounds.0.max(bounds.1.saturating_sub(1 << 40));
        BOUNDS.set(Some(bounds));
        bounds
    }
    BOUNDS.get().unwrap_or_else(ask)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[inline(never)]
    fn frames_at_depth(unwinder: &Unwinder, depth: usize) -> (usize, End) {
        if depth > 0 {
            return std::hint::black_box(frames_at_depth(unwinder, depth - 1));
        }
        // All of this program is hidden, so its frames show only by how far the walk gets.
        let mut frames = 0;
        let end = unwinder.walk(1, |_| frames += 1);
        (frames, end)
    }

    #[test]
    fn a_walk_reaches_the_start_of_its_thread_unless_that_is_too_deep() {
        let unwinder = Unwinder::new(Cache::new().unwrap(), false);
        assert!(frames_at_depth(&unwinder, DEEPEST / 2) == (0, End::Whole));
        assert!(frames_at_depth(&unwinder, DEEPEST) == (0, End::Cut));
    }
}
