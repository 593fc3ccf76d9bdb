//! The library's list of HIP's functions, against the header that it is made from.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;

use crate::harness::*;

const LIST: &str = "src/tracing/hip/runtime_table.txt";
const HEADER: &str = "hip/amd_detail/hip_api_trace.hpp";
const HEAD: &str = "\
# The slots of HIP's dispatch table, in order. The end-to-end test `hip_table` makes this from HIP's header.
# A number counts the words of a call's arguments: six in registers, then `stack` on the stack.
";

/// The words of the types that take more than one. `dim3` alone fits in registers.
const LARGE_TYPES: [(&str, usize); 5] = [
    ("dim3", 2),
    ("hipExtent", 3),
    ("hipPitchedPtr", 4),
    ("hipIpcEventHandle_t", 8),
    ("hipIpcMemHandle_t", 8),
];

/// How the names start of the functions whose size is the bytes that they work on.
const WITH_BYTES: &str = "hipMemcpy hipMemset hipMalloc hipHostMalloc hipHostAlloc hipHostRegister \
    hipExtMalloc hipExtHostAlloc hipMemAllocHost hipMemAllocPitch hipMemCreate hipMemPrefetch";

struct Parameter {
    kind: String,
    name: String,
}

/// The result and the parameters of each function type, by name.
fn types(header: &str) -> BTreeMap<&str, (&str, Vec<Parameter>)> {
    let parameter = |text: &str| {
        let text = text.replace('*', " * ");
        let is_noise = |word: &&str| ["const", "struct", "enum"].contains(word);
        let mut words: Vec<_> = text
            .split_whitespace()
            .filter(|word| !is_noise(word))
            .collect();
        let name = words.pop().filter(|&word| word != "void")?.into();
        let kind = words.join(" ");
        Some(Parameter { kind, name })
    };
    let mut types = BTreeMap::new();
    for definition in header.split("typedef").skip(1) {
        let definition = definition.split(';').next().unwrap();
        if let Some((result, rest)) = definition.split_once("(*t_") {
            let (name, parameters) = rest.split_once(')').unwrap();
            let parameters = parameters.trim().trim_matches(['(', ')']).split(',');
            types.insert(
                name,
                (result.trim(), parameters.filter_map(parameter).collect()),
            );
        }
    }
    types
}

/// Places the parameters as the x86-64 System V convention does.
fn line(name: &str, result: &str, parameters: &[Parameter]) -> String {
    // A structure is returned through a pointer, which comes first.
    let (mut registers, mut stack) = (usize::from(result == "hipChannelFormatDesc"), 0);
    let mut placed = Vec::new();
    for parameter in parameters
        .iter()
        .filter(|parameter| parameter.kind != "float")
    {
        let large = LARGE_TYPES.iter().find(|(kind, _)| *kind == parameter.kind);
        let words = large.map_or(1, |&(_, words)| words);
        let is_in_registers = words <= 2 && registers + words <= 6;
        placed.push((
            parameter,
            if is_in_registers {
                registers
            } else {
                6 + stack
            },
        ));
        *(if is_in_registers {
            &mut registers
        } else {
            &mut stack
        }) += words;
    }
    let of_kind = |kinds: &[&str]| {
        let found = placed
            .iter()
            .find(|(parameter, _)| kinds.contains(&&*parameter.kind));
        found.map(|&(_, word)| word)
    };
    let size = |names: &[&str]| {
        let mut sizes = placed
            .iter()
            .filter(|(parameter, _)| parameter.kind == "size_t");
        let found = sizes.find(|(parameter, _)| names.contains(&&*parameter.name));
        found.map(|&(_, word)| word)
    };
    let has_bytes = WITH_BYTES
        .split_whitespace()
        .any(|start| name.starts_with(start))
        && !name.contains("Batch")
        && name != "hipMallocArray";
    let sizes = [
        "sizeBytes",
        "size",
        "count",
        "ByteCount",
        "width",
        "widthInBytes",
    ];
    let bytes = size(&sizes).filter(|_| has_bytes);
    let scale = [("D16", 2), ("D32", 4)]
        .into_iter()
        .find(|(part, _)| name.contains(part));
    let keys = [
        ("stack", Some(stack).filter(|&words| words > 0)),
        ("stream", of_kind(&["hipStream_t"])),
        (
            "configuration",
            of_kind(&["hipLaunchConfig_t *", "HIP_LAUNCH_CONFIG *"]),
        ),
        ("graph", of_kind(&["hipGraphExec_t"])),
        ("bytes", bytes),
        ("rows", bytes.and(size(&["height"]))),
        ("scale", bytes.and(scale).map(|(_, scale)| scale)),
    ];
    let mut line = name.to_owned();
    for (key, value) in keys
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
    {
        write!(line, " {key}={value}").unwrap();
    }
    let is_transfer = ["hipMemcpy", "hipMemset", "hipDrvMemcpy"]
        .iter()
        .any(|start| name.starts_with(start));
    if is_transfer && !line.contains(" stream=") {
        line += " default-stream";
    }
    if result != "hipError_t" {
        line += " no-status";
    }
    line + "\n"
}

