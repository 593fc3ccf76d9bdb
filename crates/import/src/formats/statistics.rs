//! The statistics files of rocprofv3 and rocprof v1, for where their trace was not kept.

use hsaprof_model::{Catalog, Outcome, Place, Process, Result, Statistic, Subject};

use super::rocprofiler_sdk::{MARKER, call_category};
use super::tables;
use crate::csv::{Header, Row, Table};
use crate::reader::{Claim, Emitter, Format, Probe, ProcessReader};
use crate::source::Source;
use crate::v1::{BARRIER, OperationKind, kind_of};

pub(crate) const FORMAT: Format = Format {
    name: "statistics",
    recognise,
    open: |files, _| Ok(vec![Box::new(Files(files.into()))]),
};

/// What the rows of a file add up.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Kernels,
    /// Of HIP or HSA.
    Calls,
    Regions(&'static str),
    Copies,
    /// Sums of the other files, and what no command shows.
    Unused,
}

/// Only the end of a file's name tells its kind. Those with a dot are rocprof v1's.
const ENDINGS: [(&str, Kind); 16] = [
    ("kernel_stats", Kind::Kernels),
    (".stats", Kind::Kernels),
    ("hip_api_stats", Kind::Calls),
    ("hsa_api_stats", Kind::Calls),
    (".hsa_stats", Kind::Calls),
    (".hsa_hip_stats", Kind::Calls),
    (".hip_stats", Kind::Calls),
    ("marker_api_stats", Kind::Regions(MARKER)),
    ("rccl_api_stats", Kind::Regions("RCCL_API")),
    ("rocdecode_api_stats", Kind::Regions("ROCDECODE_API")),
    ("rocjpeg_api_stats", Kind::Regions("ROCJPEG_API")),
    ("memory_copy_stats", Kind::Copies),
    (".copy_stats", Kind::Copies),
    ("domain_stats", Kind::Unused),
    ("memory_allocation_stats", Kind::Unused),
    ("scratch_memory_stats", Kind::Unused),
];

fn is_header(header: &Header) -> bool {
    ["Name", "Calls", "TotalDurationNs"]
        .iter()
        .all(|name| header.has(name))
}

/// The start of the name, which the files of one run share, and the kind if the name tells it.
fn split_name(source: &Source) -> (String, Option<Kind>) {
    let name = source.name();
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    let split = |&(ending, kind): &(&str, Kind)| Some((stem.strip_suffix(ending)?, Some(kind)));
    let (prefix, kind) = ENDINGS.iter().find_map(split).unwrap_or((stem, None));
    (prefix.trim_end_matches('_').into(), kind)
}

fn recognise(probe: &Probe) -> Option<Claim> {
    Header::sniff(probe.head, is_header)?;
    Some(match split_name(probe.source) {
        (_, Some(Kind::Unused)) => Claim::NoEvents(
            "statistics of no kernel, call, range or copy; give the file that ends in kernel_stats.csv",
        ),
        (prefix, Some(_)) => Claim::Group(prefix),
        (_, None) => Claim::Alone,
    })
}

struct Files(Vec<Source>);

impl Files {
    fn read_file(source: &Source, out: &mut Emitter) -> Result<()> {
        let mut table = Table::open(source.path(), source.open()?, is_header)?;
        let (name, calls, total) = (
            table.require("Name")?,
            table.require("Calls")?,
            table.require("TotalDurationNs")?,
        );
        let [min, max, deviation] =
            ["MinNs", "MaxNs", "StdDev"].map(|name| table.header().find(name));
        table.free_text(name);
        let mut kind = split_name(source).1;
        let (mut rows, mut sums) = (0, (0u64, 0u64));
        table.for_each(&out.context.clone(), |row: &Row| {
            let title = row.text(name);
            let title = title.trim();
            let (calls, total_ns) = (row.integer(calls)?, row.integer(total)?);
            // A spreadsheet's row of totals, whatever it is called.
            if (calls, total_ns) == sums && (rows > 1 || title.eq_ignore_ascii_case("total")) {
                return Ok(());
            }
            rows += 1;
            sums = (
                sums.0.saturating_add(calls),
                sums.1.saturating_add(total_ns),
            );
            let kind = *kind.get_or_insert_with(|| guess_kind(title));
            let Some(subject) = subject(kind, title, &mut out.catalog) else {
                return Ok(());
            };
            if title == BARRIER {
                let cause = format!(
                    "{BARRIER} is time spent waiting, which rocprof lists among the kernels"
                );
                out.context
                    .warn(source.path(), Place::Line(row.line()), cause);
            }
            let deviation = deviation.filter(|&column| !row.is_empty(column));
            out.push(Statistic {
                subject,
                calls,
                total_ns,
                min_ns: row.optional_integer(min)?,
                max_ns: row.optional_integer(max)?,
                median_ns: None,
                standard_deviation_ns: deviation.map(|column| row.real(column)).transpose()?,
            })
        })
    }
}

impl ProcessReader for Files {
    fn process(&self) -> Process {
        // rocprofv3's default prefix is the pid.
        let pid = split_name(&self.0[0]).0.parse().unwrap_or(0);
        Process {
            pid,
            has_only_statistics: true,
            ..Process::default()
        }
    }

    fn is_pid_guessed(&self) -> bool {
        true
    }

    fn bytes(&self) -> u64 {
        self.0.iter().map(Source::bytes).sum()
    }

    fn read(&self, out: &mut Emitter) -> Result<Outcome> {
        if let Some(agents) =
            self.0[0].sibling(&format!("{}_agent_info.csv", split_name(&self.0[0]).0))
        {
            // The rows are of use without the GPU's name.
            out.catalog.agents = tables::read_agents(&agents, &out.context).unwrap_or_default();
        }
        for source in &self.0 {
            Self::read_file(source, out)?;
        }
        Ok(Outcome::default())
    }
}

/// For a file that was renamed, by its first row.
fn guess_kind(name: &str) -> Kind {
    let is_word = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let hip_function = name.trim_start_matches('_').strip_prefix("hip");
    let is_hip =
        hip_function.is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_uppercase()));
    if is_word && (is_hip || name.starts_with("hsa_")) {
        Kind::Calls
    } else if [
        "KERNEL_DISPATCH",
        "MEMORY_COPY",
        "HIP_API",
        "HSA_API",
        "MARKER_API",
    ]
    .contains(&name)
    {
        Kind::Unused
    } else if name.starts_with("MEMORY_COPY_")
        || name == "async-copy"
        || kind_of(name) == OperationKind::Copy
    {
        Kind::Copies
    } else {
        Kind::Kernels
    }
}

fn subject(kind: Kind, name: &str, catalog: &mut Catalog) -> Option<Subject> {
    let category = match kind {
        Kind::Kernels => return Some(Subject::Kernel(catalog.kernel_named(name))),
        Kind::Copies => return Some(Subject::Copy(catalog.strings.intern(name))),
        Kind::Unused => return None,
        Kind::Calls => call_category(name),
        Kind::Regions(category) => category,
    };
    Some(Subject::Region {
        category: catalog.strings.intern(category),
        name: catalog.strings.intern(name),
    })
}
