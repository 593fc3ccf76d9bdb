//! Finds a run that stalled. Left in, it would pass for noise so large that it hides any change.
//!
//! Trimming every side would do too, but with five runs it costs half of the degrees of freedom.

use super::estimate::{Spread, mean, squares};

/// The chance that the noise of the other runs puts a run so far out.
const RISK: f64 = 1e-4;
/// As a logarithm. A run that is nearer hides nothing that matters.
const LEAST_DISTANCE: f64 = 0.05;

/// At most one run of each side, by the logarithms of the times. `least` is a variance.
pub(super) fn find(logs: &[Vec<f64>; 2], least: f64) -> [Option<usize>; 2] {
    let [base, new] = logs.each_ref().map(|side| {
        let mean = mean(side);
        let distance = |&at: &usize| (side[at] - mean).abs();
        let farthest = (0..side.len()).max_by(|a, b| distance(a).total_cmp(&distance(b)));
        let runs = side.len() as f64;
        // Its distance from the others' mean is larger than that from the mean of all.
        farthest.filter(|at| runs >= 3.0 && distance(at) * runs / (runs - 1.0) > LEAST_DISTANCE)
    });
    let are_far = |suspects: &[Option<usize>; 2]| {
        let rest = [0, 1].map(|side| without(&logs[side], suspects[side]));
        let freedom = (rest[0].len() + rest[1].len() - 2) as f64;
        let pooled = (squares(&rest[0]) + squares(&rest[1])) / freedom;
        let is_far = |side: usize, at: usize| {
            let (rest, runs) = (&rest[side], rest[side].len() as f64);
            let variance = pooled.max(squares(rest) / (runs - 1.0)).max(least);
            let error = (variance * (1.0 + 1.0 / runs)).sqrt();
            let distance = (logs[side][at] - mean(rest)).abs();
            2.0 * (Spread { error, freedom }).chance_above(distance) < RISK
        };
        (0..2).all(|side| suspects[side].is_none_or(|at| is_far(side, at)))
    };
    // One on each side would hide each other, so they are tried together first.
    let choices = [[base, new], [base, None], [None, new]].into_iter();
    choices
        .filter(|suspects| *suspects != [None; 2])
        .find(are_far)
        .unwrap_or_default()
}

pub(super) fn without<T: Copy>(runs: &[T], outlier: Option<usize>) -> Vec<T> {
    let kept = (0..runs.len()).filter(|&at| Some(at) != outlier);
    kept.map(|at| runs[at]).collect()
}
