//! The root during one call: held by that call alone, made ready, and cleared afterwards.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use super::layout::{Layout, Mounts};
use super::survey::{Survey, is_git, walk};
use crate::ToolError;
use crate::tools::protected::Access;

const LOCK_RETRY: Duration = Duration::from_millis(20);
/// Time for the kernel to end a killed sandbox, before what it left is looked at.
const DYING: Duration = Duration::from_millis(100);

/// Clears the root off the async threads, also when the call is dropped.
pub(super) struct Site(Option<Held>);

struct Held {
    layout: Arc<Layout>,
    /// Only what exists can be mounted, so a protected path that does not is made, empty.
    placeholders: Vec<PathBuf>,
    /// Each `.git` from before the command, with its target if it is a link.
    repositories: Option<HashMap<PathBuf, Option<PathBuf>>>,
    _lock: File,
}

impl Site {
    pub(super) async fn prepare(layout: Arc<Layout>) -> Result<(Self, Mounts), ToolError> {
        let cannot = |error| format!("Cannot prepare the sandbox: {error}. Nothing was run.");
        let lock = lock(&layout.root).await.map_err(cannot)?;
        let mut held = Held { layout, placeholders: Vec::new(), repositories: None, _lock: lock };
        let prepare = move || held.prepare().map(|mounts| (Self(Some(held)), mounts));
        Ok(spawn_blocking(prepare).await?.map_err(cannot)?)
    }

    /// Returns a sentence for each repository that the command made.
    pub(super) async fn clear(mut self) -> Result<String, ToolError> {
        let held = self.0.take();
        let clear = move || held.map(|mut held| held.disable_new_repositories());
        Ok(spawn_blocking(clear).await.map_err(ToolError::effect_unknown)?.unwrap_or_default())
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if let (Some(held), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            runtime.spawn_blocking(move || {
                std::thread::sleep(DYING);
                drop(held);
            });
        }
    }
}

/// One command at a time in a root, across processes: another could move things between the
/// survey and the mounts.
async fn lock(root: &Path) -> io::Result<File> {
    let file = File::open(root)?;
    // Any other error means that this file system has no locks.
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        tokio::time::sleep(LOCK_RETRY).await;
    }
    Ok(file)
}

impl Held {
    fn prepare(&mut self) -> io::Result<Mounts> {
        let layout = self.layout.clone();
        // Git passes over a `.git` that is an empty folder. Where none can be made, none is needed.
        let _ = self.hold_place(&layout.root.join(".git"), &|path| fs::create_dir(path));
        for (path, _) in layout.protected.paths() {
            self.hold_place(path, &|path| File::create_new(path).map(drop)).map_err(|error| {
                io::Error::new(error.kind(), format!("cannot guard {}: {error}", path.display()))
            })?;
        }
        let Survey { mounts, repositories, .. } = Survey::of(&layout);
        let with_target = |path: PathBuf| (path.clone(), path.read_link().ok());
        self.repositories = Some(repositories.into_iter().map(with_target).collect());
        Ok(mounts)
    }

    fn hold_place(
        &mut self,
        path: &Path,
        make: &dyn Fn(&Path) -> io::Result<()>,
    ) -> io::Result<()> {
        let is_missing = path.symlink_metadata().is_err_and(|e| e.kind() == ErrorKind::NotFound);
        if is_missing && self.layout.reach(path) == Access::Write {
            if let Some(folder) = path.parent() {
                self.hold_place(folder, &|folder| fs::create_dir(folder))?;
            }
            make(path)?;
            self.placeholders.push(path.to_owned());
        }
        Ok(())
    }

    /// No mount can forbid a name in every folder, so a new `.git` is renamed afterwards.
    fn disable_new_repositories(&mut self) -> String {
        let mut notes = String::new();
        let Some(known) = self.repositories.take() else { return notes };
        let root = &self.layout.root;
        walk(root, |path, _| {
            if is_git(path) && known.get(path) != Some(&path.read_link().ok()) {
                let name = path.strip_prefix(root).unwrap_or(path).display();
                notes += &match fs::rename(path, unused_name(path)) {
                    Ok(()) => {
                        format!(" The new {name} was disabled: no repository can be made here.")
                    }
                    Err(error) => format!(" The new {name} could not be disabled: {error}."),
                };
            }
            !is_git(path)
        });
        notes
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.disable_new_repositories();
        // One that has been filled meanwhile, from outside, stays.
        for path in self.placeholders.iter().rev() {
            let is_empty_file = path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
            let _ = if is_empty_file { fs::remove_file(path) } else { fs::remove_dir(path) };
        }
    }
}

fn unused_name(git: &Path) -> PathBuf {
    git.with_file_name(format!(".git-disabled-{:08x}", fastrand::u32(..)))
}
