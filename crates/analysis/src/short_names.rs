//! Kernel names that are short enough to read, and still tell the kernels of one trace apart.
//!
//! A name is cut down to its function, and for a long template also the operation that it applies.
//! Names that then collide each get the words at which they first differ.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::words::cut;

const LONGEST_STEM: usize = 56;
/// Of a name that is no function, such as the text of a range.
const LONGEST_OTHER_NAME: usize = 80;
const LONGEST_ARGUMENTS: usize = 28;
const LONGEST_WORD: usize = 36;
/// Beyond this many added words, a number tells the rest apart.
const MOST_WORDS: usize = 4;

/// Words of C++, PyTorch and rocPRIM that say nothing of what a kernel does.
const PLUMBING: &str = "bool char short int long unsigned signed float double void const true false \
    lambda operator auto array Array tuple pair BFloat16 Half half _Float16 complex OpaqueType \
    gpu_kernel_impl gpu_kernel_impl_nocast TensorIterator TensorIteratorBase BinaryFunctor \
    AUnaryFunctor BUnaryFunctor ReduceOp func_wrapper_t TensorListMetadata empty_type target_arch \
    TensorListScalarListMetadata lookback_scan_determinism distribution_nullary_kernel";

/// The names of the kernels before and after a gap, as indices. `None` is a copy.
pub(crate) type GapPlace = [Option<u32>; 2];

/// The short names of the kernel table, by index.
pub(crate) struct KernelNames(Vec<String>);

impl KernelNames {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        Self(short_names(&names.collect::<Vec<_>>()))
    }

    pub fn short(&self, kernel: u32) -> &str {
        &self.0[kernel as usize]
    }

    pub fn between(&self, place: GapPlace) -> String {
        let [before, after] = place.map(|work| work.map_or("a copy", |kernel| self.short(kernel)));
        match place {
            [None, None] => "between two copies".into(),
            [a, b] if a == b => format!("between two runs of {before}"),
            _ => format!("between {before} and {after}"),
        }
    }
}

/// One for each of `names`, which must be distinct. So are the results.
pub fn short_names(names: &[impl AsRef<str>]) -> Vec<String> {
    let mut parts: Vec<_> = names.iter().map(|name| Parts::of(name.as_ref())).collect();
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for part in &mut parts {
        alike.entry(part.text()).or_default().push(part);
    }
    alike
        .into_values()
        .for_each(|group| tell_apart(group, MOST_WORDS));

    let texts: Vec<_> = parts.iter().map(Parts::text).collect();
    let mut taken: FxHashSet<_> = texts.iter().cloned().collect();
    let mut uses = BTreeMap::<&str, u32>::new();
    let number = |text: &'_ String, count: &mut u32, taken: &mut FxHashSet<String>| loop {
        *count += 1;
        let numbered = format!("{text} #{count}");
        match *count {
            1 => return text.clone(),
            _ if taken.insert(numbered.clone()) => return numbered,
            _ => {}
        }
    };
    texts
        .iter()
        .map(|text| number(text, uses.entry(text).or_default(), &mut taken))
        .collect()
}

pub(crate) fn without_parameters(name: &str) -> &str {
    split_brackets(name, '(', ')').map_or(name, |(rest, _)| rest)
}

struct Parts<'a> {
    stem: String,
    /// Whether the added words are among template arguments that are not shown.
    is_template: bool,
    shown: Vec<&'a str>,
    /// What could be shown, in the order in which it is tried.
    words: std::vec::IntoIter<&'a str>,
}

