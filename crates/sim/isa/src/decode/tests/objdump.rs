//! Reads llvm-objdump's lines, and compares each with what the decoder makes of its words.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use super::llvm::Llvm;
use crate::decode::{bit, decode, field, identify, length};
use crate::instruction::{Field, Instruction, Operand, Select, Source, Unused};
use crate::opcode::{Encoding, Semantics};
use crate::types::{F16, F32, Repr, Role, Type, low_bits};

/// One instruction as llvm-objdump prints it.
pub struct Line {
    pub text: String,
    words: Vec<u32>,
    pub follows_label: bool,
}

pub fn disassemble(llvm: &Llvm, object: &Path) -> Vec<Line> {
    let output = llvm.run(
        Command::new("llvm-objdump-19")
            .args(["-d", "--mcpu=gfx90a"])
            .arg(object),
    );
    let output = String::from_utf8(output).unwrap();
    let parse = |(previous, line): (&str, &str)| {
        let (text, comment) = line.split_once("//")?;
        let words = comment
            .split_whitespace()
            .skip(1)
            .map_while(|word| u32::from_str_radix(word, 16).ok());
        let warning = if comment.contains("Warning") {
            " /*Warning*/"
        } else {
            ""
        };
        Some(Line {
            text: text.trim().to_owned() + warning,
            words: words.collect(),
            follows_label: previous.ends_with(">:"),
        })
    };
    output
        .lines()
        .zip(output.lines().skip(1))
        .filter_map(parse)
        .collect()
}

impl Line {
    pub fn is_valid(&self) -> bool {
        !self.text.starts_with('.') && !self.text.contains("/*")
    }

    pub fn name(&self) -> &str {
        let name = self.text.split(' ').next().unwrap();
        let bare = ["_e32", "_e64", "_sdwa", "_dpp"]
            .iter()
            .find_map(|suffix| name.strip_suffix(suffix));
        match bare.unwrap_or(name) {
            "v_accvgpr_read" => "v_accvgpr_read_b32",
            "v_accvgpr_write" => "v_accvgpr_write_b32",
            name => name,
        }
    }

    /// False if the decoder refuses the instruction. Panics if it disagrees with LLVM.
    pub fn agrees(&self) -> bool {
        let context = format!("{} {:08X?}", self.text, self.words);
        assert_eq!(
            identify(self.words[0]).map(|row| row.name),
            Some(self.name()),
            "{context}"
        );
        assert_eq!(
            usize::from(length(self.words[0])),
            self.words.len(),
            "{context}"
        );
        let Ok(instruction) = decode([self.words[0], self.words.get(1).copied().unwrap_or(0)])
        else {
            return false;
        };
        // These have one immediate field, which LLVM prints in a syntax of its own.
        let named = [
            "etreg",
            "gpr_idx_on",
            "gpr_idx_mode",
            "waitcnt",
            "sendmsg",
            "endpgm",
        ];
        if named.iter().any(|part| self.name().contains(part)) {
            return true;
        }

        let mut tokens = self
            .text
            .split(' ')
            .skip(1)
            .map(|token| token.trim_end_matches(','))
            .filter(|token| *token != "off");
        for (source, ty) in operands(&instruction) {
            let token = tokens
                .next()
                .unwrap_or_else(|| panic!("{context} lacks {source:?}"));
            assert!(
                spells(token, source, ty),
                "{context}: {token} is not {source:?}"
            );
        }
        let matters = |token: &String| has_effect(token) && !is_moot(token, &instruction);
        let printed: BTreeSet<_> = tokens.map(str::to_owned).filter(matters).collect();
        let decoded = modifiers(&instruction)
            .into_iter()
            .filter(matters)
            .collect();
        assert_eq!(printed, decoded, "{context}");
        true
    }
}

