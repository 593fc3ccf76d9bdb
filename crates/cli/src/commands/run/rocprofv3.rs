//! Lets `hsaprof run` take a command line that was written for rocprofv3.

use std::ffi::OsString;

use anyhow::{Result, bail, ensure};
use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::{Arg, Command};

use super::options::is_switch;

/// What follows an option.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    /// Nothing, or a word such as `true` or `off`.
    Switch,
    One,
    /// Every word up to the next option.
    Several,
}

/// These tune rocprofv3's own machinery or layout.
const WITHOUT_EFFECT: [(&str, Takes); 18] = [
    ("--disable-signal-handlers", Takes::Switch),
    ("--group-by-queue", Takes::Switch),
    ("--log-level", Takes::One),
    ("--minimum-output-data", Takes::One),
    ("--output-config", Takes::Switch),
    ("--perfetto-backend", Takes::One),
    ("--perfetto-buffer-fill-policy", Takes::One),
    ("--perfetto-buffer-size", Takes::One),
    ("--perfetto-shmem-size-hint", Takes::One),
    ("--process-sync", Takes::Switch),
    ("--readlink", Takes::Switch),
    ("--realpath", Takes::Switch),
    ("--sdk-soversion", Takes::One),
    ("--sdk-version", Takes::One),
    ("--summary-groups", Takes::Several),
    ("--summary-units", Takes::One),
    ("--suppress-marker-preload", Takes::Switch),
    ("-u", Takes::One),
];

/// rocprofv3's options that hsaprof lacks, and the nearest thing that it has. The first match
/// counts, and a final `*` stands for any ending.
#[rustfmt::skip]
const MISSING: &[(&[&str], &str)] = &[
    (&["--att", "--att-*", "--advanced-thread-trace", "--pc-sampling-*"],
     "The nearest is --pmc, which counts a kernel's instructions and waits; `hsaprof counters` lists the names"),
    (&["--spm", "--spm-*"], "The nearest is --pmc, which counts over each dispatch"),
    (&["--replay-mode", "--kernel-replay-*"], "--pmc runs the whole program once for each pass"),
    (&["--kokkos-trace"],
     "The nearest is --kernel-rename, with the ROCTx connector of Kokkos Tools in KOKKOS_TOOLS_LIBS"),
    (&["--ompt-trace"], "Offloaded kernels are always timed, and --hsa-trace shows the calls around them"),
    (&["--rocdecode-trace", "--rocjpeg-trace", "--rocshmem-trace", "--hipfile-trace"],
     "The nearest is --hip-runtime-trace, which shows the HIP calls that the library makes"),
    (&["--hip-graph-trace", "--hip-event-trace"], "The nearest is --hip-runtime-trace"),
    (&["--hsa-image-trace", "--hsa-finalizer-trace"], "The nearest is --hsa-trace"),
    (&["--kfd-*"], "The nearest are --memory-copy-trace and --memory-allocation-trace"),
    (&["-p", "--pid", "--attach", "--attach-*"],
     "Start the program under `hsaprof run --paused`, and record with `hsaprof ctl DIR resume`"),
    (&["-L", "--list-avail", "--list-metrics"], "`hsaprof counters` lists the counters"),
    (&["--profile-mpi-ranks"], "Put `hsaprof run` in front of only the ranks that you want"),
    (&["--mpi-world-*"], "Set RANK and WORLD_SIZE where the job launcher is not recognised"),
    (&["--selected-regions-ref-count"], "The nearest is --selected-regions"),
    (&["--preload"], "Set LD_PRELOAD, which is passed on"),
    (&["--rocm-root"], "Set ROCM_PATH, or name counter definitions with --defs"),
    (&["--doctor"], "Run `hsaprof doctor`"),
    (&["-v", "--version"], "Run `hsaprof --version`"),
];

