//! What one GPU can do at most, from its agent and `peaks.txt`.

use std::collections::BTreeMap;

use hsaprof_model::Agent;
use serde::Serialize;

use super::data_rows;
use crate::hardware::Architecture;

const PEAKS: &str = include_str!("peaks.txt");
/// How the architectures of each column of rates start.
const RATE_COLUMNS: [&str; 4] = ["gfx908", "gfx90a", "gfx94", "gfx95"];

#[derive(Clone, Copy)]
struct Product {
    architecture: &'static str,
    name: &'static str,
    compute_units: u64,
    xccs: u64,
    mhz: u64,
    gigabytes_per_second: u64,
    source: &'static str,
}

fn products() -> impl Iterator<Item = Product> + Clone {
    let rows = data_rows(PEAKS).filter(|row: &[&str; 8]| row[0] == "product");
    rows.map(|[_, architecture, name, units, xccs, mhz, rate, source]| {
        let number = |text: &str| text.parse().expect("the tests read every product");
        Product {
            architecture,
            name,
            compute_units: number(units),
            xccs: number(xccs),
            mhz: number(mhz),
            gigabytes_per_second: number(rate),
            source,
        }
    })
}

/// The types of operation, such as `mfma_bf16`.
pub(super) fn operation_types() -> impl Iterator<Item = &'static str> {
    rates().map(|[_, name, _]| name)
}

fn rates() -> impl Iterator<Item = [&'static str; 3]> {
    data_rows(PEAKS).filter(|row: &[&str; 3]| row[0] == "rate")
}

/// The GPU that the user names, for an input that does not.
#[derive(Clone, Debug)]
pub struct AssumedGpu {
    pub architecture: String,
    product: Option<&'static str>,
}

impl std::str::FromStr for AssumedGpu {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = |name: &str| name.replace(' ', "").to_lowercase();
        let wanted = plain(text);
        if let Some(product) = products().find(|product| wanted.contains(&plain(product.name))) {
            return Ok(Self {
                architecture: product.architecture.into(),
                product: Some(product.name),
            });
        }
        match Architecture::named(&wanted) {
            Some(_) => Ok(Self {
                architecture: without_features(&wanted).into(),
                product: None,
            }),
            None => {
                Err("expected an architecture such as gfx942, or a product such as MI300A".into())
            }
        }
    }
}

fn without_features(architecture: &str) -> &str {
    architecture.split(':').next().unwrap_or_default()
}

/// `None` where the input does not say.
pub(super) fn architecture_of(agent: &Agent) -> Option<&str> {
    Some(without_features(&agent.name)).filter(|name| name.starts_with("gfx"))
}

/// Its fields are the keys of an entry of `gpus` in `hsaprof explain --json`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Gpu {
    pub architecture: Option<String>,
    pub product: Option<String>,
    pub compute_units: Option<u64>,
    pub xccs: u64,
    pub clock_mhz: Option<u64>,
    /// Its share of the whole device, which is below 1 for a partition.
    pub part: f64,
    pub peak_bytes_per_second: Option<f64>,
    /// Whose peaks those are, and where they are published.
    pub peak_source: Option<String>,
    /// By type of operation.
    pub peak_flops_per_second: BTreeMap<&'static str, f64>,
    /// What rocprof-compute measured, for `memory` and for types of operation.
    pub measured_ceilings: BTreeMap<String, f64>,
}

impl Gpu {
    pub(super) fn new(agent: &Agent, assumed: Option<&AssumedGpu>) -> Self {
        let own = architecture_of(agent);
        let assumed = assumed.filter(|gpu| own.is_none_or(|name| name == gpu.architecture));
        let Some(architecture) = own.or(assumed.map(|gpu| &*gpu.architecture)) else {
            return Self {
                xccs: 1,
                part: 1.0,
                ..Self::default()
            };
        };
        let property = |key| {
            agent
                .properties
                .get(key)?
                .as_u64()
                .filter(|&value| value > 0)
        };
        let name = assumed.and_then(|gpu| gpu.product);
        let name = name.unwrap_or(&agent.product_name);
        let product = find_product(architecture, name, property("cu_count"));
        // Only the user can vouch that the GPU was whole.
        let compute_units = property("cu_count").or(assumed.and(product).map(|p| p.compute_units));
        let own_xccs = product.zip(compute_units).and_then(|(product, units)| {
            let in_one = product.compute_units / product.xccs;
            (units % in_one == 0 && units < product.compute_units).then_some(units / in_one)
        });
        let xccs = property("num_xcc")
            .or(own_xccs)
            .or(product.map(|product| product.xccs));
        let part = match product {
            Some(product) if own_xccs.is_some() && own_xccs == xccs => {
                xccs.unwrap_or(1) as f64 / product.xccs as f64
            }
            _ => 1.0,
        };
        let clock_mhz = property("max_engine_clk_fcompute").or(product.map(|product| product.mhz));
        let measured = agent.properties.get("measured_ceilings");
        let measured = measured
            .and_then(|ceilings| ceilings.as_object())
            .into_iter()
            .flatten();
        Self {
            architecture: Some(architecture.into()),
            product: Some(name.trim().to_owned()).filter(|name| !name.is_empty()),
            compute_units,
            xccs: xccs.unwrap_or(1),
            clock_mhz,
            part,
            peak_bytes_per_second: product.map(|p| p.gigabytes_per_second as f64 * 1e9 * part),
            peak_source: product.map(|product| format!("{}: {}", product.name, product.source)),
            peak_flops_per_second: compute_units
                .zip(clock_mhz)
                .map_or_else(BTreeMap::new, |(units, mhz)| {
                    peak_flops(architecture, units as f64 * mhz as f64 * 1e6)
                }),
            measured_ceilings: measured
                .filter_map(|(name, value)| Some((name.clone(), value.as_f64()?)))
                .collect(),
        }
    }

