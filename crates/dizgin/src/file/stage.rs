//! Where a file's tools act: on the real world, or on what a scenario puts in its place.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use dizgin_core::ToolSpec;

use super::Setup;
use super::format::ToolEntry;
use super::tool_entry::Kind;
use crate::tools::computer::Computer;
use crate::tools::data::save_by;
use crate::tools::files::Files;
use crate::tools::mcp::McpServer;
use crate::tools::protected::Protected;
use crate::tools::shell::Shell;
use crate::{Error, Result, Tool};

/// Has a say in each tool as it is loaded. By default it changes nothing.
pub(crate) trait Stage: Sync {
    /// A tool that reaches a program, a server or a display. `real` makes the real one.
    fn outward(&self, _spec: ToolSpec, real: &dyn Fn() -> Result<Tool>) -> Result<Tool> {
        real()
    }

    /// A tool that touches only the files that it was given.
    fn local(&self, tool: Tool) -> Tool {
        tool
    }

    /// The folder or file that tools work on in place of this one.
    fn place(&self, path: &Path) -> Result<PathBuf> {
        Ok(path.into())
    }

    /// The temporary file, if any, that a tool replaces in place of this one.
    fn target(&self, _file: &Path) -> Result<Option<PathBuf>> {
        Ok(None)
    }

    /// The same protection, for the places too.
    fn protect(&self, protected: Protected) -> Protected {
        protected
    }

    /// An MCP server's tools, if they are known without starting it.
    fn listing(&self, _server: &str) -> Option<Vec<ToolSpec>> {
        None
    }
}

pub(super) struct Reality;

impl Stage for Reality {}

pub(super) fn entry(
    stage: &dyn Stage,
    entry: &ToolEntry,
    kind: Kind<'_>,
    folder: &Path,
    Setup { env, .. }: &Setup,
) -> Result<Tool> {
    match kind {
        Kind::Command(_) | Kind::Http(_) => stage.outward(entry.open_spec()?, &|| {
            let place = |argv: &Vec<String>| program_folder(stage, argv, folder);
            let placed = entry.command.as_ref().map(place).transpose()?;
            entry.tool(entry.kind(placed.as_deref().unwrap_or(folder))?, env)
        }),
        Kind::Save(file) if let Some(temporary) = stage.target(&file)? => {
            // Waiting for the disk would take most of a scenario's time, and protect nothing.
            let write = |path: &Path, text: &str| std::fs::write(path, text);
            let mut tool = save_by(write, &entry.name, &entry.description, &temporary)?;
            entry.declare(&mut tool.spec).map(|()| stage.local(tool))
        }
        kind => Ok(stage.local(entry.tool(kind, env)?)),
    }
}

pub(super) fn files(
    stage: &dyn Stage,
    files: &Files,
    folder: &Path,
    setup: &Setup,
) -> Result<Vec<Tool>> {
    let mut placed = files.clone();
    placed.root = stage.place(&folder.join(&files.root))?;
    let tools = placed.tools(folder, &setup.protected)?;
    Ok(tools.into_iter().map(|tool| stage.local(tool)).collect())
}

pub(super) fn shell(
    stage: &dyn Stage,
    shell: &Shell,
    folder: &Path,
    setup: &Setup,
) -> Result<Tool> {
    stage.outward(shell.spec(), &|| {
        let placed = Shell { root: stage.place(&folder.join(&shell.root))?, ..shell.clone() };
        placed.tool(folder, &setup.env, &setup.protected)
    })
}

pub(super) fn computer(stage: &dyn Stage, computer: &Computer) -> Result<Vec<Tool>> {
    let reached = LazyCell::new(|| computer.reach());
    let member = |tool: Tool| {
        stage.outward(tool.spec.clone(), &|| (*reached).clone().map(|()| tool.clone()))
    };
    computer.members().into_iter().map(member).collect()
}

pub(super) async fn mcp(
    stage: &dyn Stage,
    server: &McpServer,
    folder: &Path,
    setup: &Setup,
) -> Result<Vec<Tool>> {
    if let Some(listed) = stage.listing(&server.name) {
        let not_started =
            || Err(Error::invalid("its server is listed under `mcp`, and so is not started"));
        let kept = listed.into_iter().filter(|spec| server.keeps(&spec.name));
        return kept.map(|spec| stage.outward(server.declare(spec), &not_started)).collect();
    }
    let placed =
        server.command.as_ref().map(|argv| program_folder(stage, argv, folder)).transpose()?;
    let tools = server.tools(placed.as_deref().unwrap_or(folder), &setup.env).await?;
    tools.iter().map(|tool| stage.outward(tool.spec.clone(), &|| Ok(tool.clone()))).collect()
}

/// Where a program runs. The files above its folder that it names go along.
fn program_folder(stage: &dyn Stage, argv: &[String], folder: &Path) -> Result<PathBuf> {
    let above = argv.iter().filter(|word| word.starts_with("../")).map(|word| folder.join(word));
    above.filter(|path| path.is_file()).try_for_each(|file| stage.place(&file).map(drop))?;
    stage.place(folder)
}
