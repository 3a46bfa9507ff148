//! The one way in which a child is started: with a small environment, and ended with all that it
//! started.

#[cfg_attr(not(unix), path = "no_group.rs")]
mod group;
mod running;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use self::group::Group;
pub(crate) use self::running::{Finished, Running};
use crate::env::Secrets;
use crate::{CancellationToken, Env, Error, Result, ToolError};

/// What every child inherits. None of it is a secret.
const INHERITED: [&str; 11] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "TMPDIR",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

const INTERPRETERS: [&str; 9] =
    ["python", "node", "sh", "bash", "zsh", "ruby", "perl", "php", "lua"];
const SCRIPT_EXTENSIONS: [&str; 10] =
    ["py", "js", "mjs", "cjs", "ts", "sh", "rb", "pl", "php", "lua"];

/// A program that was found, with its arguments and its whole environment.
#[derive(Clone)]
pub(crate) struct Program {
    name: String,
    path: PathBuf,
    arguments: Vec<OsString>,
    folder: PathBuf,
    variables: Vec<(String, String)>,
    secrets: Secrets,
}

impl Program {
    /// Finds the program of `argv`, to be run in `folder` with the variables called `names`.
    pub(crate) fn find(
        argv: &[String],
        folder: &Path,
        names: &[String],
        env: &Env,
    ) -> Result<Self> {
        let [name, arguments @ ..] = argv else {
            return Err(Error::invalid(
                r#"the command is empty. Write a program and its arguments, as in ["python3", "tool.py"]"#,
            ));
        };
        let folder = existing_folder(folder)?;
        let path = locate(name, &folder, env)?;
        if let Some(script) = script(&path, arguments).map(|script| folder.join(script))
            && !script.exists()
        {
            return Err(Error::invalid(format_args!(
                "the script {} does not exist. Check the path",
                script.display()
            )));
        }

        let inherited = |name: &&str| Some(((*name).to_owned(), env.get(name)?));
        let mut variables: Vec<_> = INHERITED.iter().filter_map(inherited).collect();
        let mut secrets = Secrets::default();
        for name in names.iter().filter(|name| !INHERITED.contains(&name.as_str())) {
            let value = env.for_tool(name)?;
            secrets.add(name, &value);
            variables.push((name.clone(), value));
        }
        let arguments = arguments.iter().map(OsString::from).collect();
        Ok(Self { name: name.clone(), path, arguments, folder, variables, secrets })
    }

    /// Adds a variable that is no secret.
    pub(crate) fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Adds arguments.
    #[cfg(feature = "shell")]
    pub(crate) fn arguments(mut self, arguments: Vec<OsString>) -> Self {
        self.arguments.extend(arguments);
        self
    }

    /// The values of the variables that it was given by name.
    #[cfg(feature = "mcp")]
    pub(crate) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Starts it, with a pipe on each standard stream.
    pub(crate) async fn start(&self) -> Result<Running, ToolError> {
        let mut command = tokio::process::Command::new(&self.path);
        command.args(&self.arguments).current_dir(&self.folder);
        command.env_clear().envs(self.variables.iter().map(|(name, value)| (name, value)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let started = Group::start(command.kill_on_drop(true)).await;
        let (child, group) = started.map_err(|error| ToolError {
            cannot_start: error.kind() != std::io::ErrorKind::ArgumentListTooLong,
            ..format!("Cannot start `{}`: {error}.", self.name).into()
        })?;
        Ok(Running::new(child, group))
    }

    /// Runs it to its end, with the values of its variables taken out of what it prints. At a
    /// cancel it is killed, and the error has what it had printed.
    pub(crate) async fn run(
        &self,
        stdin: &[u8],
        cancel: &CancellationToken,
    ) -> Result<Finished, ToolError> {
        self.start().await?.finish(stdin, self.secrets.clone(), cancel).await
    }
}

/// The program of `argv`, and those of its arguments that are files.
pub(crate) fn files(argv: &[String], folder: &Path) -> Vec<PathBuf> {
    let (Some((name, arguments)), Ok(folder)) = (argv.split_first(), existing_folder(folder))
    else {
        return Vec::new();
    };
    let arguments = arguments.iter().map(|argument| folder.join(argument));
    let program = locate(name, &folder, &Env::default()).ok();
    program.into_iter().chain(arguments.filter(|path| path.is_file())).collect()
}

/// A folder's absolute path, without symbolic links. The empty path is the working folder.
pub(crate) fn existing_folder(folder: &Path) -> Result<PathBuf> {
    let found = Path::new(".").join(folder).canonicalize().ok().filter(|found| found.is_dir());
    found.ok_or_else(|| {
        Error::invalid(format_args!(
            "there is no folder {}. Create it, or check the path",
            folder.display()
        ))
    })
}

/// Where a program is: in `PATH` if the name is bare, and otherwise from `folder`.
pub(crate) fn locate(name: &str, folder: &Path, env: &Env) -> Result<PathBuf> {
    which::which_in(name, env.get("PATH"), folder).map_err(|_| {
        let has_folder = name.contains('/');
        let remedy = match folder.join(name).is_file() {
            true if has_folder => format!("Make it executable: chmod +x {name}"),
            true => format!("For the file in {}, write ./{name}", folder.display()),
            false if name.contains(' ') => "Give each argument as an item of its own".to_owned(),
            false if has_folder => format!("Check the path, which starts at {}", folder.display()),
            false => "Install it, or add its folder to PATH".to_owned(),
        };
        Error::invalid(format_args!("the program `{name}` was not found. {remedy}"))
    })
}

/// The script that an interpreter is given. After any other program or option, an argument that
/// looks like a script could be anything: a file to be written, say.
fn script<'a>(program: &Path, arguments: &'a [String]) -> Option<&'a Path> {
    let program = program.file_name()?.to_str()?;
    let program = program.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
    let first = arguments.iter().find(|argument| *argument != "-u")?;
    let extension = Path::new(first).extension()?.to_str()?;
    let is_script = !first.starts_with('-') && SCRIPT_EXTENSIONS.contains(&extension);
    (is_script && INTERPRETERS.contains(&program)).then(|| Path::new(first))
}
