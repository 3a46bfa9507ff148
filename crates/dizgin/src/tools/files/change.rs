//! Writing and editing. The model sees and writes plain `\n`; a file keeps its own line endings.

use std::ops::Range;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use similar::TextDiff;
use tokio_util::sync::CancellationToken;

use super::root::{Place, Root};
use super::{Plan, Request, near_miss};
use crate::ToolError;
use crate::tools::protected::Access;

const BOM: &str = "\u{feff}";
/// After this long, a diff is still right but may not be the shortest.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// A file's text before and after.
pub(super) struct Change {
    place: Place,
    old: Option<String>,
    new: String,
}

impl Change {
    /// Refuses a file that is not UTF-8, whose other bytes a change could not keep or show.
    fn of(root: &Root, path: &str) -> Result<Self, ToolError> {
        let place = root.place(path, Access::Write)?;
        let old = (root.read(&place)?.map(String::from_utf8).transpose())
            .map_err(|_| format!("`{place}` is not UTF-8 text, so it cannot be changed."))?;
        Ok(Self { place, old, new: String::new() })
    }

    /// Changes a file that exists.
    fn edit(
        root: &Root,
        path: &str,
        edit: impl FnOnce(&Text<'_>) -> Result<String, ToolError>,
    ) -> Result<Plan, ToolError> {
        let change = Self::of(root, path)?;
        let old = change.old.as_deref().ok_or_else(|| root.missing(&change.place))?;
        Ok(Plan::Change(Self { new: edit(&Text::of(old))?, ..change }))
    }

    pub(super) fn diff(&self) -> String {
        let before = self.old.as_ref().map_or("/dev/null".into(), |_| format!("a/{}", self.place));
        let old = self.old.as_deref().unwrap_or_default();
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, self.new.as_str());
        let hunks = diff.unified_diff().to_string().replace("\r\n", "\n");
        format!("--- {before}\n+++ b/{}\n{hunks}", self.place)
    }

    pub(super) fn make(self, root: &Root) -> Result<String, ToolError> {
        let Self { place, old, new } = self;
        root.write(&place, new.as_bytes())
            .map_err(|error| format!("Could not write `{place}`: {error}."))?;
        Ok(format!("{} `{place}`.", if old.is_some() { "Changed" } else { "Created" }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Write {
    /// The file, relative to the root.
    pub(super) path: String,
    /// The whole text of the file.
    pub(super) text: String,
}

impl Request for Write {
    const NAME: &str = "write_file";
    const DESCRIPTION: &str = "Creates a file, with any folders that it needs, or replaces all of \
        its text. To change part of a file, use edit_file.";

    fn is_change(&self) -> bool {
        true
    }

    fn plan(self, root: &Root, _: &CancellationToken) -> Result<Plan, ToolError> {
        let change = Change::of(root, &self.path)?;
        let new = match change.old.as_deref().map(Text::of) {
            Some(old) if !self.text.contains('\r') && !self.text.starts_with(BOM) => {
                old.splice(std::iter::once(0..old.plain.len()), &self.text)
            }
            _ => self.text,
        };
        Ok(Plan::Change(Change { new, ..change }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    /// The file, relative to the root.
    pub(super) path: String,
    /// The exact text to replace, without line numbers.
    pub(super) old_text: String,
    /// What takes its place.
    pub(super) new_text: String,
    /// Replaces every occurrence.
    #[serde(default)]
    pub(super) all: bool,
}

impl Request for Edit {
    const NAME: &str = "edit_file";
    const DESCRIPTION: &str =
        "Replaces a piece of a file. The piece must occur exactly once, unless `all` is set.";

    fn is_change(&self) -> bool {
        true
    }

    fn plan(self, root: &Root, _: &CancellationToken) -> Result<Plan, ToolError> {
        let old = self.old_text.replace("\r\n", "\n");
        if old.is_empty() {
            return Err("The text to replace is empty. Quote a piece of the file.".into());
        }
        Change::edit(root, &self.path, |text| {
            let (Some(first), Some(last)) = (text.plain.find(&old), text.plain.rfind(&old)) else {
                return Err(not_found(&text.plain, &old));
            };
            if first != last && !self.all {
                let [first, last] = [first, last].map(|at| text.line_at(at));
                return Err(format!(
                    "The text to replace occurs more than once, first on line {first} and last on \
                     line {last}. Add enough of the lines around it to tell which."
                )
                .into());
            }
            let spans = text.plain.match_indices(&old).map(|(at, _)| at..at + old.len());
            Ok(text.splice(spans, &self.new_text))
        })
    }
}

fn not_found(file: &str, wanted: &str) -> ToolError {
    let advice = near_miss::describe(file, wanted).unwrap_or_else(|| {
        "Read the file, and copy the text exactly, with its indentation and without line numbers."
            .into()
    });
    format!("The text to replace is not in the file. {advice}").into()
}

/// Puts whole lines after line `after`, or at the top if that is 0.
pub(super) fn insert(root: &Root, path: &str, after: usize, new: &str) -> Result<Plan, ToolError> {
    Change::edit(root, path, |text| {
        let lines = text.plain.split_inclusive('\n');
        let total = lines.clone().count();
        if after > total {
            return Err(format!("The file has {total} lines. Give a line from 0 to that.").into());
        }
        let at = lines.take(after).map(str::len).sum();
        let new = new.strip_suffix("\r\n").or(new.strip_suffix('\n')).unwrap_or(new);
        let is_line_open = at > 0 && !text.plain[..at].ends_with('\n');
        let new = if is_line_open { format!("\n{new}") } else { format!("{new}\n") };
        Ok(text.splice(std::iter::once(at..at), &new))
    })
}

/// A file's text as it is stored, and as the model sees it.
struct Text<'a> {
    stored: &'a str,
    /// With no byte order mark, and `\n` for each `\r\n`.
    plain: String,
    /// Where `plain` has a `\n` that stands for `\r\n`.
    returns: Vec<usize>,
    mark: usize,
}

impl<'a> Text<'a> {
    fn of(stored: &'a str) -> Self {
        let body = stored.strip_prefix(BOM).unwrap_or(stored);
        let returns = body.match_indices("\r\n").enumerate().map(|(before, (at, _))| at - before);
        let mark = stored.len() - body.len();
        Self { stored, plain: body.replace("\r\n", "\n"), returns: returns.collect(), mark }
    }

    fn line_at(&self, at: usize) -> usize {
        1 + self.plain[..at].matches('\n').count()
    }

    /// The stored text with `new` in place of each span of the plain one. New lines end as the
    /// line does in which the first span starts.
    fn splice(&self, spans: impl Iterator<Item = Range<usize>>, new: &str) -> String {
        let mut spans = spans.peekable();
        let start = spans.peek().map_or(0, |span| span.start);
        let end = self.plain[start..].find('\n').map(|at| start + at).or(self.plain.rfind('\n'));
        let mut new = new.replace("\r\n", "\n");
        if end.is_some_and(|end| self.returns.binary_search(&end).is_ok()) {
            new = new.replace('\n', "\r\n");
        }
        let stored_at = |at| self.mark + at + self.returns.partition_point(|&end| end < at);
        let (mut text, mut kept) = (String::new(), 0);
        for span in spans {
            text.extend([&self.stored[kept..stored_at(span.start)], &new]);
            kept = stored_at(span.end);
        }
        text + &self.stored[kept..]
    }
}
