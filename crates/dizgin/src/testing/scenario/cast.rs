//! What stands in for the person and the tools while a scenario runs, and what of it was used.

use std::collections::{HashMap, HashSet};
use std::future::ready;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dizgin_core::text::counted;
use dizgin_core::{Decision, Effect, Output, Pending, ToolSpec};
use dizgin_mock::shorthand::Either;
use serde_json::{Value, json};

use super::format::{Canned, Document, Ending, JsonText, Listed, Word};
use super::scratch::Scratch;
use crate::file::Stage;
use crate::testing::pattern::fits;
use crate::testing::{Mismatch, Trace};
use crate::tools::protected::Protected;
use crate::{Approver, CancellationToken, Result, Tool, ToolError};

/// Lets the calls that run beside a cancelled one finish first.
const BEFORE_CANCEL: Duration = Duration::from_millis(200);

/// Gives out the scenario's decisions and canned results.
pub(super) struct Prompter {
    document: Arc<Document>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    cancel: CancellationToken,
    /// How many questions each tool has had.
    asked: HashMap<String, usize>,
    used_results: HashSet<usize>,
    unanswered: Vec<Unanswered>,
}

/// A call that could neither run nor be given a canned result.
struct Unanswered {
    tool: Arc<str>,
    input: Value,
    why: String,
}

impl Prompter {
    pub(super) fn new(document: Arc<Document>) -> Arc<Self> {
        Arc::new(Self { document, state: Mutex::default() })
    }

    /// The token of the turn that is about to start.
    pub(super) fn begin_turn(&self) -> CancellationToken {
        let token = CancellationToken::new();
        self.state().cancel = token.clone();
        token
    }

    pub(super) fn approver(self: &Arc<Self>) -> Approver {
        let prompter = self.clone();
        Approver::person(move |pending| ready(prompter.decide(&pending)))
    }

    fn decide(&self, pending: &Pending) -> Option<Decision> {
        let mut state = self.state();
        let asked = state.asked.entry(pending.tool.to_string()).or_default();
        *asked += 1;
        match self.document.decisions.get(&*pending.tool)?.or_last(*asked - 1)? {
            Either::Short(Word::Yes) => Some(Decision::yes()),
            Either::Short(Word::No) => Some(Decision::no()),
            Either::Long(reason) => Some(Decision::no().because(&reason.no)),
            Either::Short(Word::Later) => None,
            Either::Short(Word::Cancel) => {
                state.cancel.cancel();
                None
            }
        }
    }

    /// A tool that gives canned results. `why` says why it cannot run where there is none.
    fn stand_in(self: &Arc<Self>, spec: ToolSpec, why: String) -> Tool {
        let (prompter, tool) = (self.clone(), spec.name.clone());
        // A sub-agent passes the gate unasked, and so must what stands in for one.
        let approval =
            if spec.sub_agent { Some(spec.approval_for(spec.effect)) } else { spec.approval };
        let spec = ToolSpec { sub_agent: false, approval, ..spec };
        Tool::from_spec(spec, move |input, _| {
            let canned = prompter.take(&tool, input, &why);
            let cancel = prompter.state().cancel.clone();
            async move {
                let Canned { outcome, text, media, .. } =
                    canned.ok_or("Not run: this is a test.")?;
                match outcome {
                    Ending::Ok => Ok(Output { text, media }),
                    Ending::Error => Err(text.into()),
                    Ending::Unknown => Err(ToolError::effect_unknown(text)),
                    Ending::Cancel => {
                        tokio::time::sleep(BEFORE_CANCEL).await;
                        cancel.cancel();
                        Err(text.into())
                    }
                }
            }
        })
    }

    /// The first fitting result that is still unused, or else the last that fits.
    fn take(&self, tool: &Arc<str>, input: Value, why: &str) -> Option<Canned> {
        let mut state = self.state();
        let mut fitting = self.document.results.iter().enumerate().filter(|(_, canned)| {
            *canned.tool == **tool
                && canned.input.as_ref().is_none_or(|wanted| fits(&input, wanted))
        });
        let unused = fitting.clone().find(|(index, _)| !state.used_results.contains(index));
        let Some((index, canned)) = unused.or_else(|| fitting.next_back()) else {
            state.unanswered.push(Unanswered { tool: tool.clone(), input, why: why.into() });
            return None;
        };
        state.used_results.insert(index);
        Some(canned.clone())
    }

