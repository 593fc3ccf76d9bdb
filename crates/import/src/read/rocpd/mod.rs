//! rocpd, the SQLite output of rocprofv3 and rocprofiler-systems, in schema 3.
//!
//! It reads the tables, not the stored views: their inner joins hide every row with a NULL key.

mod catalog;
mod counters;
mod events;

use serde_json::{Map, Value};

use super::rows::{self, Cell, Fault};
use super::{Claim, Probe, Reader};
use crate::source::Source;
use crate::sqlite::Database;
use crate::{Context, Error, Place, Process, Result, Span};

pub(super) const READER: Reader = Reader {
    name: "rocpd",
    recognise,
    read,
};

const METADATA: &str = "rocpd_metadata";

fn recognise(probe: &Probe) -> Option<Claim> {
    let database = probe.database?;
    let is_rpd = database.has_table("rocpd_op");
    (!is_rpd && suffixes(database).next().is_some()).then_some(Claim::Alone)
}

/// A merged file has a set of tables for each file that went into it.
pub(crate) fn suffixes(database: &Database) -> impl Iterator<Item = &str> {
    (database.tables().iter()).filter_map(|table| table.strip_prefix(METADATA))
}

fn read(files: &[Source], context: &Context) -> Result<Vec<Process>> {
    let source = files[0].unpacked()?;
    let database = Database::open(&source)?;
    let mut processes = Vec::new();
    for suffix in suffixes(&database) {
        let all = Tables {
            database: &database,
            suffix,
            of_guid: "1".into(),
            of_process: "1".into(),
        };
        all.check_version()?;
        let owners = all.owners()?;
        for (index, owner) in owners.iter().enumerate() {
            let tables = all.narrowed_to(&owners, index);
            processes.push(read_process(&tables, owner, &source, context)?);
        }
    }
    Ok(processes)
}

fn read_process(
    tables: &Tables,
    owner: &Owner,
    source: &Source,
    context: &Context,
) -> Result<Process> {
    let mut process = owner.process.clone();
    if process.incomplete {
        context.warn_of_loss(
            source.path(),
            Place::Whole,
            "it was made from an incomplete capture",
        );
    }
    let keys = catalog::read(tables, &mut process)?;
    let (suffix, of_guid) = (tables.suffix, &tables.of_guid);
    // Counter values are most of a database that has any, so they get a connection of their own.
    let (values, subjects) = side_by_side(
        || counters::read(&Database::open(source)?, suffix, of_guid, &keys.counters),
        || events::read(tables, &keys, &mut process, context),
    );
    let values = values?;
    let streamed = values.streamed;
    let strays = counters::attach(values, &subjects?, &keys, &mut process);
    // Where processes share the table, the values of the others look like strays.
    let strays = strays * u64::from(tables.of_process == tables.of_guid);
    for (count, why) in [
        (streamed, "are of streaming counters"),
        (strays, "belong to no dispatch or sample"),
    ] {
        if count > 0 {
            let cause = format!("{count} values {why}, and were left out");
            context.warn(source.path(), Place::Table(tables.name("pmc_event")), cause);
        }
    }
    Ok(process)
}

/// Runs `aside` on another thread, and `here` on this one, whose connection cannot be shared.
fn side_by_side<A: Send, B>(aside: impl FnOnce() -> A + Send, here: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let aside = scope.spawn(aside);
        let here = here();
        let aside = aside.join();
        (
            aside.unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            here,
        )
    })
}

/// One set of tables, and the SQL conditions for the rows of one process in it.
struct Tables<'a> {
    database: &'a Database,
    suffix: &'a str,
    of_guid: String,
    of_process: String,
}

/// A row of the process table.
#[derive(Default)]
struct Owner {
    row: i64,
    process: Process,
}

