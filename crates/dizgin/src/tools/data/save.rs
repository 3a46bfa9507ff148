//! Replacing one fixed file.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::task::spawn_blocking;

use crate::tools::atomic::{self, MOST_LINKS};
use crate::{Error, Result, Tool, ToolError};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Save {
    /// The whole text of the file.
    text: String,
}

/// A write that takes `{"text"}` and replaces the file at `path` with it. After a crash the file
/// holds all of the old text or all of the new. It keeps its permissions, and a link stays a link.
///
/// # Errors
///
/// If the file's folder is missing, or the path names something other than a file.
pub fn save(name: &str, description: impl Into<String>, path: impl AsRef<Path>) -> Result<Tool> {
    save_by(replace, name, description, path.as_ref())
}

/// The same tool, with another way to write the file.
pub(crate) fn save_by(
    write: fn(&Path, &str) -> io::Result<()>,
    name: &str,
    description: impl Into<String>,
    path: &Path,
) -> Result<Tool> {
    let shown = path.display().to_string();
    let path = std::path::absolute(path)
        .and_then(|path| locate(&path).map(|_| path))
        .map_err(|error| Error::invalid(format_args!("cannot save to {shown}: {error}")))?;
    let target = path.clone();
    let save = move |Save { text }| {
        let path = path.clone();
        async move {
            let name = path.file_name().unwrap_or_default().display().to_string();
            spawn_blocking(move || write(&path, &text))
                .await?
                .map_err(|error| format!("Could not save {name}: {error}."))?;
            Ok::<_, ToolError>(format!("Saved {name}."))
        }
    };
    Ok(Tool::new(name, description, save).preview(move |_| {
        Some(format!("{} {shown}", if target.exists() { "Replaces" } else { "Creates" }))
    }))
}

/// The folder and name that a path leads to. The file itself need not exist.
fn locate(path: &Path) -> io::Result<(Dir, OsString)> {
    let links = std::iter::successors(Some(path.to_owned()), |path| {
        Some(path.parent()?.join(path.read_link().ok()?))
    });
    let file = links.take(MOST_LINKS).last().unwrap_or_default();
    if file.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(io::Error::other("it is not a plain file. Name one"));
    }
    let folder = file.parent().filter(|folder| folder.is_dir());
    let (folder, name) = (folder.zip(file.file_name()))
        .ok_or_else(|| io::Error::other("its folder is missing. Create it"))?;
    Ok((Dir::open_ambient_dir(folder, ambient_authority())?, name.to_owned()))
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let (folder, name) = locate(path)?;
    atomic::replace(&folder, &name, text.as_bytes())
}
