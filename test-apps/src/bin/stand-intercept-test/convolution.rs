//! The buffers of `SimpleConvolution`, and the host's version of it.

use anyhow::{Result, ensure};
use hsaprof_test_apps::hsa::{DeviceBuffer, Gpu, HostBuffer};

const SIDE: usize = 64;
const PIXELS: usize = SIDE * SIDE;
const MASK_SIDE: usize = 3;
const MASK: [f32; MASK_SIDE * MASK_SIDE] = [0.0, 0.2, 0.0, 0.2, 0.2, 0.2, 0.0, 0.2, 0.0];
/// No result is this large, so a pixel that the kernel skips is noticed.
const UNWRITTEN: u32 = u32::MAX;

pub struct Convolution<'r> {
    arguments: HostBuffer<'r>,
    output: DeviceBuffer<'r>,
    _input: HostBuffer<'r>,
    _mask: HostBuffer<'r>,
}

impl<'r> Convolution<'r> {
    pub fn new(gpu: Gpu<'r>) -> Result<Self> {
        let output = gpu.device_buffer(&[UNWRITTEN; PIXELS])?;
        let input = gpu.host_buffer(&(0..PIXELS).map(input).collect::<Vec<_>>())?;
        let mask = gpu.host_buffer(&MASK.map(f32::to_bits))?;
        let pointers = [output.address(), input.address(), mask.address()];
        let pointers = pointers.map(|address| [address as u32, (address >> 32) as u32]);
        let sizes = [SIDE, SIDE, MASK_SIDE, MASK_SIDE].map(|size| size as u32);
        let arguments = gpu.host_buffer(&[pointers.as_flattened(), &sizes].concat())?;
        Ok(Self {
            arguments,
            output,
            _input: input,
            _mask: mask,
        })
    }

    /// The address of the kernel's arguments.
    pub fn arguments(&self) -> u64 {
        self.arguments.address()
    }

    pub fn check(&self) -> Result<()> {
        for (pixel, got) in self.output.read()?.into_iter().enumerate() {
            let (x, y) = (pixel % SIDE, pixel / SIDE);
            let expected = convolve(x, y);
            ensure!(
                got == expected,
                "the convolution is wrong: pixel ({x}, {y}) is {got} on the GPU, {expected} on the host"
            );
        }
        Ok(())
    }
}

/// A fixed, irregular image with values from 0 to 255.
fn input(pixel: usize) -> u32 {
    (pixel as u32).pow(2).wrapping_mul(0x9e37_79b9) >> 24
}

/// Sums in the kernel's order, since rounding depends on it.
fn convolve(x: usize, y: usize) -> u32 {
    let mut sum = 0.0;
    for column in 0..MASK_SIDE {
        for row in 0..MASK_SIDE {
            let x = (x + column).wrapping_sub(MASK_SIDE / 2);
            let y = (y + row).wrapping_sub(MASK_SIDE / 2);
            if x < SIDE && y < SIDE {
                sum += input(y * SIDE + x) as f32 * MASK[row * MASK_SIDE + column];
            }
        }
    }
    (sum + 0.5) as u32
}
