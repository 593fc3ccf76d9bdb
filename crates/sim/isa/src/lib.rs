//! A gfx90a instruction interpreter for the simulated GPU.
//!
//! The driver implements [`Memory`], describes a packet as a [`Launch`], and calls
//! [`Dispatch::run`] until the kernel finishes or gives a [`Fault`]:
//!
//! ```
//! use hsaprof_sim_isa::{Dispatch, Fault, Launch, Memory, Progress};
//!
//! fn count_instructions(launch: Launch, memory: &mut dyn Memory) -> Result<u64, Fault> {
//!     let mut dispatch = Dispatch::new(launch, memory)?;
//!     while dispatch.run(memory, 1000)? == Progress::Running {
//!         // Other queues have their turn here.
//!     }
//!     Ok(dispatch.instructions())
//! }
//! ```
//!
//! It is a test bed, not a performance model. It follows AMD's CDNA 2 ISA manual and is tested
//! against LLVM's disassembler and the host's arithmetic. It has not been compared with hardware.
//!
//! # What runs
//!
//! | Area | Covered |
//! |---|---|
//! | Start-up | Code object versions 4 and 5 and the older 256-byte header; 3-D grids; partial workgroups |
//! | Scalar | Arithmetic, logic, comparisons, loads and stores, branches, calls, the execution mask, register indexing, MODE |
//! | Vector | 16-, 24-, 32- and 64-bit integers; f16, f32 and f64 with the helpers for division and angle reduction; comparisons; conversions; packed, mixed-precision and dot products; accumulation registers |
//! | Matrix | Every MFMA instruction, with its broadcasts. Sums are rounded after each product |
//! | Modifiers | abs, neg, clamp, output scaling, op_sel, SDWA, DPP, denormal modes |
//! | Memory | Global, flat, scratch, untyped buffer and LDS accesses, with integer and float atomics |
//! | Between lanes | Permutes, swizzles, lane reads and writes |
//! | Control | Barriers, `s_sleep`, both clocks, and interrupts if [`Memory::interrupt`] takes them |
//!
//! LDS and private memory belong to the interpreter, so local arrays, spills and calls need no
//! scratch memory from the runtime. Waves take turns of 256 instructions, and up to 4,096 are
//! resident (fewer if their LDS and private memory would pass 256 MiB), so locks and waits between
//! workgroups make progress. The order is fixed: results and instruction counts repeat unless the
//! kernel waits for the host or for another kernel.
//!
//! # What faults
//!
//! Nothing is skipped. These stop the dispatch with a cause and a place:
//!
//! - `s_trap`, a bad address, a misaligned atomic operation, or a register that the kernel
//!   descriptor does not ask for. Hardware would let a stray LDS, private or register access pass.
//! - Images, formatted buffer accesses, loads straight into LDS, scalar atomics, and GDS
//!   with its global barrier, which cooperative launches use.
//! - Rounding modes other than to nearest.
//! - A few opcodes meant for graphics, video or debuggers, such as `v_cubeid_f32`,
//!   `v_qsad_pk_u16_u8`, `ds_append` and `s_sethalt`.
//!
//! # Where it differs from hardware
//!
//! - Each instruction completes before the next begins and there are no caches, so a missing
//!   `s_waitcnt` or fence goes unnoticed, and many races always fall the same way.
//! - Registers, LDS and private memory start as zero.
//! - Reciprocals, roots and transcendental functions are rounded from f64, where the hardware
//!   approximates, so last bits may differ. NaN payloads are the host's, and signalling NaNs count
//!   as quiet ones. Float atomics keep denormals.
//! - The clocks start at zero in each dispatch. `s_memtime` gains 4 for each instruction of any
//!   wave and the length of each sleep; `s_memrealtime` is a twentieth of it. `HW_ID` is zero.
//!
//! # Adding an opcode
//!
//! Add a row to its family in `src/table`. The row's signature drives decoding and modifiers, and
//! the decoder's tests compare every row with `llvm-objdump`.

#![forbid(unsafe_code)]

#[macro_use]
mod opcode;

mod code;
mod decode;
mod dispatch;
mod execute;
mod fault;
mod instruction;
mod kernel;
mod launch;
mod math;
mod memory;
mod table;
mod types;
mod wave;
mod workgroup;

pub use dispatch::{Dispatch, Progress};
pub use fault::{Cause, Fault, Place};
pub use launch::Launch;
pub use memory::{BadAddress, Executed, Memory, UnitWork};
pub use opcode::Class;
