//! The files that this binary carries, unpacked into a private cache that is named by their hash.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use hsaprof_capture::files::{check_private, create_private_directory, user_directory};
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

/// The home directory comes before `/tmp` because the other hosts of a job can usually see it. A
/// cache that another user could rename and replace comes last.
fn caches() -> Vec<PathBuf> {
    let absolute = |name| {
        let path = PathBuf::from(std::env::var_os(name)?);
        path.is_absolute().then_some(path)
    };
    let home = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let temporary = [
        absolute("TMPDIR"),
        Some("/tmp".into()),
        Some("/var/tmp".into()),
    ];
    let mut caches: Vec<_> = home.map(|home| home.join("hsaprof")).into_iter().collect();
    caches.extend(
        temporary
            .iter()
            .flatten()
            .map(|parent| user_directory(parent)),
    );
    caches.sort_by_cached_key(|cache| cache.ancestors().skip(1).any(lets_others_rename));
    caches
}

fn lets_others_rename(directory: &Path) -> bool {
    let mode = fs::metadata(directory).map_or(0, |found| found.permissions().mode());
    mode & 0o022 != 0 && mode & libc::S_ISVTX == 0
}

fn unpack(cache: &Path) -> io::Result<PathBuf> {
    if cache
        .as_os_str()
        .as_bytes()
        .iter()
        .any(|byte| b" :$".contains(byte))
    {
        return Err(io::Error::other(
            "LD_PRELOAD cannot name a path with a space, `:` or `$`",
        ));
    }
    create_private_directory(cache)?;
    if rustix::fs::statvfs(cache)?
        .f_flag
        .contains(StatVfsMountFlags::NOEXEC)
    {
        return Err(io::Error::other("it is mounted noexec"));
    }
    let directory = cache.join(HASH);
    for &(name, bytes) in FILES {
        let path = directory.join(name);
        for parent in path
            .ancestors()
            .skip(1)
            .take_while(|&parent| parent != cache)
        {
            create_private_directory(parent)?;
        }
        let is_whole = fs::metadata(&path).is_ok_and(|found| found.len() == bytes.len() as u64);
        if !is_whole || check_private(&path).is_err() {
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
    // It is closed before it gets its name: a file that is open for writing cannot be executed.
    let temporary = tempfile::NamedTempFile::new_in(parent)?.into_temp_path();
    fs::write(&temporary, bytes)?;
    fs::set_permissions(&temporary, Permissions::from_mode(mode))?;
    Ok(temporary.persist(path)?)
}
