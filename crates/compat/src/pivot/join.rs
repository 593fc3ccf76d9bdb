//! Finds each dispatch again in the other passes, and orders the rows.

use hsaprof_model::{Result, Sorted, Strings};

use super::gather::{Entry, Member};
use super::passes::Passes;

/// Bare numbers sort before text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum AgentName<'a> {
    Number(u64),
    Text(&'a str),
}

/// With its id, what tells a dispatch, in the order of the columns. The queue is not part of it:
/// its number is an address in some versions, and differs from pass to pass.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shape<'a> {
    pub agent: AgentName<'a>,
    pub grid: u64,
    pub name: &'a str,
    pub lds: Option<u32>,
    pub sgprs: Option<u32>,
    pub scratch: Option<u32>,
    pub vgprs: Option<u32>,
    pub workgroup: u64,
}

pub(super) struct Table<'a> {
    pub members: &'a [Member],
    pub names: &'a Strings,
    pub passes: &'a Passes<'a>,
    pub entries: Sorted<u64, Entry>,
}

/// An entry in its row. A row has one for each pass, the earliest first.
pub(super) struct Joined<'a> {
    pub shape: Shape<'a>,
    /// How many dispatches of the same pass with this id and shape come before it.
    pub occurrence: usize,
    pub entry: Entry,
}

impl<'a> Table<'a> {
    /// Gives `visit` each row in order, with the id of its dispatch.
    pub fn for_each_row(&self, mut visit: impl FnMut(u64, &[Joined]) -> Result<()>) -> Result<()> {
        let (mut id, mut same_id) = (0, Vec::new());
        for next in self.entries.iter()? {
            let (next_id, entry) = next?;
            if next_id != id {
                self.visit_rows(id, &mut same_id, &mut visit)?;
                same_id.clear();
                id = next_id;
            }
            same_id.push(Joined {
                shape: self.shape(&entry),
                occurrence: 0,
                entry,
            });
        }
        self.visit_rows(id, &mut same_id, &mut visit)
    }

    fn visit_rows(
        &self,
        id: u64,
        same_id: &mut [Joined],
        visit: &mut impl FnMut(u64, &[Joined]) -> Result<()>,
    ) -> Result<()> {
        if same_id.len() == 1 {
            return visit(id, same_id);
        }
        let place = |joined: &Joined| &self.passes.places[joined.entry.member];
        same_id.sort_by_key(|joined| (joined.shape, place(joined).order));
        for alike in same_id.chunk_by_mut(|a, b| a.shape == b.shape) {
            let mut seen = vec![0; self.passes.count];
            for joined in alike.iter_mut() {
                let pass = place(joined).pass;
                joined.occurrence = seen[pass];
                seen[pass] += 1;
            }
            alike.sort_by_key(|joined| joined.occurrence);
        }
        let rows = same_id.chunk_by(|a, b| (a.occurrence, a.shape) == (b.occurrence, b.shape));
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| {
            let (shape, queue) = (row[0].shape, row[0].entry.queue);
            (shape.agent, shape.grid, shape.name, shape.lds, queue, shape)
        });
        rows.into_iter().try_for_each(|row| visit(id, row))
    }

    fn shape(&self, entry: &Entry) -> Shape<'a> {
        let member = &self.members[entry.member];
        let kernel = &member.kernels[entry.kernel as usize];
        let agent = entry
            .agent
            .map_or("", |index| &member.agents[index as usize]);
        Shape {
            agent: agent
                .parse()
                .map_or(AgentName::Text(agent), AgentName::Number),
            grid: entry.grid,
            name: &self.names[kernel.name],
            lds: entry.lds,
            sgprs: kernel.sgprs,
            scratch: entry.scratch,
            vgprs: kernel.arch_vgprs,
            workgroup: entry.workgroup,
        }
    }
}
