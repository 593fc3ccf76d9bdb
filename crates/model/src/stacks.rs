//! The words for stacks, which every analysis and writer shares.

use crate::{Catalog, Scope, ScopeId, ScopeKind};

/// The file with the directory that it is in: `models/llama.py`.
pub fn short_path(path: &str) -> &str {
    let mut slashes = path.rmatch_indices('/');
    slashes.nth(1).map_or(path, |(at, _)| &path[at + 1..])
}

/// What follows the line or the function of a frame.
fn mark_of(frame: &Scope) -> &'static str {
    if frame.is_backward { " (backward)" } else { "" }
}

impl Catalog {
    /// `file:line` of the innermost frame in the user's own code. Where that has no line, its
    /// function and module.
    pub fn line(&self, stack: Option<ScopeId>) -> Option<String> {
        let frame = &self.scopes[self.scopes.own_frame(stack)?];
        Some(self.place(frame, &self.strings[frame.file]))
    }

    /// The same, for a sentence or a table.
    pub fn short_line(&self, stack: Option<ScopeId>) -> Option<String> {
        let frame = &self.scopes[self.scopes.own_frame(stack)?];
        Some(self.place(frame, short_path(&self.strings[frame.file])))
    }

    fn place(&self, frame: &Scope, file: &str) -> String {
        let mark = mark_of(frame);
        match frame.line {
            0 => format!("{} in {file}{mark}", &self.strings[frame.name]),
            line => format!("{file}:{line}{mark}"),
        }
    }

    /// The function of that frame.
    pub fn function(&self, stack: Option<ScopeId>) -> Option<String> {
        let frame = &self.scopes[self.scopes.own_frame(stack)?];
        Some(format!("{}{}", &self.strings[frame.name], mark_of(frame)))
    }

    /// The innermost operator in a stack, or else the innermost range around `scope` that is named like one.
    pub fn operator(&self, stack: Option<ScopeId>, scope: Option<ScopeId>) -> Option<&str> {
        let scopes = self.scopes.outwards(stack);
        scopes.chain(self.scopes.outwards(scope)).find_map(|scope| {
            let name = &self.strings[scope.name];
            match scope.kind {
                // It only notes the sizes of the collective around it.
                ScopeKind::Operator if name == "record_param_comms" => None,
                ScopeKind::Operator => Some(name),
                // PyTorch's `emit_nvtx` pushes `aten::addmm, seq = 3, op_id = 7`.
                ScopeKind::Range => name
                    .split(", ")
                    .next()
                    .filter(|name| name.contains("::") && !name.contains(' ')),
                _ => None,
            }
        })
    }

    /// Such as `forward (models/llama.py:12)`.
    pub fn frame_title(&self, frame: &Scope) -> String {
        let name = &self.strings[frame.name];
        match frame.line {
            0 => name.into(),
            line => format!("{name} ({}:{line})", short_path(&self.strings[frame.file])),
        }
    }

    /// A line for each frame, innermost first.
    pub fn stack_text(&self, stack: ScopeId) -> String {
        let describe = |frame: &Scope| match (
            &self.strings[frame.name],
            &self.strings[frame.file],
            frame.line,
        ) {
            (name, "", _) => name.into(),
            (name, module, 0) => format!("{name} ({module})"),
            (name, file, line) => format!("{name} ({file}:{line})"),
        };
        let lines: Vec<String> = self.scopes.outwards(Some(stack)).map(describe).collect();
        lines.join("\n")
    }
}