/// The operands that LLVM prints, in its order.
fn operands(instruction: &Instruction) -> Vec<(Source, Type)> {
    let Instruction {
        opcode,
        destination,
        address,
        ..
    } = instruction;
    let [a, b, ..] = instruction.sources.map(|source| source.operand);
    let untyped = |list: &[Operand]| {
        list.iter()
            .map(|&operand| (Source::from(operand), u32::TYPE))
            .collect()
    };
    let joined = |low, high| match (low, high) {
        (Operand::Vector { first, count }, Operand::Vector { .. }) => Operand::Vector {
            first,
            count: 2 * count,
        },
        (Operand::None, only) | (only, _) => only,
    };
    let mut list: Vec<_> = match (opcode.encoding, opcode.semantics) {
        (_, Semantics::ScalarMemory { .. }) => {
            untyped(&[*destination, a, address.base, address.scalar_offset])
        }
        (_, Semantics::Matrix(product)) => {
            let sums = if product.words_of_a_sum() == 2 {
                f64::TYPE
            } else {
                f32::TYPE
            };
            let mut list: Vec<_> = untyped(&[*destination, a, b]);
            list.push((instruction.sources[2], sums));
            list
        }
        (Encoding::Ds, _) => untyped(&[*destination, address.lane_offset, a, b]),
        (Encoding::Mubuf, _) => {
            let data = if a == Operand::None {
                *destination
            } else {
                joined(a, b)
            };
            untyped(&[
                data,
                joined(address.index, address.lane_offset),
                address.base,
                address.scalar_offset,
            ])
        }
        (_, Semantics::Memory(_)) => untyped(&[
            *destination,
            address.lane_offset,
            joined(a, b),
            address.base,
        ]),
        _ => {
            let printed = |(_, ty): &(Source, Type)| match ty.role {
                Role::Destination => *destination == Operand::None,
                Role::Flag => opcode.encoding == Encoding::Vop2,
                role => role != Role::Lane,
            };
            let sources = instruction
                .sources
                .into_iter()
                .zip(opcode.shape.sources.iter().copied());
            let outputs: Vec<_> = untyped(&[*destination, instruction.flags]);
            outputs.into_iter().chain(sources.filter(printed)).collect()
        }
    };
    list.retain(|(source, _)| source.operand != Operand::None);
    for (source, ty) in &mut list {
        // LLVM prints these signs after the operands.
        source.negate[0] &= opcode.encoding != Encoding::Vop3p || ty.role == Role::Mixed;
    }
    list
}

/// Whether `token` is LLVM's spelling of `source`.
fn spells(token: &str, source: Source, ty: Type) -> bool {
    let mut token = token;
    let mut unwrap = |open: &str, close: &str| {
        let inner = token
            .strip_prefix(open)
            .and_then(|rest| rest.strip_suffix(close));
        let inner = inner.filter(|inner| open != "-" || !inner.starts_with(char::is_numeric));
        token = inner.unwrap_or(token);
        inner.is_some()
    };
    let (negated, abs, extended) = (
        unwrap("-", "") || unwrap("neg(", ")"),
        unwrap("|", "|"),
        unwrap("sext(", ")"),
    );
    let extends = matches!(source.select, Select::Field { signed: true, .. });
    if negated != source.negate[0]
        || abs != source.abs
        || (extended != extends && source.select != Select::Whole)
    {
        return false;
    }
    match source.operand {
        Operand::Constant(bits) => {
            let width = if matches!(source.select, Select::Widened(_)) {
                16
            } else {
                ty.bits
            };
            let integer = token
                .strip_prefix("0x")
                .map_or(token.parse().ok(), |hex| i128::from_str_radix(hex, 16).ok());
            match (integer, token.parse::<f64>()) {
                // LLVM shows only the word that a 64-bit literal is made from.
                (Some(word), _) if width == 64 && token.starts_with("0x") => {
                    bits >> (32 * u8::from(ty.is_float())) & low_bits(32)
                        == word as u64 & low_bits(32)
                }
                (Some(integer), _) => (bits ^ integer as u64) & low_bits(width.into()) == 0,
                (None, Ok(float)) if width == 64 => bits == float.to_bits(),
                (None, Ok(float)) if width == 16 && ty.is_float() => {
                    bits & 0xffff == F16::encode(float, false)
                }
                (None, float) => float.is_ok_and(|float| bits == F32::encode(float, false)),
            }
        }
        operand => token == register_name(operand),
    }
}

