//! The expected values are from SciPy 1.17.1, by the functions named.

use super::*;

#[track_caller]
fn assert_close(ours: f64, theirs: f64) {
    assert!((ours / theirs - 1.0).abs() < 1e-6, "{ours} is not {theirs}");
}

fn typical(durations: &[u64]) -> Option<Typical> {
    Typical::of(&durations.iter().copied().collect())
}

fn runs(durations: &[u64]) -> Vec<Typical> {
    durations.iter().flat_map(|&ns| typical(&[ns])).collect()
}

/// `stats.t.sf` and `stats.t.isf`.
#[test]
fn the_t_distribution_is_right_far_into_its_tails() {
    for (freedom, t, above) in [
        (1.0, 0.5, 3.524163823e-01),
        (1.0, 300.0, 1.061029024e-03),
        (2.0, 4.3, 2.502857706e-02),
        (4.0, 0.0, 5.000000000e-01),
        (4.0, 11.0, 1.940856692e-04),
        (8.0, -1.5, 9.139983540e-01),
        (8.0, 2.306, 2.500016138e-02),
        (8.0, 40.0, 8.392859440e-11),
        (12.7, 3.0, 5.235376601e-03),
        (208.0, 6.0, 4.322324751e-09),
        (1000.0, 1.96, 2.513659248e-02),
        (1000.0, 9.0, 5.564538586e-19),
    ] {
        let spread = Spread {
            error: 2.0,
            freedom,
        };
        assert_close(spread.chance_above(2.0 * t), above);
    }
    for (freedom, chance, t) in [
        (1.0, 5e-02, 1.270620474e+01),
        (1.0, 1e-04, 6.366197671e+03),
        (2.0, 5e-02, 4.302652730e+00),
        (4.0, 5e-02, 2.776445105e+00),
        (4.0, 1e-06, 4.945863676e+01),
        (8.0, 5e-02, 2.306004135e+00),
        (8.0, 4e-04, 5.811257854e+00),
        (12.7, 1e-02, 3.024153930e+00),
        (208.0, 5e-02, 1.971434659e+00),
        (1000.0, 5e-02, 1.962339081e+00),
        (1000.0, 1e-05, 4.439926469e+00),
    ] {
        assert_close(
            Spread {
                error: 2.0,
                freedom,
            }
            .margin(chance),
            2.0 * t,
        );
    }
}

/// `stats.ttest_ind` on the logarithms, and its `confidence_interval`.
#[test]
fn the_test_and_the_interval_are_students() {
    for (base, new, p_value, low, high) in [
        (
            &[341440, 376160, 378720, 366880, 361760][..],
            &[380480, 394960, 419200, 365280, 401520][..],
            4.309191965e-02,
            2.844180065e-03,
            1.405511168e-01,
        ),
        (
            &[341440, 376160, 378720, 366880, 361760][..],
            &[420000][..],
            3.561525939e-02,
            1.542827114e-02,
            2.666813409e-01,
        ),
        (
            &[341440, 376160, 378720][..],
            &[300000, 310000, 305000][..],
            6.658261704e-03,
            -2.763411279e-01,
            -8.320363868e-02,
        ),
        (
            &[341440, 376160, 378720, 366880, 361760][..],
            &[380000, 381000][..],
            2.296799658e-01,
            -3.719076961e-02,
            1.217615869e-01,
        ),
    ] {
        let estimate = Estimate::new(&runs(base), &runs(new), Noise::AssumedIfFew(0.05)).unwrap();
        let (change, spread) = (estimate.change(), estimate.spread.unwrap());
        assert_close(2.0 * spread.chance_above(change.abs()), p_value);
        assert_close(change - spread.margin(0.05), low);
        assert_close(change + spread.margin(0.05), high);
    }
}

/// `stats.ttest_ind` with `equal_var=False`.
#[test]
fn a_small_and_noisy_side_gets_welchs_error() {
    let (base, new) = (
        runs(&[100000, 101000, 99500, 100200, 100100, 99900]),
        runs(&[104000, 125000]),
    );
    let estimate = Estimate::new(&base, &new, Noise::AssumedIfFew(0.05)).unwrap();
    assert_close(
        estimate.change() / estimate.spread.unwrap().error,
        1.413582509e+00,
    );
}

/// `stats.trim_mean`, and `stats.ttest_ind` with `trim=0.1` against the same calls 100 ns longer.
#[test]
fn a_typical_call_is_the_trimmed_mean_with_yuens_error() {
    let trimmed = typical(&[
        7612, 5599, 5600, 5760, 15680, 5761, 5920, 5600, 13760, 5700, 5650, 5810, 5633, 5599, 9100,
        5720, 5690, 5800, 5745, 5610, 5905, 5660, 5777,
    ])
    .unwrap();
    assert_close(trimmed.ns, 6.002789474e+03);
    assert_close(
        100.0 / trimmed.ns / (2.0 * trimmed.variance).sqrt(),
        2.315780369e-01,
    );

    assert_close(typical(&[900, 10, 14]).unwrap().ns, 308.0);
    assert!(typical(&[]).is_none() && typical(&[0, 0]).is_none());
}

/// SciPy has no such function, so these follow from the definition.
#[test]
fn holms_adjustment_never_reorders_and_stops_at_1() {
    let ours = adjusted(&[0.04, 0.001, 0.7, 0.03, 0.6]);
    for (ours, expected) in ours.into_iter().zip([0.12, 0.005, 1.0, 0.12, 1.0]) {
        assert_close(ours, expected);
    }
}
