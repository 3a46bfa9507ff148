//! Making the tool that one `[[tools]]` entry describes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use dizgin_core::{Schema, ToolSpec};
use serde_json::json;

use super::format::ToolEntry;
use crate::tools::command::Command;
use crate::tools::data::{Sections, Table, save};
use crate::tools::http::Http;
use crate::{Env, Error, Result, Tool};

/// Where an entry's work is done.
pub(super) enum Kind<'a> {
    Command(Command),
    Sections(PathBuf),
    Table(PathBuf, &'a str),
    Save(PathBuf),
    Agent(PathBuf),
    Http(&'a Http),
}

impl ToolEntry {
    /// Its one kind, if it has that and no key of another.
    pub(super) fn kind(&self, folder: &Path) -> Result<Kind<'_>> {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| folder.join(path));
        let kinds = [
            self.command.as_ref().map(|argv| Kind::Command(self.command_of(argv, folder))),
            path(&self.sections).map(Kind::Sections),
            path(&self.table)
                .map(|path| Kind::Table(path, self.key.as_deref().unwrap_or_default())),
            path(&self.save).map(Kind::Save),
            path(&self.agent).map(Kind::Agent),
            self.http.as_ref().map(Kind::Http),
        ];
        let mut kinds = kinds.into_iter().flatten();
        match (kinds.next(), kinds.next()) {
            (Some(kind), None) => self.check_keys(&kind).map(|()| kind),
            _ => Err(Error::invalid(
                "give it exactly one of command, sections, table, save, agent and http",
            )),
        }
    }

    fn command_of(&self, argv: &[String], folder: &Path) -> Command {
        let command =
            Command::new(argv.to_vec()).folder(folder).pass_env(self.env.iter().flatten());
        match &self.ok_exit_codes {
            Some(codes) => command.ok_exit_codes(codes.iter().copied()),
            None => command,
        }
    }

    fn check_keys(&self, kind: &Kind<'_>) -> Result<()> {
        let (is_command, is_table) =
            (matches!(kind, Kind::Command(_)), matches!(kind, Kind::Table(..)));
        let is_open = is_command || matches!(kind, Kind::Http(_));
        let is_data = is_table || matches!(kind, Kind::Sections(_));
        let keys = [
            ("key", self.key.is_some(), is_table),
            ("encoding", self.encoding.is_some(), is_data),
            ("env", self.env.is_some(), is_command),
            ("ok_exit_codes", self.ok_exit_codes.is_some(), is_command),
            ("input_schema", self.input_schema.is_some(), is_open),
            ("timeout_seconds", self.timeout_seconds.is_some(), !matches!(kind, Kind::Agent(_))),
        ];
        match keys.iter().find(|(_, is_set, applies)| *is_set && !applies) {
            Some((key, ..)) => Err(Error::invalid(format_args!(
                "`{key}` means nothing to this kind of tool. Remove it"
            ))),
            None if is_table && self.key.is_none() => Err(Error::invalid(
                "a table needs the column to look in. Add a line such as key = \"name\"",
            )),
            None => Ok(()),
        }
    }

    /// The tool, for every kind but a sub-agent.
    pub(super) fn tool(&self, kind: Kind<'_>, env: &Env) -> Result<Tool> {
        let (name, description) = (&self.name, &self.description);
        let encoding = self.encoding.as_deref().unwrap_or("utf-8");
        let mut tool = match kind {
            Kind::Command(command) => command.tool(name, description, self.schema()?, env),
            Kind::Http(http) => http.tool(name, description, self.schema()?, env),
            Kind::Sections(path) => {
                Ok(Sections::load_with_encoding(path, encoding)?.tool(name, description))
            }
            Kind::Table(path, key) => {
                Ok(Table::load_with_encoding(path, key, encoding)?.tool(name, description))
            }
            Kind::Save(path) => save(name, description, path),
            Kind::Agent(_) => Err(Error::invalid("a sub-agent is loaded from its own file")),
        }?;
        self.declare(&mut tool.spec).map(|()| tool)
    }

    /// The definition of a command or a request, which needs neither its program nor its variables.
    pub(super) fn open_spec(&self) -> Result<ToolSpec> {
        let mut spec = ToolSpec::new(&self.name, &self.description, self.schema()?);
        self.declare(&mut spec).map(|()| spec)
    }

    fn schema(&self) -> Result<Schema> {
        let schema = self.input_schema.clone().unwrap_or_else(|| json!({"type": "object"}).into());
        let not_a_schema =
            |problem| Error::invalid(format_args!("input_schema is not a JSON Schema: {problem}"));
        schema.compile().map_err(not_a_schema).map(|()| schema)
    }

    /// Applies the keys that every kind of tool has.
    pub(super) fn declare(&self, spec: &mut ToolSpec) -> Result<()> {
        if let Some(effect) = self.effect.filter(|&effect| effect != spec.effect) {
            if self.command.is_none() && self.http.is_none() {
                return Err(Error::invalid(format_args!(
                    "this tool's effect is always `{}`. Remove `effect`; `approval` says whether it asks",
                    spec.effect
                )));
            }
            spec.effect = effect;
        }
        spec.approval = self.approval.or(spec.approval);
        spec.idempotent = self.idempotent.unwrap_or(spec.idempotent);
        spec.repeatable = self.repeatable.unwrap_or(spec.repeatable);
        spec.polls = self.polls.unwrap_or(spec.polls);
        spec.strict = self.strict.unwrap_or(spec.strict);
        spec.eager_input = self.eager_input.unwrap_or(spec.eager_input);
        spec.timeout =
            self.timeout_seconds.map(|seconds| Duration::from_secs(seconds.get())).or(spec.timeout);
        Ok(())
    }
}
