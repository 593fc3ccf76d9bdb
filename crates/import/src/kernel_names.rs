//! Other spellings of kernels' names, as rocprofv3's `-T` and `-M` ask for.

use hsaprof_model::{Catalog, Record, Result};

use crate::reader::Stage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum KernelNames {
    /// Only the function: no return type, namespace, template arguments or parameters.
    Truncated,
    /// The symbol, where the input has it.
    Mangled,
}

pub(crate) struct Respell {
    pub(crate) names: KernelNames,
    /// How many of the catalog's kernels have been respelled.
    pub(crate) done: usize,
}

impl Stage for Respell {
    fn edit(&mut self, catalog: &mut Catalog, _: &mut Vec<Record>) -> Result<()> {
        let strings = &mut catalog.strings;
        for kernel in &mut catalog.kernels[self.done..] {
            let name = match self.names {
                KernelNames::Truncated => truncated(&strings[kernel.display_name]),
                KernelNames::Mangled => strings[kernel.symbol].trim_end_matches(".kd"),
            };
            if !name.is_empty() {
                kernel.name = strings.intern(&String::from(name));
                kernel.display_name = kernel.name;
            }
        }
        self.done = catalog.kernels.len();
        Ok(())
    }
}

/// The last word that is outside all brackets.
fn truncated(name: &str) -> &str {
    let mut depth = 0usize;
    let stem = name.trim_end_matches(|character| {
        let was_inside = depth > 0;
        match character {
            ')' | '>' | ']' => depth += 1,
            '(' | '<' | '[' => depth = depth.saturating_sub(1),
            _ => {}
        }
        was_inside || depth > 0 || character == ' '
    });
    stem.rsplit([' ', ':']).next().unwrap_or(stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_function_is_left() {
        for (name, expected) in [
            ("plain", "plain"),
            ("blur(int const*, int*)", "blur"),
            (
                "void at::(anonymous namespace)::fill<4, a::b<c>(int)>(int, std::array<char*, 1>)",
                "fill",
            ),
        ] {
            assert_eq!(truncated(name), expected);
        }
    }
}
