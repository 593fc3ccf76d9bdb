//! What tracing adds to a capture: calls, markers, copies, allocations and pauses.
//! [`crate::read_traced`] reads them.

mod call;
mod records;
mod settings;

pub use call::Call;
pub(crate) use call::Predictor;
use prost::{DecodeError, Message};
pub use records::*;
pub use settings::{Domain, Domains, Period, Settings};

/// The kind of a run of calls.
pub(crate) const CALLS: u64 = 20;

macro_rules! events {
    ($($kind:literal $name:ident,)+) => {
        /// Something that happened at a time. Events come in no particular order.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Event {
            Call(Call),
            $($name($name),)+
        }

        impl Event {
            pub fn start_ns(&self) -> u64 {
                match self {
                    Self::Call(call) => call.start_ns,
                    $(Self::$name(event) => event.start_ns,)+
                }
            }

            /// Appends the body of any event but a call, and gives its kind.
            pub(crate) fn encode(&self, out: &mut Vec<u8>) -> Option<u64> {
                match self {
                    Self::Call(_) => None,
                    $(Self::$name(event) => event.encode(out).ok().map(|()| $kind),)+
                }
            }

            /// `None` for any other kind.
            pub(crate) fn decode(kind: u64, body: &[u8]) -> Result<Option<Self>, DecodeError> {
                Ok(match kind {
                    $($kind => Some(Self::$name($name::decode(body)?)),)+
                    _ => None,
                })
            }
        }
    };
}

// 21 to 23 are in the catalog: `Function`, `ThreadName` and `Totals`.
events! {
    24 Marker,
    25 MemoryCopy,
    26 Allocation,
    27 Pause,
    37 Collective,
}
