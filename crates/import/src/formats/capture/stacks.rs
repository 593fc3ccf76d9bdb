//! Carries a capture's stacks into the stream's catalog, as records first name them. Their symbols
//! come after the last record, so this takes a reading of its own.

use std::collections::BTreeMap;

use hsaprof_capture::stacks::{
    CapturedLaunch, Frame, Location, MOST_FRAMES_IN_STACKS, MOST_STACKS, OVER_THE_LIMIT, Stacks,
    UNREADABLE, kernel_hash,
};
use hsaprof_capture::{self as capture};
use hsaprof_model::{Catalog, Owner, Scope, ScopeId, ScopeKind};
use rustc_hash::FxHashMap;

use crate::stacks::{backward_node_of, look_up, operator_of, owners};

/// Of all graphs together, as many as the library writes.
const MOST_NODES: usize = 1 << 20;
/// Stands for the frames that a stack lacks at its outer end.
const OUTER_FRAMES: &str = "(further frames)";
/// Stands between the stack that launched a graph and the one that captured its node.
const CAPTURED_AT: &str = "(captured at)";

/// A graph's id, and a node's number.
type Node = (u32, u32);

/// The kernel of each node of the graphs that were captured.
#[derive(Default)]
pub(super) struct GraphNodes(BTreeMap<Node, u32>);

impl GraphNodes {
    pub(super) fn add(&mut self, file: &capture::Catalog, dispatch: &capture::Dispatch) {
        let is_captured =
            dispatch.graph_node != 0 && file.stacks.graphs.contains_key(&dispatch.graph_id);
        if is_captured && self.0.len() < MOST_NODES {
            self.0
                .entry((dispatch.graph_id, dispatch.graph_node))
                .or_insert(dispatch.kernel_id);
        }
    }

    /// The stack that captured each node, where only one can have.
    fn stacks(self, file: &capture::Catalog) -> FxHashMap<Node, u32> {
        let mut by_kernel = FxHashMap::<(u32, u64), (Vec<Node>, Vec<CapturedLaunch>)>::default();
        for (node, kernel_id) in self.0 {
            if let Some(kernel) = file.kernels.get(&kernel_id) {
                by_kernel
                    .entry((node.0, kernel_hash(&kernel.symbol)))
                    .or_default()
                    .0
                    .push(node);
            }
        }
        for graph in file.stacks.graphs.values() {
            for &launch in &graph.launches {
                by_kernel
                    .entry((graph.graph_id, launch.kernel))
                    .or_default()
                    .1
                    .push(launch);
            }
        }
        let mut stacks = FxHashMap::default();
        for (nodes, launches) in by_kernel.into_values() {
            // The launches of one stream run in their order. Those of several need not.
            let all_share = |part: fn(&CapturedLaunch) -> u32| {
                launches
                    .windows(2)
                    .all(|pair| part(&pair[0]) == part(&pair[1]))
            };
            if (nodes.len() == launches.len() && all_share(|launch| launch.stream_id))
                || (nodes.len() <= launches.len() && all_share(|launch| launch.stack_id))
            {
                stacks.extend(
                    nodes
                        .into_iter()
                        .zip(launches.iter().map(|launch| launch.stack_id)),
                );
            }
        }
        stacks
    }
}

#[derive(Default)]
pub(super) struct StackIndex {
    file: Stacks,
    program: String,
    captured: FxHashMap<Node, u32>,
    /// Each frame as scopes without a parent, outermost first.
    frames: FxHashMap<u32, Vec<Scope>>,
    /// By what it lies under, and its id.
    known: FxHashMap<(Option<ScopeId>, u32), Option<ScopeId>>,
    /// The kernels that have no stack, by the id that stands for the cause.
    without: [u64; 3],
}

impl StackIndex {
    pub(super) fn new(file: capture::Catalog, nodes: GraphNodes) -> Self {
        let captured = nodes.stacks(&file);
        let mut stacks = file.stacks;
        if stacks.search.is_none() {
            look_up(&stacks)
                .into_iter()
                .for_each(|record| _ = stacks.add(record));
        }
        Self {
            file: stacks,
            program: file.process.program,
            captured,
            ..Self::default()
        }
    }

