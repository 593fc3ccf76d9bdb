//! What a counter means, for a reader who has only its name.

use hsaprof_metrics::built_in_meaning;

use crate::kernels::KernelTable;

/// The abbreviations in AMD's names. Other parts are plain words, or stay as they are.
const ABBREVIATIONS: &str = "SQ=sequencer,SQC=scalar and instruction caches,TA=address unit,\
    TD=data return unit,TCP=L1 cache,TCC=L2 cache,GL2C=L2 cache,GL1C=L1 cache,TCA=L2 arbiter,\
    SPI=workgroup manager,CPC=compute command processor,CPF=command fetcher,GRBM=whole GPU,\
    EA=to memory,EA0=to memory,RDREQ=read requests,WRREQ=write requests,REQ=requests,RD=reads,\
    WR=writes,INSTS=instructions,INST=instruction,CSN=of compute waves,RA=resource allocation,\
    UTCL1=first-level TLB,UTCL2=second-level TLB,ICACHE=instruction cache,DCACHE=scalar cache,\
    IFETCH=instruction fetches,NC=non-coherent,UC=uncached,CC=coherent,RW=read-write,\
    GMI=link to other GPUs,IO=PCIe,ADDR=address,CMD=command,TC=cache,WB=write-back,INV=invalidation,\
    LEVEL=in flight,ACCUM=added up over time,WAVEFRONTS=instructions of waves,VMEM=vector memory,\
    SMEM=scalar memory,SCA=scalar,RET=result,DRAM=DRAM,LDS=LDS,VALU=VALU,SALU=SALU,FIFO=FIFO";

#[derive(Clone, Debug, PartialEq)]
pub struct Meaning {
    /// Empty if it is not known.
    pub unit: &'static str,
    pub description: String,
}

impl Meaning {
    /// From our own table, or else from the input, or else from the parts of its name.
    pub fn of(name: &str, table: &KernelTable) -> Self {
        let (counter, instance) = name.split_once('[').unwrap_or((name, ""));
        let counter = counter.strip_suffix("_sum").unwrap_or(counter);
        let (unit, mut description) =
            match (built_in_meaning(counter), table.counter_description(name)) {
                (Some([unit, description]), _) => (unit, description.into()),
                (None, Some(description)) => (unit_by_name(counter), description.into()),
                (None, None) => (unit_by_name(counter), description_by_name(counter)),
            };
        if let Some(instance) = instance.strip_suffix(']') {
            description += &format!(" Instance {instance}.");
        }
        Self { unit, description }
    }
}

fn is_hardware_event(counter: &str) -> bool {
    counter.contains('_') && !counter.contains(char::is_lowercase)
}

fn unit_by_name(counter: &str) -> &'static str {
    const TIMES: [&str; 10] = [
        "CYCLE", "BUSY", "STALL", "IDLE", "LATENCY", "ACCUM", "LEVEL", "ACTIVE", "WAIT", "FULL",
    ];
    if !is_hardware_event(counter) {
        ""
    } else if TIMES.iter().any(|word| counter.contains(word)) {
        "cycles"
    } else if counter.contains("REQ") {
        "requests"
    } else if counter.contains("INSTS") || counter.contains("WAVEFRONTS") {
        "instructions"
    } else {
        "events"
    }
}

fn description_by_name(counter: &str) -> String {
    if !is_hardware_event(counter) {
        return "A metric that the input does not describe.".into();
    }
    let spelled_out = |part: &str| {
        let mut known = ABBREVIATIONS
            .split(',')
            .filter_map(|entry| entry.split_once('='));
        known
            .find(|(short, _)| *short == part)
            .map_or(part.to_lowercase(), |(_, long)| long.into())
    };
    let parts: Vec<_> = counter.split('_').map(spelled_out).collect();
    format!(
        "By its name, in the {}: {}.",
        parts[0],
        parts[1..].join(" ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_that_nothing_describes_is_read_by_its_name() {
        let meaning = |name| {
            let Meaning { unit, description } = Meaning::of(name, &KernelTable::default());
            format!("{unit}: {description}")
        };
        assert_eq!(
            meaning("TCC_HIT[3]"),
            "requests: L2 cache hits. Instance 3."
        );
        assert_eq!(
            meaning("TCP_UTCL1_PERMISSION_MISS_sum"),
            "events: By its name, in the L1 cache: first-level TLB permission miss."
        );
        assert_eq!(
            meaning("Mine"),
            ": A metric that the input does not describe."
        );
    }
}
