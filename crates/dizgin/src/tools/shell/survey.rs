//! Finds what must be guarded among the files that a sandbox can see.

use std::fs::{self, FileType};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::layout::{Layout, Mount, Mounts};
use crate::tools::protected::Access;

/// Something that a walk came upon.
pub(super) enum Found {
    Entry(FileType),
    /// A folder that could hold anything. A command could unlock it.
    LockedFolder,
}

/// Visits all that is under a folder, following no link. `visit` says whether to enter a folder.
pub(super) fn walk(top: &Path, mut visit: impl FnMut(&Path, Found) -> bool) {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        let mut list = || -> io::Result<()> {
            for entry in fs::read_dir(&folder)? {
                let entry = entry?;
                let (path, kind) = (entry.path(), entry.file_type()?);
                if visit(&path, Found::Entry(kind)) && kind.is_dir() {
                    folders.push(path);
                }
            }
            Ok(())
        };
        if list().is_err_and(|error| !is_absent(&error)) {
            visit(&folder, Found::LockedFolder);
        }
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub(super) fn is_git(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"))
}

/// The mounts for one call, and the repositories that were there before it.
pub(super) struct Survey<'a> {
    layout: &'a Layout,
    pub(super) mounts: Mounts,
    pub(super) repositories: Vec<PathBuf>,
}

impl<'a> Survey<'a> {
    pub(super) fn of(layout: &'a Layout) -> Self {
        let mut survey = Self { layout, mounts: layout.mounts.clone(), repositories: Vec::new() };
        for top in layout.read_paths.iter().chain([&layout.root]) {
            survey.pin(top);
            walk(top, |path, found| survey.visit(path, found));
        }
        for (path, access) in layout.protected.paths() {
            if path.exists() {
                survey.limit(path, *access);
                survey.pin(path);
            }
        }
        survey.forget_what_is_covered();
        survey
    }

    fn visit(&mut self, path: &Path, found: Found) -> bool {
        let kind = match found {
            Found::Entry(kind) if kind.is_file() || kind.is_dir() || kind.is_symlink() => kind,
            // A socket or a pipe leads to a program outside, even on a read-only mount.
            Found::Entry(_) | Found::LockedFolder => {
                self.limit(path, Access::None);
                return false;
            }
        };
        let access = self.layout.protected.access(path);
        if access == Access::None || is_git(path) {
            if !kind.is_symlink() {
                self.limit(path, access);
            } else if let Ok(target) = path.canonicalize()
                && target.is_dir() == is_git(path)
            {
                // Nothing can be mounted on a link, so what it leads to is guarded.
                self.limit(&target, access);
            }
        }
        if is_git(path) {
            self.repositories.push(path.to_owned());
            self.pin(path);
        }
        access != Access::None
    }

    fn limit(&mut self, path: &Path, access: Access) {
        if access >= self.layout.reach(path) {
            return;
        }
        let mount = match access {
            Access::None if path.is_dir() => Mount::HiddenFolder,
            Access::None => Mount::HiddenFile,
            _ if self.mounts.get(path).is_some_and(is_hidden) => return,
            _ => Mount::ReadOnly,
        };
        self.mounts.insert(path.to_owned(), mount);
    }

    /// Makes each writable folder above a path a mount, which cannot be renamed or removed.
    /// Otherwise a command could move the path away and put another in its place.
    fn pin(&mut self, path: &Path) {
        for folder in path.ancestors().skip(1) {
            if self.layout.reach(folder) == Access::Write {
                self.mounts.entry(folder.to_owned()).or_insert(Mount::Writable);
            }
        }
    }

    /// A mount under a hidden or read-only folder must not open it up again.
    fn forget_what_is_covered(&mut self) {
        let (all, root) = (self.mounts.clone(), &self.layout.root);
        self.mounts.retain(|path, mount| {
            let mut above = path.ancestors().skip(1).filter_map(|up| Some((up, all.get(up)?)));
            !above.any(|(folder, cover)| match (cover, &*mount) {
                (Mount::ReadOnly, Mount::Writable) => folder.starts_with(root),
                _ => is_hidden(cover),
            })
        });
    }
}

fn is_hidden(mount: &Mount) -> bool {
    matches!(mount, Mount::HiddenFile | Mount::HiddenFolder)
}
