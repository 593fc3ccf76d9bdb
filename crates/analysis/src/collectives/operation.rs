//! The operations of RCCL, under the names that RCCL and PyTorch give them.

/// In lower case and without `_`. The first that a name contains is the operation.
const NAMES: [(&str, &str); 12] = [
    ("allreduce", "AllReduce"),
    ("allgather", "AllGather"),
    ("reducescatter", "ReduceScatter"),
    ("alltoallv", "AllToAllv"),
    ("alltoall", "AllToAll"),
    ("broadcast", "Broadcast"),
    ("reduce", "Reduce"),
    ("gather", "Gather"),
    ("scatter", "Scatter"),
    ("send", "Send"),
    ("recv", "Recv"),
    ("barrier", "Barrier"),
];

pub(super) fn name(spelling: &str) -> &str {
    let plain = spelling.to_lowercase().replace('_', "");
    let known = NAMES.iter().find(|(part, _)| plain.contains(part));
    known.map_or(spelling, |(_, name)| name)
}

/// Which way the data of a send or a receive goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Out,
    In,
}

impl Direction {
    /// `None` for a collective.
    pub(super) fn of(name: &str) -> Option<Self> {
        match name {
            "Send" => Some(Self::Out),
            "Recv" => Some(Self::In),
            _ => None,
        }
    }

    pub(super) fn opposite(self) -> Self {
        match self {
            Self::Out => Self::In,
            Self::In => Self::Out,
        }
    }
}

/// How often the bytes of the larger buffer cross the busiest link, as rccl-tests counts it.
pub(super) fn bus_factor(name: &str, ranks: Option<u32>) -> Option<f64> {
    let others = ranks
        .filter(|&ranks| ranks > 0)
        .map(|ranks| f64::from(ranks - 1) / f64::from(ranks));
    match name {
        "AllReduce" => Some(2.0 * others?),
        "AllGather" | "ReduceScatter" | "AllToAll" | "AllToAllv" | "Gather" | "Scatter" => others,
        "Broadcast" | "Reduce" | "Send" | "Recv" => Some(1.0),
        _ => None,
    }
}
