//! rocpd's schema 3: its tables, and the views that people query.
//!
//! The tables are those of 3.0.0, with the graph columns of 3.0.2. Unlike in AMD's, an unknown
//! stream or graph is NULL. AMD's views join streams outwardly, so they still show such a row.

use hsaprof_import::sqlite::quoted;

pub(crate) const VIEWS: &str = include_str!("views.sql");

/// Each table, and its columns after `id` and `guid`, as `name[:type][!][>parent]`. The type is
/// INTEGER unless given, `!` is NOT NULL, and the parent is the table that a key refers to.
pub(crate) const TABLES: [(&str, &str); 19] = [
    ("string", "string:text!"),
    (
        "info_node",
        "hash:big! machine_id:text! system_name:text hostname:text release:text version:text \
         hardware_name:text domain_name:text",
    ),
    (
        "info_process",
        "nid! ppid pid! init:big fini:big start:big end:big command:text environment:json! \
         extdata:json!",
    ),
    (
        "info_thread",
        "nid! ppid pid!>info_process tid! name:text start:big end:big extdata:json!",
    ),
    (
        "info_agent",
        "nid! pid!>info_process type:text absolute_index logical_index type_index uuid name:text \
         model_name:text vendor_name:text product_name:text user_name:text extdata:json!",
    ),
    (
        "info_queue",
        "nid! pid!>info_process name:text extdata:json!",
    ),
    (
        "info_stream",
        "nid! pid!>info_process name:text extdata:json!",
    ),
    (
        "info_pmc",
        "nid! pid!>info_process agent_id>info_agent target_arch:text event_code:int instance_id \
         name:text! symbol:text! description:text long_description:text component:text units:text \
         value_type:text block:text expression:text is_constant is_derived extdata:json!",
    ),
    (
        "info_code_object",
        "nid! pid!>info_process agent_id>info_agent uri:text load_base:big load_size:big \
         load_delta:big storage_type:text extdata:json!",
    ),
    (
        "info_kernel_symbol",
        "nid! pid!>info_process code_object_id!>info_code_object kernel_name:text \
         display_name:text kernel_object kernarg_segment_size kernarg_segment_alignment \
         group_segment_size private_segment_size sgpr_count arch_vgpr_count accum_vgpr_count \
         extdata:json!",
    ),
    (
        "track",
        "nid! pid>info_process tid>info_thread name_id>string extdata:json!",
    ),
    (
        "event",
        "category_id>string stack_id parent_stack_id correlation_id call_stack:json! \
         line_info:json! extdata:json!",
    ),
    (
        "arg",
        "event_id!>event position! type:text! name:text! value:text extdata:json!",
    ),
    (
        "pmc_event",
        "event_id>event pmc_id!>info_pmc value:real extdata:json",
    ),
    (
        "region",
        "nid! pid!>info_process tid!>info_thread start:big! end:big! name_id!>string \
         event_id>event extdata:json!",
    ),
    (
        "sample",
        "track_id!>track timestamp:big! event_id>event extdata:json!",
    ),
    (
        "kernel_dispatch",
        "nid! pid!>info_process tid>info_thread agent_id!>info_agent \
         kernel_id!>info_kernel_symbol dispatch_id! queue_id!>info_queue stream_id>info_stream \
         start:big! end:big! private_segment_size group_segment_size workgroup_size_x! \
         workgroup_size_y! workgroup_size_z! grid_size_x! grid_size_y! grid_size_z! graph_exec_id \
         graph_node_id region_name_id>string event_id>event extdata:json!",
    ),
    (
        "memory_copy",
        "nid! pid!>info_process tid>info_thread start:big! end:big! name_id!>string \
         dst_agent_id>info_agent dst_address src_agent_id>info_agent src_address size! \
         queue_id>info_queue stream_id>info_stream graph_exec_id graph_node_id \
         region_name_id>string event_id>event extdata:json!",
    ),
    (
        "memory_allocate",
        "nid! pid!>info_process tid>info_thread agent_id>info_agent type:text level:text \
         start:big! end:big! address size! queue_id>info_queue stream_id>info_stream \
         event_id>event extdata:json!",
    ),
];

