//! Turning an agent file into an agent: its model, its tools and its sub-agents.

use std::path::{Path, PathBuf};

use dizgin_core::{Raw, ServerTool};
use dizgin_mock::Mock;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, try_join_all};

use super::format::{Document, ToolEntry};
use super::stage::{self, Reality, Stage};
use super::tool_entry::Kind;
use super::{AgentFile, folder, shown};
use crate::tools::protected::Protected;
use crate::{Agent, AgentBuilder, Env, Error, Model, ModelSettings, Result, Tool};

/// What an agent file is loaded with.
#[derive(Clone, Default)]
pub struct Setup {
    /// The variables that its model and tools may read.
    pub env: Env,
    /// What its file and shell tools must leave alone, besides the agent's own files and programs.
    /// Hide the [journal's files](crate::Journal::files) here.
    pub protected: Protected,
    /// A scripted model that stands in for every model, in place of [`AgentFile::script`].
    pub mock: Option<Mock>,
    /// Leaves `on_wait` out, as a test must.
    pub skip_on_wait: bool,
    /// What follows the `dizgin` commands that `on_wait` is given, such as ` --store /srv/runs.db`.
    pub command_flags: String,
    /// Who hears of a fault that stops nothing, such as `on_wait`'s. The default is a `tracing` event.
    pub warn: Option<fn(&str)>,
}

impl AgentFile {
    /// Loads the data, finds the programs and starts the MCP servers. No model is called.
    ///
    /// # Errors
    ///
    /// If a key, a price, a file, a program or a variable is missing, or a server does not start.
    pub async fn load(&self, setup: &Setup) -> Result<AgentBuilder> {
        self.load_on(&Reality, setup).await
    }

    pub(crate) async fn load_on(&self, stage: &dyn Stage, setup: &Setup) -> Result<AgentBuilder> {
        let key_name = |path: &PathBuf| self.document(path).ok()?.model.into_inner().api_key_env;
        let setup = Setup {
            env: setup.env.clone().with_key_names(self.texts.keys().filter_map(key_name)),
            protected: stage.protect(self.protect(setup.protected.clone())?),
            mock: setup.mock.clone().or_else(|| Some(Mock::new(self.script.clone()?).forgetful())),
            ..setup.clone()
        };
        Ok(self.load_one(&self.path, stage, &setup).await?.source(Raw::of(self)))
    }

    /// A model that could change these could widen its own rules, or run code outside the sandbox.
    fn protect(&self, mut protected: Protected) -> Result<Protected> {
        for path in self.texts.keys() {
            let document = self.document(path)?;
            let mut own = vec![path.clone()];
            own.extend(document.mcp.iter().flat_map(|server| server.get_ref().files(folder(path))));
            own.extend(
                document.on_wait.iter().flat_map(|key| key.get_ref().command(folder(path)).files()),
            );
            for entry in &document.tools {
                match entry.get_ref().kind(folder(path)) {
                    Ok(Kind::Command(command)) => own.extend(command.files()),
                    Ok(Kind::Sections(data) | Kind::Table(data, _)) => own.push(data),
                    _ => {}
                }
            }
            protected = own.iter().fold(protected, Protected::freeze);
        }
        Ok(protected)
    }

