//! The processes of the timeline, and where each lies on its clock.

use std::collections::BTreeMap;

use hsaprof_analysis::words::cut;
use hsaprof_model::{Process, Span};

#[derive(Default)]
pub(super) struct ProcessExtent {
    pub process: Process,
    pub dispatches: u64,
    /// Whether any call or operator of the host was recorded.
    pub has_host_activity: bool,
    /// `None` if nothing in it has a time.
    pub span: Option<Span>,
    /// Of its kernels and copies.
    pub gpu_span: Option<Span>,
    /// What its clock says at the timeline's 0.
    pub origin_ns: u64,
}

impl ProcessExtent {
    /// The start and end of `span` on the timeline's clock. Call it after [`set_origins`].
    pub fn on_timeline(&self, span: Span) -> [u64; 2] {
        [span.start_ns, span.end_ns].map(|ns| ns.saturating_sub(self.origin_ns))
    }

    /// Such as `Rank 1, process 4711 on node7`.
    pub fn name(&self) -> String {
        let Process {
            rank,
            pid,
            hostname,
            ..
        } = &self.process;
        let rank = rank.map_or("Process".into(), |rank| format!("Rank {rank}, process"));
        if hostname.is_empty() {
            format!("{rank} {pid}")
        } else {
            format!("{rank} {pid} on {}", cut(hostname, 40))
        }
    }
}

/// The index by which the page knows the process, if that is on the timeline.
pub(super) fn process_index(processes: &[ProcessExtent], guid: &str) -> Option<usize> {
    processes
        .iter()
        .position(|extent| extent.process.guid == guid && extent.span.is_some())
}

/// What the timeline says if it lacks the host's side of a process that ran kernels.
pub(super) fn host_notice(processes: &[ProcessExtent]) -> Option<String> {
    let with_kernels = processes.iter().filter(|extent| extent.dispatches > 0);
    let all = with_kernels.clone().count();
    let which = match with_kernels
        .filter(|extent| !extent.has_host_activity)
        .count()
    {
        0 => return None,
        lacking if lacking == all => String::new(),
        lacking => format!(" for {lacking} of {all} processes"),
    };
    Some(format!(
        "Host activity was not recorded{which}, so a gap does not show what the program was doing. \
         `hsaprof run --hip-trace` records its calls."
    ))
}

/// Processes share a clock if they share a host, unless that would make specks of them all.
pub(super) fn set_origins(processes: &mut [ProcessExtent], limits: &mut Vec<String>) {
    let mut hosts = BTreeMap::<String, (Span, u64)>::new();
    for ProcessExtent { process, span, .. } in &*processes {
        let Some(span) = *span else { continue };
        let (whole, used_ns) = hosts.entry(process.hostname.clone()).or_insert((span, 0));
        *whole = whole.covering(span);
        *used_ns = used_ns.saturating_add(span.duration_ns());
    }
    let is_sparse = hosts
        .values()
        .any(|(whole, used_ns)| *used_ns < whole.duration_ns() / 100);
    if is_sparse {
        limits.push("The processes ran far apart, so each starts at 0 on the timeline.".into());
    } else if hosts.len() > 1 {
        limits.push("Clocks of hosts are not aligned: each starts at 0 on the timeline.".into());
    }
    for extent in processes {
        let Some(own) = extent.span else { continue };
        let (of_host, _) = hosts[&extent.process.hostname];
        extent.origin_ns = if is_sparse {
            own.start_ns
        } else {
            of_host.start_ns
        };
    }
}
