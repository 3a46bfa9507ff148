//! What a run must do, and how one differs from that.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use dizgin_core::text::clip;
use dizgin_core::{CallOutcome, Outcome, Status, Usd, bounds};
use dizgin_mock::shorthand::{Either, Several};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::pattern::fits;
use super::{Pattern, Trace, TracedCall, is_default};
use crate::{Agent, input};

const SHOWN_BYTES: usize = 400;

/// What a run must do. This is a scenario's `[expect]` table. Unless it says otherwise, the run must
/// be `answered`.
///
/// ```
/// use dizgin::testing::{Expect, ExpectedCall, Pattern, Script, Step};
/// use dizgin::{Agent, Tool, ToolError};
/// use serde_json::json;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Vat {
///     amount: u64,
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> dizgin::Result<()> {
/// let vat = async |vat: Vat| Ok::<_, ToolError>(vat.amount * 18 / 100);
/// let script = Script::new([Step::call("vat", json!({"amount": 5000})), Step::say("900 TL.")]);
/// let agent = Agent::new(script).tool(Tool::new("vat", "Works out VAT.", vat).pure()).build()?;
/// let outcome = agent.run("What is 18% VAT on 5000 TL?").await?;
///
/// Expect::default()
///     .calls([ExpectedCall::new("vat").input(json!({"amount": 5000})).result("900")])
///     .answer(Pattern::containing("900"))
///     .assert(&agent, &outcome)
///     .await;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Expect {
    #[serde(skip_serializing_if = "is_default")]
    pub(super) status: Option<Status>,
    #[serde(skip_serializing_if = "is_default")]
    steps: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    answer: Option<Pattern>,
    #[serde(skip_serializing_if = "is_default")]
    output: Option<Value>,
    #[serde(skip_serializing_if = "is_default")]
    max_usd: Option<Usd>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) calls: Option<Vec<ExpectedCall>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) called: Several<ExpectedCall>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) not_called: Several<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) files: BTreeMap<PathBuf, Pattern>,
}

/// A call that a run must make. Unless it says otherwise, the call must succeed. A tool's name
/// converts into one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Either<String, Demands>", into = "Either<String, Demands>")]
#[must_use]
pub struct ExpectedCall(Demands);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Demands {
    tool: String,
    #[serde(skip_serializing_if = "is_default")]
    outcome: Option<CallOutcome>,
    #[serde(skip_serializing_if = "is_default")]
    input: Option<Value>,
    #[serde(skip_serializing_if = "is_default")]
    result: Option<Pattern>,
    #[serde(skip_serializing_if = "is_default")]
    calls: Option<Vec<ExpectedCall>>,
}

/// One way in which a run is not as expected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Mismatch {
    /// What differs, and in which step.
    pub what: String,
    /// What should have been.
    pub expected: String,
    /// What was.
    pub actual: String,
}

impl Expect {
    /// The run stops with this status.
    pub fn status(self, status: Status) -> Self {
        Self { status: Some(status), ..self }
    }

    /// It takes this many steps in all.
    pub fn steps(self, steps: u32) -> Self {
        Self { steps: Some(steps), ..self }
    }

    /// Its answer fits this.
    pub fn answer(self, answer: impl Into<Pattern>) -> Self {
        Self { answer: Some(answer.into()), ..self }
    }

    /// Its structured answer has at least these fields, with these values.
    pub fn output(self, output: Value) -> Self {
        Self { output: Some(output), ..self }
    }

    /// It costs no more than this, unconfirmed dollars included.
    pub fn max_usd(self, most: Usd) -> Self {
        Self { max_usd: Some(most), ..self }
    }

    /// It makes exactly these calls, in this order.
    pub fn calls(self, calls: impl IntoIterator<Item = impl Into<ExpectedCall>>) -> Self {
        Self { calls: Some(calls.into_iter().map(Into::into).collect()), ..self }
    }

    /// It, or a sub-agent, makes this call, among others and at any point.
    pub fn called(mut self, call: impl Into<ExpectedCall>) -> Self {
        self.called.0.push(call.into());
        self
    }

    /// Neither it nor a sub-agent tries to call this tool.
    pub fn not_called(mut self, tool: impl Into<String>) -> Self {
        self.not_called.0.push(tool.into());
        self
    }

    /// Afterwards, this file's text fits this.
    pub fn file(mut self, path: impl Into<PathBuf>, text: impl Into<Pattern>) -> Self {
        self.files.insert(path.into(), text.into());
        self
    }

