//! Folded stacks: `outer;inner;kernel nanoseconds`. Readers add up lines with the same stack.

use std::io::{self, Write};

use hsaprof_capture::names::on_one_line;
use hsaprof_model::Catalog;

use super::{Sample, StackFormat};
use crate::output::Output;

pub(crate) struct Folded(Output);

/// The format has no way to escape its separator.
fn frame(name: &str) -> String {
    on_one_line(name).replace(';', ",")
}

impl StackFormat for Folded {
    const EXTENSION: &str = "folded";

    fn begin(output: Output) -> Self {
        Self(output)
    }

    fn add(&mut self, catalog: &Catalog, sample: &Sample) -> io::Result<()> {
        for scope in &sample.frames {
            write!(self.0, "{};", frame(&catalog.frame_title(scope)))?;
        }
        let mut kernel = frame(sample.kernel);
        // Readers take two numbers at the end of a line for the times of two runs.
        if let Some((start, number)) = kernel.trim_end().rsplit_once(' ')
            && number.parse::<f64>().is_ok()
        {
            kernel = format!("{start}_{number}");
        }
        writeln!(self.0, "{kernel} {}", sample.ns)
    }

    fn end(self, _: bool) -> io::Result<Output> {
        Ok(self.0)
    }
}
