//! What the packet processor knows about a dispatch when it starts one.

/// A kernel dispatch packet and its surroundings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// Work-items per workgroup, with 1 in unused dimensions.
    pub workgroup_size: [u16; 3],
    /// Work-items in the grid, with 1 in unused dimensions.
    pub grid_size: [u32; 3],
    /// Bytes of private memory per work-item.
    pub private_segment_size: u32,
    /// Bytes of LDS per workgroup.
    pub group_segment_size: u32,
    /// The address of the kernel descriptor.
    pub kernel_object: u64,
    /// The address of the kernel's arguments.
    pub kernarg_address: u64,
    /// The address of the packet, which the kernel may read until it ends.
    pub packet_address: u64,
    /// The address of the queue's `amd_queue_t`.
    pub queue_address: u64,
    /// The packet's index in its queue.
    pub dispatch_id: u64,
    /// The base of the 4 GiB window in which flat addresses mean LDS. Kernels can read only the
    /// top 16 bits of either base from the hardware, so the rest must be zero.
    pub lds_aperture: u64,
    /// The base of the 4 GiB window in which flat addresses mean private memory.
    pub scratch_aperture: u64,
}
