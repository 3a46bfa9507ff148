//! Tools that list, search, read and edit the files under one folder.

mod change;
mod editor;
mod find;
mod links;
mod near_miss;
mod read;
mod root;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use self::change::{Change, Edit, Write};
use self::editor::Command;
use self::find::{List, Search};
use self::read::Read;
use self::root::Root;
use super::protected::Protected;
use crate::{Result, Tool, ToolError};

/// The files under one folder, which no path or link can leave.
///
/// ```
/// use dizgin::tools::files::Files;
/// use dizgin::tools::protected::Protected;
///
/// let tools = Files::new("src").write().tools(".".as_ref(), &Protected::default())?;
/// let names = Vec::from_iter(tools.iter().map(|tool| &*tool.spec().name));
/// assert_eq!(names, ["list_files", "search_files", "read_file", "write_file", "edit_file"]);
/// # Ok::<(), dizgin::Error>(())
/// ```
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Files {
    /// The folder that the tools are confined to.
    pub root: PathBuf,
    /// Lets the model create and change files. Each change asks first.
    #[serde(default)]
    pub write: bool,
    /// Offers Anthropic's text editor in place of `read_file`, `write_file` and `edit_file`.
    #[serde(default)]
    pub text_editor: bool,
}

impl Files {
    /// The files under `root`, to read only.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), write: false, text_editor: false }
    }

    /// Lets the model create and change files.
    pub fn write(self) -> Self {
        Self { write: true, ..self }
    }

    /// Offers Anthropic's text editor in place of `read_file`, `write_file` and `edit_file`.
    pub fn text_editor(self) -> Self {
        Self { text_editor: true, ..self }
    }

    /// The tools. A relative root is taken from `folder`.
    ///
    /// # Errors
    ///
    /// If the root is not a folder that can be opened.
    pub fn tools(&self, folder: &Path, protected: &Protected) -> Result<Vec<Tool>> {
        let root = Arc::new(Root::open(&folder.join(&self.root), protected, self.write)?);
        let mut tools = vec![tool::<List>(&root).read(), tool::<Search>(&root).read()];
        if self.text_editor {
            tools.push(editor::define(tool::<Command>(&root), self.write));
        } else {
            tools.push(tool::<Read>(&root).read());
            if self.write {
                tools.extend([tool::<Write>(&root), tool::<Edit>(&root)]);
            }
        }
        Ok(tools)
    }
}

/// The input of one of the tools.
trait Request: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;

    /// Whether its plan is a change, which has a preview.
    fn is_change(&self) -> bool {
        false
    }

    /// Works out the answer or the change, and touches nothing.
    fn plan(self, root: &Root, cancel: &CancellationToken) -> Result<Plan, ToolError>;
}

/// A call and its preview come from the same plan, so what is shown is what is done.
enum Plan {
    Answer(String),
    Change(Change),
}

fn tool<R: Request>(root: &Arc<Root>) -> Tool {
    let (root, shown) = (root.clone(), root.clone());
    let tool = Tool::with_context(R::NAME, R::DESCRIPTION, move |request: R, context| {
        let root = root.clone();
        let call = move || {
            let root = root.for_call(&context.cancel)?;
            match request.plan(&root, &context.cancel)? {
                Plan::Answer(text) => Ok(text),
                Plan::Change(change) => change.make(&root),
            }
        };
        async { spawn_blocking(call).await? }
    });
    tool.preview(move |input| {
        let request = R::deserialize(input).ok().filter(R::is_change)?;
        let never = CancellationToken::new();
        match request.plan(&shown.for_call(&never).ok()?, &never) {
            Ok(Plan::Change(change)) => Some(change.diff()),
            Ok(Plan::Answer(_)) | Err(_) => None,
        }
    })
}
