//! A kernel's register counts, from its descriptor.

use hsaprof_capture::Kernel;

/// Fills in the registers that `architecture`, such as `gfx90a`, allocates for `descriptor`.
pub fn fill(kernel: &mut Kernel, descriptor: &[u8; 64], architecture: &str) {
    let half_word = |at: usize| u32::from(descriptor[at]) | u32::from(descriptor[at + 1]) << 8;
    let (rsrc3, rsrc1, properties) = (half_word(44), half_word(48), half_word(56));
    let vgpr_granules = (rsrc1 & 0x3f) + 1;
    let sgpr_granules = (rsrc1 >> 6 & 0xf) / 2 + 1;
    let accum_offset = ((rsrc3 & 0x3f) + 1) * 4;
    let wave32 = properties >> 10 & 1 != 0;

    let model = architecture.trim_start_matches("gfx");
    let model = model.split([':', '-']).next().unwrap_or(model);
    // gfx10 and later have four digits, and a fixed number of scalar registers.
    let rdna = model.len() > 3;
    (kernel.arch_vgprs, kernel.accum_vgprs) = match model.as_bytes() {
        b"1250" | b"1251" if wave32 => (vgpr_granules * 16, 0),
        _ if rdna && wave32 => (vgpr_granules * 8, 0),
        b"908" => (vgpr_granules * 4, vgpr_granules * 4),
        // One register file, split at an offset.
        b"90a" | [b'9', b'4' | b'5', _] => (
            accum_offset,
            (vgpr_granules * 8).saturating_sub(accum_offset),
        ),
        _ => (vgpr_granules * 4, 0),
    };
    kernel.sgprs = if rdna { 128 } else { sgpr_granules * 16 };
    kernel.wave_size = if wave32 { 32 } else { 64 };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_family_has_its_own_granules() {
        let cases = [
            ("gfx906", false, (160, 0, 48, 64)),
            ("gfx908", false, (160, 160, 48, 64)),
            ("gfx90a", false, (200, 120, 48, 64)),
            ("gfx942", false, (200, 120, 48, 64)),
            ("gfx950", false, (200, 120, 48, 64)),
            ("gfx1030", true, (320, 0, 128, 32)),
            ("gfx1250", true, (640, 0, 128, 32)),
            ("gfx1201", false, (160, 0, 128, 64)),
        ];
        for (architecture, wave32, expected) in cases {
            let mut descriptor = [0; 64];
            descriptor[44] = 49;
            descriptor[48..50].copy_from_slice(&(39u16 | 5 << 6).to_le_bytes());
            descriptor[57] = u8::from(wave32) << 2;
            let mut k = Kernel::default();
            fill(&mut k, &descriptor, architecture);
            let found = (k.arch_vgprs, k.accum_vgprs, k.sgprs, k.wave_size);
            assert_eq!(found, expected, "{architecture}");
        }
    }
}
