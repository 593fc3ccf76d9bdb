//! Cuts the schema down to what one query reads.
//!
//! `kernels` joins ten tables, and SQLite keeps all those joins under a `count(*)` or a `GROUP BY`.
//! So the views lose the columns and outer joins that the query does not use, and the tables lose
//! the columns that are then left unread. SQLite's authorizer tells which those are.

use std::sync::Arc;

use hsaprof_import::sqlite::quoted;
use parking_lot::Mutex;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, Result};

use super::functions;
use crate::rocpd::schema::{TABLES, VIEWS, typed_columns};
use crate::rocpd::table::ColumnSet;

pub(super) struct Plan {
    /// Creates the tables and views.
    pub(super) schema: String,
    /// The columns to fill. Each table that is read has its `guid` among them.
    pub(super) stored: ColumnSet,
    pub(super) result_columns: Vec<String>,
}

/// `None` unless `sql` only reads, and has a result.
pub(super) fn plan(sql: &str) -> Result<Option<Plan>> {
    let whole_tables = tables(&ColumnSet::new());
    let Some((result_columns, read)) = analyse(&(whole_tables.clone() + VIEWS), sql)? else {
        return Ok(None);
    };
    let views = views(&read);
    let (_, mut stored) = analyse(&(whole_tables + &views), sql)?.unwrap_or_default();
    stored.retain(|(table, _)| {
        TABLES
            .iter()
            .any(|(base, _)| *table == format!("rocpd_{base}"))
    });
    let guids: Vec<_> = stored
        .iter()
        .map(|(table, _)| (table.clone(), "guid".into()))
        .collect();
    stored.extend(guids);
    Ok(Some(Plan {
        schema: tables(&stored) + &views,
        stored,
        result_columns,
    }))
}

/// The columns of the result, and those of tables and views that `sql` reads under `schema`. A table
/// that is read for no column is there with an empty name for one.
fn analyse(schema: &str, sql: &str) -> Result<Option<(Vec<String>, ColumnSet)>> {
    let connection = Connection::open_in_memory()?;
    connection.execute_batch(schema)?;
    functions::add_to(&connection)?;
    let mut read = columns_of_implicit_joins(&connection, &sql.to_lowercase())?;

    let authorized = Arc::new(Mutex::new(ColumnSet::new()));
    let seen = authorized.clone();
    connection.authorizer(Some(move |request: AuthContext| match request.action {
        AuthAction::Read {
            table_name,
            column_name,
        } => {
            seen.lock()
                .insert((table_name.to_lowercase(), column_name.to_lowercase()));
            Authorization::Allow
        }
        AuthAction::Attach { .. } | AuthAction::Transaction { .. } => Authorization::Deny,
        _ => Authorization::Allow,
    }));
    let statement = connection.prepare(sql)?;
    let columns: Vec<_> = statement
        .column_names()
        .into_iter()
        .map(String::from)
        .collect();
    read.append(&mut authorized.lock());
    Ok((statement.readonly() && !columns.is_empty()).then_some((columns, read)))
}

/// The authorizer is not asked about columns that only `USING` or `NATURAL` names. These are all
/// that could be such, by the words of the query.
fn columns_of_implicit_joins(connection: &Connection, sql: &str) -> Result<ColumnSet> {
    let words: Vec<_> = words(sql).collect();
    let is_natural = words.contains(&"natural");
    if !is_natural && !words.contains(&"using") {
        return Ok(ColumnSet::new());
    }
    let all =
        "SELECT lower(t.name), lower(c.name) FROM sqlite_schema t, pragma_table_info(t.name) c";
    let mut all = connection.prepare(all)?;
    let all = all.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let mut columns: ColumnSet = all.collect::<Result<_>>()?;
    columns.retain(|(table, column)| {
        words.contains(&&**table) && (is_natural || words.contains(&&**column))
    });
    Ok(columns)
}

fn words(sql: &str) -> impl Iterator<Item = &str> {
    sql.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

/// Tables without a suffix or constraints, which hold any number of guids. One that has columns in
/// `stored` has only those.
fn tables(stored: &ColumnSet) -> String {
    let create = |(base, entry)| {
        let table = format!("rocpd_{base}");
        let is_stored = |column: &str| stored.contains(&(table.clone(), column.into()));
        let columns =
            typed_columns(entry).filter(|(name, _)| is_stored(name) || !is_stored("guid"));
        let columns: Vec<_> = columns
            .map(|(name, kind)| format!("{} {kind}", quoted(name)))
            .collect();
        format!("CREATE TABLE {table} ({});\n", columns.join(", "))
    };
    let metadata = "CREATE TABLE rocpd_metadata (id INTEGER PRIMARY KEY, tag TEXT, value TEXT);
                    INSERT INTO rocpd_metadata (tag, value) VALUES ('schema_version', '3');\n";
    TABLES.map(create).concat() + metadata
}

/// All views. In those that are made of joins, what `read` lacks is NULL.
fn views(read: &ColumnSet) -> String {
    let prune = |view: &str| {
        let (name, select) = view
            .split_once("CREATE VIEW ")?
            .1
            .split_once(" AS SELECT")?;
        let (columns, from) = select.split_once("\nFROM ")?;
        if !from.contains("\nLEFT JOIN ") {
            return None;
        }
        let keep_or_blank = |column: &str| {
            let title = words(column).last().unwrap_or_default();
            if read.contains(&(name.into(), title.into())) {
                column.to_owned()
            } else {
                format!(" NULL AS {}", quoted(title))
            }
        };
        let columns: Vec<_> = split_columns(columns).map(keep_or_blank).collect();
        let columns = columns.join(",");
        let from = without_unused_joins(from, &columns);
        Some(format!(
            "CREATE VIEW {name} AS SELECT{columns}\nFROM {from}"
        ))
    };
    let views = VIEWS.split_terminator(";\n");
    views
        .map(|view| prune(view).unwrap_or_else(|| view.into()) + ";\n")
        .collect()
}

/// At the commas outside of brackets.
fn split_columns(columns: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    columns.split(move |letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ',' && depth == 0
    })
}

/// Each outer join finds at most one row, so one whose alias nothing names changes no result.
fn without_unused_joins(from: &str, columns: &str) -> String {
    let mut kept = String::new();
    for line in from.lines().rev() {
        let alias = line
            .strip_prefix("LEFT JOIN ")
            .and_then(|join| join.split(' ').nth(1));
        if alias.is_none_or(|alias| words(columns).chain(words(&kept)).any(|word| word == alias)) {
            kept = format!("{line}\n{kept}");
        }
    }
    kept
}