    /// The calls for which the scenario had no result.
    pub(super) fn unanswered(&self, trace: &Trace) -> Vec<Mismatch> {
        let calls = trace.all_calls();
        let mismatch = |Unanswered { tool, input, why }: &Unanswered| {
            let call = calls
                .iter()
                .find(|call| call.started && *call.tool == **tool && call.input == *input)?;
            Some(Mismatch::at(call, why))
        };
        self.state().unanswered.iter().filter_map(mismatch).collect()
    }

    /// The decisions and results that the run never came to.
    pub(super) fn unused(&self) -> Vec<Mismatch> {
        let state = self.state();
        let decisions = self.document.decisions.iter().filter_map(|(tool, answers)| {
            let asked = state.asked.get(tool).copied().unwrap_or_default();
            let [expected, actual] =
                [answers.0.len(), asked].map(|count| counted(count as u64, "question"));
            (asked < answers.0.len())
                .then(|| Mismatch::new(format_args!("the decisions on {tool}"), expected, actual))
        });
        let mut results = self.document.results.iter().enumerate();
        let result = results.find(|(index, _)| !state.used_results.contains(index)).map(
            |(index, canned)| {
                let expected = format_args!("a call of {} that takes it", canned.tool);
                Mismatch::new(format_args!("canned result {}", index + 1), expected, "it is unused")
            },
        );
        decisions.chain(result).collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Decides which tools really run, and where.
pub(super) struct Cast {
    pub(super) prompter: Arc<Prompter>,
    /// The tools that the script calls. A real model may call any.
    pub(super) scripted: Option<HashSet<String>>,
    /// Where all tools work once any may write. Without it, no write runs.
    pub(super) scratch: Option<Scratch>,
}

impl Cast {
    /// Whether a call of this tool might have to run it.
    pub(super) fn may_run(&self, tool: &str) -> bool {
        self.scripted.as_ref().is_none_or(|tools| tools.contains(tool))
            && self.prompter.document.results.iter().all(|canned| canned.tool != tool)
    }

    fn canned(&self, spec: ToolSpec) -> Tool {
        self.prompter.stand_in(spec, "an input that one of its [[results]] fits".into())
    }
}

impl Stage for Cast {
    fn outward(&self, spec: ToolSpec, real: &dyn Fn() -> Result<Tool>) -> Result<Tool> {
        let name = spec.name.to_string();
        if !self.may_run(&name) {
            return Ok(self.canned(spec));
        }
        let why = if spec.effect == Effect::Write && !self.prompter.document.real.0.contains(&name)
        {
            format!("a result for this write under [[results]], or real = [\"{name}\"] to run it")
        } else {
            match real() {
                // The gate may never let the call through. A real model's money is not staked on that.
                Err(error) if self.scripted.is_some() => {
                    format!("a result under [[results]], since the tool cannot run here: {error}")
                }
                tool => return tool,
            }
        };
        Ok(self.prompter.stand_in(spec, why))
    }

    fn local(&self, tool: Tool) -> Tool {
        let writes_in_place =
            tool.spec.effect == Effect::Write && !tool.spec.sub_agent && self.scratch.is_none();
        let is_canned =
            self.prompter.document.results.iter().any(|canned| *canned.tool == *tool.spec.name);
        if is_canned || writes_in_place { self.canned(tool.spec) } else { tool }
    }

    fn place(&self, path: &Path) -> Result<PathBuf> {
        match &self.scratch {
            Some(scratch) if path.exists() => scratch.copy(path),
            _ => Ok(path.into()),
        }
    }

    fn target(&self, file: &Path) -> Result<Option<PathBuf>> {
        self.scratch.as_ref().map(|scratch| scratch.prepare(file)).transpose()
    }

    fn protect(&self, protected: Protected) -> Protected {
        let Some(scratch) = &self.scratch else { return protected };
        let paths = protected.paths().iter();
        paths.fold(protected.clone(), |all, (path, access)| {
            all.limit(&scratch.mirror(path), *access)
        })
    }

    fn listing(&self, server: &str) -> Option<Vec<ToolSpec>> {
        let spec = |Listed { name, description, effect, input_schema }: &Listed| {
            let schema = match input_schema {
                Some(Either::Short(JsonText(schema)) | Either::Long(schema)) => schema.clone(),
                None => json!({"type": "object"}),
            };
            ToolSpec { effect: *effect, ..ToolSpec::new(name, description, schema.into()) }
        };
        Some(self.prompter.document.mcp.get(server)?.iter().map(spec).collect())
    }
}
