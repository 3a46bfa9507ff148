//! Telling the model where a text that is not in a file nearly is, and what differs. It cannot see
//! a no-break space or a tab, so without this it sends the same text again.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

/// These bound the work, which is done only for a hint.
const LARGEST_FILE: usize = 4 << 20;
const COMPARED_LINES: usize = 32;
const MOST_COMPARISONS: usize = 16 << 20;
/// The share of the text's trigrams that a place must have to be near.
const LEAST_PERCENT: usize = 40;
/// How many characters are shown on each side of the difference.
const CONTEXT: usize = 100;

type Trigram = [char; 3];

/// A sentence on the place in `file` that is most like `wanted`, if any is near.
pub(super) fn describe(file: &str, wanted: &str) -> Option<String> {
    if file.len() > LARGEST_FILE {
        return None;
    }
    let (file, wanted) = (Vec::from_iter(file.split('\n')), Vec::from_iter(wanted.split('\n')));
    let start = nearest_start(&file, &wanted)?;
    for (index, given) in wanted.iter().enumerate() {
        let Some(found) = file.get(start + index) else {
            let last = file.len() - usize::from(file.ends_with(&[""]));
            return Some(format!(
                "The nearest match starts on line {}, but the file ends with line {last}.",
                start + 1
            ));
        };
        let line = Line { found, given, is_first: index == 0, is_last: index + 1 == wanted.len() };
        if !line.matches() {
            let number = start + index + 1;
            let difference = line.difference().unwrap_or_else(|| ".".into());
            return Some(format!("The nearest match differs on line {number}{difference}"));
        }
    }
    None
}

/// The index of the line from which the file shares the most trigrams with `wanted`, line by line.
fn nearest_start(file: &[&str], wanted: &[&str]) -> Option<usize> {
    let mut lines_with: HashMap<Trigram, Vec<usize>> = HashMap::new();
    for (index, line) in wanted.iter().take(COMPARED_LINES).enumerate() {
        for trigram in trigrams(line) {
            lines_with.entry(trigram).or_default().push(index);
        }
    }
    let mut scores = vec![0; file.len()];
    for (at, line) in file.iter().enumerate() {
        let indexes = trigrams(line).into_iter().filter_map(|trigram| lines_with.get(&trigram));
        for start in indexes.flatten().filter_map(|&index| at.checked_sub(index)) {
            scores[start] += 1;
        }
    }
    let possible: usize = lines_with.values().map(Vec::len).sum();
    let (start, score) = scores.into_iter().enumerate().min_by_key(|&(_, score)| Reverse(score))?;
    (score > 0 && score * 100 >= possible * LEAST_PERCENT).then_some(start)
}

/// A line's trigrams, both as it is and without regard to case, spacing and punctuation.
fn trigrams(line: &str) -> HashSet<Trigram> {
    let words = line.split(|character: char| !character.is_alphanumeric());
    let words = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ").to_lowercase();
    let forms = [line.trim(), &words].map(|form| Vec::from_iter(form.chars()));
    forms.iter().flat_map(|form| form.array_windows().copied()).collect()
}

/// A line of the file, and the line of the wanted text that should match it.
struct Line<'a> {
    found: &'a str,
    given: &'a str,
    /// The wanted text may start and end in the middle of a line.
    is_first: bool,
    is_last: bool,
}

impl Line<'_> {
    fn matches(&self) -> bool {
        match (self.is_first, self.is_last) {
            (true, true) => self.found.contains(self.given),
            (true, false) => self.found.ends_with(self.given),
            (false, true) => self.found.starts_with(self.given),
            (false, false) => self.found == self.given,
        }
    }

    /// Names the characters that differ next to the longest part that both lines have, and shows the
    /// file's line there.
    fn difference(&self) -> Option<String> {
        let [found, given] = [self.found, self.given].map(|line| Vec::from_iter(line.chars()));
        if found.len().saturating_mul(given.len()) > MOST_COMPARISONS {
            return None;
        }
        let Common { in_found, in_given, length } = longest_common(&found, &given);
        let differs_before = in_given > 0 || (in_found > 0 && !self.is_first);
        let (at, [in_file, in_text]) = if differs_before {
            let before = |line: &[char], at| name(line[..at].last(), "the start of the line");
            (in_found.saturating_sub(1), [before(&found, in_found), before(&given, in_given)])
        } else {
            let after = |line: &[char], at| name(line.get(at + length), "the end of the line");
            (in_found + length, [after(&found, in_found), after(&given, in_given)])
        };
        let shown = at.saturating_sub(CONTEXT)..found.len().min(at + CONTEXT);
        let part = if shown.len() < found.len() { "That part of the line" } else { "That line" };
        Some(format!(
            ", at column {}: the file has {in_file} where your text has {in_text}. {part} is:\n{}",
            at + 1,
            String::from_iter(&found[shown])
        ))
    }
}

/// Where a substring starts in each of two lines.
#[derive(Default)]
struct Common {
    in_found: usize,
    in_given: usize,
    length: usize,
}

fn longest_common(found: &[char], given: &[char]) -> Common {
    let mut longest = Common::default();
    // For each position in `given`, the length of the common substring that ends before it.
    let mut lengths = vec![0; given.len() + 1];
    for (in_found, character) in found.iter().enumerate() {
        for (in_given, other) in given.iter().enumerate().rev() {
            let length = if character == other { lengths[in_given] + 1 } else { 0 };
            lengths[in_given + 1] = length;
            if length > longest.length {
                let [in_found, in_given] = [in_found, in_given].map(|end| end + 1 - length);
                longest = Common { in_found, in_given, length };
            }
        }
    }
    longest
}

/// A character in words that tell it from those that look the same.
fn name(character: Option<&char>, if_none: &str) -> String {
    let Some(&character) = character else { return if_none.into() };
    let code = format!("U+{:04X}", u32::from(character));
    match character {
        ' ' => "a space".into(),
        '\t' => "a tab".into(),
        '\u{a0}' => format!("{code} (a no-break space)"),
        _ if character.is_ascii_graphic() => format!("`{character}`"),
        // Rust escapes the characters that have no shape of their own.
        _ if character.escape_debug().len() > 1 => code,
        _ => format!("`{character}` ({code})"),
    }
}
