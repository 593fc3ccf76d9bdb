//! The path of a vector ALU instruction: gather the sources, compute, modify, write back.
//!
//! Each stage is a loop over lanes, and a modifier that is absent costs one test per instruction.

use super::Context;
use crate::Cause;
use crate::instruction::{Dpp, Field, Instruction, Operand, Select, Source, Unused};
use crate::opcode::MAX_SOURCES;
use crate::types::{F16, F32, FlagOutput, Kind, Outcome, Repr, Role, Type, low_bits, sign_extend};
use crate::wave::{EXEC, LANES, M0, Mode, lanes_of};

type Values = [u64; LANES];

/// The inputs and outputs of a row's function, for all lanes.
pub struct Lanes {
    sources: [Values; MAX_SOURCES],
    results: Values,
    flags: u64,
    /// No lane from this one on is active.
    count: usize,
    clamp: bool,
}

impl Default for Lanes {
    fn default() -> Self {
        Self {
            sources: [[0; LANES]; MAX_SOURCES],
            results: [0; LANES],
            flags: 0,
            count: 0,
            clamp: false,
        }
    }
}

impl Lanes {
    /// Applies a row's function to each lane.
    pub fn map<O: Outcome>(&mut self, compute: impl Fn([u64; MAX_SOURCES]) -> O::Value) {
        let [a, b, c, d] = &self.sources;
        let mut flags = 0;
        for lane in 0..self.count.min(LANES) {
            let (bits, flag) = O::split(compute([a[lane], b[lane], c[lane], d[lane]]), self.clamp);
            self.results[lane] = bits;
            flags |= u64::from(flag) << lane;
        }
        self.flags = flags;
    }
}

pub fn run(
    context: &mut Context,
    instruction: &Instruction,
    compute: fn(&mut Lanes),
) -> Result<(), Cause> {
    let mode = context.wave.mode;
    let indexed;
    let instruction = if mode.has(Mode::INDEXING) {
        indexed = apply_index(context, instruction)?;
        &indexed
    } else {
        instruction
    };
    let shape = &instruction.opcode.shape;

    let mut active = context.wave.exec();
    for (index, (source, &ty)) in instruction.sources.iter().zip(shape.sources).enumerate() {
        gather(context, index, source.operand, ty);
        let values = &mut context.lanes.sources[index];
        if let (0, Some(dpp)) = (index, instruction.dpp) {
            active = exchange(values, dpp, active);
        }
        modify_source(values, source, ty, mode);
    }

    let lanes = &mut *context.lanes;
    lanes.count = LANES - active.leading_zeros() as usize;
    lanes.clamp = instruction.clamp;
    compute(lanes);

    if let Some(ty) = shape.destination {
        if ty.kind == Kind::Float {
            modify_result(&mut lanes.results, instruction, ty, mode)?;
        }
        let (results, destination) = (&lanes.results, instruction.destination);
        if let Some((field, unused)) = instruction.placement {
            context.wave.update(destination, 0, active, |lane, old| {
                place(results[lane], old, field, unused)
            });
        } else {
            context
                .wave
                .update(destination, 0, active, |lane, _| results[lane] as u32);
            context.wave.update(destination, 1, active, |lane, _| {
                (results[lane] >> 32) as u32
            });
        }
    }
    context.wave.set(instruction.flags, lanes.flags & active);
    if shape.flag == FlagOutput::Exec {
        context.wave.set(EXEC, lanes.flags & active);
    }
    Ok(())
}

/// After `s_set_gpr_idx_on`, M0 holds an offset and says which vector operands it applies to.
#[cold]
fn apply_index(context: &Context, instruction: &Instruction) -> Result<Instruction, Cause> {
    let m0 = context.wave.get(M0);
    let mut indexed = instruction.clone();
    let [a, b, c, _] = &mut indexed.sources;
    for (enable, operand) in (12..).zip([
        &mut a.operand,
        &mut b.operand,
        &mut c.operand,
        &mut indexed.destination,
    ]) {
        if let (Operand::Vector { first, .. }, 1) = (operand, m0 >> enable & 1) {
            *first += u16::from(m0 as u8);
        }
    }
    let fits = indexed.fits(
        context.kernel.vector_registers,
        context.kernel.accumulation_registers,
    );
    fits.then_some(indexed).ok_or(Cause::BadRegister)
}

fn gather(context: &mut Context, index: usize, operand: Operand, ty: Type) {
    let uniform = context.uniform(operand);
    let (low, high) = (
        context.wave.vector(operand, 0),
        context.wave.vector(operand, 1),
    );
    let values = &mut context.lanes.sources[index];
    let lanes = values.iter_mut().enumerate();
    match operand {
        Operand::Vector { count: 1, .. } => {
            lanes.for_each(|(lane, value)| *value = low[lane].into())
        }
        Operand::Vector { .. } => lanes
            .for_each(|(lane, value)| *value = u64::from(low[lane]) | u64::from(high[lane]) << 32),
        Operand::Lane => lanes.for_each(|(lane, value)| *value = lane as u64),
        _ if ty.role == Role::Flag => lanes.for_each(|(lane, value)| *value = uniform >> lane & 1),
        _ => values.fill(uniform),
    }
}