    pub(super) fn of_dispatch(
        &mut self,
        dispatch: &capture::Dispatch,
        catalog: &mut Catalog,
    ) -> Option<ScopeId> {
        let launch = self.get(dispatch.stack_id, catalog);
        let Some(&captured) = self.captured.get(&(dispatch.graph_id, dispatch.graph_node)) else {
            if let Some(count) = self.without.get_mut(dispatch.stack_id as usize) {
                *count += 1;
            }
            return launch;
        };
        let joint = note(launch, CAPTURED_AT, catalog);
        self.under(Some(joint), captured, catalog).or(launch)
    }

    pub(super) fn get(&mut self, id: u32, catalog: &mut Catalog) -> Option<ScopeId> {
        self.under(None, id, catalog)
    }

    fn under(&mut self, outer: Option<ScopeId>, id: u32, catalog: &mut Catalog) -> Option<ScopeId> {
        if let Some(&known) = self.known.get(&(outer, id)) {
            return known;
        }
        let stack = self.file.stacks.get(&id)?;
        let mut parent = if stack.is_cut {
            Some(note(outer, OUTER_FRAMES, catalog))
        } else {
            outer
        };
        for frame in stack
            .frame_ids
            .iter()
            .filter_map(|id| self.file.frames.get(id))
        {
            let scopes = self
                .frames
                .entry(frame.id)
                .or_insert_with(|| describe(frame, &self.file, &self.program, catalog));
            for &scope in &*scopes {
                parent = Some(catalog.scopes.intern(Scope { parent, ..scope }));
            }
        }
        self.known.insert((outer, id), parent);
        parent
    }

    /// What whoever reads the stacks should know.
    pub(super) fn notices(&self) -> Vec<String> {
        let causes = [
            (
                0,
                "their threads ran no Python code, or only the runtime's".into(),
            ),
            (UNREADABLE, "it could not be read".into()),
            (
                OVER_THE_LIMIT,
                format!(
                    "a process keeps at most {MOST_STACKS} different ones, with {MOST_FRAMES_IN_STACKS} frames in all"
                ),
            ),
        ];
        let counts = causes.into_iter().filter_map(|(id, cause): (u32, String)| {
            let count = self.without[id as usize];
            (count > 0).then(|| format!("kernels that have no stack, because {cause}: {count}"))
        });
        let faults = self
            .file
            .search
            .iter()
            .flat_map(|search| &search.faults)
            .filter_map(|(id, fault)| {
                Some(format!(
                    "{} {fault}",
                    String::from_utf8_lossy(&self.file.modules.get(id)?.path)
                ))
            });
        counts.chain(faults).collect()
    }
}

fn note(parent: Option<ScopeId>, text: &str, catalog: &mut Catalog) -> ScopeId {
    let (kind, name) = (ScopeKind::NativeFunction, catalog.strings.intern(text));
    catalog.scopes.intern(Scope {
        parent,
        kind,
        name,
        ..Scope::default()
    })
}

fn describe(frame: &Frame, file: &Stacks, program: &str, catalog: &mut Catalog) -> Vec<Scope> {
    let installed = file
        .search
        .as_ref()
        .map_or(&[][..], |search| &search.installed);
    let strings = &mut catalog.strings;
    if let Some(Location {
        function,
        file,
        line,
    }) = &frame.location
    {
        return vec![Scope {
            parent: None,
            kind: ScopeKind::PythonFunction,
            name: strings.intern(function),
            file: strings.intern(file),
            line: *line,
            owner: owners::of_python(file, installed),
            is_backward: false,
        }];
    }
    let Some(module) = file.modules.get(&frame.module_id) else {
        let (kind, name) = (
            ScopeKind::NativeFunction,
            strings.intern("(generated code)"),
        );
        return vec![Scope {
            kind,
            name,
            ..Scope::default()
        }];
    };
    let module = String::from_utf8_lossy(&module.path);
    let unnamed = [Location {
        function: format!(
            "{}+{:#x}",
            module.rsplit('/').next().unwrap_or_default(),
            frame.address
        ),
        ..Location::default()
    }];
    let locations = file
        .symbols
        .get(&frame.id)
        .map_or(&unnamed[..], |symbol| &symbol.locations);
    // The compiler makes this of `<<<>>>`, and gives it the line of the kernel's definition.
    let locations = locations
        .iter()
        .take_while(|location| !location.function.contains("__device_stub__"));
    let scope = |Location {
                     function,
                     file,
                     line,
                 }: &Location| {
        if let Some(operator) = operator_of(function) {
            return Scope {
                kind: ScopeKind::Operator,
                name: strings.intern(&operator),
                ..Scope::default()
            };
        } else if let Some(node) = backward_node_of(function) {
            // Its thread has none of the user's frames, so it stands in for them.
            return Scope {
                kind: ScopeKind::NativeFunction,
                name: strings.intern(node),
                file: strings.intern(&module),
                owner: Owner::Package,
                is_backward: true,
                ..Scope::default()
            };
        }
        Scope {
            parent: None,
            kind: ScopeKind::NativeFunction,
            name: strings.intern(function),
            file: strings.intern(if *line == 0 { &module } else { file }),
            line: *line,
            owner: owners::of_native(function, file, &module, module == program, installed),
            is_backward: false,
        }
    };
    locations.map(scope).collect()
}

