//! rocprofiler v1's `dispatch[...]` lines, with one file per process.

use std::io::Write;

use hsaprof_capture::line::{KernelLine, Launch, Registers, create_results_file};
use hsaprof_capture::names::{display_name, v1_name};
use hsaprof_import::v1::SIMULATED;
use hsaprof_import::v1::escapes::escape;
use hsaprof_model::{
    Catalog, Context, Dispatch, InFile, Needs, Outcome, Record, Result, ScopeId, Sink,
};
use rustc_hash::FxHashMap;

use crate::ids::{PidNames, UniqueIds};
use crate::output::Output;
use crate::{Options, Writer};

/// Bounds the memory where kernels are named after ranges that are all different.
const CACHED_KERNELS: usize = 8192;

pub(crate) struct Lines<'a> {
    options: &'a Options,
    context: &'a Context,
    names: PidNames,
    /// That of this process, from its first dispatch on.
    file: Option<File>,
    done: Vec<Output>,
}

struct File {
    output: Output,
    text: Vec<u8>,
    /// By kernel, and by scope if that gives the name.
    kernels: FxHashMap<(u32, Option<ScopeId>), KernelLine>,
    counter_names: Vec<String>,
    ids: UniqueIds,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(options: &'a Options, context: &'a Context) -> Self {
        Self {
            options,
            context,
            names: PidNames::default(),
            file: None,
            done: Vec::new(),
        }
    }

    fn create(&mut self, catalog: &Catalog) -> Result<File> {
        let (pid, directory) = (catalog.process.pid, &self.options.directory);
        let path = if self.options.lines_as_live {
            // The empty file reserves the name against other runs and hosts.
            create_results_file(directory, pid).in_file(directory)?.1
        } else {
            self.options
                .path(&format!("{}_results.txt", self.names.next(pid)))
        };
        let mut text = Vec::new();
        if catalog.is_simulated() {
            text.extend(format!("{SIMULATED}\n").bytes());
        }
        Ok(File {
            output: Output::create(&path, self.context)?,
            text,
            kernels: FxHashMap::default(),
            counter_names: Vec::new(),
            ids: UniqueIds::default(),
        })
    }
}

impl Sink for Lines<'_> {
    fn needs(&self) -> Needs {
        self.options.needs()
    }

    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        let is_wanted = |dispatch: &&Dispatch| !(dispatch.unfinished && self.options.lines_as_live);
        let dispatches = records.iter().filter_map(Record::as_dispatch);
        let mut dispatches = dispatches.filter(is_wanted).peekable();
        if self.file.is_none() && dispatches.peek().is_some() {
            self.file = Some(self.create(catalog)?);
        }
        let Some(file) = &mut self.file else {
            return Ok(());
        };
        let is_unfit = |letter: char| letter.is_whitespace() || letter.is_control();
        for counter in &catalog.counters[file.counter_names.len()..] {
            file.counter_names.push(counter.name.replace(is_unfit, "_"));
        }
        dispatches.for_each(|dispatch| file.add(catalog, dispatch, self.options));
        file.output
            .write_all(&file.text)
            .in_file(file.output.path())?;
        file.text.clear();
        Ok(())
    }

    fn end_process(&mut self, _: &Catalog, _: &Outcome) -> Result<()> {
        if let Some(mut file) = self.file.take() {
            file.output.close()?;
            self.done.push(file.output);
        }
        Ok(())
    }
}

impl Writer for Lines<'_> {
    fn finish(self: Box<Self>) -> Result<Vec<Output>> {
        Ok(self.done)
    }
}

impl File {
    fn add(&mut self, catalog: &Catalog, dispatch: &Dispatch, options: &Options) {
        if self.kernels.len() > CACHED_KERNELS {
            self.kernels.clear();
        }
        let key = (
            dispatch.kernel,
            dispatch.scope.filter(|_| options.kernel_rename),
        );
        let new_line = || kernel_line(catalog, dispatch, options);
        let line = self.kernels.entry(key).or_insert_with(new_line);
        line.set_launch(Launch {
            gpu_id: catalog.agent(dispatch.agent).map_or(0, |gpu| gpu.node_id),
            queue_id: dispatch.queue_id,
            pid: catalog.process.pid,
            thread_id: dispatch.thread_id,
            grid_items: dispatch.grid_items(),
            workgroup_items: dispatch.workgroup_items(),
            lds_size: dispatch.lds_size.unwrap_or(0),
            scratch_size: dispatch.scratch_size.unwrap_or(0),
            signal: dispatch.signal,
        });
        // The line has four times or none, and most inputs have only the middle two.
        let or = |time_ns, nearest_ns| if time_ns == 0 { nearest_ns } else { time_ns };
        let times = dispatch.span.map(|span| {
            let (start, end) = (span.start_ns, span.end_ns);
            [
                or(dispatch.submit_ns, start),
                start,
                end,
                or(dispatch.complete_ns, end),
            ]
        });
        let id = self.ids.take(dispatch.id);
        line.write(id, dispatch.queue_index, times, &mut self.text);
        for counted in dispatch
            .counters
            .iter()
            .filter(|counted| !counted.value.is_nan())
        {
            let index = counted.counter as usize;
            let is_derived = catalog.counters[index].is_derived;
            let value = if is_derived && options.lines_as_live {
                format!("{:.10}", counted.value)
            } else {
                number(counted.value, is_derived)
            };
            let _ = writeln!(self.text, "  {} ({value})", self.counter_names[index]);
        }
    }
}

fn kernel_line(catalog: &Catalog, dispatch: &Dispatch, options: &Options) -> KernelLine {
    let kernel = catalog.kernel(dispatch);
    let name = if options.lines_as_live {
        &catalog.strings[kernel.name]
    } else {
        options.name_of(catalog, dispatch)
    };
    let symbol = catalog.strings[kernel.symbol].as_bytes();
    // Where the name is what the symbol stands for, it is spelt as rocprofiler spells it.
    let name = if display_name(symbol) == name {
        escape(&v1_name(symbol))
    } else {
        escape(name)
    };
    let registers = Registers {
        arch_vgprs: kernel.arch_vgprs.unwrap_or(0),
        accum_vgprs: kernel.accum_vgprs.unwrap_or(0),
        sgprs: kernel.sgprs.unwrap_or(0),
        wave_size: kernel.wave_size,
    };
    KernelLine::new(&name, kernel.kernel_object, registers)
}

/// Whole for a count. Otherwise with ten decimals, or with more if it needs them.
fn number(value: f64, is_derived: bool) -> String {
    let with_decimals = (is_derived || value.fract() != 0.0).then(|| format!("{value:.10}"));
    let exact = with_decimals.filter(|text| text.parse() == Ok(value));
    exact.unwrap_or_else(|| value.to_string())
}
