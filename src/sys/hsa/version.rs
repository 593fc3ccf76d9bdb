//! Which ROCm release the runtime belongs to. HSA has no call that says so.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use hsa_sys::{HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID, HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY};

use super::Runtime;
use super::agent::Agent;

impl Runtime {
    /// Exact for AMD's, Debian's and conda's packages. For others, the release whose interface the
    /// runtime has.
    pub fn release(&self, agents: &[Agent]) -> String {
        let library = self.library_path().unwrap_or_default();
        let exact = from_amd(&library)
            .or_else(|| from_conda(&library))
            .or_else(|| from_debian(&library, Path::new("/var/lib/dpkg")));
        exact.unwrap_or_else(|| self.release_by_interface(agents).into())
    }

    fn release_by_interface(&self, agents: &[Agent]) -> &'static str {
        match self.amd_table_bytes() {
            ..424 if self.is_at_least_5_4(agents) => "5.4",
            ..424 if self.any_gpu_has(agents, HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY) => "5.3",
            ..424 => "5.2",
            424..456 => "5.5",
            456..552 => "5.6 or 5.7",
            552..560 => "6.0",
            560..576 => "6.1",
            576..584 => "6.2",
            584 => "6.3",
            585..=592 => "6.4",
            593..=624 => "7.0 to 7.2",
            _ => "after 7.2",
        }
    }

    pub fn is_at_least_6_4(&self) -> bool {
        self.amd_table_bytes() > 584
    }

    pub fn is_at_least_5_4(&self, agents: &[Agent]) -> bool {
        self.any_gpu_has(agents, HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID)
    }

    fn any_gpu_has(&self, agents: &[Agent], attribute: u32) -> bool {
        let mut gpus = agents.iter().filter(|agent| agent.record.is_gpu);
        gpus.any(|gpu| self.agent_has(gpu, attribute))
    }
}

/// AMD's builds end the library's name with the release, as in `.so.1.14.60303`, and install
/// `.info/version` beside `lib`.
fn from_amd(library: &Path) -> Option<String> {
    let last_number = library.extension()?.to_str()?.parse::<u32>();
    if let Ok(n @ 50_000..) = last_number {
        return Some(format!("{}.{}.{}", n / 10_000, n / 100 % 100, n % 100));
    }
    number_in(&fs::read_to_string(library.parent()?.parent()?.join(".info/version")).ok()?)
}

/// An environment has a file for each package, with the version in its name.
fn from_conda(library: &Path) -> Option<String> {
    let packages = library
        .parent()?
        .parent()?
        .join("conda-meta")
        .read_dir()
        .ok()?;
    packages.flatten().find_map(|package| {
        number_in(
            package
                .file_name()
                .to_str()?
                .strip_prefix("rocr-runtime-")?,
        )
    })
}

/// The version of the package, if the library is one of its files.
fn from_debian(library: &Path, database: &Path) -> Option<String> {
    const PACKAGE: &str = "libhsa-runtime64-1";
    let list = |name| fs::read_to_string(database.join("info").join(name)).ok();
    let files =
        list(format!("{PACKAGE}:amd64.list")).or_else(|| list(format!("{PACKAGE}.list")))?;
    files.lines().find(|&file| Path::new(file) == library)?;
    let status = BufReader::new(File::open(database.join("status")).ok()?);
    let (mut lines, heading) = (
        status.lines().map_while(Result::ok),
        format!("Package: {PACKAGE}"),
    );
    lines.find(|line| *line == heading)?;
    lines.find_map(|line| number_in(line.strip_prefix("Version: ")?))
}

/// The digits and dots that start a package's version.
fn number_in(version: &str) -> Option<String> {
    let is_other = |letter: char| !letter.is_ascii_digit() && letter != '.';
    let number = version.trim().split(is_other).next()?;
    (!number.is_empty()).then(|| number.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amd_installations_name_their_release() {
        let root = tempfile::tempdir().unwrap();
        let library = |name: &str| from_amd(&root.path().join("lib").join(name));
        assert_eq!(library("libhsa-runtime64.so.1.14.60303").unwrap(), "6.3.3");
        assert_eq!(library("libhsa-runtime64.so.1.18.0"), None);

        std::fs::create_dir(root.path().join(".info")).unwrap();
        std::fs::write(root.path().join(".info/version"), "7.10.0-56\n").unwrap();
        assert_eq!(library("libhsa-runtime64.so.1.18.0").unwrap(), "7.10.0");
    }
}