#[cfg(test)]
mod tests {
    use hsaprof_capture::stacks::{CapturedGraph, Module, Stack, Symbol, SymbolSearch};

    use super::*;

    /// `launches` are of the kernel `a`, each with its stream and stack. Node 2 is another kernel.
    fn stacks_of_nodes(launches: &[(u32, u32)]) -> [Option<u32>; 3] {
        let mut file = capture::Catalog::default();
        for (id, symbol) in [(1, "a.kd"), (2, "fill.kd")] {
            file.add(
                capture::Kernel {
                    id,
                    symbol: symbol.into(),
                    ..Default::default()
                }
                .into(),
            );
        }
        let launch = |&(stream_id, stack_id)| CapturedLaunch {
            kernel: kernel_hash(b"a"),
            stream_id,
            stack_id,
        };
        file.add(
            CapturedGraph {
                graph_id: 1,
                launches: launches.iter().map(launch).collect(),
            }
            .into(),
        );
        let stacks = GraphNodes([((1, 1), 1), ((1, 2), 2), ((1, 3), 1)].into()).stacks(&file);
        [1, 2, 3].map(|node| stacks.get(&(1, node)).copied())
    }

    #[test]
    fn a_backward_kernel_has_its_node_and_its_operator() {
        let (mut file, mut catalog) = (capture::Catalog::default(), Catalog::default());
        let path = b"/venv/lib/python3.12/site-packages/torch/lib/libtorch_cpu.so".into();
        file.add(
            Module {
                id: 1,
                path,
                ..Module::default()
            }
            .into(),
        );
        file.add(SymbolSearch::default().into());
        for (id, function) in (1..).zip([
            "torch::autograd::Engine::evaluate_function",
            "torch::autograd::generated::AddmmBackward0::apply",
            "torch::autograd::generated::details::mm_mat1_backward",
            "at::_ops::mm::call",
        ]) {
            let locations = vec![Location {
                function: function.into(),
                ..Location::default()
            }];
            file.add(
                Frame {
                    id,
                    module_id: 1,
                    ..Frame::default()
                }
                .into(),
            );
            file.add(
                Symbol {
                    frame_id: id,
                    locations,
                }
                .into(),
            );
        }
        for (id, frame_ids) in [(3, vec![1, 2, 3, 4]), (4, vec![1])] {
            file.add(
                Stack {
                    id,
                    frame_ids,
                    is_cut: false,
                }
                .into(),
            );
        }
        let mut index = StackIndex::new(file, GraphNodes::default());
        let [in_node, in_engine] = [3, 4].map(|id| index.get(id, &mut catalog));
        assert_eq!(catalog.operator(in_node, None), Some("aten::mm"));
        assert_eq!(
            catalog.short_line(in_node).unwrap(),
            "AddmmBackward0 in lib/libtorch_cpu.so (backward)"
        );
        assert_eq!(catalog.function(in_engine).unwrap(), "autograd (backward)");
    }

    #[test]
    fn a_node_gets_a_stack_only_where_no_other_can_have_captured_it() {
        assert_eq!(stacks_of_nodes(&[(1, 7), (1, 8)]), [Some(7), None, Some(8)]);
        assert_eq!(stacks_of_nodes(&[(1, 7), (2, 7)]), [Some(7), None, Some(7)]);
        assert_eq!(stacks_of_nodes(&[(1, 7), (2, 8)]), [None; 3]);
        assert_eq!(stacks_of_nodes(&[(1, 7)]), [None; 3]);
        assert_eq!(stacks_of_nodes(&[(1, 7), (1, 8), (1, 9)]), [None; 3]);
    }
}
