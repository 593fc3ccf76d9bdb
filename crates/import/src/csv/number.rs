//! Numbers as profilers write them, and as spreadsheets write them back.

/// What the file uses as its decimal mark.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Decimal {
    Known(u8),
    /// No number has shown it yet, and the delimiter suggests this one.
    Likely(u8),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Problem {
    NotANumber,
    NotWhole,
    Rounded,
    Ambiguous,
}

impl Problem {
    pub fn explain(self) -> &'static str {
        match self {
            Self::NotANumber => "is not a number",
            Self::NotWhole => "is not a whole number from 0 to 2^64 - 1",
            Self::Rounded => {
                "was rounded, probably by a spreadsheet, and its digits are lost; use the \
                 profiler's own file"
            }
            Self::Ambiguous => {
                "may have a decimal mark or a thousands separator; save the file without \
                 thousands separators"
            }
        }
    }
}

/// Spreadsheets turn to exponents from here on. Below it, somebody meant a round number.
const SHOWN_IN_FULL_BELOW: u64 = 100_000_000_000;

impl Decimal {
    pub fn suggested_by(delimiter: u8) -> Self {
        Self::Likely(if delimiter == b';' { b',' } else { b'.' })
    }

    /// The mark that `field` proves, if it is a number that can be read in only one way.
    pub fn shown_by(field: &[u8]) -> Option<Self> {
        if !field.iter().any(|byte| b".,".contains(byte)) {
            return None;
        }
        let fits = |mark| plain(field, mark).is_some();
        match (fits(b'.'), fits(b',')) {
            (true, false) => Some(Self::Known(b'.')),
            (false, true) => Some(Self::Known(b',')),
            _ => None,
        }
    }
}

/// The one rule for marks: a number that can be read in only one way is read so. One such as
/// `1,234` follows the file's mark where a number has shown that, is a fraction where it has the mark
/// that the delimiter suggests, and is refused otherwise. Gives it with a point and no separators.
fn with_point(field: &[u8], decimal: Decimal) -> Result<String, Problem> {
    let (Decimal::Known(mark) | Decimal::Likely(mark)) = decimal;
    let other = if mark == b'.' { b',' } else { b'.' };
    let is_settled = decimal == Decimal::Known(mark) || !field.contains(&other);
    match (plain(field, mark), plain(field, other)) {
        (Some(_), Some(_)) if !is_settled => Err(Problem::Ambiguous),
        (usual, unusual) => usual.or(unusual).ok_or(Problem::NotANumber),
    }
}

/// `field` without thousands separators and with a decimal point, if it is a number whose decimal
/// mark is `mark`.
fn plain(field: &[u8], mark: u8) -> Option<String> {
    let text = String::from_utf8_lossy(field);
    let (mark, other) = if mark == b'.' { ('.', ',') } else { (',', '.') };
    let text = text.trim();
    let (sign, text) = text.split_at(usize::from(text.starts_with(['-', '+'])));
    let (whole, rest) = text.split_at(text.find([mark, 'e', 'E']).unwrap_or(text.len()));
    let separators = [other, ' ', '\'', '\u{2019}', '\u{a0}', '\u{202f}'];
    let groups: Vec<_> = whole.split(separators).collect();
    if let [first, others @ ..] = &groups[..]
        && !others.is_empty()
        && (!(1..=3).contains(&first.len())
            || first.starts_with('0')
            || rest.contains(['e', 'E'])
            || others.iter().any(|group| group.len() != 3))
    {
        return None;
    }
    let number = [sign, &groups.concat(), &rest.replacen(mark, ".", 1)].concat();
    number.parse::<f64>().is_ok().then_some(number)
}

/// Digits and nothing else.
#[inline]
pub(super) fn digits(field: &[u8]) -> Option<u64> {
    if !(1..=19).contains(&field.len()) {
        // Only so many can overflow.
        return str::from_utf8(field).ok()?.parse().ok();
    }
    // Timestamps are most of the digits of a trace, so eight digits are converted at a time.
    let (words, rest) = field.as_chunks::<8>();
    let value = words.iter().try_fold(0, |value, &word| {
        Some(value * 100_000_000 + eight_digits(word)?)
    })?;
    rest.iter().try_fold(value, |value, byte| {
        let digit = byte.wrapping_sub(b'0');
        (digit < 10).then(|| value * 10 + u64::from(digit))
    })
}

/// Joins neighbouring digits into pairs, those into fours, and those into one number.
#[inline]
fn eight_digits(word: [u8; 8]) -> Option<u64> {
    const ONES: u64 = u64::MAX / 0xff;
    let digits = u64::from_le_bytes(word) ^ (ONES * u64::from(b'0'));
    if (digits | digits.wrapping_add(ONES * 6)) & (ONES * 0xf0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff)
}

#[cold]
pub(super) fn integer(field: &[u8], decimal: Decimal) -> Result<u64, Problem> {
    if let Some(hex) = field.strip_prefix(b"0x").or(field.strip_prefix(b"0X")) {
        let hex = String::from_utf8_lossy(hex);
        return u64::from_str_radix(&hex, 16).map_err(|_| Problem::NotANumber);
    }
    whole(&with_point(field, decimal)?)
}

