//! Finding rows by key, or by a key that is nearly right.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use dizgin_core::text::did_you_mean;
use unicode_normalization::UnicodeNormalization;

/// How many keys are compared closely after a miss.
const SHORTLIST: usize = 256;

/// Each row's key and place in the table's text, in the table's order.
#[derive(Debug, Default)]
pub(super) struct Keys {
    text: String,
    rows: Vec<Row>,
}

/// Offsets fit 32 bits because a table's size is bounded.
#[derive(Debug)]
struct Row {
    sketch: u64,
    key: Range<u32>,
    span: Range<u32>,
}

impl Keys {
    /// Adds a row, unless its key is blank: no call could ask for it.
    pub(super) fn push(&mut self, key: &str, span: Range<usize>) {
        let key = key.trim();
        if key.is_empty() {
            return;
        }
        let start = self.text.len();
        self.text.push_str(key);
        self.rows.push(Row {
            sketch: sketch(key),
            key: start as u32..self.text.len() as u32,
            span: span.start as u32..span.end as u32,
        });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Where the rows with this key are.
    pub(super) fn find(&self, key: &str) -> impl Iterator<Item = Range<usize>> {
        let wanted = sketch(key);
        self.rows
            .iter()
            .filter(move |row| row.sketch == wanted && same(self.key_of(row), key))
            .map(|row| widen(&row.span))
    }

    /// What to try in place of a key that no row has.
    pub(super) fn hint(&self, key: &str) -> String {
        let wanted = sketch(key);
        let mut shortlist = BTreeSet::new();
        let mut farthest = u32::MAX;
        for row in &self.rows {
            let distance = (row.sketch ^ wanted).count_ones();
            if distance >= farthest {
                continue;
            }
            shortlist.insert((distance, self.key_of(row)));
            if shortlist.len() > SHORTLIST {
                farthest = shortlist.pop_last().map_or(farthest, |(distance, _)| distance);
            }
        }
        did_you_mean(key.trim(), shortlist.iter().map(|&(_, key)| key)).unwrap_or_else(|| {
            let examples = Vec::from_iter(shortlist.iter().take(3).map(|&(_, key)| key));
            format!("none is near it. Those in the table look like `{}`.", examples.join("`, `"))
        })
    }

    fn key_of(&self, row: &Row) -> &str {
        &self.text[widen(&row.key)]
    }
}

/// Whether two keys, or two names of a column, differ only in case, spacing and the dot on an i.
pub(super) fn same(a: &str, b: &str) -> bool {
    a == b || folded(&composed(a)).eq(folded(&composed(b)))
}

/// Some programs, mostly on macOS, write `é` as an `e` and a combining accent.
fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect() }
}

/// Going by way of upper case makes one letter of `ı` and `i`, and of `ς` and `σ`.
fn folded(text: &str) -> impl Iterator<Item = char> {
    const DOT_ABOVE: char = '\u{307}';
    text.split_whitespace()
        .flat_map(|word| word.chars().chain([' ']))
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .filter(|&letter| letter != DOT_ABOVE)
}

/// A bit for each pair of neighbouring letters. The same keys have the same bits and near keys most
/// of them, so one quick pass over a million rows serves both a hit and a miss.
fn sketch(key: &str) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let add = |(bits, last): (u64, char), letter: char| {
        let pair = u64::from(last) << 32 | u64::from(letter);
        (bits | 1 << (pair.wrapping_mul(GOLDEN_RATIO) >> 58), letter)
    };
    folded(&composed(key)).fold((0, ' '), add).0
}

fn widen(span: &Range<u32>) -> Range<usize> {
    span.start as usize..span.end as usize
}
