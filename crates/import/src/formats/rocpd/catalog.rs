//! The tables that events refer to.

use hsaprof_model::{
    Agent, AgentKind, Catalog, CodeObject, Counter, Kernel, RegionKind, Result, Text,
};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::{Tables, object};
use crate::rocpd_schema::{PAUSE, UNKNOWN_AGENT};
use crate::rows::Cell;

/// What each row of a table became. Most ids count up from 1 and are looked up in order, which an
/// array does without missing the cache. Handles and process ids go in a map.
pub(super) struct ByRow<T> {
    small: Vec<Option<T>>,
    large: FxHashMap<i64, T>,
    rows: usize,
}

impl<T> Default for ByRow<T> {
    fn default() -> Self {
        Self {
            small: Vec::new(),
            large: FxHashMap::default(),
            rows: 0,
        }
    }
}

impl<T: Copy> ByRow<T> {
    pub(super) fn add(&mut self, id: Cell, value: T) {
        let Some(id) = id.key() else { return };
        self.rows += 1;
        match usize::try_from(id) {
            Ok(index) if index < 1024 + 8 * self.rows => {
                self.small.resize(self.small.len().max(index + 1), None);
                self.small[index] = Some(value);
            }
            _ => drop(self.large.insert(id, value)),
        }
    }

    pub(super) fn get(&self, id: Cell) -> Option<T> {
        let id = id.key()?;
        let small = usize::try_from(id)
            .ok()
            .and_then(|index| *self.small.get(index)?);
        small.or_else(|| self.large.get(&id).copied())
    }
}

#[derive(Default)]
pub(super) struct Keys {
    pub(super) strings: ByRow<Text>,
    /// The rows of the strings that are the categories of markers and pauses.
    pub(super) not_calls: Vec<i64>,
    pub(super) threads: ByRow<u32>,
    pub(super) agents: ByRow<u32>,
    pub(super) kernels: ByRow<u32>,
    /// Into `definitions`.
    pub(super) counters: ByRow<u32>,
    /// A row of the counter table, and the agent that it is for.
    pub(super) definitions: Vec<(Counter, Option<u32>)>,
}

pub(super) fn read(tables: &Tables, catalog: &mut Catalog) -> Result<Keys> {
    let mut keys = Keys::default();
    tables.shared("string", ["id", "string"], |[id, text]| {
        let text = text.text();
        keys.strings.add(id, catalog.strings.intern(&text));
        if RegionKind::of_category(&text) == RegionKind::Marker || text == PAUSE.0 {
            keys.not_calls.extend(id.key());
        }
        Ok(())
    })?;
    tables.own("info_thread", ["id", "tid", "name?"], |[id, tid, name]| {
        keys.threads.add(id, tid.number()?);
        if !name.text().is_empty() {
            catalog
                .thread_names
                .insert(tid.number()?, name.text().into());
        }
        Ok(())
    })?;
    for (base, names) in [
        ("info_queue", &mut catalog.queue_names),
        ("info_stream", &mut catalog.stream_names),
    ] {
        tables.own(base, ["id", "name?"], |[id, name]| {
            if !name.text().is_empty() {
                names.insert(id.number()?, name.text().into());
            }
            Ok(())
        })?;
    }
    agents(tables, catalog, &mut keys)?;
    kernels(tables, catalog, &mut keys)?;
    counters(tables, &mut keys)?;
    Ok(keys)
}

