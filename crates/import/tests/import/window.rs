//! Time windows.

use hsaprof_export::Format;
use hsaprof_import::{Bound, Inputs, Runs, Window};
use hsaprof_model::{Context, Recording, Result};

use crate::loaded::kernel_names;
use crate::sample::{process, save};

fn cut(processes: &[Recording], window: &Window, context: &Context) -> Result<Vec<Recording>> {
    let directory = tempfile::tempdir().unwrap();
    let files = save(processes, Format::Rocpd, directory.path());
    let (mut inputs, mut kept) = (Inputs::open(&files, Runs::Newest, context)?, Vec::new());
    inputs.select(window)?;
    inputs.stream(&mut kept).map(|()| kept)
}

/// Of kernels that run from 1020, 1120 and 1220 for 50 ns, in a trace from 1000 to 1270 that has a
/// mark at 1015. If there are none, the warnings.
fn kept(start: Option<&str>, end: Option<&str>, keep_overlapping: bool) -> Result<String, String> {
    let bound = |text: &str| text.parse().unwrap_or(Bound::Marker(text.into()));
    let window = Window {
        start: start.map(bound),
        end: end.map(bound),
        keep_overlapping,
    };
    let context = Context::default();
    let trace = cut(&[process(7, 1000, &["a", "b", "c"])], &window, &context)
        .map_err(|error| error.to_string())?;
    for dispatch in trace[0].dispatches() {
        assert_eq!(dispatch.counters[0].value, dispatch.id as f64 + 0.5);
    }
    Ok(kernel_names(&trace).concat() + &context.take_warnings().concat())
}

#[test]
fn records_are_kept_if_wholly_inside_or_else_if_they_touch() {
    assert_eq!(kept(Some("1120"), Some("1170"), false).unwrap(), "b");
    assert_eq!(kept(Some("1070"), Some("1220"), false).unwrap(), "b");
    assert_eq!(kept(Some("1070"), Some("1220"), true).unwrap(), "abc");
    assert_eq!(kept(Some("40%"), Some("100%"), false).unwrap(), "bc");
    assert_eq!(kept(None, Some("1.1e3"), false).unwrap(), "a");
    assert!(
        kept(Some("1"), Some("2"), true)
            .unwrap()
            .starts_with("the window from 1 to 2 holds nothing; the trace runs from 1000")
    );
}

#[test]
fn a_marker_gives_a_bound_and_a_call_does_not() {
    assert_eq!(kept(Some("begin"), None, false).unwrap(), "abc");
    assert_eq!(kept(None, Some("begin"), true).unwrap(), "");
    assert!(
        kept(Some("hipLaunchKernel"), None, false)
            .unwrap_err()
            .contains("no marker has")
    );

    let window = Window {
        start: Some(Bound::Marker("begin".into())),
        ..Window::default()
    };
    let two = [7, 8].map(|pid| process(pid, 1000, &["a"]));
    let error = cut(&two, &window, &Context::default()).unwrap_err();
    assert!(error.to_string().starts_with("2 markers have the text"));
}

#[test]
fn a_window_that_makes_no_sense_is_refused() {
    let error = kept(None, Some("500"), false).unwrap_err();
    assert!(
        error.contains("the trace runs from 1000 to 1270 ns"),
        "{error}"
    );
    for text in ["101%", "-1", "nan", "5 fortnights", ""] {
        assert!(text.parse::<Bound>().is_err(), "{text}");
    }
}
