//! Finds the kernel of each operation of a group.
//!
//! RCCL launches one kernel for all that a communicator has queued, on one of the streams that it
//! was given. Where that does not single out a kernel, the operation gets none.

use hsaprof_capture::tracing::Collective;

#[derive(Clone, Copy, Default)]
pub struct Operation {
    /// The handle of its communicator.
    pub handle: u64,
    pub stream_id: u32,
    pub record: Collective,
}

#[derive(Clone, Copy)]
pub struct Launch {
    pub stream_id: u32,
    pub correlation_id: u64,
}

/// For each operation, the correlation id of its kernel, or 0.
pub fn kernels_of(operations: &[Operation], launches: &[Launch]) -> Vec<u64> {
    // Each communicator with its streams, in the order of the program's calls.
    let mut communicators = Vec::<(u64, Vec<u32>)>::new();
    for operation in operations {
        match communicators
            .iter_mut()
            .find(|(handle, _)| *handle == operation.handle)
        {
            Some((_, streams)) if streams.contains(&operation.stream_id) => {}
            Some((_, streams)) => streams.push(operation.stream_id),
            None => communicators.push((operation.handle, vec![operation.stream_id])),
        }
    }
    let kernel_of = |(handle, streams): &(u64, Vec<u32>)| {
        if let ([_], [only]) = (&communicators[..], launches) {
            return Some(only.correlation_id);
        }
        // The default streams of all GPUs have one id. Their kernels come in the same order.
        let sharing = communicators
            .iter()
            .filter(|(_, others)| others.iter().any(|other| streams.contains(other)));
        let mut kernels = launches
            .iter()
            .filter(|launch| streams.contains(&launch.stream_id));
        if kernels.clone().count() != sharing.clone().count() {
            return None;
        }
        let place = sharing.take_while(|(other, _)| other != handle).count();
        Some(kernels.nth(place)?.correlation_id)
    };
    let kernels: Vec<_> = communicators
        .iter()
        .map(|communicator| (communicator.0, kernel_of(communicator)))
        .collect();
    let of_operation = |operation: &Operation| {
        kernels
            .iter()
            .find(|(handle, _)| *handle == operation.handle)?
            .1
    };
    operations
        .iter()
        .map(|operation| of_operation(operation).unwrap_or(0))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link(operations: &[(u64, u32)], streams_of_launches: &[u32]) -> Vec<u64> {
        let operation = |&(handle, stream_id)| Operation {
            handle,
            stream_id,
            ..Operation::default()
        };
        let launch = |(correlation_id, &stream_id)| Launch {
            stream_id,
            correlation_id,
        };
        let operations: Vec<_> = operations.iter().map(operation).collect();
        let launches: Vec<_> = (1..).zip(streams_of_launches).map(launch).collect();
        kernels_of(&operations, &launches)
    }

    #[test]
    fn an_operation_gets_the_one_kernel_of_its_communicator_or_none() {
        assert_eq!(link(&[(7, 1), (7, 1)], &[9]), [1, 1]);
        assert_eq!(link(&[(7, 1), (8, 2), (7, 3)], &[2, 3]), [2, 1, 2]);
        assert_eq!(link(&[(7, 1), (8, 1)], &[1, 1]), [1, 2]);
        assert_eq!(link(&[(7, 1), (8, 2)], &[1, 1, 2]), [0, 3]);
        assert_eq!(link(&[(7, 1)], &[]), [0]);
    }
}