    /// Checks a run of this agent.
    ///
    /// # Panics
    ///
    /// If it is not as expected, with every difference.
    pub async fn assert(&self, agent: &Agent, outcome: &Outcome) {
        let trace = async { Trace::of(&agent.journal()?, outcome).await };
        let mismatches = self.check(&trace.await.expect("the agent's journal has the run"));
        let report: Vec<_> = mismatches.iter().map(Mismatch::to_string).collect();
        assert!(report.is_empty(), "the run is not as expected:\n{}", report.join("\n"));
    }

    /// The ways in which a run is not as expected.
    pub fn check(&self, trace: &Trace) -> Vec<Mismatch> {
        self.check_with(trace, &Path::to_owned)
    }

    /// As [`Expect::check`], with each file looked for where `locate` says.
    pub(super) fn check_with(
        &self,
        trace: &Trace,
        locate: &dyn Fn(&Path) -> PathBuf,
    ) -> Vec<Mismatch> {
        let mut found =
            Vec::from_iter(self.calls.as_ref().and_then(|calls| in_order(calls, &trace.calls)));
        let all = trace.all_calls();
        found.extend(self.called.0.iter().filter_map(|expected| expected.among(&all)));
        found.extend(self.not_called.0.iter().filter_map(|tool| {
            let call = all.iter().find(|call| call.tool == *tool)?;
            Some(Mismatch::at(call, format_args!("no call of {tool}")))
        }));
        found.extend(self.check_end(&trace.outcome));
        for (path, pattern) in &self.files {
            let (what, file) = (format!("the file {}", path.display()), locate(path));
            let text = file.exists().then(|| input::read_text(&file, bounds::DATA_FILE_BYTES));
            found.extend(match text.transpose() {
                Ok(text) => Mismatch::of_text(what, pattern, text.as_deref()),
                Err(_) if *pattern == Pattern::any() => None,
                Err(error) => Some(Mismatch::new(what, "a text", error)),
            });
        }
        found
    }

    fn check_end(&self, outcome: &Outcome) -> impl Iterator<Item = Mismatch> {
        let after = |what| format!("{what}, after step {}", outcome.steps);
        let status = self.status.unwrap_or(Status::Answered);
        let cost = outcome.usd + outcome.usd_unconfirmed;
        let output = outcome.output.as_ref();
        [
            (status != outcome.status)
                .then(|| Mismatch::new(after("the status"), status, stop(outcome))),
            (self.steps.filter(|&steps| steps != outcome.steps))
                .map(|steps| Mismatch::new("the number of steps", steps, outcome.steps)),
            self.answer.as_ref().and_then(|pattern| {
                Mismatch::of_text(after("the answer"), pattern, outcome.answer.as_deref())
            }),
            (self
                .output
                .as_ref()
                .filter(|wanted| !output.is_some_and(|output| fits(output, wanted))))
            .map(|wanted| {
                Mismatch::new(
                    after("the output"),
                    brief(wanted),
                    output.map_or("none".into(), brief),
                )
            }),
            (self.max_usd.filter(|&most| cost > most))
                .map(|most| Mismatch::new(after("the cost"), format_args!("at most {most}"), cost)),
        ]
        .into_iter()
        .flatten()
    }
}

/// Only the first difference, since every later call may be out of place because of it.
fn in_order(expected: &[ExpectedCall], actual: &[TracedCall]) -> Option<Mismatch> {
    let differing = expected.iter().zip(actual).find_map(|(expected, call)| expected.check(call));
    differing.or_else(|| match (expected.get(actual.len()), actual.get(expected.len())) {
        (Some(missing), _) => {
            let last =
                actual.last().map_or(String::new(), |call| format!(" after step {}", call.id.step));
            let what = format_args!("call {} of {}", actual.len() + 1, expected.len());
            Some(Mismatch::new(what, missing, format_args!("no call{last}")))
        }
        (None, surplus) => Some(Mismatch::at(surplus?, "no further call")),
    })
}

impl ExpectedCall {
    /// A successful call of this tool, with any input.
    pub fn new(tool: impl Into<String>) -> Self {
        Self(Demands { tool: tool.into(), input: None, outcome: None, result: None, calls: None })
    }

    /// Its input has at least these fields, with these values.
    pub fn input(self, input: Value) -> Self {
        Self(Demands { input: Some(input), ..self.0 })
    }

    /// This is what becomes of it.
    pub fn outcome(self, outcome: CallOutcome) -> Self {
        Self(Demands {
            outcome: Some(outcome).filter(|&outcome| outcome != CallOutcome::Ok),
            ..self.0
        })
    }

