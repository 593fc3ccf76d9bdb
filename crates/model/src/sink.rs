//! What consumes the stream, and the ways to combine consumers.

use crate::{Catalog, Context, Ending, Outcome, Place, Record, Result};

/// About how many records a batch has. It is small enough to stay in the processor's cache.
pub const BATCH_RECORDS: usize = 512;

/// The crate's documentation gives the order of the calls. A pair of sinks is a sink, as is an
/// `Option` of one or a `Vec` of boxed ones, so one reading can feed any number. `()` takes nothing.
pub trait Sink {
    fn needs(&self) -> Needs {
        Needs::default()
    }

    fn begin_process(&mut self, _catalog: &Catalog) -> Result<()> {
        Ok(())
    }

    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()>;

    fn end_process(&mut self, _catalog: &Catalog, _outcome: &Outcome) -> Result<()> {
        Ok(())
    }
}

/// What a reader may save itself. A sink can still get what it does not need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Needs {
    /// Regions other than markers, which are most of a system trace. On by default.
    pub calls: bool,
    /// The scope of each dispatch, for which a capture is read twice. Off by default.
    pub scopes: bool,
    /// The stack of each record, for which a capture that has them is read twice. Off by default.
    pub stacks: bool,
}

impl Needs {
    pub const EVERYTHING: Self = Self {
        calls: true,
        scopes: true,
        stacks: true,
    };
    pub const LEAST: Self = Self {
        calls: false,
        scopes: false,
        stacks: false,
    };

    pub fn and(self, other: Self) -> Self {
        Self {
            calls: self.calls || other.calls,
            scopes: self.scopes || other.scopes,
            stacks: self.stacks || other.stacks,
        }
    }
}

impl Default for Needs {
    fn default() -> Self {
        Self {
            calls: true,
            scopes: false,
            stacks: false,
        }
    }
}

/// Implements [`Sink`] for something that holds sinks, given how to list them for reading and for
/// writing.
macro_rules! sink_of_sinks {
    ([$($generics:tt)*] $holder:ty, $this:ident => $shared:expr, $exclusive:expr) => {
        impl<$($generics)*> Sink for $holder {
            fn needs(&$this) -> Needs {
                $shared.into_iter().map(|sink| sink.needs()).fold(Needs::LEAST, Needs::and)
            }

            fn begin_process(&mut $this, catalog: &Catalog) -> Result<()> {
                $exclusive.into_iter().try_for_each(|sink| sink.begin_process(catalog))
            }

            fn batch(&mut $this, catalog: &Catalog, records: &[Record]) -> Result<()> {
                $exclusive.into_iter().try_for_each(|sink| sink.batch(catalog, records))
            }

            fn end_process(&mut $this, catalog: &Catalog, outcome: &Outcome) -> Result<()> {
                $exclusive.into_iter().try_for_each(|sink| sink.end_process(catalog, outcome))
            }
        }
    };
}

sink_of_sinks!([S: Sink + ?Sized] &mut S, self => [&**self], [&mut **self]);
sink_of_sinks!([S: Sink + ?Sized] Box<S>, self => [&**self], [&mut **self]);
sink_of_sinks!([] (), self => None::<&dyn Sink>, None::<&mut dyn Sink>);
sink_of_sinks!([S: Sink] Option<S>, self => self, self);
sink_of_sinks!([S: Sink + ?Sized] Vec<Box<S>>, self => self, self);
sink_of_sinks!([A: Sink, B: Sink] (A, B), self =>
    [&self.0 as &dyn Sink, &self.1], [&mut self.0 as &mut dyn Sink, &mut self.1]);

/// Turns each process's [caveats](Outcome::caveats) into warnings, for a command that has no words
/// of its own for them.
pub struct Warnings<'a>(pub &'a Context);

impl Sink for Warnings<'_> {
    fn needs(&self) -> Needs {
        Needs::LEAST
    }

    fn batch(&mut self, _: &Catalog, _: &[Record]) -> Result<()> {
        Ok(())
    }

    fn end_process(&mut self, catalog: &Catalog, outcome: &Outcome) -> Result<()> {
        let path = &catalog.process.source;
        let has_lost = outcome.ending != Ending::Closed || outcome.is_damaged || outcome.lost() > 0;
        for caveat in outcome.caveats() {
            if has_lost {
                self.0.warn_of_loss(path, Place::Whole, caveat);
            } else {
                self.0.warn(path, Place::Whole, caveat);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::{Dispatch, Recording};

    #[test]
    fn one_reading_feeds_several_sinks() {
        let mut input = Recording::default();
        input.push(Dispatch::default());
        let mut sinks = (Vec::<Recording>::new(), Some(Vec::<Recording>::new()));
        input.replay(&mut (&mut sinks, ())).unwrap();
        assert_eq!(sinks, (vec![input.clone()], Some(vec![input])));
    }
}
