use std::collections::BTreeMap;
use std::path::Path;

/// What formulas can know about a GPU.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gpu {
    /// The architecture, such as `gfx90a`.
    pub name: String,
    pub compute_units: u32,
    pub simds_per_cu: u32,
    /// Of the whole device.
    pub shader_engines: u32,
    pub shader_arrays_per_engine: u32,
    /// 0 if unknown, which counts as 1.
    pub xccs: u32,
    pub wave_size: u32,
    pub max_waves_per_cu: u32,
    /// Under the names of the driver's topology. They win over what follows from the fields.
    pub properties: BTreeMap<String, f64>,
}

/// The constants of v1's formulas.
pub(crate) const CONSTANTS: [&str; 5] =
    ["CU_NUM", "SIMD_NUM", "SE_NUM", "MAX_WAVE_SIZE", "XCC_NUM"];

impl Gpu {
    /// A GPU of which only the architecture is known. That is enough to list and to plan.
    pub fn for_planning(name: &str) -> Self {
        let properties = [
            "caches_count",
            "gds_size_in_kb",
            "gfx_target_version",
            "lds_size_in_kb",
            "local_mem_size",
            "max_engine_clk_fcompute",
            "max_slots_scratch_cu",
            "mem_banks_count",
            "num_cp_queues",
            "num_gws",
            "num_sdma_engines",
            "num_sdma_queues_per_engine",
            "num_sdma_xgmi_engines",
        ];
        Self {
            name: name.into(),
            properties: properties.map(|name| (name.into(), 0.0)).into(),
            ..Self::default()
        }
    }

    /// Takes the properties of the GPU at this PCI address from the driver's topology. HSA's node id
    /// would not do: the runtime renumbers the nodes where a container hides some.
    pub fn read_topology(&mut self, domain: u32, location_id: u32) {
        self.read_node(
            "/sys/class/kfd/kfd/topology/nodes".as_ref(),
            domain,
            location_id,
        );
    }

    fn read_node(&mut self, nodes: &Path, domain: u32, location_id: u32) {
        for node in (0..)
            .map(|id| nodes.join(id.to_string()))
            .take_while(|node| node.exists())
        {
            let mut found = Self::default();
            found.read_properties(&node.join("properties"));
            let number = |name| found.properties.get(name).map_or(0, |&value| value as u32);
            if number("simd_count") > 0
                && (number("domain"), number("location_id")) == (domain, location_id)
            {
                return self.properties.extend(found.properties);
            }
        }
    }

    /// Takes the properties in a file of the driver's topology, if it can be read.
    pub fn read_properties(&mut self, file: &Path) {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        self.properties.extend(text.lines().filter_map(|line| {
            let (name, value) = line.split_once(' ')?;
            Some((name.into(), value.trim().parse().ok()?))
        }));
    }

    /// The architecture without its features: `gfx90a` for `gfx90a:xnack-`.
    pub(crate) fn architecture(&self) -> &str {
        self.name.split(':').next().unwrap_or_default()
    }

    /// The value of a constant or a property.
    pub(crate) fn constant(&self, name: &str) -> Option<f64> {
        if let Some(&value) = self.properties.get(name) {
            return Some(value);
        }
        let ratio = |a, b| Some(self.constant(a)? / self.constant(b)?.max(1.0));
        let product = |a: u32, b: u32| Some(f64::from(a.max(1)) * f64::from(b));
        match name {
            "CU_NUM" | "cu_count" => ratio("simd_count", "simd_per_cu"),
            "SIMD_NUM" => self.constant("simd_count"),
            "SE_NUM" | "num_shader_banks" => ratio("array_count", "simd_arrays_per_engine"),
            "MAX_WAVE_SIZE" => self.constant("wave_front_size"),
            "XCC_NUM" => Some(self.constant("num_xcc")?.max(1.0)),
            "simd_count" => product(self.simds_per_cu, self.compute_units),
            "simd_per_cu" => Some(self.simds_per_cu.into()),
            "array_count" => product(self.shader_arrays_per_engine, self.shader_engines),
            "simd_arrays_per_engine" => Some(self.shader_arrays_per_engine.max(1).into()),
            "cu_per_simd_array" => ratio("CU_NUM", "array_count").map(f64::ceil),
            "wave_front_size" => Some(self.wave_size.into()),
            "max_waves_per_cu" => Some(self.max_waves_per_cu.into()),
            "max_waves_per_simd" => ratio("max_waves_per_cu", "simd_per_cu"),
            "num_xcc" => Some(self.xccs.max(1).into()),
            _ => None,
        }
    }

    /// Shader engines in one XCC, and arrays in one engine.
    pub(crate) fn engines_and_arrays(&self) -> (u32, u32) {
        let whole = |name| (self.constant(name).unwrap_or_default() as u32).max(1);
        let engines = (whole("SE_NUM") / whole("XCC_NUM")).max(1);
        (engines, whole("simd_arrays_per_engine"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_is_found_by_its_address_behind_a_node_that_is_hidden() {
        let nodes = tempfile::tempdir().unwrap();
        let texts = [
            Some("simd_count 0"),
            None,
            Some("simd_count 416\nlocation_id 256"),
            Some("simd_count 1216\nlocation_id 512"),
        ];
        for (id, text) in texts.into_iter().enumerate() {
            let node = nodes.path().join(id.to_string());
            std::fs::create_dir(&node).unwrap();
            if let Some(text) = text {
                std::fs::write(node.join("properties"), text).unwrap();
            }
        }
        let mut gpu = Gpu::default();
        gpu.read_node(nodes.path(), 0, 512);
        assert_eq!(gpu.properties["simd_count"], 1216.0);
    }
}