/// Rewrites the words after `run` as clap takes them. The program's own words stay as they are.
pub fn translate(words: &[OsString], run: &Command) -> Result<Vec<OsString>> {
    let (mut translated, mut rest) = (Vec::new(), words);
    while let [word, after @ ..] = rest
        && is_option(word)
        && word != "--"
    {
        let text = word.to_string_lossy();
        let (name, attached) = split_value(&text, run);
        let own = find(run, &name);
        let ignored = WITHOUT_EFFECT.iter().find(|(other, _)| *other == name);
        let takes = own.map(takes).or(ignored.map(|&(_, takes)| takes));
        let is_stacks = own.is_some_and(|arg| arg.get_id() == "stacks");
        let count = match takes.unwrap_or(Takes::Switch) {
            _ if attached.is_some() => 0,
            _ if is_stacks => usize::from(starts_with_frames(after, run)),
            Takes::Nothing => 0,
            // The last word of all is the program, even if it is `true` or `yes`.
            Takes::Switch => usize::from(after.len() > 1 && truth(&after[0]).is_some()),
            Takes::One => usize::from(after.first().is_some_and(|value| value != "--")),
            Takes::Several => after.iter().take_while(|value| !is_option(value)).count(),
        };
        let values;
        (values, rest) = after.split_at(count);
        ensure!(
            takes != Some(Takes::Several) || values.is_empty() || !rest.is_empty(),
            "no program is left, since {name} takes every word up to the next option. Put -- before the program"
        );
        let attached = attached.map(OsString::from);
        let is_format = own.is_some_and(|arg| arg.get_id() == "output_format");
        if is_format && values.iter().chain(&attached).any(|value| value == "otf2") {
            bail!("rocprofv3's format otf2 is not in hsaprof. The nearest is -f pftrace");
        }
        if let Some(nearest) = nearest_to(&name).filter(|_| own.is_none()) {
            let is_off = values.first().or(attached.as_ref()).and_then(truth) == Some(false);
            ensure!(is_off, "rocprofv3's {name} is not in hsaprof. {nearest}");
            continue;
        }
        match (takes, values) {
            _ if ignored.is_some() => {}
            (_, [value]) if is_stacks || takes == Some(Takes::Switch) => {
                translated.push(format!("{text}={}", value.display()).into());
            }
            _ => translated.extend([word].into_iter().chain(values).cloned()),
        }
    }
    translated.extend_from_slice(rest);
    Ok(translated)
}

/// Whether the first word is a value of `--stacks`. `python` is the program, unless our own options
/// go on behind it up to a `--`.
fn starts_with_frames(words: &[OsString], run: &Command) -> bool {
    match words {
        [frames, _, ..] if frames == "all" || frames == "native" => true,
        [frames, next, ..] if frames == "python" => {
            let is_ours = || {
                is_option(next) && find(run, &split_value(&next.to_string_lossy(), run).0).is_some()
            };
            next == "--" || (is_ours() && words.iter().any(|word| word == "--"))
        }
        _ => false,
    }
}

fn is_option(word: &OsString) -> bool {
    word.len() > 1 && word.as_encoded_bytes().starts_with(b"-")
}

/// An option's name, and the value in the same word. Of a cluster of switches such as `-rS` it is
/// the last, or the first that takes a value.
fn split_value<'a>(word: &'a str, run: &Command) -> (String, Option<&'a str>) {
    if word.starts_with("--") {
        let parts = word.split_once('=');
        return parts.map_or((word.into(), None), |(name, value)| {
            (name.into(), Some(value))
        });
    }
    let mut letters = word[1..].chars();
    let mut name = String::new();
    while let Some(letter) = letters.next() {
        name = format!("-{letter}");
        let rest = letters.as_str();
        let is_switch = find(run, &name).is_some_and(is_switch);
        if !rest.is_empty() && (!is_switch || rest.starts_with('=')) {
            return (name, Some(rest.trim_start_matches('=')));
        }
    }
    (name, None)
}

fn find<'a>(run: &'a Command, name: &str) -> Option<&'a Arg> {
    run.get_arguments().find(|arg| {
        let longs = arg
            .get_all_aliases()
            .into_iter()
            .flatten()
            .chain(arg.get_long());
        let shorts = arg
            .get_all_short_aliases()
            .into_iter()
            .flatten()
            .chain(arg.get_short());
        let longs = longs.map(|long| format!("--{long}"));
        let mut spellings = longs.chain(shorts.map(|short| format!("-{short}")));
        spellings.any(|spelling| spelling == name)
    })
}

