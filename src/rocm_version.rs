//! Which ROCm release the runtime belongs to. HSA has no call that says so.

use std::path::Path;

use hsa_sys::{HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID, HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY};

use crate::hsa::{Agent, Runtime};

/// Exact for AMD's own packages. For others, the release whose interface the runtime has.
pub fn describe(runtime: &Runtime, agents: &[Agent]) -> String {
    if let Some(version) = runtime.library_path().and_then(|path| from_files(&path)) {
        return version;
    }
    let version = match runtime.amd_table_bytes() {
        ..424 if is_at_least_5_4(runtime, agents) => "5.4",
        ..424 if any_gpu_has(runtime, agents, HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY) => "5.3",
        ..424 => "5.2",
        424..456 => "5.5",
        456..552 => "5.6 or 5.7",
        552..560 => "6.0",
        560..576 => "6.1",
        576..584 => "6.2",
        584 => "6.3",
        _ => "6.4 or later",
    };
    version.into()
}

pub fn is_at_least_5_4(runtime: &Runtime, agents: &[Agent]) -> bool {
    any_gpu_has(runtime, agents, HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID)
}

fn any_gpu_has(runtime: &Runtime, agents: &[Agent], attribute: u32) -> bool {
    (agents.iter()).any(|agent| agent.record.is_gpu && runtime.agent_has(agent, attribute))
}

/// AMD's builds end the library's name with the release, as in `.so.1.14.60303`, and install
/// `.info/version` beside `lib`.
fn from_files(library: &Path) -> Option<String> {
    let last_number = library.extension()?.to_str()?.parse::<u32>();
    if let Ok(n @ 50_000..) = last_number {
        return Some(format!("{}.{}.{}", n / 10_000, n / 100 % 100, n % 100));
    }
    let text = std::fs::read_to_string(library.parent()?.parent()?.join(".info/version")).ok()?;
    let version = text.trim().split('-').next()?;
    (version.starts_with(|c: char| c.is_ascii_digit())).then(|| version.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amd_installations_name_their_release() {
        let root = tempfile::tempdir().unwrap();
        let library = |name: &str| from_files(&root.path().join("lib").join(name));
        assert_eq!(library("libhsa-runtime64.so.1.14.60303").unwrap(), "6.3.3");
        assert_eq!(library("libhsa-runtime64.so.1.18.0"), None);

        std::fs::create_dir(root.path().join(".info")).unwrap();
        std::fs::write(root.path().join(".info/version"), "7.10.0-56\n").unwrap();
        assert_eq!(library("libhsa-runtime64.so.1.18.0").unwrap(), "7.10.0");
    }
}
