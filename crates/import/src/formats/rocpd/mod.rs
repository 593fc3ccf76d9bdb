//! rocpd, the SQLite output of rocprofv3 and rocprofiler-systems, in schema 3. Its revisions up to
//! 3.1 only add to what is read here. Schema 4 moves threads, agents and queues out to tracks.
//!
//! It reads the tables, not the stored views: their inner joins hide every row with a NULL key.

mod by_event;
mod catalog;
mod events;

use hsaprof_model::{Context, Error, Job, Outcome, Place, Process, Result, Span};
use serde_json::{Map, Value};

use crate::reader::{Claim, Emitter, Format, Probe, ProcessReader, Readers};
use crate::rocpd_schema::{METADATA, suffixes};
use crate::rows::{self, Cell, Fault, Select};
use crate::source::Source;
use crate::sqlite::{Database, quoted};

pub(super) const FORMAT: Format = Format {
    name: "rocpd",
    recognise,
    open,
};

/// The SQL condition that every row meets.
const ALL_ROWS: &str = "1";

fn recognise(probe: &Probe) -> Option<Claim> {
    let database = probe.database?;
    let is_rpd = database.has_table("rocpd_op");
    (!is_rpd && suffixes(database).next().is_some()).then_some(Claim::Alone)
}

fn open(files: &[Source], _: &Context) -> Result<Readers> {
    let source = files[0].unpacked()?;
    let database = Database::open(&source)?;
    let mut processes = Vec::new();
    for suffix in suffixes(&database) {
        check_version(&database, suffix)?;
        let all = RocpdProcess {
            source: source.clone(),
            suffix: suffix.into(),
            of_guid: ALL_ROWS.into(),
            of_process: ALL_ROWS.into(),
            row: 0,
            process: Process::default(),
            outcome: Outcome::default(),
        };
        let owners = all.owners(&database)?;
        processes.extend(
            owners
                .iter()
                .map(|owner| Box::new(owner.narrowed(&owners)) as _),
        );
    }
    Ok(processes)
}

fn check_version(database: &Database, suffix: &str) -> Result<()> {
    let (table, mut version) = (format!("{METADATA}{suffix}"), None);
    rows::each(
        Select::all(database, &table),
        ["tag", "value"],
        |[tag, value]| {
            if tag.text() == "schema_version" {
                version = Some(value.text().into_owned());
            }
            Ok(())
        },
    )?;
    let cause = match version {
        Some(version) if version.split('.').next() == Some("3") => return Ok(()),
        Some(version) => format!("the rocpd schema is version {version}"),
        None => "it gives no schema_version".into(),
    };
    let cause = format!(
        "{cause}, and hsaprof reads only 3.x; export it with AMD's `rocpd convert -f csv`, \
         and read the CSV files"
    );
    Err(Error::at(database.path(), Place::Table(table), cause))
}

/// A row of the process table in one set of tables.
#[derive(Clone)]
struct RocpdProcess {
    source: Source,
    suffix: String,
    /// The SQL conditions for its rows in the tables that processes share, and in the others.
    of_guid: String,
    of_process: String,
    row: i64,
    process: Process,
    outcome: Outcome,
}

impl RocpdProcess {
    /// At least one, so that the events of a database without a process row are not lost.
    fn owners(&self, database: &Database) -> Result<Vec<Self>> {
        let [nodes, processes] =
            ["node", "process"].map(|base| format!("rocpd_info_{base}{}", self.suffix));
        let select = Select {
            joined: Some((&nodes, "e.id = t.nid AND e.guid = t.guid")),
            ..Select::all(database, &processes)
        };
        let mut owners = Vec::new();
        let columns = [
            "id",
            "guid",
            "e.hostname",
            "pid",
            "ppid?",
            "start?",
            "end?",
            "command?",
            "extdata?",
        ];
        rows::each(select, columns, |cells| {
            let [id, guid, host, pid, parent, start, end, command, extra] = cells;
            // What hsaprof's own exports add.
            let ours = object(extra)
                .unwrap_or_default()
                .remove("hsaprof")
                .unwrap_or_default();
            let number = |key: &str| ours[key].as_u64().unwrap_or(0);
            let small = |key: &str| ours[key].as_u64()?.try_into().ok();
            let process = Process {
                guid: guid.text().into(),
                hostname: host.text().into(),
                pid: pid.number()?,
                parent_pid: parent.number()?,
                rank: small("rank"),
                job: small("job_size").map(|size| Job {
                    size,
                    identity: number("job_identity"),
                }),
                command: command.text().into(),
                rocm_version: ours["rocm_version"].as_str().unwrap_or_default().into(),
                ..Process::default()
            };
            let outcome = Outcome {
                is_damaged: ours["incomplete"] == true,
                has_gap: ours["has_gap"] == true,
                lifetime: Span::new(start.number()?, end.number()?),
                dropped: number("dropped"),
                filtered: number("filtered"),
                missing: number("missing"),
                unseen_packets: number("unseen_packets"),
                dropped_events: number("dropped_events"),
                has_all_copies: ours["has_all_copies"] == true,
                ..Outcome::default()
            };
            owners.push(Self {
                row: id.key().unwrap_or(0),
                process,
                outcome,
                ..self.clone()
            });
            Ok(())
        })?;
        if owners.is_empty() {
            owners.push(self.clone());
        }
        Ok(owners)
    }