fn takes(arg: &Arg) -> Takes {
    if is_switch(arg) {
        Takes::Switch
    } else if !arg.get_action().takes_values() {
        Takes::Nothing
    } else if arg
        .get_num_args()
        .is_some_and(|count| count.max_values() > 1)
    {
        Takes::Several
    } else {
        Takes::One
    }
}

/// `None` unless `word` is a value of a switch.
fn truth(word: &OsString) -> Option<bool> {
    BoolishValueParser::new()
        .parse_ref(&Command::default(), None, word)
        .ok()
}

fn nearest_to(name: &str) -> Option<&'static str> {
    let matches = |pattern: &&str| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == *pattern,
    };
    let row = MISSING
        .iter()
        .find(|(patterns, _)| patterns.iter().any(matches));
    row.map(|&(_, nearest)| nearest)
}

#[cfg(test)]
mod tests {
    use clap::Args as _;

    use super::*;
    use crate::commands::run::Args;

    /// The words that clap gets, which it must accept, or the error.
    fn translated(line: &str) -> String {
        let run = Args::augment_args(Command::new("run")).no_binary_name(true);
        let words: Vec<OsString> = line.split(' ').map(Into::into).collect();
        match translate(&words, &run) {
            Ok(words) => {
                if let Err(error) = run.try_get_matches_from(&words) {
                    panic!("{line}: {error}");
                }
                words.join(" ".as_ref()).into_string().unwrap()
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_switch_takes_a_value_after_a_blank_but_never_the_program() {
        for (line, expected) in [
            ("--hip-trace true -- app", "--hip-trace=true -- app"),
            ("-s OFF --stats 1 app", "-s=OFF --stats=1 app"),
            ("-rS no -dout -- app", "-rS=no -dout -- app"),
            (
                "--hsa-core-trace on -D y app",
                "--hsa-core-trace=on -D=y app",
            ),
        ] {
            assert_eq!(translated(line), expected);
        }
        for line in [
            "--hip-trace true",
            "--hip-trace app on",
            "--sim true x",
            "-d on app --stats true -- --att",
            "--pmc A B -f CSV rocpd -- app --att --log-level x",
            "--hsa-core-trace --hsa-amd-trace -S -D app",
        ] {
            assert_eq!(translated(line), line);
        }
    }

    #[test]
    fn stacks_take_python_for_their_value_only_before_the_program() {
        for (line, expected) in [
            ("--stacks python -- app", "--stacks=python -- app"),
            (
                "--stacks python -d out -- app",
                "--stacks=python -d out -- app",
            ),
            ("--stacks native app", "--stacks=native app"),
        ] {
            assert_eq!(translated(line), expected);
        }
        for line in [
            "--stacks python a.py -- 1",
            "--stacks python -i a.py",
            "--stacks -- python a.py",
        ] {
            assert_eq!(translated(line), line);
        }
    }

    #[test]
    fn a_program_that_is_taken_for_a_value_is_pointed_out() {
        for line in ["--pmc SQ_WAVES ./app", "--sim -f csv ./app 1"] {
            assert!(
                translated(line).contains("Put -- before the program"),
                "{line}"
            );
        }
    }

    #[test]
    fn options_without_effect_go_with_their_values() {
        let line = "--kernel-trace --log-level info -u=usec --summary-groups A B --stats \
                    --disable-signal-handlers true --att=off --ompt-trace false -- app";
        assert_eq!(translated(line), "--kernel-trace --stats -- app");
    }

    #[test]
    fn a_missing_option_names_the_nearest_one() {
        for (line, name, nearest) in [
            ("--att -- app", "--att", "--pmc"),
            (
                "--stats --att-target-cu 1 -- app",
                "--att-target-cu",
                "--pmc",
            ),
            ("--ompt-trace true app", "--ompt-trace", "--hsa-trace"),
            ("--kokkos-trace -- app", "--kokkos-trace", "--kernel-rename"),
            ("--attach=12", "--attach", "Start the program"),
            ("-L", "-L", "hsaprof counters"),
            ("-f csv otf2 -- app", "otf2", "pftrace"),
        ] {
            let error = translated(line);
            let lack = format!("{name} is not in hsaprof");
            assert!(error.contains(&lack) && error.contains(nearest), "{error}");
        }
    }
}
