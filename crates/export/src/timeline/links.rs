//! Finds what shares a correlation id: the arrows from each call to its work on a GPU, and the
//! launches of graphs.

use std::cmp::Reverse;

use hsaprof_model::{Record, Region, RegionKind, Result, Sorted, Sorter, Span};

use super::Position;
use crate::sorting::BackgroundSorter;

const SORT_BYTES: usize = 8 << 20;

/// Calls and work by their correlation id, the calls first. Work has its graph with it.
pub(super) struct Links(BackgroundSorter<(u64, bool), (Position, Option<u64>)>);

impl Links {
    pub(super) fn new() -> Self {
        Self(BackgroundSorter::new(SORT_BYTES))
    }

    pub(super) fn add(&mut self, position: Position, record: &Record) -> Result<()> {
        let (correlation_id, graph_id) = match record {
            Record::Region(call) if call.kind == RegionKind::Call => (call.correlation_id, None),
            Record::Dispatch(dispatch) => (dispatch.correlation_id, dispatch.graph_id),
            Record::MemoryCopy(copy) => (copy.correlation_id, copy.graph_id),
            _ => (0, None),
        };
        if correlation_id == 0 {
            return Ok(());
        }
        self.0
            .push((correlation_id, position.is_on_gpu), (position, graph_id))
    }

    /// Returns the id of each arrow under the positions of both its ends, and adds a region to
    /// `records` for each launch of a graph.
    pub(super) fn finish(
        self,
        records: &mut BackgroundSorter<Position, Record>,
    ) -> Result<Sorted<Position, u64>> {
        let mut arrows = Sorter::new(SORT_BYTES);
        let mut call: Option<(u64, Position)> = None;
        let mut launch: Option<Region> = None;
        let mut add_launch = |launch: Region| {
            let position = Position {
                start_ns: launch.span.start_ns,
                is_on_gpu: true,
                duration_ns: Reverse(launch.span.duration_ns()),
                number: 0,
            };
            records.push(position, launch.into())
        };
        self.0
            .for_each(|&(correlation_id, is_work), &(position, graph_id)| {
                call.take_if(|(id, _)| *id != correlation_id);
                if let Some(done) = launch.take_if(|launch| launch.correlation_id != correlation_id)
                {
                    add_launch(done)?;
                }
                if !is_work {
                    call.get_or_insert((correlation_id, position));
                    return Ok(());
                }
                // Viewers cannot draw an arrow that goes back in time.
                if let Some((_, call)) = call.filter(|(_, call)| call.start_ns <= position.start_ns)
                {
                    arrows.push(call, &position.number)?;
                    arrows.push(position, &position.number)?;
                }
                if graph_id.is_some() {
                    let span = position.span();
                    let launch = launch.get_or_insert_with(|| Region {
                        correlation_id,
                        graph_id,
                        span,
                        ..Region::default()
                    });
                    launch.span = launch.span.covering(span);
                }
                Ok(())
            })?;
        launch.map(add_launch).transpose()?;
        arrows.finish()
    }
}

impl Position {
    /// It takes no time if the record ends before it starts.
    pub(super) fn span(self) -> Span {
        Span::new(self.start_ns, self.start_ns + self.duration_ns.0)
    }
}