    pub(super) fn is(&self, start: &str) -> bool {
        self.architecture
            .as_deref()
            .unwrap_or("unknown")
            .starts_with(start)
    }

    pub(super) fn hardware(&self) -> Option<Architecture> {
        Architecture::named(self.architecture.as_deref()?)
    }

    /// Its CUs or WGPs.
    pub(super) fn units(&self) -> Option<u64> {
        Some(self.hardware()?.units(self.compute_units?)).filter(|&units| units > 0)
    }

    /// Whether a cache lies between L2 and memory, so that traffic can pass the memory's peak.
    pub(super) fn has_memory_cache(&self) -> bool {
        !self.is("gfx90")
    }
}

fn find_product(architecture: &str, name: &str, compute_units: Option<u64>) -> Option<Product> {
    let family = if architecture.starts_with("gfx94") {
        "gfx942"
    } else {
        architecture
    };
    let mut all = products().filter(|product| product.architecture == family);
    let name = name.to_uppercase();
    let named = all.clone().find(|product| name.contains(product.name));
    // Radeons of one architecture differ in their memory.
    if named.is_some() || !architecture.starts_with("gfx9") {
        return named;
    }
    let same_size = all
        .clone()
        .find(|product| Some(product.compute_units) == compute_units);
    same_size.or(all.next())
}

fn peak_flops(architecture: &str, cu_clocks_per_second: f64) -> BTreeMap<&'static str, f64> {
    let column = RATE_COLUMNS
        .iter()
        .position(|start| architecture.starts_with(start));
    let peak = |[_, name, rates]: [&'static str; 3]| {
        let rate: f64 = rates.split_whitespace().nth(column?)?.parse().ok()?;
        Some((name, rate * cu_clocks_per_second))
    };
    rates().filter_map(peak).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu(architecture: &str, product: &str, properties: &[(&str, u64)]) -> Gpu {
        let properties = properties
            .iter()
            .map(|&(key, value)| (key.into(), value.into()));
        let agent = Agent {
            name: architecture.into(),
            product_name: product.into(),
            properties: properties.collect(),
            ..Agent::default()
        };
        Gpu::new(&agent, None)
    }

    #[test]
    fn the_rates_give_the_published_fp16_peaks() {
        let published = [
            ("MI100", 184.6),
            ("MI210", 181.0),
            ("MI250X", 191.5),
            ("MI300A", 980.6),
            ("MI300X", 1307.4),
            ("MI355X", 2516.6),
        ];
        for (product, teraflops) in published {
            let gpu = Gpu::new(&Agent::default(), Some(&product.parse().unwrap()));
            let ours = gpu.peak_flops_per_second["mfma_f16"] / 1e12;
            assert!((ours - teraflops).abs() < 0.1, "{product}: {ours}");
        }
        assert!(products().all(|product| !product.source.is_empty()));
    }

    #[test]
    fn a_partition_gets_its_part_and_a_smaller_product_all() {
        let peak = |gpu: Gpu| gpu.peak_bytes_per_second.map(|peak| peak / 1e9);
        let eighth = gpu("gfx942", "AMD Instinct MI300X", &[("cu_count", 38)]);
        assert_eq!((eighth.xccs, peak(eighth)), (1, Some(662.5)));
        let third = gpu("gfx942", "MI300A", &[("cu_count", 76), ("num_xcc", 2)]);
        assert_eq!(third.part, 1.0 / 3.0);
        let small = gpu("gfx950", "", &[("cu_count", 128), ("num_xcc", 8)]);
        assert_eq!(peak(small), Some(8000.0));
        assert_eq!(peak(gpu("gfx1100", "Radeon RX 7900 XTX", &[])), Some(960.0));
        assert_eq!(peak(gpu("gfx1100", "Radeon Graphics", &[])), None);
    }
}
