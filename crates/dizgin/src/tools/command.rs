//! A tool that is any program: input as JSON on standard input, the result on standard output.

use std::path::PathBuf;

use dizgin_core::{Schema, ToolSpec};

use super::process::{self, Finished, Program};
use crate::{CancellationToken, Env, Result, Tool, ToolError};

/// A program with fixed arguments. The model's text reaches it only on standard input.
///
/// ```
/// use dizgin::tools::command::Command;
/// use dizgin::{Env, Schema};
///
/// let schema = Schema::from(serde_json::json!({"type": "object"}));
/// let echo = Command::new(vec!["cat".into()])
///     .tool("echo", "Returns its input.", schema, &Env::default())?
///     .pure();
/// assert_eq!(&*echo.spec().name, "echo");
/// # Ok::<(), dizgin::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Command {
    argv: Vec<String>,
    folder: PathBuf,
    variables: Vec<String>,
    ok_exit_codes: Vec<i32>,
}

impl Command {
    /// The variable in which the program finds its call's key.
    const CALL_KEY: &str = "DIZGIN_CALL_KEY";

    /// A program and its arguments. A bare name is looked for in `PATH`.
    pub fn new(argv: Vec<String>) -> Self {
        Self { argv, folder: PathBuf::new(), variables: Vec::new(), ok_exit_codes: vec![0] }
    }

    /// Sets where it runs, and where a relative path such as `./convert` starts.
    pub fn folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = folder.into();
        self
    }

    /// Gives it these variables too. Their values are taken out of what it prints.
    pub fn pass_env(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.variables.extend(names.into_iter().map(Into::into));
        self
    }

    /// Sets the exit statuses that mean success. The default is 0 alone.
    pub fn ok_exit_codes(mut self, codes: impl IntoIterator<Item = i32>) -> Self {
        self.ok_exit_codes = codes.into_iter().collect();
        self
    }

    /// A tool that runs it once for each call. It is a write until it is declared otherwise.
    ///
    /// # Errors
    ///
    /// If the folder, the program, an interpreter's script or a variable is missing.
    pub fn tool(
        &self,
        name: &str,
        description: impl Into<String>,
        input_schema: Schema,
        env: &Env,
    ) -> Result<Tool> {
        let (program, ok_exit_codes) = (self.program(env)?, self.ok_exit_codes.clone());
        let spec = ToolSpec::new(name, description, input_schema);
        Ok(Tool::from_spec(spec, move |input, context| {
            let program = program.clone().variable(Self::CALL_KEY, context.key.as_str());
            let ok_exit_codes = ok_exit_codes.clone();
            async move {
                let finished =
                    program.run(format!("{input}\n").as_bytes(), &context.cancel).await?;
                Ok(result(finished, &ok_exit_codes)?.into())
            }
        }))
    }

    /// Runs it once, outside any tool, and returns its standard output. There is no time-out:
    /// dropping the future ends the program.
    ///
    /// # Errors
    ///
    /// If something is missing, as for [`Command::tool`], or the program fails.
    pub async fn run(&self, stdin: impl AsRef<[u8]>, env: &Env) -> Result<String, ToolError> {
        let (program, never) = (self.program(env)?, CancellationToken::new());
        result(program.run(stdin.as_ref(), &never).await?, &self.ok_exit_codes)
    }

    /// Fails if something is missing, as [`Command::tool`] does.
    #[cfg(feature = "agent-file")]
    pub(crate) fn check(&self, env: &Env) -> Result<()> {
        self.program(env).map(drop)
    }

    /// The program, and those of its arguments that are files: what the model must not change.
    pub fn files(&self) -> Vec<PathBuf> {
        process::files(&self.argv, &self.folder)
    }

    fn program(&self, env: &Env) -> Result<Program> {
        Program::find(&self.argv, &self.folder, &self.variables, env)
    }
}

fn result(finished: Finished, ok_exit_codes: &[i32]) -> Result<String, ToolError> {
    let status = finished.status;
    match status.code() {
        Some(code) if ok_exit_codes.contains(&code) => Ok(finished.stdout),
        Some(code) => {
            Err(finished.report(format!("The program failed with exit status {code}.")).into())
        }
        None => Err(ToolError::effect_unknown(
            finished.report(format!("The program was killed ({status}).")),
        )),
    }
}
