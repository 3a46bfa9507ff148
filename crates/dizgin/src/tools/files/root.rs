//! The folder that the tools are confined to, and the one check that every path passes.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cap_std::ambient_authority;
use cap_std::fs::{Dir, File};
use dizgin_core::bounds::DATA_FILE_BYTES;
use dizgin_core::text::{clip, did_you_mean};
use tokio_util::sync::CancellationToken;

use super::links;
use crate::tools::atomic::{self, MOST_LINKS};
use crate::tools::protected::{Access, Protected, resolve};
use crate::{Error, Result, ToolError};

const LONGEST_PATH: usize = 4096;

/// Every file is opened through `dir`, so a link made after a path was checked leads nowhere outside.
pub(super) struct Root {
    dir: Arc<Dir>,
    path: PathBuf,
    protected: Protected,
    writable: bool,
}

/// A path below the root, with no link and no `..` in it. It need not exist.
pub(super) struct Place(PathBuf);

impl Root {
    pub(super) fn open(path: &Path, protected: &Protected, writable: bool) -> Result<Self> {
        let open = || {
            let path = path.canonicalize()?;
            let dir = Arc::new(Dir::open_ambient_dir(&path, ambient_authority())?);
            let protected =
                if writable { protected.with_git_hooks(&path) } else { protected.clone() };
            Ok(Self { dir, protected, path, writable })
        };
        open().map_err(|error: io::Error| {
            Error::invalid(format_args!(
                "cannot open {}: {error}. Set `root` to a folder that exists",
                path.display()
            ))
        })
    }

    /// The root for one call. Links are looked for each time, since other programs can make them.
    pub(super) fn for_call(&self, cancel: &CancellationToken) -> Result<Self, ToolError> {
        let protected = links::protect_targets(&self.protected, &self.path, cancel)?;
        Ok(Self { dir: self.dir.clone(), path: self.path.clone(), protected, ..*self })
    }

    /// Where a path leads, if the model may go that far with it.
    pub(super) fn place(&self, given: &str, need: Access) -> Result<Place, ToolError> {
        if given.len() > LONGEST_PATH {
            return Err(format!("The path `{}` is too long.", clip(given, 80)).into());
        }
        if need == Access::Write && !self.writable {
            return Err("These files can only be read. Describe the change instead.".into());
        }
        let mut trail = Trail { path: PathBuf::new(), access: Access::Write, links: 0 };
        self.follow(Path::new(given), &mut trail).map_err(|why| format!("`{given}` {why}."))?;
        // Resolving gives a name its true case where the file system ignores case.
        match trail.access.min(self.protected.access(&resolve(&self.path.join(&trail.path)))) {
            access if access >= need => Ok(Place(trail.path)),
            Access::None => Err(format!("`{given}` is protected, and cannot be opened.").into()),
            _ => Err(format!("`{given}` is protected, and cannot be changed.").into()),
        }
    }

    fn follow(&self, path: &Path, trail: &mut Trail) -> Result<(), &'static str> {
        let path = path.strip_prefix(&self.path).inspect(|_| trail.path.clear()).unwrap_or(path);
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if trail.path.pop() => {}
                Component::Normal(name) => {
                    trail.path.push(name);
                    let Ok(target) = self.dir.read_link_contents(&trail.path) else { continue };
                    trail.links += 1;
                    if trail.links > MOST_LINKS {
                        return Err("is a loop of links");
                    }
                    let of_link = self.protected.access(&self.path.join(&trail.path));
                    trail.access = trail.access.min(of_link);
                    trail.path.pop();
                    self.follow(&target, trail)?;
                }
                _ => return Err("leads outside the root. Give a path relative to it"),
            }
        }
        Ok(())
    }

    pub(super) fn absolute(&self, place: &Place) -> PathBuf {
        self.path.join(&place.0)
    }

    /// The place of an entry that a walk met without following any link, unless it is hidden.
    pub(super) fn visible(&self, path: &Path) -> Option<Place> {
        let place = path.strip_prefix(&self.path).ok()?;
        (self.protected.access(path) != Access::None).then(|| Place(place.to_owned()))
    }

    pub(super) fn is_folder(&self, place: &Place) -> bool {
        self.dir.is_dir(place.path())
    }

    /// Opens a file that a walk has just seen to be a plain one.
    pub(super) fn open_plain(&self, place: &Place) -> io::Result<File> {
        self.dir.open(place.path())
    }

    /// A file's bytes, or nothing if it does not exist.
    pub(super) fn read(&self, place: &Place) -> Result<Option<Vec<u8>>, ToolError> {
        let problem = match self.dir.metadata(place.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => error.to_string(),
            Ok(found) if found.is_dir() => "it is a folder. Use list_files".into(),
            Ok(found) if !found.is_file() => "it is not a plain file".into(),
            Ok(found) if found.len() > DATA_FILE_BYTES as u64 => {
                format!("it is over the limit of {} MiB", DATA_FILE_BYTES >> 20)
            }
            Ok(_) => match self.dir.read(place.path()) {
                Ok(bytes) => return Ok(Some(bytes)),
                Err(error) => error.to_string(),
            },
        };
        Err(format!("Cannot open `{place}`: {problem}.").into())
    }

    /// The error for a path that does not exist, with near names from its folder.
    pub(super) fn missing(&self, place: &Place) -> ToolError {
        let entries = self.dir.read_dir(place.folder().path()).into_iter().flatten().flatten();
        let names = Vec::from_iter(entries.filter_map(|entry| {
            self.visible(&self.absolute(place).with_file_name(entry.file_name()))?;
            entry.file_name().into_string().ok()
        }));
        let name = place.0.file_name().unwrap_or_default().to_string_lossy();
        let hint = did_you_mean(&name, names.iter().map(String::as_str));
        format!("There is no `{place}`; {}", hint.as_deref().unwrap_or("try list_files.")).into()
    }

    /// Replaces or creates a file, with any folders that it needs.
    pub(super) fn write(&self, place: &Place, bytes: &[u8]) -> io::Result<()> {
        let folder = place.folder();
        self.dir.create_dir_all(&folder.0)?;
        let name = place.0.file_name().unwrap_or_default();
        atomic::replace(&self.dir.open_dir(folder.path())?, name, bytes)
    }
}

/// A path that is being followed, and the least access of the links on its way.
struct Trail {
    path: PathBuf,
    access: Access,
    links: usize,
}

impl Place {
    fn path(&self) -> &Path {
        if self.0.as_os_str().is_empty() { Path::new(".") } else { &self.0 }
    }

    fn folder(&self) -> Self {
        Self(self.0.parent().map(Path::to_owned).unwrap_or_default())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().display().fmt(f)
    }
}
