//! Files appear whole or not at all, and never in place of an input.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use hsaprof_export::Format;
use hsaprof_model::Context;
use tempfile::TempDir;

use crate::sample::{load, process, save, try_save};

#[test]
fn no_output_replaces_an_input_and_a_failure_leaves_no_file() {
    let directory = TempDir::new().unwrap();
    let files = save(&[process(7, 1000, &["a"])], Format::Rocpd, directory.path());
    let context = Context::default();
    let processes = load(&files[0], &context);
    let formats = [Format::Perfetto, Format::Csv, Format::Rocpd];
    let error = try_save(&processes, &formats, directory.path(), &context).unwrap_err();
    assert!(error.to_string().contains("this output is also an input"));
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[test]
fn an_output_is_written_through_links_and_keeps_its_permissions() {
    let directory = TempDir::new().unwrap();
    let path = |name| directory.path().join(name);
    fs::create_dir(path("out")).unwrap();
    symlink("../link", path("out/t_results.db")).unwrap();
    symlink("real.db", path("link")).unwrap();
    save(&[process(7, 1000, &["old"])], Format::Rocpd, &path("out"));
    fs::set_permissions(path("real.db"), fs::Permissions::from_mode(0o600)).unwrap();
    let new = [process(8, 1000, &["new"])];
    save(&new, Format::Rocpd, &path("out"));
    assert!(path("out/t_results.db").is_symlink() && path("link").is_symlink());
    assert_eq!(
        load(&path("real.db"), &Context::default())[0]
            .catalog
            .process
            .pid,
        8
    );
    let mode = fs::metadata(path("real.db")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    symlink("../real.db", path("out/t_results.json")).unwrap();
    symlink("t_results.pftrace", path("out/t_results.pftrace")).unwrap();
    for (second, cause) in [
        (Format::ChromeJson, "another output are one file"),
        (Format::Perfetto, "too many levels"),
    ] {
        let formats = [Format::Rocpd, second];
        let error = try_save(&new, &formats, &path("out"), &Context::default()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