fn register_name(operand: Operand) -> String {
    let range = |prefix: &str, first: u16, count: u8| match count {
        1 => format!("{prefix}{first}"),
        _ => format!("{prefix}[{first}:{}]", first + u16::from(count) - 1),
    };
    match operand {
        Operand::Vector { first, count } => {
            range(if first < 256 { "v" } else { "a" }, first % 256, count)
        }
        Operand::Scalar {
            first: first @ ..102,
            count,
        } => range("s", first.into(), count),
        Operand::Scalar {
            first: first @ 108..124,
            count,
        } => range("ttmp", u16::from(first) - 108, count),
        Operand::Scalar { first: 124, .. } => "m0".into(),
        Operand::Scalar { first: 125, .. } => "null".into(),
        Operand::Scalar { first, count } => {
            let pair = ["flat_scratch", "xnack_mask", "vcc"]
                .get(usize::from(first - 102) / 2)
                .unwrap_or(&"exec");
            format!(
                "{pair}{}",
                if count > 1 {
                    ""
                } else {
                    ["_lo", "_hi"][usize::from(first % 2)]
                }
            )
        }
        Operand::Aperture { private, limit } => format!(
            "src_{}_{}",
            ["shared", "private"][usize::from(private)],
            ["base", "limit"][usize::from(limit)]
        ),
        Operand::Scc => "src_scc".into(),
        Operand::VccIsZero => "src_vccz".into(),
        Operand::ExecIsZero => "src_execz".into(),
        _ => format!("{operand:?}"),
    }
}

/// False for cache policies and for modifiers at their default.
fn has_effect(token: &str) -> bool {
    let value = token.split_once(':').map_or(token, |(_, value)| value);
    let all =
        |digit| value.starts_with('[') && value.trim_matches(['[', ']', ',', digit]).is_empty();
    let default = match token.split(':').next().unwrap() {
        "op_sel_hi" => all('1'),
        "quad_perm" | "row_newbcast" => false,
        _ => all('0') || ["0", "0x0", "DWORD"].contains(&value),
    };
    !default && !["glc", "slc", "scc"].contains(&token)
}

/// Whether a modifier is one that `instruction` has no use for, or that LLVM prints symbolically.
fn is_moot(token: &str, instruction: &Instruction) -> bool {
    let sources = instruction.opcode.shape.sources;
    match token.split(':').next().unwrap() {
        "dst_unused" => instruction.placement.is_none(),
        // The semantic tests cover these bits where not all sources are packed.
        "op_sel" | "op_sel_hi" | "neg_lo" | "neg_hi" => {
            instruction.opcode.encoding == Encoding::Vop3p && sources.iter().any(|ty| ty.count == 1)
        }
        _ => instruction.opcode.name == "ds_swizzle_b32",
    }
}

