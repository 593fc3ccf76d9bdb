//! Gives each communicator an identity on which its ranks agree, with no message between them.

use std::hash::{DefaultHasher, Hash, Hasher};

use hsaprof_capture::tracing::CollectiveKind;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Communicator {
    pub identity: u64,
    /// This rank, and how many there are. They are asked for before the first operation.
    pub place: Option<(u32, u32)>,
    collectives: u64,
    /// By the peer.
    sends: FxHashMap<u32, u64>,
    receives: FxHashMap<u32, u64>,
    splits: u64,
}

impl Communicator {
    /// Counts an operation, and gives the number that the other ranks give to their part in it.
    pub fn count(&mut self, kind: CollectiveKind, peer: Option<u32>) -> u64 {
        let count = match (kind, peer) {
            (CollectiveKind::Send, Some(peer)) => self.sends.entry(peer).or_default(),
            (_, Some(peer)) => self.receives.entry(peer).or_default(),
            (_, None) => &mut self.collectives,
        };
        *count += 1;
        *count
    }
}

#[derive(Default)]
pub struct Communicators {
    by_handle: FxHashMap<u64, Communicator>,
    /// How many with each place were made unseen.
    unseen: FxHashMap<(u32, u32), u64>,
}

pub fn identity_of(origin: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    origin.hash(&mut hasher);
    hasher.finish()
}

impl Communicators {
    pub fn add(&mut self, handle: u64, identity: u64) {
        self.by_handle.insert(
            handle,
            Communicator {
                identity,
                ..Communicator::default()
            },
        );
    }

    /// Every rank of `parent` takes part in each split, in the same order.
    pub fn split(&mut self, parent: u64, color: i32, child: Option<u64>) {
        if let Some(parent) = self.by_handle.get_mut(&parent) {
            parent.splits += 1;
            let identity = identity_of((parent.identity, parent.splits, color));
            child.inspect(|&child| self.add(child, identity));
        }
    }

    pub fn remove(&mut self, handle: u64) {
        self.by_handle.remove(&handle);
    }

    pub fn get(&mut self, handle: u64) -> Option<&mut Communicator> {
        self.by_handle.get_mut(&handle)
    }

    /// One that was made before RCCL's table was ours is known by its size and the order of use.
    pub fn set_place(&mut self, handle: u64, place: (u32, u32)) {
        let communicator = self.by_handle.entry(handle).or_insert_with(|| {
            let earlier = self.unseen.entry(place).or_default();
            *earlier += 1;
            Communicator {
                identity: identity_of((place.1, *earlier)),
                ..Communicator::default()
            }
        });
        communicator.place = Some(place);
    }
}
