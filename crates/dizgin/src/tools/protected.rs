//! What the file and shell tools must leave alone, even inside their root.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// How far a tool may go with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// It can be neither read nor changed.
    None,
    /// It can be read but not changed.
    Read,
    /// It can be read and changed.
    Write,
}

/// Paths that the file and shell tools may not read, or may not change. Whatever is named here,
/// `.env` files cannot be read, and nothing under `.git` can be changed, since its hooks and
/// configuration would later run outside any sandbox.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Protected {
    paths: Vec<(PathBuf, Access)>,
}

impl Protected {
    /// Hides a file, or a folder with all that it holds.
    pub fn hide(self, path: impl AsRef<Path>) -> Self {
        self.limit(path.as_ref(), Access::None)
    }

    /// Makes a file, or a folder with all that it holds, read-only.
    pub fn freeze(self, path: impl AsRef<Path>) -> Self {
        self.limit(path.as_ref(), Access::Read)
    }

    pub(crate) fn limit(mut self, path: &Path, access: Access) -> Self {
        self.paths.push((resolve(path), access));
        self
    }

    /// Also freezes the hooks that Git would run for a repository at `root`, wherever its
    /// configuration puts them.
    pub(super) fn with_git_hooks(&self, root: &Path) -> Self {
        let Some(top) = root.ancestors().find(|folder| folder.join(".git").exists()) else {
            return self.clone();
        };
        let mut git = std::process::Command::new("git");
        git.args(["config", "--type=path", "core.hooksPath"]).current_dir(top).env_clear();
        let needed =
            ["PATH", "HOME", "XDG_CONFIG_HOME"].map(|name| Some((name, std::env::var_os(name)?)));
        let stated = git.envs(needed.into_iter().flatten()).output().map(|output| output.stdout);
        match String::from_utf8_lossy(&stated.unwrap_or_default()).trim() {
            "" => self.clone(),
            // Husky's hooks in `_` only call those in the folder above.
            hooks => self.clone().freeze(top.join(hooks.strip_suffix("/_").unwrap_or(hooks))),
        }
    }

    /// The paths named so far, absolute and without symbolic links. Some may not exist yet.
    pub fn paths(&self) -> &[(PathBuf, Access)] {
        &self.paths
    }

    /// How far a tool may go with an absolute path that has no symbolic link in it.
    pub fn access(&self, path: &Path) -> Access {
        let named = self.paths.iter().filter(|(protected, _)| path.starts_with(protected));
        let in_git = path.iter().any(|part| part.eq_ignore_ascii_case(".git"));
        let by_rule = match path.file_name() {
            Some(name) if is_env_file(name) && !path.is_dir() => Access::None,
            _ if in_git => Access::Read,
            _ => Access::Write,
        };
        named.map(|&(_, access)| access).fold(by_rule, Access::min)
    }
}

/// `.env`, `.env.local`, `prod.env` and `.envrc`, but not a template such as `.env.example`.
fn is_env_file(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_lowercase();
    let is_template =
        [".example", ".sample", ".template"].iter().any(|suffix| name.ends_with(suffix));
    (name.starts_with(".env.") || name.ends_with(".env") || name == ".envrc") && !is_template
}

/// The path without symbolic links, as far as it exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => resolve(folder).join(name),
        _ => path.clone(),
    })
}
