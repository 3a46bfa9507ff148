//! Which parts of the file system a sandbox has.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Shell;
use crate::tools::process::existing_folder;
use crate::tools::protected::{Access, Protected};
use crate::{Env, Error, Result};

/// What programs need in order to run. Of `/etc`, only parts that hold no secret.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /run/current-system/sw \
    /etc/alternatives /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/os-release \
    /etc/passwd /etc/group /etc/nsswitch.conf /etc/hosts /etc/resolv.conf /etc/protocols \
    /etc/services /etc/localtime /etc/timezone /etc/mime.types /etc/fonts /etc/terminfo \
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates \
    /etc/pki/ca-trust /etc/pki/tls/certs /etc/crypto-policies /etc/java";

/// What the sandbox has at a path.
#[derive(Clone, Debug)]
pub(super) enum Mount {
    Writable,
    ReadOnly,
    HiddenFile,
    HiddenFolder,
    /// An empty folder in memory, which ends with the call.
    Scratch,
    Link(PathBuf),
    Devices,
    Processes,
}

/// Sorted, which puts each mount after those above it.
pub(super) type Mounts = BTreeMap<PathBuf, Mount>;

/// What stays the same from call to call. Each path is absolute and has no symbolic link.
pub(super) struct Layout {
    pub(super) root: PathBuf,
    pub(super) read_paths: Vec<PathBuf>,
    pub(super) protected: Protected,
    pub(super) mounts: Mounts,
}

impl Layout {
    pub(super) fn new(
        shell: &Shell,
        folder: &Path,
        env: &Env,
        protected: &Protected,
    ) -> Result<Self> {
        let home = env.get("HOME").map(PathBuf::from).filter(|home| home.is_absolute());
        let named = |path: &Path| match (path.strip_prefix("~"), &home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => folder.join(path),
        };
        let root = grant(&existing_folder(&named(&shell.root))?, protected)?;
        let read_paths: Vec<_> = shell.read_paths.iter().map(|path| named(path)).collect();
        let mut layout = Self {
            protected: protected.with_git_hooks(&root),
            root,
            read_paths: read_paths
                .iter()
                .map(|path| grant(path, protected))
                .collect::<Result<_>>()?,
            mounts: Mounts::new(),
        };
        layout.mount(SYSTEM.split(' ').map(PathBuf::from).chain(read_paths), home);
        Ok(layout)
    }

    fn mount(&mut self, readable: impl Iterator<Item = PathBuf>, home: Option<PathBuf>) {
        let readable: Vec<_> = readable
            .filter_map(|name| Some((name.canonicalize().ok()?, name)))
            .filter(|(path, _)| self.protected.access(path) != Access::None)
            .collect();
        let is_frozen = self.protected.access(&self.root) == Access::Read;
        self.mounts.extend(readable.iter().map(|(path, _)| (path.clone(), Mount::ReadOnly)));
        let root = if is_frozen { Mount::ReadOnly } else { Mount::Writable };
        self.mounts.insert(self.root.clone(), root);

        // Each file has one real path inside, as it has outside, so hiding that path hides it.
        let links = readable.into_iter().map(|(path, name)| (name, Mount::Link(path)));
        let scratch = home.into_iter().chain(["/tmp".into()]).map(|path| (path, Mount::Scratch));
        let kernel = [("/dev".into(), Mount::Devices), ("/proc".into(), Mount::Processes)];
        for (path, mount) in links.chain(scratch).chain(kernel) {
            let is_plain = path.has_root() && path.iter().all(|part| part != "..");
            if is_plain && path.parent().is_some() && self.shown_above(&path).is_none() {
                self.mounts.insert(path, mount);
            }
        }
    }

    /// The nearest mount, at or above a path, by which something of this machine shows there.
    fn shown_above(&self, path: &Path) -> Option<&Mount> {
        let mut mounts = path.ancestors().filter_map(|folder| self.mounts.get(folder));
        mounts.find(|mount| matches!(mount, Mount::Writable | Mount::ReadOnly | Mount::Link(_)))
    }

    /// How far the sandbox could go with a path if nothing in it were protected.
    pub(super) fn reach(&self, path: &Path) -> Access {
        match self.shown_above(path) {
            Some(Mount::Writable) => Access::Write,
            Some(_) => Access::Read,
            None => Access::None,
        }
    }
}

/// The real path of something that the user lets the shell see.
fn grant(name: &Path, protected: &Protected) -> Result<PathBuf> {
    let refusal = |reason: &str| {
        Error::invalid(format_args!("the shell cannot be given {}: {reason}", name.display()))
    };
    let path = name
        .canonicalize()
        .map_err(|error| refusal(&format!("{error}. Correct it, or take it out of read_paths")))?;
    if path.parent().is_none() || path.starts_with("/proc") {
        return Err(refusal("it would show this machine's processes. Name a smaller folder"));
    }
    if protected.access(&path) == Access::None {
        return Err(refusal("it is hidden from tools. Name another path"));
    }
    Ok(path)
}