impl Tables<'_> {
    fn name(&self, base: &str) -> String {
        format!("rocpd_{base}{}", self.suffix)
    }

    /// The rows of a table that processes share.
    fn shared<const N: usize>(
        &self,
        base: &str,
        columns: [&'static str; N],
        visit: impl FnMut([Cell; N]) -> Result<(), Fault>,
    ) -> Result<()> {
        rows::each(
            self.database,
            &self.name(base),
            &self.of_guid,
            columns,
            visit,
        )
    }

    /// The rows of this process.
    fn own<const N: usize>(
        &self,
        base: &str,
        columns: [&'static str; N],
        visit: impl FnMut([Cell; N]) -> Result<(), Fault>,
    ) -> Result<()> {
        rows::each(
            self.database,
            &self.name(base),
            &self.of_process,
            columns,
            visit,
        )
    }

    fn check_version(&self) -> Result<()> {
        let mut version = None;
        self.shared("metadata", ["id?", "tag", "value"], |[_, tag, value]| {
            if tag.text() == "schema_version" {
                version = Some(value.text().into_owned());
            }
            Ok(())
        })?;
        let cause = match version {
            Some(version) if version.split('.').next() == Some("3") => return Ok(()),
            Some(version) => format!("the rocpd schema is version {version}"),
            None => "it gives no schema_version".into(),
        };
        let cause = format!(
            "{cause}, and hsaprof reads only 3.x; export it with AMD's `rocpd convert -f csv`, \
             and read the CSV files"
        );
        let place = Place::Table(self.name("metadata"));
        Err(Error::at(self.database.path(), place, cause))
    }

    /// At least one, so that the events of a database without a process row are not lost.
    fn owners(&self) -> Result<Vec<Owner>> {
        let mut hosts = Vec::new();
        self.shared(
            "info_node",
            ["id", "guid", "hostname"],
            |[id, guid, name]| {
                hosts.push((id.key(), guid.text().into_owned(), name.text().into_owned()));
                Ok(())
            },
        )?;
        let mut owners = Vec::new();
        let columns = [
            "id", "guid", "nid", "pid", "ppid?", "start?", "end?", "command?", "extdata?",
        ];
        self.shared("info_process", columns, |cells| {
            let [id, guid, node, pid, parent, start, end, command, extra] = cells;
            let host = (hosts.iter()).find(|host| host.0 == node.key() && host.1 == guid.text());
            let extra = object(extra).unwrap_or_default();
            let ours = |key| extra.get("hsaprof").map_or(&Value::Null, |ours| &ours[key]);
            let process = Process {
                guid: guid.text().into(),
                hostname: host.map(|host| host.2.clone()).unwrap_or_default(),
                pid: pid.number()?,
                parent_pid: parent.number()?,
                rank: ours("rank").as_u64().and_then(|rank| rank.try_into().ok()),
                command: command.text().into(),
                rocm_version: ours("rocm_version").as_str().unwrap_or_default().into(),
                incomplete: ours("incomplete") == true,
                lifetime: Span::new(start.number()?, end.number()?),
                ..Process::default()
            };
            let row = id.key().unwrap_or(0);
            owners.push(Owner { row, process });
            Ok(())
        })?;
        if owners.is_empty() {
            owners.push(Owner::default());
        }
        Ok(owners)
    }

    /// The first process of a guid also takes the rows that name no process.
    fn narrowed_to(&self, owners: &[Owner], index: usize) -> Self {
        let Owner { row, process } = &owners[index];
        let has_our_guid = |other: &&Owner| other.process.guid == process.guid;
        let siblings = Vec::from_iter(owners.iter().filter(has_our_guid).map(|it| it.row));
        let of_guid = match siblings.len() == owners.len() {
            true => "1".into(),
            false => format!("guid = '{}'", process.guid.replace('\'', "''")),
        };
        let others = Vec::from_iter(siblings[1..].iter().map(i64::to_string)).join(",");
        let of_process = match siblings[..] {
            [_] => of_guid.clone(),
            [first, ..] if first == *row => {
                format!("{of_guid} AND (pid IS NULL OR pid NOT IN ({others}))")
            }
            _ => format!("{of_guid} AND pid = {row}"),
        };
        Self {
            of_guid,
            of_process,
            ..*self
        }
    }
}

/// A column of JSON text.
fn object(cell: Cell) -> Result<Map<String, Value>, Fault> {
    match &*cell.text() {
        "" | "{}" => Ok(Map::new()),
        text => serde_json::from_str(text)
            .map_err(|cause| cell.fault(&format!("a JSON object ({cause})"))),
    }
}
