//! The files that this binary carries, unpacked into a private cache that is named by their hash.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use hsaprof_capture::files::create_private_directory;
use rustix::fs::StatVfsMountFlags;

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

const LIBRARY: &str = "libhsaprof.so";
const ROCTX: &str = "libroctx64.so.4";
/// Each link, and what it leads to in its own directory.
const LINKS: [(&str, &str); 8] = [
    ("librocprofiler64.so", LIBRARY),
    ("librocprofiler64.so.1", LIBRARY),
    ("libroctx64.so", ROCTX),
    (
        "librocprofiler-sdk-roctx.so",
        "librocprofiler-sdk-roctx.so.0",
    ),
    ("internal/roctx/libroctx64.so", ROCTX),
    ("internal/roctx/librocprofiler-sdk-roctx.so", ROCTX),
    ("internal/roctx/librocprofiler-sdk-roctx.so.0", ROCTX),
    ("internal/roctx/librocprofiler-sdk-roctx.so.1", ROCTX),
];

pub struct Unpacked {
    pub directory: PathBuf,
}

impl Unpacked {
    /// Unpacks whatever is not there yet. Any number of processes may do so at once.
    pub fn get() -> Result<Self> {
        let mut errors = String::new();
        for cache in caches() {
            match unpack(&cache) {
                Ok(directory) => return Ok(Self { directory }),
                Err(error) => errors += &format!("{}: {error}; ", cache.display()),
            }
        }
        bail!("cannot unpack the libraries: {errors}set XDG_CACHE_HOME to a writable directory")
    }

    pub fn library(&self) -> PathBuf {
        self.directory.join(LIBRARY)
    }

    pub fn simulator(&self) -> PathBuf {
        self.directory.join("internal/libhsaprof_sim.so")
    }

    pub fn simulated_aqlprofile(&self) -> PathBuf {
        self.directory.join("internal/libhsaprof_sim_aqlprofile.so")
    }

    /// A directory with a library under each name of ROCTx.
    pub fn roctx(&self) -> PathBuf {
        self.directory.join("internal/roctx")
    }

    pub fn intercept_test(&self) -> PathBuf {
        self.directory.join("internal/stand-intercept-test")
    }

    pub fn probe(&self) -> PathBuf {
        self.directory.join("internal/probe")
    }

    /// A tool library that prints the versions of the runtime's API tables.
    pub fn tables_tool(&self) -> PathBuf {
        self.directory.join("internal/libhsaprof_tables.so")
    }
}

/// The home directory comes before `/tmp` because the other hosts of a job can usually see it.
fn caches() -> impl Iterator<Item = PathBuf> {
    let absolute = |name| {
        std::env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let user = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let name = format!("hsaprof-{}", rustix::process::geteuid().as_raw());
    let temporary = absolute("TMPDIR")
        .into_iter()
        .chain(["/tmp".into(), "/var/tmp".into()]);
    (user.map(|user| user.join("hsaprof")).into_iter())
        .chain(temporary.map(move |tmp| tmp.join(&name)))
}

fn unpack(cache: &Path) -> io::Result<PathBuf> {
    if (cache.as_os_str().as_bytes().iter()).any(|byte| b" :$".contains(byte)) {
        return Err(io::Error::other(
            "LD_PRELOAD cannot name a path with a space, `:` or `$`",
        ));
    }
    create_private_directory(cache)?;
    if (rustix::fs::statvfs(cache)?.f_flag).contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("it is mounted noexec"));
    }
    let directory = cache.join(HASH);
    for &(name, bytes) in FILES {
        let path = directory.join(name);
        if !fs::metadata(&path).is_ok_and(|found| found.len() == bytes.len() as u64) {
            write_atomically(
                &path,
                bytes,
                if name.ends_with(".h") { 0o644 } else { 0o755 },
            )?;
        }
    }
    for (link, target) in LINKS.map(|(name, target)| (directory.join(name), target)) {
        if let Err(error) = symlink(target, &link)
            && !link.is_symlink()
        {
            return Err(error);
        }
    }
    Ok(directory)
}

fn write_atomically(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent)?;
    // It is closed before it gets its name: a file that is open for writing cannot be executed.
    let temporary = tempfile::NamedTempFile::new_in(parent)?.into_temp_path();
    fs::write(&temporary, bytes)?;
    fs::set_permissions(&temporary, Permissions::from_mode(mode))?;
    Ok(temporary.persist(path)?)
}