/// A table, a column, and what else its definition says.
const CLAUSES: [(&str, &str, &str); 12] = [
    ("string", "string", "UNIQUE"),
    ("info_node", "hash", "UNIQUE"),
    ("info_node", "machine_id", "UNIQUE"),
    ("info_agent", "type", r#"CHECK ("type" IN ('CPU', 'GPU'))"#),
    (
        "info_pmc",
        "target_arch",
        r#"CHECK ("target_arch" IN ('CPU', 'GPU'))"#,
    ),
    ("info_pmc", "long_description", r#"DEFAULT """#),
    ("info_pmc", "units", r#"DEFAULT """#),
    (
        "info_pmc",
        "value_type",
        r#"CHECK ("value_type" IN ('ABS', 'ACCUM', 'RELATIVE'))"#,
    ),
    (
        "info_code_object",
        "storage_type",
        r#"CHECK ("storage_type" IN ('FILE', 'MEMORY'))"#,
    ),
    ("pmc_event", "value", "DEFAULT 0.0"),
    (
        "memory_allocate",
        "type",
        r#"CHECK ("type" IN ('ALLOC', 'FREE', 'REALLOC', 'RECLAIM'))"#,
    ),
    (
        "memory_allocate",
        "level",
        r#"CHECK ("level" IN ('REAL', 'VIRTUAL', 'SCRATCH'))"#,
    ),
];

struct Column {
    name: &'static str,
    declared_type: &'static str,
    is_required: bool,
    parent: Option<&'static str>,
}

/// Those of an entry of [`TABLES`].
fn columns(entry: &'static str) -> impl Iterator<Item = Column> {
    entry.split(' ').map(|word| {
        let (word, parent) = word
            .split_once('>')
            .map_or((word, None), |(a, b)| (a, Some(b)));
        let bare = word.trim_end_matches('!');
        let (name, kind) = bare.split_once(':').unwrap_or((bare, ""));
        let declared_type = match kind {
            "text" => "TEXT",
            "big" => "BIGINT",
            "int" => "INT",
            "real" => "REAL",
            "json" => r#"JSONB DEFAULT "{}""#,
            _ => "INTEGER",
        };
        Column {
            name,
            declared_type,
            is_required: bare != word,
            parent: parent.or((name == "nid").then_some("info_node")),
        }
    })
}

/// What ends the name of each table of a file.
pub(crate) fn suffix(guid: &str) -> String {
    format!("_{}", guid.replace('-', "_"))
}

/// The tables of a file, and a view of each without the suffix. `guid` must be a UUID.
pub(crate) fn file_tables(guid: &str) -> String {
    let suffix = suffix(guid);
    let create = |table: &str, definitions: &[String]| {
        format!(
            "CREATE TABLE rocpd_{table}{suffix} (\n  \
             \"id\" INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,\n  {}\n);\n\
             CREATE VIEW rocpd_{table} AS SELECT * FROM rocpd_{table}{suffix};\n",
            definitions.join(",\n  ")
        )
    };
    let mut sql = create(
        "metadata",
        &["tag", "value"].map(|name| quoted(name) + " TEXT NOT NULL"),
    );
    for (table, entry) in TABLES {
        let mut definitions = vec![format!("\"guid\" TEXT DEFAULT \"{guid}\" NOT NULL")];
        definitions.extend(columns(entry).map(|column| {
            let clause = CLAUSES
                .iter()
                .find(|clause| (clause.0, clause.1) == (table, column.name));
            let required = column.is_required.then_some("NOT NULL");
            let words = [
                Some(column.declared_type),
                required,
                clause.map(|clause| clause.2),
            ];
            let words: Vec<_> = words.into_iter().flatten().collect();
            format!("{} {}", quoted(column.name), words.join(" "))
        }));
        definitions.extend(foreign_keys(table, entry).into_iter().map(|(name, parent)| {
            format!("FOREIGN KEY ({name}) REFERENCES rocpd_{parent}{suffix} (id) ON UPDATE CASCADE")
        }));
        sql += &create(table, &definitions);
    }
    sql
}

/// In AMD's order, which one of its readers insists on.
fn foreign_keys(table: &str, entry: &'static str) -> Vec<(&'static str, &'static str)> {
    let keys = columns(entry).filter_map(|column| Some((column.name, column.parent?)));
    let mut keys: Vec<_> = keys.collect();
    let swapped = match table {
        "pmc_event" => "event_id",
        "memory_copy" | "memory_allocate" => "queue_id",
        _ => return keys,
    };
    if let Some(first) = keys.iter().position(|key| key.0 == swapped) {
        keys.swap(first, first + 1);
    }
    keys
}

/// The names and types of all columns of an entry of [`TABLES`].
pub(crate) fn typed_columns(
    entry: &'static str,
) -> impl Iterator<Item = (&'static str, &'static str)> {
    let own = columns(entry).map(|column| (column.name, column.declared_type));
    [("id", "INTEGER"), ("guid", "TEXT")].into_iter().chain(own)
}