/// A C++ file that compiles only if each type has the size that [`line`] takes it for.
fn size_checks<'a>(parameters: impl Iterator<Item = &'a Parameter>) -> String {
    let kinds: BTreeSet<_> = parameters.map(|parameter| &*parameter.kind).collect();
    let mut source = String::new();
    // The header needs these two, and does not include them.
    for header in ["hip/hip_deprecated.h", "hip/hip_gl_interop.h", HEADER] {
        writeln!(source, "#include <hip/hip_runtime.h>\n#include <{header}>").unwrap();
    }
    for kind in kinds.into_iter().filter(|kind| !kind.contains('*')) {
        let large = LARGE_TYPES.iter().find(|(large, _)| *large == kind);
        let words = large.map_or(1, |&(_, words)| words);
        writeln!(
            source,
            "static_assert((sizeof({kind}) + 7) / 8 == {words});"
        )
        .unwrap();
    }
    source
        + "static_assert(offsetof(hipLaunchConfig_t, stream) == 32);\n"
        + "static_assert(offsetof(HIP_LAUNCH_CONFIG, hStream) == 32);\n"
}

/// A later HIP may have more slots.
#[apply(on_runtimes)]
#[runtimes(rocm_7)]
fn the_list_is_the_start_of_what_the_header_gives(bed: &Bed) {
    let header = fs::read_to_string(bed.rocm.file("include").join(HEADER)).unwrap();
    let code = header.lines().map(|line| line.split("//").next().unwrap());
    let header = code.collect::<Vec<_>>().join("\n");
    let types = types(&header);
    let (_, table) = header.split_once("struct HipDispatchTable {").unwrap();
    let fields = table.split('}').next().unwrap().split(';');
    let slots = fields.filter_map(|field| {
        let (kind, name) = field.trim().split_once(char::is_whitespace)?;
        Some((
            name.trim().strip_suffix("_fn")?,
            &types[kind.strip_prefix("t_")?],
        ))
    });
    let lines = slots
        .clone()
        .map(|(name, (result, parameters))| line(name, result, parameters));
    let made = HEAD.to_owned() + &lines.collect::<String>();

    let list = fs::read_to_string(repository().join(LIST)).unwrap();
    let fresh = Path::new(env!("CARGO_TARGET_TMPDIR")).join("runtime_table.txt");
    fs::write(&fresh, &made).unwrap();
    assert!(
        list.lines().count() > 500 && made.starts_with(&list),
        "{LIST} differs from {}",
        fresh.display()
    );

    let ours = slots.take(list.lines().count() - HEAD.lines().count());
    let parameters = ours.flat_map(|(_, (_, parameters))| parameters);
    fs::write(bed.path("sizes.cpp"), size_checks(parameters)).unwrap();
    let mut compiler = std::process::Command::new("g++");
    bed.prepare(&mut compiler);
    compiler
        .args(["-fsyntax-only", "-D__HIP_PLATFORM_AMD__", "sizes.cpp"])
        .run()
        .success();
}
