//! From the counter options of a command to the passes that collect them.

mod gpus;
mod plan;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use hsaprof_analysis::Category;
use hsaprof_analysis::explain::COUNTED_LAUNCHES;
use hsaprof_metrics::{Definitions, Dictionary, Error, Filter, Request, Selection, Sources};

use crate::args::Simulator;
use crate::terminal::say;
#[cfg(test)]
pub use gpus::tests::machine as test_machine;
pub use gpus::{Visible, installed};
pub use plan::{Pass, Plan};

#[derive(clap::Args, Default)]
#[group(id = "counting")]
#[command(next_help_heading = "Counters")]
pub struct Options {
    /// Collect the one pass that gives each kernel's limiter, and print the verdicts
    #[arg(long)]
    explain: bool,
    /// Like --explain, with up to three more passes for FLOPs and hit rates
    #[arg(long)]
    roofline: bool,
    /// Counters and metrics to collect. The program runs once for each pass that they need
    #[arg(long, value_name = "NAME", num_args = 1..)]
    pmc: Vec<String>,
    /// Take counters and filters from an input file of rocprof or rocprofv3
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Count only kernels in whose name this is found
    #[arg(long, value_name = "REGEX")]
    kernel_include_regex: Option<String>,
    /// Do not count kernels in whose name this is found
    #[arg(long, value_name = "REGEX")]
    kernel_exclude_regex: Option<String>,
    /// Count only these launches of each kernel, from 1, such as 1,5-8
    #[arg(long, value_name = "RANGE", num_args = 1..)]
    kernel_iteration_range: Vec<String>,
    /// Add the definitions in this YAML or XML file. May be repeated
    #[arg(short = 'E', long, value_name = "FILE")]
    extra_counters: Vec<PathBuf>,
    /// Use these definitions instead of the installed ones: a file, a ROCm root, or `built-in`
    #[arg(long, value_name = "FILE")]
    defs: Option<PathBuf>,
    /// Assume this GPU, such as gfx942, instead of looking at this machine's
    #[arg(long, value_name = "ARCH")]
    arch: Option<String>,
}

/// The definitions, and the GPUs that they are applied to.
pub struct Setting {
    pub definitions: Definitions,
    /// One for each architecture among `gpus` that has counters.
    pub dictionaries: Vec<Dictionary>,
    pub gpus: Vec<Visible>,
}

impl Options {
    pub fn has_request(&self) -> bool {
        !self.pmc.is_empty() || self.input.is_some() || self.explains()
    }

    pub fn explains(&self) -> bool {
        self.explain || self.roofline
    }

    /// The passes of `--explain`, and then those of `request`.
    pub fn plan(&self, request: &Request, setting: &Setting) -> Result<Plan> {
        let mut plan = Plan::new(request, setting)?;
        if self.explains() {
            let mut selection = Selection::default();
            self.apply_filters(&mut selection)?;
            selection.unhindered = Category::Communication.regex();
            selection.launches_per_shape =
                selection.iterations.is_empty().then_some(COUNTED_LAUNCHES);
            plan.explain_first(self.roofline, &selection, setting)?;
        }
        Ok(plan)
    }

    pub fn has_filter(&self) -> bool {
        self.kernel_include_regex.is_some()
            || self.kernel_exclude_regex.is_some()
            || !self.kernel_iteration_range.is_empty()
    }

    pub fn names_definitions(&self) -> bool {
        self.defs.is_some() || !self.extra_counters.is_empty()
    }

    pub fn definitions(&self) -> Result<Definitions> {
        let mut sources = Sources::from_environment(Some(crate::machine::rocm_root()));
        sources.definitions = self.defs.clone().or(sources.definitions);
        sources.extra.extend(self.extra_counters.iter().cloned());
        Ok(Definitions::load(&sources)?)
    }