    /// What the model is shown fits this.
    pub fn result(self, result: impl Into<Pattern>) -> Self {
        Self(Demands { result: Some(result.into()), ..self.0 })
    }

    /// The sub-agent that it starts makes exactly these calls, in this order.
    pub fn calls(self, calls: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self(Demands { calls: Some(calls.into_iter().map(Into::into).collect()), ..self.0 })
    }

    /// Whether it foresees this call's outcome.
    pub(super) fn is_met_by(&self, call: &TracedCall) -> bool {
        let Demands { tool, input, outcome, .. } = &self.0;
        (tool, outcome.unwrap_or(CallOutcome::Ok)) == (&call.tool, call.outcome)
            && input.as_ref().is_none_or(|wanted| fits(&call.input, wanted))
    }

    fn check(&self, call: &TracedCall) -> Option<Mismatch> {
        if !self.is_met_by(call) {
            return Some(Mismatch::at(call, self));
        }
        let result = self.0.result.as_ref().and_then(|pattern| {
            let what = format!("{}, the result of {}", place(call), call.tool);
            Mismatch::of_text(what, pattern, call.result.as_deref())
        });
        result.or_else(|| {
            let inner = in_order(self.0.calls.as_ref()?, call.inner())?;
            Some(Mismatch {
                what: format!("{}, in {}: {}", place(call), call.tool, inner.what),
                ..inner
            })
        })
    }

    fn among(&self, calls: &[&TracedCall]) -> Option<Mismatch> {
        let mut alike = calls.iter().filter(|call| call.tool == self.0.tool).peekable();
        if alike.peek().is_none() {
            let tools: Vec<_> = calls.iter().map(|call| call.tool.as_str()).collect();
            let actual = if tools.is_empty() { "no call".into() } else { tools.join(", ") };
            return Some(Mismatch::new("the calls", self, clip(&actual, SHOWN_BYTES)));
        }
        alike.map(|call| self.check(call)).collect::<Option<Vec<_>>>()?.into_iter().next()
    }
}

impl Mismatch {
    pub(super) fn new(
        what: impl fmt::Display,
        expected: impl fmt::Display,
        actual: impl fmt::Display,
    ) -> Self {
        Self { what: what.to_string(), expected: expected.to_string(), actual: actual.to_string() }
    }

    /// A call that should have been something else.
    pub(super) fn at(call: &TracedCall, expected: impl fmt::Display) -> Self {
        let mut actual = format!("{} {}: {}", call.tool, brief(&call.input), call.outcome);
        if let Some(result) = call.result.as_ref().filter(|_| call.outcome != CallOutcome::Ok) {
            actual = format!("{actual}. {}", clip(result, SHOWN_BYTES));
        }
        Self::new(place(call), expected, actual)
    }

    fn of_text(what: String, pattern: &Pattern, text: Option<&str>) -> Option<Self> {
        Some(Self::new(what, pattern.unmet(text)?, pattern.show(text)))
    }
}

fn place(call: &TracedCall) -> String {
    format!("step {}, call {}", call.id.step, call.id.position)
}

fn brief(value: &Value) -> String {
    clip(&value.to_string(), SHOWN_BYTES).into()
}

fn stop(outcome: &Outcome) -> String {
    match (outcome.pending.first(), &outcome.reason) {
        (Some(pending), _) => format!("{}, with no decision on {}", outcome.status, pending.tool),
        (None, Some(reason)) => format!("{}. {reason}", outcome.status),
        (None, None) => outcome.status.to_string(),
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  expected: {}\n  actual:   {}", self.what, self.expected, self.actual)
    }
}

impl fmt::Display for ExpectedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Demands { tool, input, outcome, .. } = &self.0;
        let input = input.as_ref().map_or(String::new(), |input| format!(" {}", brief(input)));
        write!(f, "{tool}{input}: {}", outcome.unwrap_or(CallOutcome::Ok))
    }
}

impl From<&str> for ExpectedCall {
    fn from(tool: &str) -> Self {
        Self::new(tool)
    }
}

impl From<Either<String, Demands>> for ExpectedCall {
    fn from(written: Either<String, Demands>) -> Self {
        match written {
            Either::Short(tool) => Self::new(tool),
            Either::Long(demands) => Self(demands),
        }
    }
}

impl From<ExpectedCall> for Either<String, Demands> {
    fn from(call: ExpectedCall) -> Self {
        if call == ExpectedCall::new(&call.0.tool) {
            Self::Short(call.0.tool)
        } else {
            Self::Long(call.0)
        }
    }
}
