//! The time and the bandwidth of collectives.

use hsaprof_analysis::words::{aligned_size, cut};
use hsaprof_analysis::{CollectiveStats, Stats};
use serde_json::{Value, json};

use crate::terminal::collectives::notes;

const MOST_ROWS: usize = 500;
const LONGEST_NAME: usize = 40;

pub(super) fn to_json(stats: &Stats, limits: &mut Vec<String>) -> Value {
    let all = &stats.collectives;
    if all.len() > MOST_ROWS {
        limits.push(format!(
            "The collectives have {MOST_ROWS} of {} rows. `hsaprof stats --all` lists them all.",
            all.len()
        ));
    }
    let row = |row: &CollectiveStats| {
        json!({
            "operation": cut(&row.operation, LONGEST_NAME),
            "bytes": row.bytes,
            "size": row.bytes.map(aligned_size),
            "ranks": row.ranks,
            "calls": row.calls,
            "total": row.mean_ns().map(|_| row.total_ns),
            "mean": row.mean_ns(),
            "rate": row.bus_bytes_per_second,
            "waiting": row.waiting_share(),
            "lastRank": row.last_rank,
            "movingRate": row.moving_bus_bytes_per_second,
        })
    };
    let rows: Vec<_> = all.iter().take(MOST_ROWS).map(row).collect();
    json!({"rows": rows, "notes": notes(all)})
}
