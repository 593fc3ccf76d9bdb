//! Keeps the names of ranges from filling memory, where a program numbers each of its requests.

use hsaprof_capture::names::pattern;
use hsaprof_model::{Catalog, Text};

const MOST_ENTRIES: usize = 200_000;

/// The name of a range around a launch. Once the catalog is large, it loses its numbers.
pub(crate) fn intern(catalog: &mut Catalog, text: &str) -> Text {
    if catalog.strings.iter().len() + catalog.scopes.iter().len() < MOST_ENTRIES {
        catalog.strings.intern(text)
    } else {
        catalog.strings.intern(&pattern(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbered_ranges_share_a_name_once_there_are_too_many() {
        let mut catalog = Catalog::default();
        let numbers = 0..MOST_ENTRIES + 10;
        let names: Vec<_> = numbers
            .map(|number| intern(&mut catalog, &format!("request {number}")))
            .collect();
        assert_eq!(&catalog.strings[names[7]], "request 7");
        assert_eq!(&catalog.strings[names[MOST_ENTRIES + 9]], "request");
        assert_eq!(catalog.strings.iter().len(), MOST_ENTRIES + 1);
    }
}
