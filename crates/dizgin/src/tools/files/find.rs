//! Listing and searching. Both walk on every core, and give the same result every time.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};

use dizgin_core::text::clip;
use ignore::overrides::OverrideBuilder;
use ignore::{DirEntry, WalkBuilder, WalkState};
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::root::{Place, Root};
use super::{Plan, Request};
use crate::ToolError;
use crate::tools::protected::Access;

const MOST_ENTRIES: usize = 400;
const MOST_MATCHES: usize = 100;
const MOST_UNSEARCHED: usize = 5;
const SHOWN_BYTES: usize = 200;
/// A file with a NUL this near its start is binary.
const HEAD_BYTES: usize = 8 << 10;
const LARGEST_SEARCHED: usize = 64 << 20;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct List {
    /// The folder, relative to the root. Empty is the root.
    pub(super) path: String,
    /// Lists only files that match, such as `*.rs` or `src/**/test_*`.
    pub(super) glob: Option<String>,
    /// How many levels to go down.
    pub(super) depth: Option<NonZeroUsize>,
    /// Includes what .gitignore leaves out.
    pub(super) ignored: bool,
}

impl Request for List {
    const NAME: &str = "list_files";
    const DESCRIPTION: &str =
        "Lists the files and folders under a folder. If there are many, the topmost are shown.";

    fn plan(self, root: &Root, cancel: &CancellationToken) -> Result<Plan, ToolError> {
        let found = Firsts::new(MOST_ENTRIES);
        self.walk(root, cancel, |entry, place| {
            let (depth, is_folder) = (entry.depth(), is_folder(entry));
            let name = format!("{place}{}", if is_folder { "/" } else { "" });
            if !is_folder || self.glob.is_none() {
                found.add((depth, name.clone()), name.clone());
            }
            found.has_room_for(&(depth + 1, name))
        })?;
        let (mut lines, has_more) = found.finish();
        lines.sort();
        lines.extend(has_more.then(|| "[There are more. List one folder, or give a glob.]".into()));
        Ok(answer(lines, "[No files.]"))
    }
}

impl List {
    /// Shows `visit` each entry that the model may see. It says whether to enter a folder.
    fn walk(
        &self,
        root: &Root,
        cancel: &CancellationToken,
        visit: impl Fn(&DirEntry, &Place) -> bool + Sync,
    ) -> Result<(), ToolError> {
        let place = root.place(&self.path, Access::Read)?;
        let start = root.absolute(&place);
        if !start.exists() {
            return Err(root.missing(&place));
        }
        // A model writes a glob from the root as often as from the folder that it names.
        let mut globs = OverrideBuilder::new(root.absolute(&root.place("", Access::Read)?));
        if let Some(glob) = self.glob.as_deref().map(|glob| glob.trim_start_matches("./")) {
            globs.add(glob)?;
            if !self.path.is_empty() && !glob.starts_with('!') {
                let _ = globs.add(&format!("{place}/{glob}"));
            }
        }
        let globs = globs.build()?;
        let mut walk = WalkBuilder::new(&start);
        walk.standard_filters(!self.ignored).hidden(false).ignore(false).git_global(false);
        // In a repository, this keeps out the .gitignore files of the folders above it.
        walk.require_git(start.ancestors().any(|folder| folder.join(".git").exists()));
        walk.max_depth(self.depth.map(NonZeroUsize::get));
        let step = |entry: DirEntry| {
            let is_left_out = match (entry.depth(), is_folder(&entry)) {
                (0, true) => return true,
                (_, true) => entry.file_name() == ".git",
                (_, false) => globs.matched(entry.path(), false).is_ignore(),
            };
            !is_left_out && root.visible(entry.path()).is_some_and(|place| visit(&entry, &place))
        };
        walk.build_parallel().run(|| {
            Box::new(|entry| match entry {
                _ if cancel.is_cancelled() => WalkState::Quit,
                Ok(entry) => match step(entry) {
                    true => WalkState::Continue,
                    false => WalkState::Skip,
                },
                Err(_) => WalkState::Continue,
            })
        });
        if cancel.is_cancelled() { Err("The call was stopped.".into()) } else { Ok(()) }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    /// A regular expression, matched within each line. Start it with `(?i)` to ignore case.
    pattern: String,
    /// The folder or file, relative to the root. Empty is the root.
    #[serde(default)]
    path: String,
    /// Searches only files that match, such as `*.rs`.
    glob: Option<String>,
    /// Includes what .gitignore leaves out.
    #[serde(default)]
    ignored: bool,
}

impl Request for Search {
    const NAME: &str = "search_files";
    const DESCRIPTION: &str = "Finds the lines of text files that match, each as path:line:text.";

