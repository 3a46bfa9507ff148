//! Small things done to text that a model or a person will read.

use std::borrow::Cow;

const MOST_SUGGESTIONS: usize = 3;
const LEAST_SIMILARITY: f64 = 0.75;
const LONGEST_NAME: usize = 256;

/// The few `known` names that are most like `given`, the likest first.
fn near_names<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let given = clip(given, LONGEST_NAME).to_lowercase();
    let mut scored: Vec<_> = known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&given, &name.to_lowercase()), name))
        .filter(|&(similarity, _)| similarity >= LEAST_SIMILARITY)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(MOST_SUGGESTIONS).map(|(_, name)| name).collect()
}

/// "did you mean `a` or `b`?", if any known name is near.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let near = near_names(given, known);
    (!near.is_empty()).then(|| format!("did you mean `{}`?", near.join("` or `")))
}

/// The first `bytes` of a text, with an ellipsis if there was more.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(bytes)]).into()
    }
}

/// Whether a text has nothing but white space, which the API refuses as a block.
pub fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// A number with its noun: "1 step", "2 steps".
pub fn counted(number: impl Into<u64>, noun: &str) -> String {
    match number.into() {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}