/// Exact, where a detour through `f64` would lose the last digits of a timestamp.
fn whole(text: &str) -> Result<u64, Problem> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (before, after) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent: i16 = exponent.parse().map_err(|_| Problem::NotWhole)?;
    let all: u128 = [before, after]
        .concat()
        .parse()
        .map_err(|_| Problem::NotWhole)?;
    let shift = i64::from(exponent) - after.len() as i64;
    let scale = u32::try_from(shift.abs()).ok();
    let scale = scale
        .and_then(|scale| 10_u128.checked_pow(scale))
        .ok_or(Problem::NotWhole)?;
    let value = match shift {
        1.. => all.checked_mul(scale),
        _ => all.is_multiple_of(scale).then(|| all / scale),
    };
    match value.and_then(|value| u64::try_from(value).ok()) {
        Some(SHOWN_IN_FULL_BELOW..) if shift > 0 => Err(Problem::Rounded),
        value => value.ok_or(Problem::NotWhole),
    }
}

#[inline]
pub(super) fn real(field: &[u8], decimal: Decimal) -> Result<f64, Problem> {
    let (Decimal::Known(mark) | Decimal::Likely(mark)) = decimal;
    if mark == b'.'
        && let Ok(value) = fast_float2::parse(field)
    {
        return Ok(value);
    }
    with_point(field, decimal)?
        .parse()
        .map_err(|_| Problem::NotANumber)
}

/// Whether this is how a spreadsheet shortens a long number. Profilers write a small `e`.
pub(super) fn is_shortened(field: &[u8], value: f64) -> bool {
    value.abs() >= SHOWN_IN_FULL_BELOW as f64 && field.contains(&b'E')
}

#[cfg(test)]
mod tests {
    use super::Decimal::{Known, Likely};
    use super::Problem::*;
    use super::*;

    #[test]
    fn digits_are_taken_at_any_place_and_nothing_else_is() {
        for (place, byte) in (0..19).flat_map(|place| (0..=255).map(move |byte| (place, byte))) {
            let mut field = *b"9876543210987654321";
            field[place] = byte;
            let expected = byte
                .is_ascii_digit()
                .then(|| str::from_utf8(&field).unwrap().parse().unwrap());
            assert_eq!(digits(&field), expected, "{}", field.escape_ascii());
        }
    }

    #[test]
    fn whole_numbers_are_exact_or_refused() {
        for (text, decimal, expected) in [
            ("18446744073709551615", Likely(b'.'), Ok(u64::MAX)),
            ("18446744073709551616", Likely(b'.'), Err(NotWhole)),
            ("9007199254740993.0", Likely(b'.'), Ok((1 << 53) + 1)),
            ("0x7fAB", Likely(b'.'), Ok(0x7fab)),
            ("1,048,576", Likely(b'.'), Ok(1 << 20)),
            ("1.048.576", Likely(b','), Ok(1 << 20)),
            ("1\u{a0}024,00", Likely(b','), Ok(1024)),
            ("1.024", Likely(b','), Err(Ambiguous)),
            ("1.024", Likely(b'.'), Err(NotWhole)),
            ("1.000", Likely(b','), Err(Ambiguous)),
            ("1.000", Known(b','), Ok(1000)),
            ("1.024E+03", Likely(b'.'), Ok(1024)),
            ("1E+06", Likely(b'.'), Ok(1_000_000)),
            ("1.07E+15", Likely(b'.'), Err(Rounded)),
            ("1,07E+15", Likely(b','), Err(Rounded)),
            ("1.070000000000001E+15", Likely(b'.'), Ok(1070000000000001)),
            ("-1", Likely(b'.'), Err(NotWhole)),
            ("1.5", Likely(b'.'), Err(NotWhole)),
            ("many", Likely(b'.'), Err(NotANumber)),
        ] {
            assert_eq!(integer(text.as_bytes(), decimal), expected, "{text}");
        }
    }

    #[test]
    fn reals_follow_the_decimal_mark() {
        for (text, decimal, expected) in [
            ("1.234", Likely(b'.'), Ok(1.234)),
            ("1,234", Likely(b','), Ok(1.234)),
            ("1,234", Likely(b'.'), Err(Ambiguous)),
            ("1.234", Likely(b','), Err(Ambiguous)),
            ("1.234", Known(b','), Ok(1234.0)),
            ("0.234", Likely(b','), Ok(0.234)),
            ("-1.234,5", Likely(b','), Ok(-1234.5)),
            ("1,5e-05", Likely(b'.'), Ok(1.5e-5)),
            ("inf", Likely(b','), Ok(f64::INFINITY)),
            ("1,2,3", Likely(b'.'), Err(NotANumber)),
        ] {
            assert_eq!(real(text.as_bytes(), decimal), expected, "{text}");
        }
    }
}