    /// With its conditions. The first process of a guid also takes the rows that name no process.
    fn narrowed(&self, owners: &[Self]) -> Self {
        let guid = &self.process.guid;
        let siblings = owners.iter().filter(|other| other.process.guid == *guid);
        let siblings: Vec<i64> = siblings.map(|sibling| sibling.row).collect();
        let of_guid = if siblings.len() == owners.len() {
            ALL_ROWS.into()
        } else {
            format!("t.guid = '{}'", guid.replace('\'', "''"))
        };
        let others: Vec<String> = siblings[1..].iter().map(i64::to_string).collect();
        let of_process = match siblings[..] {
            [_] => of_guid.clone(),
            [first, ..] if first == self.row => {
                format!(
                    "{of_guid} AND (t.pid IS NULL OR t.pid NOT IN ({}))",
                    others.join(",")
                )
            }
            _ => format!("{of_guid} AND t.pid = {}", self.row),
        };
        Self {
            of_guid,
            of_process,
            ..self.clone()
        }
    }
}

impl ProcessReader for RocpdProcess {
    fn process(&self) -> Process {
        self.process.clone()
    }

    fn bytes(&self) -> u64 {
        self.source.bytes()
    }

    fn read(&self, out: &mut Emitter) -> Result<Outcome> {
        if self.outcome.is_damaged {
            let cause = "it was made from an incomplete capture";
            out.context
                .warn_of_loss(self.source.path(), Place::Whole, cause);
        }
        let tables = Tables::open(self, out.is_sample)?;
        let keys = catalog::read(&tables, &mut out.catalog)?;
        events::read(&tables, &keys, out)?;
        Ok(self.outcome.clone())
    }
}

/// A connection for reading one process.
struct Tables<'a> {
    database: Database,
    process: &'a RocpdProcess,
    is_sample: bool,
}

impl<'a> Tables<'a> {
    fn open(process: &'a RocpdProcess, is_sample: bool) -> Result<Self> {
        Ok(Self {
            database: Database::open(&process.source)?,
            process,
            is_sample,
        })
    }

    fn name(&self, base: &str) -> String {
        format!("rocpd_{base}{}", self.process.suffix)
    }

    fn select<'b>(&'b self, table: &'b str, clauses: &'b str) -> Select<'b> {
        Select {
            clauses,
            ..Select::all(&self.database, table)
        }
    }

    /// The rows of a table that processes share.
    fn shared<const N: usize>(
        &self,
        base: &str,
        columns: [&'static str; N],
        visit: impl FnMut([Cell; N]) -> Result<(), Fault>,
    ) -> Result<()> {
        let clauses = format!("WHERE {}", self.process.of_guid);
        rows::each(self.select(&self.name(base), &clauses), columns, visit)
    }

    /// The rows of this process.
    fn own<const N: usize>(
        &self,
        base: &str,
        columns: [&'static str; N],
        visit: impl FnMut([Cell; N]) -> Result<(), Fault>,
    ) -> Result<()> {
        let clauses = format!("WHERE {}", self.process.of_process);
        rows::each(self.select(&self.name(base), &clauses), columns, visit)
    }

    /// The rows that `clauses` select, each with its row of the event table.
    fn with_events<const N: usize>(
        &self,
        base: &str,
        clauses: &str,
        columns: [&'static str; N],
        visit: impl FnMut([Cell; N]) -> Result<(), Fault>,
    ) -> Result<()> {
        let condition = if self.process.of_guid == ALL_ROWS {
            "e.id = t.event_id"
        } else {
            "e.id = t.event_id AND e.guid = t.guid"
        };
        let (table, events, clauses) = (
            self.name(base),
            self.name("event"),
            format!("WHERE {clauses}"),
        );
        rows::each(
            Select {
                joined: Some((&events, condition)),
                ..self.select(&table, &clauses)
            },
            columns,
            visit,
        )
    }

    /// A table that cannot be looked at counts as having some, so that reading it names the fault.
    fn has_rows(&self, base: &str) -> bool {
        let query = self
            .database
            .prepare(&format!("SELECT 1 FROM {}", quoted(&self.name(base))));
        query.and_then(|mut query| query.exists([])).unwrap_or(true)
    }

    /// The clause that gives the rows in the order of their events. It is empty where they are
    /// stored so, as they usually are: SQLite would sort them all the same.
    fn order_by_event(&self, base: &str) -> Result<&'static str> {
        let (table, mut last, mut is_ascending) = (self.name(base), None, true);
        let clauses = if self.is_sample { "LIMIT 1" } else { "" };
        let checked = rows::each(self.select(&table, clauses), ["event_id"], |[event]| {
            is_ascending = event
                .key()
                .is_none_or(|event| last.replace(event) <= Some(event));
            if is_ascending {
                Ok(())
            } else {
                Err(Fault::Row("it is out of order".into()))
            }
        });
        if is_ascending {
            checked.map(|()| "")
        } else {
            Ok("ORDER BY t.event_id")
        }
    }
}

/// A column of JSON text.
#[inline]
fn object(cell: Cell) -> Result<Map<String, Value>, Fault> {
    match &*cell.text() {
        "" | "{}" => Ok(Map::new()),
        text => serde_json::from_str(text)
            .map_err(|cause| cell.fault(&format!("a JSON object ({cause})"))),
    }
}