impl<'a> Parts<'a> {
    fn of(name: &'a str) -> Self {
        let Some((scope, function, arguments, parameters)) = split_function(name) else {
            return Self::plain(cut(name, LONGEST_OTHER_NAME), Vec::new());
        };
        if arguments.is_empty() && function.len() > LONGEST_STEM {
            return Self::underscored(function);
        }
        let words = [arguments, parameters].into_iter().flat_map(words_of);
        let words: Vec<_> = words
            .chain(scope.rsplit([':', ' ']).filter(|part| is_word(part)))
            .collect();
        let (function, brief) = (cut(function, LONGEST_STEM), unqualified(arguments));
        if brief.len() <= LONGEST_ARGUMENTS {
            return Self::plain(function + &brief, words);
        }
        let is_telling = |word: &&str| {
            word.starts_with(|first: char| !first.is_ascii_digit())
                && !word.ends_with("_config")
                && !PLUMBING.split(' ').any(|plumbing| plumbing == *word)
        };
        Self {
            is_template: true,
            shown: words_of(arguments).find(is_telling).into_iter().collect(),
            ..Self::plain(function, words)
        }
    }

    fn plain(stem: String, words: Vec<&'a str>) -> Self {
        Self {
            stem,
            is_template: false,
            shown: Vec::new(),
            words: words.into_iter(),
        }
    }

    /// Of Tensile's hundred parameters, people go by the layout, the types and the macro tile.
    fn underscored(name: &'a str) -> Self {
        let words: Vec<_> = name.split('_').collect();
        let tile = words.iter().find(|word| word.starts_with("MT"));
        let stem = match (&words[..], tile) {
            (["Cijk", a, b, types, ..], Some(tile)) => &format!("Cijk_{a}_{b}_{types}_{tile}"),
            _ => name,
        };
        Self::plain(cut(stem, LONGEST_STEM), words)
    }

    fn text(&self) -> String {
        let words: Vec<_> = self
            .shown
            .iter()
            .map(|word| cut(word, LONGEST_WORD))
            .collect();
        match (self.is_template, words.join(", ")) {
            (true, words) if words.is_empty() => format!("{}<…>", self.stem),
            (true, words) => format!("{}<{words}>", self.stem),
            (false, words) if words.is_empty() => self.stem.clone(),
            (false, words) => format!("{} ({words})", self.stem),
        }
    }
}

fn tell_apart(mut group: Vec<&mut Parts>, room: usize) {
    while group.len() > 1 && room > 0 {
        let words: Vec<_> = group.iter_mut().map(|part| part.words.next()).collect();
        if words.iter().all(Option::is_none) {
            return;
        }
        if words.iter().any(|word| *word != words[0]) {
            let mut branches = BTreeMap::<_, Vec<_>>::new();
            for (part, word) in group.into_iter().zip(words) {
                part.shown.extend(word);
                branches.entry(word).or_default().push(part);
            }
            return branches
                .into_values()
                .for_each(|branch| tell_apart(branch, room - 1));
        }
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_in_word)
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$' | '.' | '#')
}

/// `void a::f<int>(int*)` gives `void a::`, `f`, `<int>` and `(int*)`. `None` if it is not C++.
pub(crate) fn split_function(name: &str) -> Option<(&str, &str, &str, &str)> {
    let (rest, parameters) = split_brackets(name, '(', ')')?;
    let (rest, arguments) = split_brackets(rest, '<', '>')?;
    let scope = rest.trim_end_matches(is_in_word);
    let is_function = scope.is_empty() || scope.ends_with("::") || scope == "void ";
    (is_function && scope.len() < rest.len())
        .then(|| (scope, &rest[scope.len()..], arguments, parameters))
}

/// Splits off the brackets that `text` ends with, if it does. `None` if they do not open.
fn split_brackets(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    if !text.ends_with(close) {
        return Some((text, ""));
    }
    let mut depth = 0;
    let start = text.rfind(|character| {
        depth += i64::from(character == close) - i64::from(character == open);
        depth == 0
    })?;
    Some(text.split_at(start))
}

/// Each piece of `text` that is a word or the rest up to one, without the namespaces.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start_matches("(anonymous namespace)::");
            if let Some(length) = enumerator_length(rest) {
                let enumerator;
                (enumerator, rest) = rest.split_at(length);
                return Some(enumerator);
            }
            let length = match rest.chars().next()? {
                first if is_in_word(first) => rest.find(|character| !is_in_word(character)),
                other => Some(other.len_utf8()),
            };
            let piece;
            (piece, rest) = rest.split_at(length.unwrap_or(rest.len()));
            match rest.strip_prefix("::") {
                Some(after) if is_word(piece) => rest = after,
                _ => return Some(piece),
            }
        }
    })
}

