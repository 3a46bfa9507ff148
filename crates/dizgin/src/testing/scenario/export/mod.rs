//! Turning a stored run into a scenario.

mod layout;
mod replies;
mod retelling;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use dizgin_core::{Effect, Record, RunId, Spec, Status};
use dizgin_mock::shorthand::Either;
use serde_json::Value;

use self::retelling::Retelling;
use super::Scenario;
use super::format::{Document, JsonText, Listed};
use crate::file::{AgentFile, Outline};
use crate::testing::trace::calls_of;
use crate::testing::{Expect, ExpectedCall, TracedCall};
use crate::tools::protected::resolve;
use crate::{Error, Filter, Journal, Position, Result};

/// The run that is exported, or one of its sub-agents' runs.
struct Member {
    id: RunId,
    spec: Arc<Spec>,
    /// The tool that started it.
    tool: Option<String>,
    calls: Vec<TracedCall>,
}

impl Scenario {
    /// The text of a scenario that does what a stored run did, with the tools' results canned. It
    /// names the agent file from `folder`, where it is to be saved, or else by its whole path.
    ///
    /// # Errors
    ///
    /// If the run is missing, has not stopped, is a sub-agent's, or was not made from an agent file.
    pub async fn export(journal: &Journal, run: &RunId, folder: Option<&Path>) -> Result<String> {
        let stored = journal.load(run).await?;
        if let (Some(_), Some(parent)) = (&stored.run.start().sub_agent, &stored.run.start().parent)
        {
            return Err(Error::invalid(format_args!(
                "{run} is a sub-agent's run. Export the run that started it, {parent}"
            )));
        }
        let outcome = stored.outcome().ok_or_else(|| {
            Error::invalid(format_args!("the run {run} has not stopped. Wait for it, or resume it"))
        })?;
        let agent = AgentFile::of(stored.run.spec()).map_err(|_| {
            Error::invalid(format_args!(
                "the run {run} was made by a program, and a scenario needs an agent file. Test it with `dizgin::testing::Expect`"
            ))
        })?;
        let outline = agent.outline()?;
        let (family, records) = family(journal, run).await?;
        let retold = Retelling::of(journal, &family, &records, &outline).await?;

        // A script takes no time, so a cancel stands in for the time limit.
        let status =
            if outcome.status == Status::TimeLimit { Status::Cancelled } else { outcome.status };
        let mut expect =
            Expect::default().status(status).calls(family[0].calls.iter().map(expected));
        if let Some(answer) = &outcome.answer {
            expect = expect.answer(answer.as_str());
        }
        let document = Document {
            agent: folder
                .map_or_else(|| agent.path().into(), |folder| relative(agent.path(), folder)),
            model: agent.model,
            tool_choice: agent.tool_choice,
            expect,
            mcp: listings(&family, &outline),
            ..retold
        };
        layout::to_toml(&document)
    }
}

/// A run with those of its sub-agents, and all their records in the order in which they were stored.
async fn family(journal: &Journal, root: &RunId) -> Result<(Vec<Member>, Vec<(usize, Record)>)> {
    let (mut family, mut records, mut ids) = (Vec::new(), Vec::new(), vec![root.clone()]);
    while let Some(id) = ids.pop() {
        let run = journal.load(&id).await?.run;
        let own = journal.records(&id, Position::default()).await?;
        records.extend(own.into_iter().map(|(position, record)| (position, family.len(), record)));
        let children =
            journal.runs(Filter { within: Some(id.clone()), ..Filter::default() }).await?;
        ids.extend(children.into_iter().map(|child| child.run));
        let (spec, tool) = (run.spec().clone(), run.start().sub_agent.clone());
        family.push(Member { calls: calls_of(journal, &id).await?, id, spec, tool });
    }
    records.sort_by_key(|(position, ..)| *position);
    Ok((family, records.into_iter().map(|(_, member, record)| (member, record)).collect()))
}

fn expected(call: &TracedCall) -> ExpectedCall {
    let mut expected = ExpectedCall::new(&call.tool).outcome(call.outcome);
    if let Some(input) = stated_input(&call.input) {
        expected = expected.input(input);
    }
    match &call.calls {
        Some(inner) => expected.calls(inner.iter().map(self::expected)),
        None => expected,
    }
}

/// As much of an input as TOML can state, if that is anything.
fn stated_input(input: &Value) -> Option<Value> {
    layout::writable(input)
        .filter(|input| input.as_object().is_none_or(|fields| !fields.is_empty()))
}

/// Every server is listed, so that none is started: with no tools, if its agent never ran.
fn listings(family: &[Member], outline: &Outline) -> BTreeMap<String, Vec<Listed>> {
    let mut listings: BTreeMap<_, Vec<Listed>> =
        outline.servers.iter().map(|server| (server.name.clone(), Vec::new())).collect();
    for tool in family.iter().flat_map(|member| &member.spec.tools) {
        let is_foreign = outline.has_own_tool(&tool.name) || outline.is_built_in(&tool.name);
        let owners = outline
            .servers
            .iter()
            .filter(|server| tool.name.starts_with(&format!("{}_", server.name)));
        let Some(server) = owners.max_by_key(|server| server.name.len()).filter(|_| !is_foreign)
        else {
            continue;
        };
        let listing = listings.entry(server.name.clone()).or_default();
        if listing.iter().all(|listed| *listed.name != *tool.name) {
            listing.push(Listed {
                name: tool.name.to_string(),
                description: tool.description.clone(),
                effect: if server.trust_annotations { tool.effect } else { Effect::Write },
                input_schema: Some(Either::Short(JsonText(tool.input_schema.json().clone()))),
            });
        }
    }
    listings
}

/// The way to a file from a folder. The file keeps its own name and folder, even if it is a link.
fn relative(file: &Path, folder: &Path) -> PathBuf {
    let file = resolve(crate::file::folder(file)).join(file.file_name().unwrap_or_default());
    let folder = resolve(&Path::new(".").join(folder));
    let way = folder.ancestors().enumerate().find_map(|(levels, common)| {
        let up: PathBuf = std::iter::repeat_n(Component::ParentDir, levels).collect();
        Some(up.join(file.strip_prefix(common).ok()?))
    });
    way.unwrap_or(file)
}
