//! Runs the commands of the README and of `docs/`, and compares what they print with what is quoted.
//!
//! The `console` blocks of a page run in order, in one shell. In their output a line of `…` stands
//! for any lines, and `…` within a line for any text. A comment on the line before a block changes
//! how it is treated:
//!
//! | Comment | Meaning |
//! |---|---|
//! | `<!-- numbers vary -->` | The output has the host's times or ids, so numbers are not compared |
//! | `<!-- reads PATH -->` | The block needs that file of `../shared` in its directory |
//! | `<!-- needs WHAT -->` | It needs a GPU, a cluster or the like, and is not run |
//!
//! Every `sh` block must be marked as needing something. The flags of all commands are checked,
//! also of those that are not run and of those within a sentence.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use regex_lite::Regex;

use crate::harness::*;

/// Follows each command's output.
const SEPARATOR: &str = "-- end of a command --\n";

/// Makes what the first block of docs/profiling.md makes, which the other pages build on.
const PRELUDE: &str = "hsaprof run --sim -- ./demo >/dev/null 2>&1\n";

struct Block {
    /// `page:line`.
    place: String,
    language: String,
    comment: String,
    lines: Vec<String>,
}

/// A command, and the lines quoted for it.
struct Example<'a> {
    block: &'a Block,
    command: String,
    output: Vec<&'a str>,
}

fn pages() -> Vec<PathBuf> {
    let entries = fs::read_dir(repository().join("docs")).unwrap();
    let mut pages: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.push(repository().join("README.md"));
    pages.sort();
    pages
}

fn blocks(page: &Path) -> Vec<Block> {
    let text = fs::read_to_string(page).unwrap();
    let mut lines = text.lines().zip(1..);
    let (mut blocks, mut previous) = (Vec::new(), "");
    while let Some((line, number)) = lines.next() {
        if let Some(language) = line.strip_prefix("```") {
            let comment = previous
                .strip_prefix("<!-- ")
                .and_then(|rest| rest.strip_suffix(" -->"));
            let body = lines.by_ref().map(|(line, _)| line.to_owned());
            blocks.push(Block {
                place: format!("{}:{number}", page.display()),
                language: language.into(),
                comment: comment.unwrap_or_default().into(),
                lines: body.take_while(|line| line != "```").collect(),
            });
        }
        previous = line;
    }
    blocks
}

fn examples(block: &Block) -> Vec<Example<'_>> {
    let mut examples: Vec<Example> = Vec::new();
    for line in &block.lines {
        match (examples.last_mut(), line.strip_prefix("$ ")) {
            (Some(last), _) if last.command.ends_with('\\') => last.command += &format!("\n{line}"),
            (_, Some(command)) => examples.push(Example {
                block,
                command: command.into(),
                output: Vec::new(),
            }),
            (Some(last), None) => last.output.push(line),
            (None, None) => panic!("{}: output without a command", block.place),
        }
    }
    examples
}

/// The widths of a table's columns follow its numbers, so blanks go with them.
fn without_numbers(text: &str) -> String {
    let number = Regex::new(r"[-+]?(0x[0-9a-f]+|\d[\d.,]*( [num]?s\b)?)").unwrap();
    let lines = text.lines().map(|line| {
        let line = number.replace_all(line, "0");
        line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n"
    });
    lines.collect()
}

fn matches(quoted: &str, printed: &str) -> bool {
    let line_pattern = |line: &str| match line.trim_end() {
        "…" => r"(?:.*\n)*".to_owned(),
        line => regex_lite::escape(line).replace('…', ".*") + r" *\n",
    };
    let pattern: String = quoted.lines().map(line_pattern).collect();
    Regex::new(&format!(r"\A{pattern}\z"))
        .unwrap()
        .is_match(printed)
}

/// Links the file that `block` reads into the bed. False if the block cannot run here.
fn prepare(bed: &Bed, block: &Block) -> bool {
    let Some(relative) = block.comment.strip_prefix("reads ") else {
        return !block.comment.starts_with("needs ");
    };
    let source = repository().join("../shared").join(relative);
    if !source.exists() {
        let is_needed = env::var("HSAPROF_NEED_SHARED").as_deref() == Ok("1");
        assert!(!is_needed, "{} reads {}", block.place, source.display());
        eprintln!("SKIPPED: {}: no {}", block.place, source.display());
        return false;
    }
    let link = bed.path("").join(source.file_name().unwrap());
    if !link.is_symlink() {
        symlink(source, link).unwrap();
    }
    true
}