    /// Says on stderr what has no effect. A filter on the command line replaces the file's.
    pub fn request(&self) -> Result<Request> {
        let mut request = self
            .input
            .as_deref()
            .map_or(Ok(Request::default()), Request::read)?;
        request.notes.iter().for_each(|note| say(note));
        let from_file = request.groups.len();
        request.add_names(&self.pmc)?;
        if !self.pmc.is_empty() && request.groups.len() == from_file {
            bail!("--pmc names no counter");
        }
        self.apply_filters(&mut Selection::default())?;
        for group in &mut request.groups {
            self.apply_filters(&mut group.selection)?;
        }
        Ok(request)
    }

    fn apply_filters(&self, selection: &mut Selection) -> Result<()> {
        let iterations = Selection::parse_iterations(&self.kernel_iteration_range.join(","))
            .context("--kernel-iteration-range")?;
        if !iterations.is_empty() {
            selection.iterations = iterations;
        }
        if let Some(regex) = &self.kernel_include_regex {
            selection.include.clone_from(regex);
        }
        if let Some(regex) = &self.kernel_exclude_regex {
            selection.exclude.clone_from(regex);
        }
        Filter::new(selection)?;
        Ok(())
    }

    pub fn setting(&self, simulator: Option<&Simulator>) -> Result<Setting> {
        let definitions = self.definitions()?;
        let variable = |name: &str| std::env::var(name).ok();
        let gpus = match (&self.arch, simulator) {
            (Some(arch), Some(simulator)) if simulator.arch.split(',').all(|name| name != arch) => {
                bail!("--arch does not choose the simulated GPU; use --sim-arch {arch}")
            }
            (_, Some(simulator)) => gpus::simulated(simulator, &variable),
            (Some(arch), None) => vec![Visible::assumed(&arch.to_ascii_lowercase())],
            (None, None) => gpus::installed(Path::new("/"), &variable),
        };
        Setting::new(definitions, gpus)
    }
}

impl Setting {
    fn new(definitions: Definitions, gpus: Vec<Visible>) -> Result<Self> {
        let (mut dictionaries, mut unknown) = (Vec::new(), Vec::new());
        for (position, Visible { gpu, .. }) in gpus.iter().enumerate() {
            if gpus[..position]
                .iter()
                .all(|earlier| earlier.gpu.name != gpu.name)
            {
                match definitions.for_gpu(gpu) {
                    Err(error @ Error::UnknownGpu { .. }) => unknown.push(error),
                    result => dictionaries.push(result?),
                }
            }
        }
        if dictionaries.is_empty() {
            let known = definitions.architectures().join(", ");
            match unknown.first() {
                Some(error) => {
                    bail!("{error}, only for {known}; name other definitions with --defs")
                }
                None => bail!(
                    "no AMD GPU is visible here, and counters differ between GPUs. Name the one \
                     that will be used with --arch: {known}"
                ),
            }
        }
        unknown
            .iter()
            .for_each(|error| say(&format!("{error}, so it is left out")));
        Ok(Self {
            definitions,
            dictionaries,
            gpus,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::gpus::tests::machine;
    use super::*;

    #[test]
    fn only_the_definitions_of_visible_gpus_count() {
        let machine = machine(&[110_000, 90_010, 100_306]);
        let plan = |visible: Option<&str>| {
            let variable = |name: &str| {
                visible
                    .filter(|_| name == "ROCR_VISIBLE_DEVICES")
                    .map(Into::into)
            };
            let gpus = gpus::installed(machine.path(), &variable);
            let mut request = Request::default();
            request.add_names(&["TCC_HIT".into()])?;
            Plan::new(
                &request,
                &Setting::new(Definitions::load(&Sources::default())?, gpus)?,
            )
        };
        let refusal = |visible| plan(visible).err().unwrap().to_string();
        assert!(
            plan(Some("1"))
                .unwrap()
                .to_string()
                .contains("one pass on gfx90a")
        );
        assert!(plan(Some("2,1")).is_ok());
        assert!(refusal(Some("0")).contains("gfx1100 has no TCC_HIT"));
        assert!(refusal(None).contains("ROCR_VISIBLE_DEVICES"));
        assert!(refusal(Some("2")).contains("has no counters for gfx1036, only for gfx906"));
        assert!(refusal(Some("")).contains("--arch"));
    }
}
