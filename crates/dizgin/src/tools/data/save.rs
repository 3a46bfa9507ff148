//! Replacing one fixed file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::task::spawn_blocking;

use crate::{Error, Result, Tool, ToolError};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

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
    let shown = path.as_ref().display().to_string();
    let path = std::path::absolute(path)
        .and_then(|path| Target::of(&path).map(|_| path))
        .map_err(|error| Error::invalid(format_args!("cannot save to {shown}: {error}")))?;
    let target = path.clone();
    let save = move |Save { text }| {
        let path = path.clone();
        async move {
            let name = path.file_name().unwrap_or_default().display().to_string();
            spawn_blocking(move || Target::of(&path)?.replace(&text))
                .await?
                .map_err(|error| format!("Could not save {name}: {error}."))?;
            Ok::<_, ToolError>(format!("Saved {name}."))
        }
    };
    Ok(Tool::new(name, description, save).preview(move |_| {
        Some(format!("{} {shown}", if target.exists() { "Replaces" } else { "Creates" }))
    }))
}

/// Where a path leads. The file itself need not exist.
struct Target {
    folder: PathBuf,
    file: PathBuf,
}

impl Target {
    fn of(path: &Path) -> io::Result<Self> {
        let links = std::iter::successors(Some(path.to_owned()), |path| {
            Some(path.parent()?.join(path.read_link().ok()?))
        });
        let file = links.take(MOST_LINKS).last().unwrap_or_default();
        if file.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("it is not a plain file. Name one"));
        }
        let folder = file.parent().filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| io::Error::other("its folder is missing. Create it"))?;
        Ok(Self { folder: folder.to_owned(), file })
    }

    fn replace(&self, text: &str) -> io::Result<()> {
        let permissions = fs::metadata(&self.file).ok().map(|metadata| metadata.permissions());
        if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
            return Err(io::Error::other("it is read-only"));
        }
        let mut draft =
            tempfile::Builder::new().make_in(&self.folder, |path| File::create_new(path))?;
        if let Some(permissions) = permissions {
            draft.as_file().set_permissions(permissions)?;
        }
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(&self.file)?;
        // The file is replaced by now, and not every system can sync a folder.
        let _ = File::open(&self.folder).and_then(|folder| folder.sync_all());
        Ok(())
    }
}
