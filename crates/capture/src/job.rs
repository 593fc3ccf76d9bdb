//! The parallel job that started this process, as its environment describes it.

use std::env;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The variables of one job launcher.
struct Launcher {
    rank: &'static str,
    size: Option<&'static str>,
    /// Equal in all ranks of a job. Some may be unset.
    identity: &'static [&'static str],
    is_mpi: bool,
}

/// Scripts and container platforms set these two as well, so they may be inherited.
const TORCH: Launcher = Launcher {
    is_mpi: false,
    rank: "RANK",
    size: Some("WORLD_SIZE"),
    identity: &[
        TORCHRUN,
        "TORCHELASTIC_RESTART_COUNT",
        "MASTER_ADDR",
        "MASTER_PORT",
    ],
};
const TORCHRUN: &str = "TORCHELASTIC_RUN_ID";
const STEP_SIZE: &str = "SLURM_STEP_NUM_TASKS";

/// Innermost first: MPI's launchers may run under Slurm.
const OTHERS: [Launcher; 5] = [
    Launcher {
        is_mpi: true,
        rank: "OMPI_COMM_WORLD_RANK",
        size: Some("OMPI_COMM_WORLD_SIZE"),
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
        size: Some("MV2_COMM_WORLD_SIZE"),
        identity: &["MPIRUN_ID", "PMI_JOBID"],
    },
    Launcher {
        is_mpi: true,
        rank: "PMIX_RANK",
        size: None,
        identity: &[],
    },
    Launcher {
        is_mpi: true,
        rank: "PMI_RANK",
        size: Some("PMI_SIZE"),
        identity: &["PMI_JOBID", "PMIX_NAMESPACE"],
    },
    // A batch script has a rank too, but no step.
    Launcher {
        is_mpi: false,
        rank: "SLURM_PROCID",
        size: Some(STEP_SIZE),
        identity: &["SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"],
    },
];

/// A process's place in a parallel job.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Job {
    pub rank: u32,
    /// The number of ranks, or 0 if the launcher does not say.
    pub size: u32,
    /// Equal in all ranks that run the same build of hsaprof.
    pub identity: u64,
    /// Whether no other job has that identity. torchrun's, for one, is the same by default.
    pub is_unique: bool,
    pub is_mpi: bool,
}

impl Job {
    /// `None` if no launcher gave this process a rank.
    pub fn current() -> Option<Self> {
        // The shell of `srun -n 8 --pty bash` is the one task that stays. Steps that are started
        // from it inherit the variable, but not the terminal.
        let is_shell = || env::var_os("SLURM_PTY_PORT").is_some() && File::open("/dev/tty").is_ok();
        Self::described_by(|name| {
            env::var(name)
                .ok()
                .filter(|_| name != STEP_SIZE || !is_shell())
        })
    }

    /// The same for the environment in which `variable` looks names up.
    pub fn described_by(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let others = || OTHERS.iter().filter_map(|launcher| launcher.job(&variable));
        let other = others()
            .find(|job| job.size > 0)
            .or_else(|| others().next());
        let Some(torch) = TORCH.job(&variable) else {
            return other;
        };
        // Whatever sets RANK inside another launcher's ranks, but torchrun, makes more of them.
        let is_inside = |other: &Self| {
            other.size <= 1
                || torch.size > other.size
                || (torch.size > 1 && variable(TORCHRUN).is_some())
        };
        other.filter(|other| !is_inside(other)).or(Some(torch))
    }

    pub fn has_peers(&self) -> bool {
        self.size > 1
    }
}

impl Launcher {
    fn job(&self, variable: &impl Fn(&str) -> Option<String>) -> Option<Job> {
        let number = |name| variable(name)?.parse::<u32>().ok();
        let rank = number(self.rank)?;
        let size = self.size.and_then(number).filter(|&size| rank < size);
        let identity: Vec<_> = self.identity.iter().map(|name| variable(name)).collect();
        let mut hasher = DefaultHasher::new();
        (self.rank, size, &identity).hash(&mut hasher);
        // Jobs of one host each, as in a sweep, all have the same address by default.
        if self.rank == TORCH.rank && size.is_some() && size == number("LOCAL_WORLD_SIZE") {
            rustix::system::uname().nodename().hash(&mut hasher);
        }
        Some(Job {
            rank,
            size: size.unwrap_or(0),
            identity: hasher.finish(),
            is_unique: self.rank != TORCH.rank && identity.iter().any(Option::is_some),
            is_mpi: self.is_mpi,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MPI: &str = "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=4";
    const STEP: &str = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2";
    const BATCH_SCRIPT: &str = "SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_JOB_ID=5";

    fn job(environment: &str) -> Option<Job> {
        let pairs = || {
            environment
                .split(' ')
                .filter_map(|pair| pair.split_once('='))
        };
        Job::described_by(|name| Some(pairs().find(|pair| pair.0 == name)?.1.into()))
    }

    fn place(outer: &str, inner: &str) -> (u32, u32) {
        let job = job(&format!("{outer} {inner}")).unwrap();
        (job.rank, job.size)
    }

    #[test]
    fn a_batch_script_and_a_lone_rank_have_no_peers() {
        assert_eq!(job("SLURM_JOB_ID=5"), None);
        assert_eq!(place(BATCH_SCRIPT, ""), (0, 0));
        let alone = "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1";
        assert_eq!(place(STEP, alone), (0, 1));
        assert_eq!(place("RANK=4", "WORLD_SIZE=4"), (4, 0));
    }

    #[test]
    fn an_inherited_rank_gives_way_to_the_launcher() {
        for inherited in [
            "RANK=0",
            "RANK=0 WORLD_SIZE=1",
            "RANK=0 WORLD_SIZE=2",
            "RANK=0 WORLD_SIZE=1 TORCHELASTIC_RUN_ID=none",
        ] {
            assert_eq!(place(inherited, MPI), (2, 4), "{inherited}");
            assert_eq!(place(inherited, STEP), (1, 2), "{inherited}");
        }
    }

    #[test]
    fn the_innermost_launcher_gives_the_rank() {
        assert_eq!(place(STEP, MPI), (2, 4));
        assert_eq!(place(STEP, "RANK=9 WORLD_SIZE=16"), (9, 16));
        assert_eq!(place(BATCH_SCRIPT, "RANK=9"), (9, 0));
        assert_eq!(place(BATCH_SCRIPT, "PMIX_RANK=3"), (3, 0));
        assert_eq!(place(STEP, "PMIX_RANK=1"), (1, 2));
        let torchrun = "RANK=0 WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none";
        assert_eq!(place(MPI, torchrun), (0, 2));
    }

    #[test]
    fn only_the_innermost_launcher_gives_the_identity() {
        let torchrun =
            |rest| job(&format!("{rest} WORLD_SIZE=4 TORCHELASTIC_RUN_ID=none")).unwrap();
        let first = torchrun("RANK=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_ID=1");
        assert_eq!(first.identity, torchrun("RANK=3").identity);
        let restarted = torchrun("RANK=0 TORCHELASTIC_RESTART_COUNT=1");
        assert_ne!(first.identity, restarted.identity);
        assert_ne!(first.identity, torchrun("RANK=0 MASTER_ADDR=b").identity);
        let is_unique = |environment: &str| job(environment).unwrap().is_unique;
        assert!(!first.is_unique && !is_unique(STEP));
        assert!(is_unique(&format!("{STEP} SLURM_JOB_ID=5")));
    }
}
