//! Pairs a kernel that is gone with a new one, where only its parameters or template arguments changed.

use std::collections::{BTreeMap, BTreeSet};

use crate::short_names::split_function;

/// Longer template arguments are a library's, where they choose the operation: one such function
/// both adds and multiplies.
const LONGEST_PLAIN_ARGUMENTS: usize = 32;

#[derive(Clone, Copy)]
struct Signature<'a> {
    name: &'a str,
    /// With its scope.
    function: (&'a str, &'a str),
    arguments: &'a str,
}

impl<'a> Signature<'a> {
    fn of(name: &'a str) -> Option<Self> {
        let (scope, function, arguments, _) = split_function(name)?;
        Some(Self {
            name,
            // Only a template's name has a return type.
            function: (scope.trim_start_matches("void "), function),
            arguments,
        })
    }

    /// The words of the template arguments, without numbers and booleans.
    fn types(&self) -> Vec<&'a str> {
        let is_type = |word: &&str| {
            word.starts_with(|first: char| !first.is_ascii_digit())
                && !matches!(*word, "true" | "false")
        };
        self.arguments
            .split(|character: char| !character.is_alphanumeric() && character != '_')
            .filter(is_type)
            .collect()
    }
}

/// For each new name that has a partner, its name in the base.
pub(super) fn pairs<'a>(
    base: &BTreeSet<&'a str>,
    new: &BTreeSet<&'a str>,
) -> BTreeMap<&'a str, &'a str> {
    let mut instances = BTreeMap::<_, usize>::new();
    for signature in base.union(new).filter_map(|name| Signature::of(name)) {
        *instances.entry(signature.function).or_default() += 1;
    }
    let mut unpaired = [base.difference(new), new.difference(base)]
        .map(|names| names.filter_map(|name| Signature::of(name)).collect());

    // From the closest likeness to the loosest.
    let mut pairs = take_pairs(&mut unpaired, |kernel| (kernel.function, kernel.arguments));
    pairs.extend(take_pairs(&mut unpaired, |kernel| {
        (kernel.function, kernel.types())
    }));
    let is_plain = |kernel: &Signature| {
        instances[&kernel.function] == 2 || kernel.arguments.len() <= LONGEST_PLAIN_ARGUMENTS
    };
    let by_function = take_pairs(&mut unpaired, |kernel| kernel.function);
    pairs.extend(by_function.iter().filter(|pair| pair.iter().all(is_plain)));
    pairs
        .iter()
        .map(|[base, new]| (new.name, base.name))
        .collect()
}

/// Removes and returns the kernels whose key each side has exactly once.
fn take_pairs<'a, K: Ord>(
    sides: &mut [Vec<Signature<'a>>; 2],
    key: impl Fn(&Signature<'a>) -> K,
) -> Vec<[Signature<'a>; 2]> {
    let mut groups = BTreeMap::<K, [Vec<Signature>; 2]>::new();
    for (side, kernels) in sides.iter_mut().enumerate() {
        for kernel in kernels.drain(..) {
            groups.entry(key(&kernel)).or_default()[side].push(kernel);
        }
    }
    let mut pairs = Vec::new();
    for [base, new] in groups.into_values() {
        if let ([base], [new]) = (&base[..], &new[..]) {
            pairs.push([*base, *new]);
        } else {
            sides[0].extend(base);
            sides[1].extend(new);
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lists are separated by `;`, and so are the results.
    fn paired(base: &str, new: &str) -> String {
        let pairs = pairs(&base.split(';').collect(), &new.split(';').collect());
        let pairs = pairs.iter().map(|(new, base)| format!("{base}={new}"));
        pairs.collect::<Vec<_>>().join(";")
    }

    #[test]
    fn a_changed_signature_is_paired() {
        for (base, new) in [
            ("f(float*)", "f(float*, int)"),
            ("f(int)", "void f<4>(int)"),
            ("void a::f<64>(int)", "void a::f<128>(long)"),
            ("void f<float>(float*)", "void f<double>(double*)"),
        ] {
            assert_eq!(paired(base, new), format!("{base}={new}"));
        }
        assert_eq!(
            paired("f<1>(int);f<2>(int)", "f<1>();f<2>()"),
            "f<1>(int)=f<1>();f<2>(int)=f<2>()"
        );
        assert_eq!(
            paired("f<a, 4>();f<b, 4>()", "f<a, 8>();f<b, 8>()"),
            "f<a, 4>()=f<a, 8>();f<b, 4>()=f<b, 8>()"
        );
        assert_eq!(paired("f<a>();f<b>()", "f<a>();f<c>()"), "f<b>()=f<c>()");
    }

    #[test]
    fn a_guess_is_not_made() {
        let each =
            |operation| format!("void each<4, at::{operation}<float>, std::array<char*, 3>>()");
        let [fill, add, multiply] = ["Fill", "Add", "Multiply"].map(each);
        for (base, new) in [
            ("f<1>();f<2>()", "f<3>()"),
            ("f<1>()", "f<2>();f<3>()"),
            ("f(int)", "f(int);f(long)"),
            ("a::f()", "b::f()"),
            ("gemm", "gemm_v2"),
            (&format!("{fill};{add}"), &format!("{fill};{multiply}")),
        ] {
            assert_eq!(paired(base, new), "", "{base} and {new}");
        }
    }
}
