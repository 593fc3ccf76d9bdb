//! Completions and man pages.

use std::process::Command;

use crate::hsaprof;

fn stdout(arguments: &[&str]) -> String {
    let output = hsaprof().args(arguments).assert().success();
    String::from_utf8(output.get_output().stdout.clone()).unwrap()
}

#[test]
fn bash_completes_commands_and_checks() {
    let script = stdout(&["completions", "bash"]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    let complete = |words: &[&str]| {
        let program = r#"source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _hsaprof hsaprof "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
        let mut bash = Command::new("bash");
        bash.args(["-c", program, "bash"]).arg(file.path());
        String::from_utf8(bash.args(words).output().unwrap().stdout).unwrap()
    };
    assert_eq!(complete(&["hsaprof", "doc"]), "doctor\n");
    assert_eq!(complete(&["hsaprof", "diff", "--fail"]), "--fail-over\n");
    assert_eq!(complete(&["hsaprof", "selftest", "read"]), "read-index\n");
}

#[test]
fn each_command_has_a_man_page_with_its_examples() {
    let directory = tempfile::tempdir().unwrap();
    let pages = directory.path().join("man1");
    stdout(&["man", "-d", pages.to_str().unwrap()]);
    let page = |name: &str| std::fs::read_to_string(pages.join(name)).unwrap();
    assert_eq!(page("hsaprof.1"), stdout(&["man"]));
    assert!(page("hsaprof.1").contains(r"hsaprof\-lib\-dir(1)"));
    let run = page("hsaprof-run.1");
    assert_eq!(run, stdout(&["man", "run"]));
    assert!(run.contains(".SH EXAMPLES\n.nf\nhsaprof run \\-d out"));
    hsaprof().args(["man", "walk"]).assert().code(2);
}
