//! The two runtimes, and where they are.

use std::env;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::Run;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rocm {
    /// The machine's own, which on Debian 12 is 5.2.3.
    Installed,
    V6_3,
}

impl Rocm {
    pub fn root(self) -> PathBuf {
        let variable = |name| {
            env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        match self {
            Self::Installed => variable("ROCM_PATH").unwrap_or("/usr".into()),
            Self::V6_3 => variable("HSAPROF_ROCM_63").unwrap_or_else(|| {
                let cache =
                    variable("XDG_CACHE_HOME").or(variable("HOME").map(|home| home.join(".cache")));
                cache.unwrap_or_default().join("hsaprof-dev/rocm-6.3.3")
            }),
        }
    }

    pub fn exists(self) -> bool {
        self.root().join("include/hsa/hsa.h").exists()
    }

    /// The major and minor release.
    pub fn release(self) -> (u32, u32) {
        static INSTALLED: LazyLock<(u32, u32)> = LazyLock::new(|| {
            let text = hipcc().arg("--version").run().success().stdout;
            let (_, version) = text
                .split_once("HIP version: ")
                .expect("hipcc gives a version");
            let mut numbers = version.split('.').map(|number| number.parse().unwrap());
            (numbers.next().unwrap(), numbers.next().unwrap())
        });
        match self {
            Self::Installed => *INSTALLED,
            Self::V6_3 => (6, 3),
        }
    }

    /// Makes `command` use this runtime. `scratch` is a directory for links.
    pub(super) fn select(self, command: &mut Command, scratch: &Path) {
        let libraries = self.root().join("lib");
        if self == Self::V6_3 {
            // Debian's rocRAND asks for HIP by its old soname.
            let old_name = scratch.join("libamdhip64.so.5");
            if !old_name.is_symlink() {
                symlink(libraries.join("libamdhip64.so.6"), old_name).unwrap();
            }
            command.env(
                "LD_LIBRARY_PATH",
                env::join_paths([&libraries, scratch]).unwrap(),
            );
        } else {
            command.env("LD_LIBRARY_PATH", libraries);
        }
    }
}

pub(super) fn hipcc() -> Command {
    Command::new(env::var_os("HIPCC").unwrap_or("hipcc".into()))
}