/// Of a value of an enum at the start of `text`, such as `(ggml_type)12`. Neither half says anything alone.
fn enumerator_length(text: &str) -> Option<usize> {
    let rest = text.strip_prefix('(')?;
    let value = rest.trim_start_matches(is_in_word).strip_prefix(')')?;
    let after = value.trim_start_matches(|character: char| character.is_ascii_digit());
    (after.len() < value.len()).then_some(text.len() - after.len())
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    // The number of a lambda means nothing to a reader.
    let is_telling = |piece: &&str| is_word(piece) && !piece.starts_with('#');
    pieces(text).filter(move |piece| is_telling(piece) || enumerator_length(piece).is_some())
}

fn unqualified(text: &str) -> String {
    pieces(text).collect::<String>().replace(" >", ">")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_name_keeps_its_function_and_what_that_applies() {
        let cases = [
            ("blur(int const*, int*)", "blur"),
            ("aiter::fmha_fwd_hd128_bf16", "fmha_fwd_hd128_bf16"),
            ("void attend<128>(globals<128>)", "attend<128>"),
            ("void a::(anonymous namespace)::f<b::T>(int)", "f<T>"),
            (
                "void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<float, \
                 float, float, at::native::binary_internal::MulFunctor<float> >, std::array<char*, \
                 3ul> >(int, std::array<char*, 3ul>)",
                "vectorized_elementwise_kernel<MulFunctor>",
            ),
            (
                "void rocprim::detail::scan_kernel<true, rocprim::detail::wrapped_scan_config<\
                 rocprim::default_config, long>, long*, rocprim::plus<long> >(long*)",
                "scan_kernel<plus>",
            ),
            (
                "Cijk_Ailk_Bljk_BBS_BH_Bias_HA_S_SAV_UserArgs_MT64x32x256_MI16x16x1_SN_LDSB1",
                "Cijk_Ailk_Bljk_BBS_MT64x32x256",
            ),
            (
                "void mul_mat_vec_q<(ggml_type)12, 1, false, false, true>(void const*)",
                "mul_mat_vec_q<(ggml_type)12>",
            ),
            ("</script><!--", "</script><!--"),
            ("step 3 (warm)", "step 3 (warm)"),
            ("<name lost>", "<name lost>"),
        ];
        for (name, short) in cases {
            assert_eq!(short_names(&[name]), [short]);
        }
    }

    #[test]
    fn names_that_collide_show_where_they_differ() {
        let fill = |width, kind| {
            format!("void at::each<{width}, at::Fill<{kind}>, std::array<char*, 1ul>, long>(int)")
        };
        let tensile = |end| format!("Cijk_A_B_S_MT8x8_{}{end}", "X1_".repeat(30));
        let names = [
            fill(4, "float"),
            fill(4, "long"),
            fill(8, "float"),
            "f(int*)".into(),
            "f(float*)".into(),
            "a::g()".into(),
            "b::g()".into(),
            tensile("GSU1"),
            tensile("GSU4"),
            "h(int*)".into(),
            "h(int&)".into(),
        ];
        let expected = [
            "each<Fill, 4, float>",
            "each<Fill, 4, long>",
            "each<Fill, 8>",
            "f (int)",
            "f (float)",
            "g (a)",
            "g (b)",
            "Cijk_A_B_S_MT8x8 (GSU1)",
            "Cijk_A_B_S_MT8x8 (GSU4)",
            "h",
            "h #2",
        ];
        assert_eq!(short_names(&names), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_names_stay_short_and_distinct(
            names in prop::collection::btree_set("(f|é|x{70}|::|[<>(),_ ]| #2){0,9}", 0..40),
        ) {
            let short = short_names(&names.iter().collect::<Vec<_>>());
            prop_assert_eq!(short.iter().collect::<FxHashSet<_>>().len(), names.len());
            prop_assert!(short.iter().all(|name| name.chars().count() < 260));
        }
    }
}
