//! The three runtimes, and how a command comes to use one.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io, ptr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rocm {
    /// The machine's own, which on Debian 12 is 5.2.3.
    Installed,
    /// conda-forge's, in a prefix of its own. It has no compiler.
    V6_3,
    /// Debian's, in the root that `ci/rocm-root.sh` makes. A command on it sees that root's `/usr`
    /// and `/etc`, so it has the root's programs and none of the machine's.
    V7,
}

impl Rocm {
    /// The prefix, as a command on this runtime sees it.
    pub fn root(self) -> PathBuf {
        match self {
            Self::Installed => path_variable("ROCM_PATH").unwrap_or("/usr".into()),
            Self::V6_3 => path_variable("HSAPROF_ROCM_63").unwrap_or(dev_cache("rocm-6.3.3")),
            Self::V7 => "/usr".into(),
        }
    }

    /// A file below [`Self::root`], as the test itself sees it.
    pub fn file(self, relative: &str) -> PathBuf {
        match self {
            Self::V7 => dev_cache("root-7/usr").join(relative),
            _ => self.root().join(relative),
        }
    }

    /// One of this runtime's libraries, by a path that both the test and its commands can open.
    /// ROCm 7 has AMD's real `libhsa-amd-aqlprofile64.so.1` and `librocprofiler-register.so.0`.
    pub fn library(self, name: &str) -> PathBuf {
        let multiarch = format!("lib/{}-linux-gnu", env::consts::ARCH);
        ["lib", &multiarch]
            .map(|directory| self.file(directory).join(name))
            .into_iter()
            .find(|path| path.exists())
            .unwrap_or_else(|| panic!("{self:?} has no {name}"))
    }

    pub fn exists(self) -> bool {
        self.file("include/hsa/hsa.h").exists()
    }

    /// The major and minor release.
    pub fn release(self) -> (u32, u32) {
        if self == Self::V6_3 {
            // It comes without HIP's headers.
            return (6, 3);
        }
        let header = fs::read_to_string(self.file("include/hip/hip_version.h")).unwrap();
        let number = |part| {
            let definition = format!("#define HIP_VERSION_{part} ");
            let value = header
                .lines()
                .find_map(|line| line.strip_prefix(&definition));
            value.unwrap().trim().parse().unwrap()
        };
        (number("MAJOR"), number("MINOR"))
    }

    /// The ROCm whose hipcc compiles programs for this one.
    pub(super) fn compiled_by(self) -> Self {
        match self {
            Self::V6_3 => Self::Installed,
            other => other,
        }
    }

    pub(super) fn hipcc(self) -> Command {
        match env::var_os("HIPCC") {
            Some(hipcc) if self != Self::V7 => self.command(hipcc),
            _ => self.command("hipcc"),
        }
    }

    /// A compiler, or another tool of the system that this runtime belongs to.
    pub(super) fn command(self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        if self == Self::V7 {
            enter_root(&mut command);
        }
        command
    }

    /// Makes `command` use this runtime. `scratch` is a directory for links.
    pub(super) fn select(self, command: &mut Command, scratch: &Path) {
        let mut libraries = vec![self.root().join("lib")];
        match self {
            Self::Installed => {}
            Self::V6_3 => {
                // Debian's rocRAND asks for HIP by its old soname.
                let old_name = scratch.join("libamdhip64.so.5");
                if !old_name.is_symlink() {
                    symlink(self.library("libamdhip64.so.6"), old_name).unwrap();
                }
                libraries.push(scratch.to_owned());
            }
            Self::V7 => enter_root(command),
        }
        command.env("LD_LIBRARY_PATH", env::join_paths(libraries).unwrap());
    }
}

fn path_variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}

/// A path in the directory where the scripts in `ci/` install things.
pub fn dev_cache(relative: &str) -> PathBuf {
    let in_home = path_variable("HOME").map(|home| home.join(".cache"));
    let cache = path_variable("XDG_CACHE_HOME").or(in_home);
    cache.unwrap_or_default().join("hsaprof-dev").join(relative)
}

/// Does for `command` what `ci/rocm-root.sh 7` would. A wrapper would be handed the command's
/// `LD_PRELOAD`, and hide its name from the test.
#[allow(unsafe_code)]
fn enter_root(command: &mut Command) {
    let parts = [
        ("root-7/etc", c"/etc"),
        ("root-7/usr", c"/usr"),
        ("root-7/var/lib/dpkg", c"/var/lib/dpkg"),
    ];
    let mounts = parts.map(|(source, target)| {
        let source = dev_cache(source).into_os_string().into_vec();
        (CString::new(source).unwrap(), target)
    });
    let check = |status| match status {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    };
    let mount = move |source: &CStr, target: &CStr, flags| {
        let (source, target) = (source.as_ptr(), target.as_ptr());
        // SAFETY: both paths are C strings, and these flags need no type and no data.
        check(unsafe { libc::mount(source, target, ptr::null(), flags, ptr::null()) })
    };
    let enter = move || {
        // SAFETY: the call takes no pointer.
        check(unsafe { libc::unshare(libc::CLONE_NEWNS) })?;
        // Otherwise the mounts could spread to the machine's own namespace.
        mount(c"none", c"/", libc::MS_PRIVATE | libc::MS_REC)?;
        for (source, target) in &mounts {
            mount(source, target, libc::MS_BIND)?;
        }
        Ok(())
    };
    command.env("PATH", "/usr/bin:/usr/sbin");
    command
        .env_remove("ROCM_PATH")
        .env_remove("LD_LIBRARY_PATH");
    // SAFETY: `enter` only makes system calls. It takes no lock and allocates nothing.
    unsafe { command.pre_exec(enter) };
}
