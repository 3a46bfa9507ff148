//! A stored run's tools, held to what their agent file says today.

use std::path::Path;

use dizgin_core::{Effect, ToolSpec};
use toml::Spanned;

use super::format::Document;
use super::{AgentFile, parse_toml, read_text, shown};
use crate::{Result, Tool};

impl AgentFile {
    /// Gives each tool the stricter of its stored rules and those in the file at `path` now. If the
    /// file is gone, the stored ones hold.
    pub(super) fn tighten(&self, path: &Path, stored: &Document, tools: &mut [Tool]) -> Result<()> {
        if !self.is_stored || !path.try_exists().unwrap_or(true) {
            return Ok(());
        }
        let present = match read_text(path) {
            Ok(text) if text == self.text(path) => return Ok(()),
            text => text.and_then(|text| parse_toml::<Document>(&text, &shown(path))),
        };
        let present = match present {
            Ok(present) => present,
            Err(_) if tools.iter().all(|tool| tool.spec.effect != Effect::Write) => return Ok(()),
            Err(error) => {
                return Err(error.within("no write runs until the agent file is mended or removed"));
            }
        };
        for Tool { spec, .. } in tools {
            if let Some(change) = spec.tightened_by(&declared(&present, stored, spec)) {
                spec.change(&change);
            }
        }
        Ok(())
    }
}

/// A tool with the rules that the `present` file gives it. One that the file no longer has gets the
/// default ones, so that a write asks.
fn declared(present: &Document, stored: &Document, tool: &ToolSpec) -> ToolSpec {
    let plain = ToolSpec { approval: None, ..tool.clone() };
    let mut entries = present.tools.iter().map(Spanned::get_ref);
    if let Some(entry) = entries.find(|entry| *entry.name == *tool.name) {
        let is_open = entry.command.is_some() || entry.http.is_some();
        return ToolSpec {
            effect: if is_open { entry.effect.unwrap_or_default() } else { tool.effect },
            approval: entry.approval,
            idempotent: entry.idempotent.unwrap_or(tool.idempotent && !is_open),
            ..plain
        };
    }
    let servers = present.mcp.iter().map(Spanned::get_ref).filter(|it| it.owns(&tool.name));
    if let Some(server) = servers.max_by_key(|server| server.name.len()) {
        // What the server said of itself is known only where the stored file did not override it.
        let was_listed = stored.mcp.iter().any(|it| it.get_ref().lists_as_read(&tool.name));
        let is_trusted = server.trust_annotations;
        return server.declare(ToolSpec {
            effect: if is_trusted && !was_listed { tool.effect } else { Effect::Write },
            idempotent: tool.idempotent && is_trusted,
            ..plain
        });
    }
    let shell = present.shell.iter().map(|shell| shell.get_ref().spec());
    let computer = present.computer.iter().flat_map(|it| it.get_ref().members()).map(|it| it.spec);
    let approval = shell.chain(computer).find(|it| it.name == tool.name).and_then(|it| it.approval);
    ToolSpec { approval, ..plain }
}
