//! The statistics files of `rocprofv3 --stats`: one for each domain that has records, and
//! `domain_stats.csv` with the sum of each.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use hsaprof_model::{AllocationLevel, Catalog, Context, InFile, Needs, Record, Result, Sink};

use crate::csv::field;
use crate::output::Output;
use crate::{Options, Writer};

const HEADER: &str =
    r#""Name","Calls","TotalDurationNs","AverageNs","Percentage","MinNs","MaxNs","StdDev""#;
const DOMAIN_FILE: &str = "domain_stats.csv";

/// A domain's name, and its file.
type Domain = (&'static str, &'static str);

const KERNELS: Domain = ("KERNEL_DISPATCH", "kernel_stats.csv");
const COPIES: Domain = ("MEMORY_COPY", "memory_copy_stats.csv");
const ALLOCATIONS: Domain = ("MEMORY_ALLOCATION", "memory_allocation_stats.csv");
const SCRATCH: Domain = ("SCRATCH_MEMORY", "scratch_memory_stats.csv");
/// By the start of a region's category.
const REGIONS: [(&str, Domain); 4] = [
    ("HIP_", ("HIP_API", "hip_api_stats.csv")),
    ("HSA_", ("HSA_API", "hsa_api_stats.csv")),
    ("MARKER_", ("MARKER_API", "marker_api_stats.csv")),
    ("RCCL_", ("RCCL_API", "rccl_api_stats.csv")),
];

pub(crate) struct Statistics<'a> {
    options: &'a Options,
    context: &'a Context,
    domains: BTreeMap<Domain, BTreeMap<String, Sums>>,
}

#[derive(Clone, Copy)]
struct Sums {
    calls: u64,
    total_ns: u128,
    min_ns: u64,
    max_ns: u64,
    squares: u128,
}

impl Sums {
    fn of(ns: u64) -> Self {
        Self {
            calls: 1,
            total_ns: ns.into(),
            min_ns: ns,
            max_ns: ns,
            squares: u128::from(ns).pow(2),
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            calls: self.calls + other.calls,
            total_ns: self.total_ns + other.total_ns,
            min_ns: self.min_ns.min(other.min_ns),
            max_ns: self.max_ns.max(other.max_ns),
            squares: self.squares.saturating_add(other.squares),
        }
    }

    /// Of a sample. The whole part of the mean is taken off in integers, which lose nothing.
    fn standard_deviation(self) -> f64 {
        let calls = u128::from(self.calls);
        let (mean, rest) = (self.total_ns / calls, self.total_ns % calls);
        let squares = self
            .squares
            .saturating_sub(mean.saturating_mul(self.total_ns + rest)) as f64;
        let deviations = squares - (rest as f64).powi(2) / calls as f64;
        (deviations.max(0.0) / (self.calls - 1).max(1) as f64).sqrt()
    }
}

impl<'a> Statistics<'a> {
    pub(crate) fn new(options: &'a Options, context: &'a Context) -> Self {
        Self {
            options,
            context,
            domains: BTreeMap::new(),
        }
    }

    fn add(&mut self, domain: Domain, name: &str, ns: u64) {
        let rows = self.domains.entry(domain).or_default();
        match rows.get_mut(name) {
            Some(sums) => *sums = sums.and(Sums::of(ns)),
            None => drop(rows.insert(name.into(), Sums::of(ns))),
        }
    }

    fn write(&self, file: &str, mut rows: Vec<(&str, Sums)>) -> Result<Output> {
        rows.sort_by_key(|(_, sums)| Reverse(sums.total_ns));
        let all_ns: u128 = rows.iter().map(|(_, sums)| sums.total_ns).sum();
        let path = self.options.path(file);
        let mut output = Output::create(&path, self.context)?;
        writeln!(output, "{HEADER}").in_file(&path)?;
        for (name, sums) in rows {
            let Sums {
                calls,
                total_ns,
                min_ns,
                max_ns,
                ..
            } = sums;
            let [mean, deviation] = [total_ns as f64 / calls as f64, sums.standard_deviation()]
                .map(|ns| real(ns, 6, 8));
            let share = 100.0 * total_ns as f64 / all_ns.max(1) as f64;
            let share = real(share, if share >= 1.0 { 2 } else { 4 }, 3);
            let mut line = Vec::new();
            field::quoted(&mut line, name);
            line.extend(
                format!(",{calls},{total_ns},{mean},{share},{min_ns},{max_ns},{deviation}\n")
                    .bytes(),
            );
            output.write_all(&line).in_file(&path)?;
        }
        Ok(output)
    }
}

