mod broken_files;
mod built_in;
mod definitions;
mod formulas;
mod passes;
mod real_runs;
mod requests;
mod support;