fn agents(tables: &Tables, catalog: &mut Catalog, keys: &mut Keys) -> Result<()> {
    let columns = [
        "id",
        "type",
        "absolute_index",
        "logical_index",
        "type_index",
        "name",
        "model_name?",
        "vendor_name?",
        "product_name?",
        "extdata?",
    ];
    tables.shared("info_agent", columns, |cells| {
        let [
            id,
            kind,
            node,
            logical,
            nth,
            name,
            model,
            vendor,
            product,
            extra,
        ] = cells;
        let kind = match &*kind.text().to_uppercase() {
            "" if name.text() == UNKNOWN_AGENT => return Ok(()),
            "CPU" => AgentKind::Cpu,
            "GPU" | "" => AgentKind::Gpu,
            "NIC" => AgentKind::Nic,
            _ => return Err(kind.fault("CPU, GPU or NIC")),
        };
        let properties = object(extra)?;
        let text = |key, column: Cell| {
            let property = properties.get(key).and_then(Value::as_str);
            property.map_or_else(|| column.text().into(), String::from)
        };
        keys.agents.add(id, catalog.agents.len() as u32);
        catalog.agents.push(Agent {
            kind,
            node_id: node.number()?,
            logical_index: logical.number()?,
            type_index: nth.number()?,
            name: name.text().into(),
            product_name: text("product_name", product),
            vendor_name: text("vendor_name", vendor),
            model_name: model.text().into(),
            properties,
            ..Agent::default()
        });
        Ok(())
    })
}

fn kernels(tables: &Tables, catalog: &mut Catalog, keys: &mut Keys) -> Result<()> {
    let mut code_objects = ByRow::default();
    let columns = [
        "id",
        "agent_id?",
        "uri?",
        "load_base?",
        "load_size?",
        "load_delta?",
    ];
    tables.shared(
        "info_code_object",
        columns,
        |[id, agent, uri, base, size, delta]| {
            code_objects.add(id, catalog.code_objects.len() as u32);
            catalog.code_objects.push(CodeObject {
                id: id.number()?,
                agent: keys.agents.get(agent),
                uri: uri.text().into(),
                load_base: base.number()?,
                load_size: size.number()?,
                load_delta: delta.number::<u64>()? as i64,
            });
            Ok(())
        },
    )?;

    let columns = [
        "id",
        "code_object_id?",
        "kernel_name",
        "display_name",
        "kernel_object?",
        "kernarg_segment_size?",
        "kernarg_segment_alignment?",
        "group_segment_size?",
        "private_segment_size?",
        "sgpr_count?",
        "arch_vgpr_count?",
        "accum_vgpr_count?",
    ];
    tables.shared("info_kernel_symbol", columns, |cells| {
        let [id, code_object, symbol, name, address, sizes @ ..] = cells;
        let [
            kernarg,
            alignment,
            lds,
            scratch,
            sgprs,
            arch_vgprs,
            accum_vgprs,
        ] = sizes;
        let name = if name.is_null() { symbol } else { name };
        let kernel = Kernel {
            id: id.number()?,
            name: catalog.strings.intern(&name.text()),
            symbol: catalog.strings.intern(&symbol.text()),
            code_object: code_objects.get(code_object),
            kernel_object: address.number()?,
            kernarg_size: kernarg.number()?,
            kernarg_alignment: alignment.number()?,
            lds_size: lds.number()?,
            scratch_size: scratch.number()?,
            sgprs: sgprs.optional()?,
            arch_vgprs: arch_vgprs.optional()?,
            accum_vgprs: accum_vgprs.optional()?,
            ..Kernel::default()
        };
        keys.kernels.add(id, catalog.add_kernel(kernel));
        Ok(())
    })
}

fn counters(tables: &Tables, keys: &mut Keys) -> Result<()> {
    let columns = [
        "id",
        "agent_id?",
        "name",
        "description?",
        "block?",
        "expression?",
        "is_derived?",
    ];
    tables.shared("info_pmc", columns, |cells| {
        let [id, agent, name, description, block, expression, is_derived] = cells;
        let counter = Counter {
            name: name.text().into(),
            description: description.text().into(),
            block: block.text().into(),
            expression: expression.text().into(),
            is_derived: is_derived.key().is_some_and(|flag| flag != 0),
        };
        keys.counters.add(id, keys.definitions.len() as u32);
        keys.definitions.push((counter, keys.agents.get(agent)));
        Ok(())
    })
}