/// Returns a complaint for each command that printed something else.
fn run_page(bed: &Bed, page: &Path, prelude: &str) -> Vec<String> {
    let blocks = blocks(page);
    let runs = |block: &&Block| block.language == "console" && prepare(bed, block);
    let examples: Vec<_> = blocks.iter().filter(runs).flat_map(examples).collect();
    let mut script = format!("exec 2>&1\n{prelude}");
    for example in &examples {
        script += &format!("{}\nprintf %s '{SEPARATOR}'\n", example.command);
    }
    let hsaprof = bed.hsaprof(&[]);
    let mut shell = bed.through(
        "bash",
        &["-c", r#"PATH=${0%/*}:$PATH; eval "$SCRIPT""#],
        &hsaprof,
    );
    shell.env("SCRIPT", script);
    // Open MPI refuses root, and more ranks than cores.
    shell.env("OMPI_ALLOW_RUN_AS_ROOT", "1");
    shell.env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
    shell.env("OMPI_MCA_rmaps_base_oversubscribe", "1");
    let stdout = shell.run().success().stdout;
    assert_eq!(
        stdout.matches(SEPARATOR).count(),
        examples.len(),
        "{stdout}"
    );

    let complain = |(example, printed): (&Example, &str)| {
        let quoted = example.output.join("\n") + if example.output.is_empty() { "" } else { "\n" };
        // The docs quote ROCm 5.2, and another compiler gives the simulator other instructions.
        let is_right = if example.block.comment == "numbers vary" || bed.rocm.release() != (5, 2) {
            matches(&without_numbers(&quoted), &without_numbers(printed))
        } else {
            matches(&quoted, printed)
        };
        let (place, command) = (&example.block.place, &example.command);
        (!is_right).then(|| format!("{place}: $ {command}\n{quoted}--- but it prints:\n{printed}"))
    };
    let outputs = stdout.split(SEPARATOR);
    examples.iter().zip(outputs).filter_map(complain).collect()
}

fn tutorial() -> PathBuf {
    repository().join("docs/getting-started.md")
}

#[apply(on_both_runtimes)]
fn the_tutorial_works(bed: &Bed) {
    fs::copy(repository().join("docs/solver.hip"), bed.path("solver.hip")).unwrap();
    let complaints = run_page(bed, &tutorial(), "");
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

#[test]
fn the_commands_print_what_the_docs_quote() {
    let mut complaints = Vec::new();
    for page in pages().into_iter().filter(|page| *page != tutorial()) {
        Bed::test(Rocm::Installed, |bed| {
            symlink(repository().join("test-apps"), bed.path("test-apps")).unwrap();
            let text = fs::read_to_string(&page).unwrap();
            let mut prelude = "";
            if !text.contains("-o demo") {
                fs::copy(bed.hip_program("demo", &[]), bed.path("demo")).unwrap();
                prelude = PRELUDE;
            }
            complaints.extend(run_page(bed, &page, prelude));
        });
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

#[test]
fn commands_that_are_not_run_say_what_they_need() {
    for block in pages().iter().flat_map(|page| blocks(page)) {
        let is_marked = block.comment.starts_with("needs ");
        assert!(block.language != "sh" || is_marked, "{}", block.place);
    }
}

#[apply(on_runtimes)]
#[runtimes(installed)]
fn every_command_and_flag_that_the_docs_name_exists(bed: &Bed) {
    let command = Regex::new(r"(?m)(?:^|`|\$ |\$\(|  )hsaprof ([a-z-]+)([^`\n|#;&)']*)").unwrap();
    let mut helps = BTreeMap::new();
    let mut checked = 0;
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for found in command.captures_iter(&text) {
            let (name, rest) = (found[1].to_owned(), &found[2]);
            let flags = rest.split_whitespace().take_while(|&word| word != "--");
            for flag in flags.filter(|word| word.starts_with("--")) {
                let flag = flag.split(['=', '[', ']']).next().unwrap();
                let help = helps
                    .entry(name.clone())
                    .or_insert_with(|| bed.hsaprof(&[&name, "--help"]).run().success().stdout);
                let mut words = help.split(|letter: char| " \n,[]=".contains(letter));
                let place = page.display();
                assert!(words.any(|word| word == flag), "{place}: {name} {flag}");
                checked += 1;
            }
        }
    }
    assert!(checked > 20, "{checked}");
}

#[test]
fn a_quotation_must_match_but_for_what_it_leaves_out() {
    assert!(matches("a (1)\n…\nd … f\n", "a (1)\nb\nc\nd e f\n"));
    assert!(!matches("a\n…\nd\n", "a\nb\nd\ne\n"));
    assert!(!matches("", "a warning\n"));
    assert_eq!(
        without_numbers("took  1.5 ms\n"),
        without_numbers("took 900 us\n")
    );
}