/// As rocprofv3 prints it: up to 0.01 with an exponent of two digits.
fn real(value: f64, decimals: usize, small_decimals: usize) -> String {
    let text = format!("{value:.small_decimals$e}");
    match text
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((digits, exponent)) if value <= 0.01 => format!("{digits}e{exponent:+03}"),
        _ => format!("{value:.decimals$}"),
    }
}

impl Sink for Statistics<'_> {
    fn needs(&self) -> Needs {
        self.options.needs()
    }

    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        for record in records {
            let Some(span) = record.span() else { continue };
            let ns = span.duration_ns();
            match record {
                Record::Dispatch(dispatch) => {
                    self.add(KERNELS, self.options.name_of(catalog, dispatch), ns)
                }
                Record::MemoryCopy(copy) => self.add(COPIES, &catalog.strings[copy.name], ns),
                Record::Allocation(allocation) => {
                    let domain = if allocation.level == AllocationLevel::Scratch {
                        SCRATCH
                    } else {
                        ALLOCATIONS
                    };
                    self.add(domain, &crate::csv::operation(allocation), ns);
                }
                Record::Region(region) => {
                    let category = &catalog.strings[region.category];
                    if let Some(&(_, domain)) = REGIONS
                        .iter()
                        .find(|(start, _)| category.starts_with(start))
                    {
                        self.add(domain, catalog.title(region), ns);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Writer for Statistics<'_> {
    fn finish(self: Box<Self>) -> Result<Vec<Output>> {
        let (mut outputs, mut totals) = (Vec::new(), Vec::new());
        for (&(domain, file), rows) in &self.domains {
            totals.extend(
                rows.values()
                    .copied()
                    .reduce(Sums::and)
                    .map(|sums| (domain, sums)),
            );
            outputs.push(
                self.write(
                    file,
                    rows.iter()
                        .map(|(name, &sums)| (name.as_str(), sums))
                        .collect(),
                )?,
            );
        }
        outputs.push(self.write(DOMAIN_FILE, totals)?);
        Ok(outputs)
    }
}

/// The files of one prefix are read as one run, so those of an earlier run's other domains go.
pub(crate) fn remove_earlier_files(options: &Options, written: &[PathBuf]) -> Result<()> {
    let domains = [KERNELS, COPIES, ALLOCATIONS, SCRATCH]
        .into_iter()
        .chain(REGIONS.map(|(_, domain)| domain));
    for path in domains.map(|(_, file)| options.path(file)) {
        if path.is_file() && !written.contains(&path) {
            std::fs::remove_file(&path).in_file(&path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use hsaprof_model::{Dispatch, Recording, Span};

    use super::*;
    use crate::{Export, Format};

    #[test]
    fn rows_are_spelled_as_rocprofv3_spells_them() {
        let mut recording = Recording::default();
        // A double would lose the deviation of the first three.
        let long = 30_000_000_000;
        for (name, ns) in [
            ("a", long + 1),
            ("a", long + 2),
            ("a", long + 4),
            ("b \"x\"", 450_000_000),
            ("c", 45),
        ] {
            let (kernel, span) = (
                recording.catalog.kernel_named(name),
                Some(Span::new(1, 1 + ns)),
            );
            recording.push(Dispatch {
                kernel,
                span,
                ..Dispatch::default()
            });
        }
        let directory = tempfile::tempdir().unwrap();
        let earlier = directory.path().join("hip_api_stats.csv");
        std::fs::write(&earlier, HEADER).unwrap();
        let options = Options {
            directory: directory.path().into(),
            ..Options::default()
        };
        let context = Context::default();
        let mut export = Export::new(1, &context);
        export.add(Format::Statistics, &options).unwrap();
        recording.replay(&mut export).unwrap();
        let files = export.finish().unwrap();
        let [kernels, domains] =
            [0, 1].map(|index| std::fs::read_to_string(&files[index]).unwrap());
        let rows = [
            HEADER,
            r#""a",3,90000000007,30000000002.333332,99.50,30000000001,30000000004,1.527525"#,
            r#""b ""x""",1,450000000,450000000.000000,0.4975,450000000,450000000,0.00000000e+00"#,
            r#""c",1,45,45.000000,4.975e-08,45,45,0.00000000e+00"#,
        ];
        assert_eq!(kernels, rows.join("\n") + "\n");
        assert!(
            domains.contains("\n\"KERNEL_DISPATCH\",5,90450000052,"),
            "{domains}"
        );
        assert!(!earlier.exists());
    }
}
