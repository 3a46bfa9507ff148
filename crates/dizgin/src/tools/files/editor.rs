//! Anthropic's text editor: the same reads and changes under the names that its models know.

use std::num::NonZeroUsize;

use dizgin_core::{FieldValue, Listing, Raw};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::change::{self, Edit, Write};
use super::find::List;
use super::read::Read;
use super::root::Root;
use super::{Plan, Request};
use crate::tools::protected::Access;
use crate::{Tool, ToolError};

/// The provider states 700.
const HIDDEN_TOKENS: u64 = 1_000;
const FOLDER_DEPTH: Option<NonZeroUsize> = NonZeroUsize::new(2);

pub(super) fn define(mut tool: Tool, can_write: bool) -> Tool {
    let definition = Raw::of(&json!({"type": "text_editor_20250728", "name": Command::NAME}));
    tool.spec.listing = Listing::Provider { definition, hidden_tokens: HIDDEN_TOKENS };
    if !can_write {
        return tool.read();
    }
    tool.spec.reads_when = Some(FieldValue { field: "command".into(), value: "view".into() });
    tool
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Command {
    command: Verb,
    /// The file or folder, relative to the root.
    path: String,
    /// For `view`: the first and last line, from 1. A last line of -1 is the end.
    view_range: Option<[isize; 2]>,
    /// For `create`: the whole text.
    file_text: Option<String>,
    /// For `str_replace`: the text to replace, which must occur once.
    old_str: Option<String>,
    /// For `str_replace`: what takes its place.
    new_str: Option<String>,
    /// For `insert`: the line after which the text goes, or 0.
    insert_line: Option<usize>,
    /// For `insert`: the lines to add.
    insert_text: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verb {
    View,
    Create,
    StrReplace,
    Insert,
}

impl Request for Command {
    const NAME: &str = "str_replace_based_edit_tool";
    const DESCRIPTION: &str = "Views, creates and edits text files.";

    fn is_change(&self) -> bool {
        !matches!(self.command, Verb::View)
    }

    fn plan(self, root: &Root, cancel: &CancellationToken) -> Result<Plan, ToolError> {
        let path = self.path;
        match self.command {
            Verb::View if root.is_folder(&root.place(&path, Access::Read)?) => {
                List { path, depth: FOLDER_DEPTH, ..List::default() }.plan(root, cancel)
            }
            Verb::View => {
                let line = |number| usize::try_from(number).ok().and_then(NonZeroUsize::new);
                let [start_line, end_line] = self.view_range.unwrap_or([1, -1]).map(line);
                Read { path, start_line, end_line }.plan(root, cancel)
            }
            Verb::Create => {
                Write { path, text: needed(self.file_text, "file_text")? }.plan(root, cancel)
            }
            Verb::StrReplace => {
                let old_text = needed(self.old_str, "old_str")?;
                let new_text = self.new_str.unwrap_or_default();
                Edit { path, old_text, new_text, all: false }.plan(root, cancel)
            }
            Verb::Insert => {
                let after = needed(self.insert_line, "insert_line")?;
                change::insert(root, &path, after, &needed(self.insert_text, "insert_text")?)
            }
        }
    }
}

fn needed<T>(value: Option<T>, field: &str) -> Result<T, ToolError> {
    value.ok_or_else(|| format!("This command needs `{field}`. Add it.").into())
}
