//! A temporary folder that takes a scenario's writes, so that the user's files stay as they are.

use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use dizgin_core::bounds::DATA_FILE_BYTES;
use ignore::{DirEntry, WalkBuilder};
use tempfile::TempDir;

use super::Scenario;
use crate::tools::protected::{Access, Protected, resolve};
use crate::{Error, Result};

const PREFIX: &str = "dizgin-scenario-";
const MOST_FILES: usize = 50_000;

/// Each path has its mirror here, at its whole absolute path, so relative paths still lead right.
pub(super) struct Scratch {
    folder: TempDir,
    protected: Protected,
    copied: Mutex<Vec<PathBuf>>,
}

impl Scratch {
    pub(super) fn new(protected: &Protected) -> Result<Self> {
        let folder =
            TempDir::with_prefix_in(PREFIX, resolve(&std::env::temp_dir())).map_err(|error| {
                Error::invalid(format_args!(
                    "cannot make a temporary folder: {error}. Check TMPDIR"
                ))
            })?;
        Ok(Self { folder, protected: protected.clone(), copied: Mutex::default() })
    }

    pub(super) fn mirror(&self, path: &Path) -> PathBuf {
        self.mirror_of_resolved(&resolve(path))
    }

    fn mirror_of_resolved(&self, path: &Path) -> PathBuf {
        let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
        self.folder.path().join(names.collect::<PathBuf>())
    }

    /// The mirror of a file that is about to be written. Its folder exists if the real one does.
    pub(super) fn prepare(&self, file: &Path) -> Result<PathBuf> {
        if let Some(folder) = resolve(file).parent().filter(|folder| folder.is_dir()) {
            fs::create_dir_all(self.mirror(folder)).map_err(|error| cannot_copy(folder, error))?;
        }
        Ok(self.mirror(file))
    }

    /// The mirror of a file or folder, filled with what that holds.
    pub(super) fn copy(&self, path: &Path) -> Result<PathBuf> {
        let (source, mirror) = (resolve(path), self.prepare(path)?);
        let mut copied = self.copied.lock().unwrap_or_else(PoisonError::into_inner);
        if !copied.iter().any(|folder| source.starts_with(folder)) {
            let copy_all = || {
                self.survey(&source)?.iter().try_for_each(|entry| self.copy_entry(entry, &source))
            };
            copy_all().map_err(|error| cannot_copy(path, error))?;
            copied.push(source);
        }
        Ok(mirror)
    }

    /// Lists what is to be copied, and so refuses too much before any of it is.
    fn survey(&self, source: &Path) -> io::Result<Vec<DirEntry>> {
        let protected = self.protected.clone();
        let mut walk = WalkBuilder::new(source);
        walk.standard_filters(false).filter_entry(move |entry| {
            !is_clutter(entry) && protected.access(entry.path()) != Access::None
        });
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for entry in walk.build() {
            let entry = entry.map_err(io::Error::other)?;
            bytes += entry.metadata().map_err(io::Error::other)?.len();
            entries.push(entry);
            if bytes > DATA_FILE_BYTES as u64 || entries.len() > MOST_FILES {
                return Err(io::Error::other(format!(
                    "it is over the limit of {} MiB and {MOST_FILES} files. Give the writes canned results",
                    DATA_FILE_BYTES >> 20
                )));
            }
        }
        Ok(entries)
    }

    fn copy_entry(&self, entry: &DirEntry, source: &Path) -> io::Result<()> {
        let (from, to) = (entry.path(), self.mirror_of_resolved(entry.path()));
        match entry.file_type() {
            _ if to.symlink_metadata().is_ok() => Ok(()),
            Some(kind) if kind.is_dir() => fs::create_dir(to),
            Some(kind) if kind.is_file() => fs::copy(from, to).map(drop),
            // A link that leads nowhere is left out: a write through it would land outside.
            Some(kind)
                if kind.is_symlink()
                    && let Ok(target) = from.canonicalize() =>
            {
                link(&if target.starts_with(source) { self.mirror(&target) } else { target }, &to)
            }
            _ => Ok(()),
        }
    }
}

/// Scenarios, their scratch folders, and folders that declare themselves caches, as Cargo's does.
fn is_clutter(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
    let holds = |file| entry.path().join(file).exists();
    // Some Python environments are tagged as caches too, but programs run from them.
    let is_cache = || holds("CACHEDIR.TAG") && !holds("pyvenv.cfg");
    if is_folder {
        name.starts_with(PREFIX) || is_cache()
    } else {
        name.ends_with(Scenario::SUFFIX)
    }
}

#[cfg(unix)]
fn link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(not(unix))]
fn link(target: &Path, _: &Path) -> io::Result<()> {
    Err(io::Error::other(format!("it has a link to {}. Remove the link", target.display())))
}

fn cannot_copy(path: &Path, error: io::Error) -> Error {
    Error::invalid(format_args!("cannot copy {} for the scenario: {error}", path.display()))
}
