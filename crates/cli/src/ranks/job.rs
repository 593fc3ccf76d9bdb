//! The parallel job that started this launcher, as its environment describes it.

use std::hash::{DefaultHasher, Hash, Hasher};

/// The variables of one job launcher.
struct Launcher {
    rank: &'static str,
    size: &'static str,
    /// Equal in all ranks of a job. Some may be unset, and another job may have the same values.
    identity: &'static [&'static str],
    is_mpi: bool,
}

/// Innermost first, as in `hsaprof_capture::env::rank`.
const LAUNCHERS: [Launcher; 5] = [
    Launcher {
        is_mpi: false,
        rank: "RANK",
        size: "WORLD_SIZE",
        identity: &[
            "TORCHELASTIC_RUN_ID",
            "TORCHELASTIC_RESTART_COUNT",
            "MASTER_PORT",
        ],
    },
    Launcher {
        is_mpi: true,
        rank: "OMPI_COMM_WORLD_RANK",
        size: "OMPI_COMM_WORLD_SIZE",
        // The last is a random number for each job.
        identity: &[
            "PMIX_NAMESPACE",
            "OMPI_MCA_ess_base_jobid",
            "OMPI_MCA_orte_precondition_transports",
        ],
    },
    Launcher {
        is_mpi: true,
        rank: "MV2_COMM_WORLD_RANK",
        size: "MV2_COMM_WORLD_SIZE",
        identity: &["MPIRUN_ID", "PMI_JOBID"],
    },
    Launcher {
        is_mpi: true,
        rank: "PMI_RANK",
        size: "PMI_SIZE",
        identity: &["PMI_JOBID", "PMIX_NAMESPACE"],
    },
    // A batch script has a rank too, but no step.
    Launcher {
        is_mpi: false,
        rank: "SLURM_PROCID",
        size: "SLURM_STEP_NUM_TASKS",
        identity: &["SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"],
    },
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Job {
    pub rank: u32,
    pub size: u32,
    pub identity: u64,
    pub is_mpi: bool,
}

impl Job {
    /// `None` unless there are other ranks.
    pub fn current() -> Option<Self> {
        Self::described_by(|name| std::env::var(name).ok())
    }

    fn described_by(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name| variable(name)?.parse::<u32>().ok();
        let job = LAUNCHERS.iter().find_map(|launcher| {
            let (rank, size) = (number(launcher.rank)?, number(launcher.size)?);
            let mut hasher = DefaultHasher::new();
            (launcher.rank, size).hash(&mut hasher);
            (launcher.identity.iter()).for_each(|name| variable(name).hash(&mut hasher));
            let identity = hasher.finish();
            Some(Self {
                rank,
                size,
                identity,
                is_mpi: launcher.is_mpi,
            })
        });
        job.filter(|job| job.size > 1 && job.rank < job.size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(environment: &str) -> Option<Job> {
        let pairs = || environment.split(' ').filter_map(|it| it.split_once('='));
        Job::described_by(|name| Some(pairs().find(|it| it.0 == name)?.1.into()))
    }

    #[test]
    fn a_batch_script_and_a_lone_rank_have_no_peers() {
        assert_eq!(job("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_JOB_ID=5"), None);
        let alone = "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1";
        let step = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=8";
        assert_eq!(job(&format!("{alone} {step}")), None);
    }

    #[test]
    fn only_the_innermost_launcher_gives_the_identity() {
        let torchrun =
            |rest| job(&format!("{rest} WORLD_SIZE=4 TORCHELASTIC_RUN_ID=none")).unwrap();
        let first = torchrun("RANK=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_ID=1");
        assert_eq!(first.identity, torchrun("RANK=3").identity);
        let restarted = torchrun("RANK=0 TORCHELASTIC_RESTART_COUNT=1");
        assert_ne!(first.identity, restarted.identity);
    }
}
