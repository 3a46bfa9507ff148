//! Running one command under `bwrap`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Shell;
use super::layout::{Layout, Mount, Mounts};
use crate::tools::process::{Finished, Program, locate};
use crate::{CancellationToken, Env, Error, Result, ToolError};

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

/// A new session keeps the command from our terminal. Root would keep its powers unless told.
const ISOLATION: &str = "--unshare-all --die-with-parent --new-session --cap-drop ALL";

/// The empty line shows that the sandbox was made, which no exit status can. The command comes on
/// standard input, since an argument has a size limit and is shown to every user.
const LAUNCHER: &str = r#"echo && eval "$(cat)""#;

pub(super) struct Bubblewrap {
    program: Program,
    root: PathBuf,
}

impl Bubblewrap {
    pub(super) fn find(shell: &Shell, layout: &Layout, env: &Env) -> Result<Self> {
        let path = locate("bwrap", &layout.root, env).map_err(|_| {
            Error::invalid(
                "the shell needs bubblewrap, which runs only on Linux, and `bwrap` was not found. \
                 Install the package `bubblewrap` with apt, dnf, pacman or conda-forge",
            )
        })?;
        if path.starts_with(&layout.root) {
            return Err(Error::invalid(format_args!(
                "{} is in the shell's root, where a command could replace it. Use a bubblewrap from elsewhere",
                path.display()
            )));
        }
        let network = shell.network.then_some("--share-net");
        let argv = ["bwrap"].into_iter().chain(ISOLATION.split(' ')).chain(network);
        let argv: Vec<_> = argv.map(String::from).collect();
        let program = Program::find(&argv, &layout.root, &shell.env, env)?;
        let found = Self { program: program.variable("TMPDIR", "/tmp"), root: layout.root.clone() };
        found.probe(&layout.mounts).map_err(|error| {
            Error::invalid(format_args!(
                "bubblewrap does not work here. {} It needs unprivileged user namespaces: use your \
                 distribution's own `bubblewrap` package, and in a container, allow them",
                error.message
            ))
        })?;
        Ok(found)
    }

    /// Makes one sandbox now, so that a machine without them is known before any money is spent.
    /// It has a thread of its own, since the caller may or may not be in a runtime.
    fn probe(&self, mounts: &Mounts) -> Result<(), ToolError> {
        let probe = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let never = CancellationToken::new();
            let run =
                async { tokio::time::timeout(PROBE_TIMEOUT, self.run(mounts, "", &never)).await };
            runtime.block_on(run).map_err(|_| "It did not answer.")?.map(drop)
        };
        std::thread::scope(|scope| scope.spawn(probe).join()).expect("the probe does not panic")
    }

    pub(super) async fn run(
        &self,
        mounts: &Mounts,
        command: &str,
        cancel: &CancellationToken,
    ) -> Result<Finished, ToolError> {
        let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
        let mut arguments = mount_arguments(mounts);
        arguments.extend(["--chdir".into(), self.root.clone().into()]);
        arguments.extend(["--", shell, "-c", LAUNCHER].map(OsString::from));
        let mut finished =
            self.program.clone().arguments(arguments).run(command.as_bytes(), cancel).await?;
        if !finished.stdout.starts_with('\n') {
            let reason = finished.stderr.trim();
            let error = format!("The sandbox did not start, so nothing was run: {reason}.").into();
            return Err(ToolError { cannot_start: true, ..error });
        }
        finished.stdout.remove(0);
        Ok(finished)
    }
}

fn mount_arguments(mounts: &Mounts) -> Vec<OsString> {
    let mut arguments = Vec::new();
    for (path, mount) in mounts {
        let (option, source) = match mount {
            Mount::Writable => ("--bind", Some(path.as_path())),
            Mount::ReadOnly => ("--ro-bind", Some(path.as_path())),
            // Devices cannot be opened on such a mount, so reading it is an error and not silence.
            Mount::HiddenFile => ("--ro-bind", Some(Path::new("/dev/null"))),
            Mount::HiddenFolder | Mount::Scratch => ("--tmpfs", None),
            Mount::Link(target) => ("--symlink", Some(target.as_path())),
            Mount::Devices => ("--dev", None),
            Mount::Processes => ("--proc", None),
        };
        arguments.push(option.into());
        arguments.extend(source.into_iter().chain([path.as_path()]).map(OsString::from));
        // Through a writable /proc, root could change the kernel's settings.
        if matches!(mount, Mount::HiddenFolder | Mount::Processes) {
            arguments.extend(["--remount-ro".into(), path.into()]);
        }
    }
    arguments.extend(["--remount-ro".into(), "/".into()]);
    arguments
}