    fn plan(self, root: &Root, cancel: &CancellationToken) -> Result<Plan, ToolError> {
        let pattern = (RegexBuilder::new(&self.pattern).multi_line(true).crlf(true).build())
            .map_err(|error| format!("{error}\nPut a backslash before each literal symbol."))?;
        let (found, unsearched) = (Firsts::new(MOST_MATCHES), Firsts::new(MOST_UNSEARCHED));
        let files = List { path: self.path, glob: self.glob, depth: None, ignored: self.ignored };
        files.walk(root, cancel, |entry, place| {
            let name = place.to_string();
            let has_room = found.has_room_for(&(name.clone(), 0));
            if has_room && entry.file_type().is_some_and(|kind| kind.is_file()) {
                match root.open_plain(place).and_then(|file| matches(file, &pattern)) {
                    Ok(lines) => lines.into_iter().for_each(|(number, line)| {
                        found.add((name.clone(), number), format!("{name}:{number}:{line}"));
                    }),
                    Err(why) => unsearched.add(name, format!("[Not searched: {place}: {why}.]")),
                }
            }
            has_room
        })?;
        let (mut lines, has_more) = found.finish();
        if has_more {
            lines.push("[There are more. Narrow the pattern, the path or the glob.]".into());
        } else {
            let (notes, has_more) = unsearched.finish();
            lines.extend(notes);
            lines.extend(has_more.then(|| "[Nor were some other files.]".into()));
        }
        Ok(answer(lines, "[No line matches.]"))
    }
}

/// The first matching lines of a file, with their numbers.
fn matches(file: impl Read, pattern: &Regex) -> io::Result<Vec<(usize, String)>> {
    let (mut bytes, mut file) = (Vec::with_capacity(8 * HEAD_BYTES), file.take(HEAD_BYTES as u64));
    if file.read_to_end(&mut bytes)? > 0 && encoding_rs::UTF_8.decode(&bytes).0.contains('\0') {
        return Ok(Vec::new());
    }
    if bytes.len() == HEAD_BYTES {
        file.set_limit(LARGEST_SEARCHED as u64);
        file.read_to_end(&mut bytes)?;
    }
    if bytes.len() > LARGEST_SEARCHED {
        return Err(io::Error::other(format!("it is over {} MiB", LARGEST_SEARCHED >> 20)));
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    if !pattern.is_match(&text) {
        return Ok(Vec::new());
    }
    let lines = (1..).zip(text.lines());
    let found = lines.filter_map(|(number, line)| Some((number, around(line, pattern)?)));
    Ok(found.take(MOST_MATCHES + 1).collect())
}

/// A line that matches or, if it is long, the part where it does.
fn around(line: &str, pattern: &Regex) -> Option<String> {
    let at = pattern.find(line)?.start();
    let start = if line.len() > SHOWN_BYTES { at.saturating_sub(SHOWN_BYTES / 4) } else { 0 };
    let shown = clip(&line[line.floor_char_boundary(start)..], SHOWN_BYTES);
    Some(format!("{}{shown}", if start > 0 { "…" } else { "" }))
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

fn answer(lines: Vec<String>, if_none: &str) -> Plan {
    Plan::Answer(if lines.is_empty() { if_none.into() } else { lines.join("\n") })
}

/// The lines with the least keys, in whatever order they arrive. It keeps one line over, to tell
/// whether there are more.
struct Firsts<K> {
    lines: Mutex<BTreeMap<K, String>>,
    most: usize,
}

impl<K: Ord> Firsts<K> {
    fn new(most: usize) -> Self {
        Self { lines: Mutex::default(), most }
    }

    fn has_room_for(&self, key: &K) -> bool {
        let lines = self.lock();
        lines.len() <= self.most || lines.last_key_value().is_some_and(|(last, _)| key < last)
    }

    fn add(&self, key: K, line: String) {
        let mut lines = self.lock();
        lines.insert(key, line);
        if lines.len() > self.most + 1 {
            lines.pop_last();
        }
    }

    /// The lines, and whether there were more.
    fn finish(self) -> (Vec<String>, bool) {
        let lines = std::mem::take(&mut *self.lock());
        let has_more = lines.len() > self.most;
        (lines.into_values().take(self.most).collect(), has_more)
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<K, String>> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