    fn load_one<'a>(
        &'a self,
        path: &'a Path,
        stage: &'a dyn Stage,
        setup: &'a Setup,
    ) -> BoxFuture<'a, Result<AgentBuilder>> {
        async move {
            let document = self.document(path)?;
            let model = self.model(path, document.model.get_ref().clone(), setup);
            let model = model.map_err(|error| self.at(path, document.model.span().start, error))?;
            let mut tools = self.tools(path, &document, stage, setup).await?;
            self.tighten(path, &document, &mut tools)?;
            let mut agent = Agent::new(model)
                .name(document.name(path))
                .system(document.system)
                .limits(document.limits)
                .memory(document.memory)
                .tools(tools);
            if let Some(schema) = document.output_schema {
                let compiled = schema.get_ref().compile().map_err(|problem| {
                    Error::invalid(format_args!("output_schema is not a JSON Schema: {problem}"))
                });
                compiled.map_err(|error| self.at(path, schema.span().start, error))?;
                agent = agent.output_schema(schema.into_inner());
            }
            if let Some(key) = document.on_wait.filter(|_| path == self.path && !setup.skip_on_wait)
            {
                let added = key.get_ref().add_to(agent, folder(path), setup);
                agent = added.map_err(|error| self.at(path, key.span().start, error))?;
            }
            if let Some(count) = document.listed_tools {
                agent = agent.listed_tools(count);
            }
            let web = [
                document.web_search.map(ServerTool::from),
                document.web_fetch.map(ServerTool::from),
            ];
            Ok(web.into_iter().flatten().fold(agent, AgentBuilder::server_tool))
        }
        .boxed()
    }

    fn model(&self, path: &Path, mut settings: ModelSettings, setup: &Setup) -> Result<Model> {
        if path == self.path {
            if let Some(name) = self.model.as_ref().filter(|name| **name != settings.name) {
                (settings.name, settings.price, settings.context_window) =
                    (name.clone(), None, None);
            }
            settings.tool_choice = self.tool_choice.clone().unwrap_or(settings.tool_choice);
        }
        settings.resolve(&setup.env)?;
        match &setup.mock {
            Some(mock) => Ok(settings.scripted_in(mock.clone(), &setup.env)),
            None => settings.connect(&setup.env),
        }
    }

    async fn tools(
        &self,
        path: &Path,
        document: &Document,
        stage: &dyn Stage,
        setup: &Setup,
    ) -> Result<Vec<Tool>> {
        let (folder, mut tools) = (folder(path), Vec::<Tool>::new());
        let at = |span: std::ops::Range<usize>| move |error| self.at(path, span.start, error);
        for entry in &document.tools {
            let tool = self.entry(entry.get_ref(), folder, stage, setup, &tools).await;
            let named = tool
                .map_err(|error| error.within(format_args!("the tool `{}`", entry.get_ref().name)));
            tools.push(named.map_err(at(entry.span()))?);
        }
        if let Some(files) = &document.files {
            tools.extend(
                stage::files(stage, files.get_ref(), folder, setup).map_err(at(files.span()))?,
            );
        }
        if let Some(shell) = &document.shell {
            tools.push(
                stage::shell(stage, shell.get_ref(), folder, setup).map_err(at(shell.span()))?,
            );
        }
        if let Some(computer) = &document.computer {
            tools.extend(stage::computer(stage, computer.get_ref()).map_err(at(computer.span()))?);
        }
        let servers = document.mcp.iter().map(|server| {
            stage::mcp(stage, server.get_ref(), folder, setup)
                .map(|tools| tools.map_err(at(server.span())))
        });
        tools.extend(try_join_all(servers).await?.into_iter().flatten());
        Ok(tools)
    }

    async fn entry(
        &self,
        entry: &ToolEntry,
        folder: &Path,
        stage: &dyn Stage,
        setup: &Setup,
        earlier: &[Tool],
    ) -> Result<Tool> {
        if earlier.iter().any(|tool| *tool.spec.name == *entry.name) {
            return Err(Error::invalid("two tools have this name. Rename one"));
        }
        let tool = match entry.kind(folder)? {
            Kind::Agent(path) => {
                let agent = self.load_one(&path, stage, setup).await?.build();
                let agent = agent.map_err(|error| error.within(shown(&path)))?;
                let mut tool = agent.as_tool(&entry.name, &entry.description);
                entry.declare(&mut tool.spec)?;
                stage.local(tool)
            }
            kind => stage::entry(stage, entry, kind, folder, setup)?,
        };
        crate::agent::check_tool(&tool.spec).map(|()| tool)
    }
}