/// Moves values between lanes, and returns the lanes that take part in the instruction.
fn exchange(values: &mut Values, dpp: Dpp, exec: u64) -> u64 {
    let before = *values;
    let mut active = exec & dpp.enabled;
    for lane in lanes_of(active) {
        match dpp
            .source_lane(lane)
            .flatten()
            .filter(|from| exec >> from & 1 != 0)
        {
            Some(from) => values[lane] = before[from],
            None if dpp.zero_fill => values[lane] = 0,
            None => active &= !(1 << lane),
        }
    }
    active
}

fn map(values: &mut Values, change: impl Fn(u64) -> u64) {
    values.iter_mut().for_each(|value| *value = change(*value));
}

/// Applies `change` to each element's bits.
fn map_elements(values: &mut Values, ty: Type, change: impl Fn(u64) -> u64) {
    let mask = low_bits(ty.bits.into());
    if ty.count == 1 {
        map(values, |value| change(value & mask));
    } else {
        map(values, |value| {
            change(value & mask) | change(value >> ty.bits & mask) << ty.bits
        });
    }
}

fn modify_source(values: &mut Values, source: &Source, ty: Type, mode: Mode) {
    match source.select {
        Select::Whole => {}
        Select::Field {
            field,
            signed: true,
        } => map(values, |value| {
            sign_extend(value >> field.shift, field.bits.into()) as u64
        }),
        Select::Field {
            field,
            signed: false,
        } => map(values, |value| {
            value >> field.shift & low_bits(field.bits.into())
        }),
        Select::Widened(field) => map(values, |value| {
            F32::encode(F16::decode(value >> field.shift), false)
        }),
        Select::Elements(high) => map(values, |value| {
            let [first, second] =
                high.map(|high| value >> (ty.bits * u8::from(high)) & low_bits(ty.bits.into()));
            first | second << ty.bits
        }),
    }
    if source.abs || source.negate != [false; 2] {
        let sign = |set: bool, element: u8| if set { 1 << (ty.bits * element - 1) } else { 0 };
        let clear: u64 = sign(source.abs, 1);
        let flip = sign(source.negate[0], 1) | sign(source.negate[1], 2);
        map(values, |value| value & !clear ^ flip);
    }
    if ty.kind == Kind::Float && mode.flushes_inputs(ty.bits) {
        flush_denormals(values, ty);
    }
}

fn modify_result(
    values: &mut Values,
    instruction: &Instruction,
    ty: Type,
    mode: Mode,
) -> Result<(), Cause> {
    if !mode.rounds_to_nearest(ty.bits) {
        return Err(Cause::Unsupported("rounding mode"));
    }
    // The ISA ignores the output modifier in IEEE mode and while denormal results are kept.
    let scales = !mode.has(Mode::IEEE) && mode.flushes_outputs(ty.bits);
    let scale = if scales { instruction.scale } else { 0 };
    if instruction.clamp || scale != 0 {
        let change = |value: f64| match libm::ldexp(value, scale.into()) {
            value if !instruction.clamp => value,
            value if value.is_nan() && mode.has(Mode::DX10_CLAMP) => 0.0,
            value => value.clamp(0.0, 1.0),
        };
        map_elements(values, ty, |bits| match ty.bits {
            16 => F16::encode(change(F16::decode(bits)), false),
            32 => F32::encode(change(F32::decode(bits)), false),
            _ => change(f64::from_bits(bits)).to_bits(),
        });
    }
    if mode.flushes_outputs(ty.bits) {
        flush_denormals(values, ty);
    }
    Ok(())
}

fn flush_denormals(values: &mut Values, ty: Type) {
    let sign = 1 << (ty.bits - 1);
    let smallest_normal = 1 << crate::math::Format::of(ty.bits).fraction_bits;
    map_elements(values, ty, |bits| {
        if bits & !sign < smallest_normal {
            bits & sign
        } else {
            bits
        }
    });
}

/// Puts `value` into one field of a register that held `old`.
fn place(value: u64, old: u32, field: Field, unused: Unused) -> u32 {
    let mask = (low_bits(field.bits.into()) as u32) << field.shift;
    let moved = (sign_extend(value, field.bits.into()) as u32) << field.shift;
    match unused {
        Unused::Zero => moved & mask,
        Unused::SignExtend => moved,
        Unused::Preserve => moved & mask | old & !mask,
    }
}