/// The modifiers of `instruction`, as LLVM spells them.
fn modifiers(instruction: &Instruction) -> Vec<String> {
    let Instruction {
        opcode,
        address,
        words,
        ..
    } = instruction;
    if let Semantics::Matrix(_) = opcode.semantics {
        let fields = [
            ("cbsz", field(words[0], 8, 3)),
            ("abid", field(words[0], 11, 4)),
            ("blgp", field(words[1], 29, 3)),
        ];
        return fields.map(|(name, value)| format!("{name}:{value}")).into();
    }
    let mut list = Vec::new();
    let switches = [
        (instruction.clamp, "clamp"),
        (instruction.scale == 1, "mul:2"),
        (instruction.scale == 2, "mul:4"),
        (instruction.scale == -1, "div:2"),
        (address.index != Operand::None, "idxen"),
        (
            opcode.encoding == Encoding::Mubuf && address.lane_offset != Operand::None,
            "offen",
        ),
    ];
    list.extend(
        switches
            .iter()
            .filter(|(on, _)| *on)
            .map(|(_, name)| name.to_string()),
    );
    let offset = address.offset;
    match opcode.semantics {
        Semantics::LdsPair { .. } => list.extend([
            format!("offset0:{}", offset & 255),
            format!("offset1:{}", offset >> 8),
        ]),
        Semantics::ScalarMemory { .. } => {
            let name = if address.scalar_offset == Operand::None {
                ""
            } else {
                "offset:"
            };
            list.push(format!(
                "{name}{}{:#x}",
                if offset < 0 { "-" } else { "" },
                offset.abs()
            ));
        }
        _ => list.push(format!("offset:{offset}")),
    }
    if let Some(dpp) = instruction.dpp {
        let mask = |step: u32, origin: u32| {
            (0..4)
                .map(|n| (dpp.enabled >> (origin + step * n) & 1) << n)
                .sum::<u64>()
        };
        let lane = dpp.enabled.trailing_zeros();
        // With either mask empty no lane is enabled, and the other mask cannot be recovered.
        let (rows, banks) = if lane < 64 {
            (mask(16, lane % 16), mask(4, lane / 16 * 16))
        } else {
            (field(words[1], 28, 4).into(), field(words[1], 24, 4).into())
        };
        list.extend([
            dpp_control(dpp.control),
            format!("row_mask:{rows:#x}"),
            format!("bank_mask:{banks:#x}"),
        ]);
        list.push(format!("bound_ctrl:{}", u8::from(dpp.zero_fill)));
    }

    let sources: Vec<_> = instruction
        .sources
        .iter()
        .zip(opcode.shape.sources)
        .collect();
    let bits = |name: &str, bits: Vec<bool>| {
        format!(
            "{name}:{:?}",
            bits.into_iter().map(u8::from).collect::<Vec<_>>()
        )
        .replace(' ', "")
    };
    let each = |name, pick: &dyn Fn(&Source, &Type) -> bool| {
        bits(
            name,
            sources
                .iter()
                .map(|(source, ty)| pick(source, ty))
                .collect(),
        )
    };
    let is_high = |source: &Source| match source.select {
        Select::Field { field, .. } | Select::Widened(field) => field.shift == 16,
        select => matches!(select, Select::Elements([true, _])),
    };
    let part = |field: Field| {
        format!(
            "{}_{}",
            if field.bits == 8 { "BYTE" } else { "WORD" },
            field.shift / field.bits
        )
    };
    match opcode.encoding {
        Encoding::Vop3p => {
            list.push(each("op_sel", &|source, _| is_high(source)));
            list.push(each("op_sel_hi", &|source, _| {
                !matches!(source.select, Select::Elements([_, false]))
            }));
            list.push(each("neg_lo", &|source, ty| {
                source.negate[0] && ty.count == 2
            }));
            list.push(each("neg_hi", &|source, _| source.negate[1]));
        }
        Encoding::Vop3 => {
            let destination = instruction
                .placement
                .is_some_and(|(field, _)| field.shift == 16);
            list.push(bits(
                "op_sel",
                sources
                    .iter()
                    .map(|(source, _)| is_high(source))
                    .chain([destination])
                    .collect(),
            ));
        }
        _ if !bit(words[0], 31) => {
            for (index, (source, _)) in sources.iter().enumerate() {
                if let Select::Field { field, .. } = source.select {
                    list.push(format!("src{index}_sel:{}", part(field)));
                }
            }
            if let Some((field, unused)) = instruction.placement {
                let unused = match unused {
                    Unused::Zero => "PAD",
                    Unused::SignExtend => "SEXT",
                    Unused::Preserve => "PRESERVE",
                };
                list.extend([
                    format!("dst_sel:{}", part(field)),
                    format!("dst_unused:UNUSED_{unused}"),
                ]);
            }
        }
        _ => {}
    }
    list
}

fn dpp_control(control: u16) -> String {
    let n = control & 15;
    match control >> 4 {
        ..0x10 => format!(
            "quad_perm:[{},{},{},{}]",
            n & 3,
            n >> 2,
            control >> 4 & 3,
            control >> 6
        ),
        0x10..=0x12 => format!(
            "row_{}:{n}",
            ["shl", "shr", "ror"][usize::from(control >> 4 & 3)]
        ),
        0x13 => format!(
            "wave_{}:1",
            ["shl", "rol", "shr", "ror"][usize::from(n / 4)]
        ),
        0x14 => format!(
            "row_{}",
            ["mirror", "half_mirror", "bcast:15", "bcast:31"][usize::from(n)]
        ),
        _ => format!("row_newbcast:{n}"),
    }
}
