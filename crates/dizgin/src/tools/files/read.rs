//! Reading a file in pages of numbered lines.

use std::num::NonZeroUsize;

use dizgin_core::text::clip;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::root::Root;
use super::{Plan, Request};
use crate::ToolError;
use crate::tools::protected::Access;

/// Less than the default cap on a result, so that a page is seen whole.
const PAGE_BYTES: usize = 24 << 10;
const LONGEST_LINE: usize = 1 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Read {
    /// The file, relative to the root.
    pub(super) path: String,
    /// The first line to show, counted from 1.
    pub(super) start_line: Option<NonZeroUsize>,
    /// The last line to show.
    pub(super) end_line: Option<NonZeroUsize>,
}

impl Request for Read {
    const NAME: &str = "read_file";
    const DESCRIPTION: &str = "Returns a text file's lines, each after its number and a tab. A long \
        file comes in pages, and each page says where the next starts.";

    fn plan(self, root: &Root, _: &CancellationToken) -> Result<Plan, ToolError> {
        let place = root.place(&self.path, Access::Read)?;
        let bytes = root.read(&place)?.ok_or_else(|| root.missing(&place))?;
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if text.contains('\0') {
            return Err(format!("`{place}` is not UTF-8 text.").into());
        }
        let first = self.start_line.map_or(1, NonZeroUsize::get);
        let page = page(&text, first, self.end_line.map_or(usize::MAX, NonZeroUsize::get))?;
        if !is_malformed {
            return Ok(Plan::Answer(page));
        }
        Ok(Plan::Answer(format!(
            "[The file is not valid {}, so it cannot be changed. \u{fffd} stands for bytes that \
             could not be read.]\n{page}",
            encoding.name()
        )))
    }
}

fn page(text: &str, first: usize, last: usize) -> Result<String, ToolError> {
    let total = text.lines().count();
    if total == 0 {
        return Ok("[The file is empty.]".into());
    }
    if first > total.min(last) {
        return Err(format!("No line is in that range. The file has lines 1 to {total}.").into());
    }
    let mut page = String::new();
    for (line, number) in text.lines().zip(1..=last).skip(first - 1) {
        if !page.is_empty() && page.len() + line.len() > PAGE_BYTES {
            return Ok(format!("{page}[Of {total} lines. The next page starts at line {number}.]"));
        }
        page += &format!("{number}\t{}\n", clip(line, LONGEST_LINE));
    }
    Ok(page)
}
