//! Running a scenario, and judging the run.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use dizgin_core::text::did_you_mean;
use dizgin_core::{CallOutcome, Event, Outcome, Record, Spec, Status, Usd};
use dizgin_mock::{Mock, Script};

use super::Scenario;
use super::cast::{Cast, Prompter};
use super::scratch::Scratch;
use crate::file::{Setup, folder};
use crate::testing::{Mismatch, Trace, TracedCall};
use crate::{Agent, Error, Launch, Progress, Result, Update};

/// How a scenario went. It has passed if nothing mismatches.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verdict {
    /// What the run did.
    pub trace: Trace,
    /// How that differs from the scenario.
    pub mismatches: Vec<Mismatch>,
    /// The `max_usd` of [`Scenario::run_live`] stopped it, where its own budget would not have.
    pub ran_out_of_money: bool,
}

impl Scenario {
    /// Runs it on its script. That needs no key, and costs nothing.
    ///
    /// # Errors
    ///
    /// If it has no script, or its agent cannot be loaded.
    pub async fn run(&self, setup: &Setup) -> Result<Verdict> {
        let verdict = async {
            let script = self.script.as_ref().ok_or_else(|| {
                Error::invalid("it has no script. Add one, or try it on the real model with --live")
            })?;
            let mock = Mock::new(script.clone()).forgetful();
            let setup = Setup { mock: Some(mock.clone()), skip_on_wait: true, ..setup.clone() };
            let cast = self.cast(Some(tools_of(script)), &setup)?;
            let mut verdict = self.play(&cast, &setup, None).await?;
            // What is left over after a run has gone astray says nothing new.
            if verdict.mismatches.is_empty() {
                verdict.mismatches.extend(self.unforeseen_refusal(&verdict.trace));
                verdict.mismatches.extend(unused_steps(&mock, &verdict.trace.outcome));
                verdict.mismatches.extend(cast.prompter.unused());
            }
            Ok(verdict)
        };
        verdict.await.map_err(|error: Error| error.within(self.path.display()))
    }

    /// Runs it on the agent's real model, for at most `max_usd`. Its script is not used, and its
    /// tools are as safe as ever.
    ///
    /// # Errors
    ///
    /// If its agent cannot be loaded, as without a key.
    pub async fn run_live(&self, setup: &Setup, max_usd: Usd) -> Result<Verdict> {
        let setup = &Setup { skip_on_wait: true, ..setup.clone() };
        let verdict = async { self.play(&self.cast(None, setup)?, setup, Some(max_usd)).await };
        verdict.await.map_err(|error| error.within(self.path.display()))
    }

    fn cast(&self, scripted: Option<HashSet<String>>, setup: &Setup) -> Result<Cast> {
        let cast = Cast { prompter: Prompter::new(self.document.clone()), scripted, scratch: None };
        let writes = !self.document.real.is_empty()
            || !self.document.expect.files.is_empty()
            || self.agent.outline()?.file_writers.iter().any(|tool| cast.may_run(tool));
        Ok(Cast { scratch: writes.then(|| Scratch::new(&setup.protected)).transpose()?, ..cast })
    }

    async fn play(&self, cast: &Cast, setup: &Setup, cap: Option<Usd>) -> Result<Verdict> {
        let agent = self.agent.load_on(cast, setup).await?.approver(cast.prompter.approver());
        let agent = agent.build().map_err(|error| error.within(self.agent.name()))?;
        let mut mismatches = self.unknown_tools(&agent);
        // A real model is not paid for a run that cannot pass.
        if let (Some(unknown), Some(_)) = (mismatches.first(), cap) {
            return Err(Error::invalid(unknown));
        }
        let outcome = self.take_turns(&agent, &cast.prompter, cap).await?;
        let trace = Trace::of(&agent.journal()?, &outcome).await?;
        mismatches.extend(cast.prompter.unanswered(&trace));
        mismatches.extend(self.document.expect.check_with(&trace, &|path| {
            let file = folder(self.agent.path()).join(path);
            cast.scratch.as_ref().map_or(file.clone(), |scratch| scratch.mirror(&file))
        }));
        let mut own = agent.limits();
        self.turns.iter().for_each(|(turn, _)| turn.limits.apply(&mut own));
        let ran_out_of_money = outcome.status == Status::BudgetLimit
            && cap.is_some_and(|cap| cap < own.max_usd)
            && own.max_total_tokens.is_none_or(|most| outcome.usage.tokens() < most);
        Ok(Verdict { trace, mismatches, ran_out_of_money })
    }

    async fn take_turns(
        &self,
        agent: &Agent,
        prompter: &Arc<Prompter>,
        cap: Option<Usd>,
    ) -> Result<Outcome> {
        let mut last = None::<Outcome>;
        for (turn, message) in &self.turns {
            let mut launch =
                last.as_ref().map_or_else(|| agent.run(""), |last| agent.resume(&last.run));
            if let Some(message) = message {
                launch = launch.say(message.clone());
            }
            launch = turn.max_tokens.into_iter().fold(launch, Launch::max_tokens);
            let (other, cancel) = (turn.limits, prompter.begin_turn());
            launch = launch.cancel_on(&cancel).limits(move |limits| {
                other.apply(limits);
                limits.max_usd = limits.max_usd.min(cap.unwrap_or(limits.max_usd));
            });
            if let Some(number) = turn.cancel_at_request {
                let sent = AtomicU32::new(1);
                launch = launch.watch(move |progress| {
                    if is_request(progress) && sent.fetch_add(1, Ordering::Relaxed) == number.get()
                    {
                        cancel.cancel();
                    }
                });
            }
            last = Some(launch.await?);
        }
        last.ok_or_else(|| Error::invalid("it has no task"))
    }

    /// The tools that the scenario names and the agent lacks, as after a renaming.
    fn unknown_tools(&self, agent: &Agent) -> Vec<Mismatch> {
        let (document, known) = (&self.document, agent.tool_names());
        let named = (document.results.iter().map(|canned| ("results", &canned.tool)))
            .chain(document.decisions.keys().map(|tool| ("decisions", tool)))
            .chain(document.real.0.iter().map(|tool| ("real", tool)))
            .chain(document.expect.not_called.0.iter().map(|tool| ("not_called", tool)));
        let mut seen = HashSet::new();
        let unknown =
            named.filter(|(_, tool)| seen.insert(*tool) && !known.contains(&tool.as_str()));
        let mismatch = |(key, tool): (&str, &String)| {
            let hint = did_you_mean(tool, known.iter().copied());
            let hint = hint.unwrap_or_else(|| format!("it has {}", known.join(", ")));
            Mismatch::new(
                format_args!("the tool {tool}, under `{key}`"),
                format_args!("a tool of {}", self.agent.name()),
                format_args!("there is no such tool: {hint}"),
            )
        };
        unknown.map(mismatch).collect()
    }

    /// A script goes on whatever its calls give, so one that the agent could not take would pass unseen.
    fn unforeseen_refusal(&self, trace: &Trace) -> Option<Mismatch> {
        let expect = &self.document.expect;
        let is_foreseen = |call: &TracedCall| {
            expect.calls.is_some()
                || expect.called.0.iter().any(|expected| expected.is_met_by(call))
        };
        let is_refused = |call: &TracedCall| call.outcome == CallOutcome::Error && !call.started;
        let call =
            trace.all_calls().into_iter().find(|call| is_refused(call) && !is_foreseen(call))?;
        Some(Mismatch::at(
            call,
            "a call that the agent accepts, or outcome = \"error\" under `calls`",
        ))
    }
}

fn is_request(progress: &Progress<'_>) -> bool {
    matches!(progress.update, Update::Record(Record { event: Event::RequestSent(_), .. }))
}

fn tools_of(script: &Script) -> HashSet<String> {
    let names = script.calls().flat_map(|call| {
        let deferred = call.input["name"].as_str().filter(|_| call.tool == Spec::CALL_TOOL);
        std::iter::once(call.tool.as_str()).chain(deferred)
    });
    names.map(Into::into).collect()
}

fn unused_steps(mock: &Mock, outcome: &Outcome) -> Option<Mismatch> {
    let unused = mock.unused_steps();
    let more =
        if unused.len() > 1 { format!(" and {} more", unused.len() - 1) } else { String::new() };
    Some(Mismatch::new(
        format_args!("the script's {}{more}", unused.first()?),
        "every step is used",
        format_args!("unused: the run was {} after step {}", outcome.status, outcome.steps),
    ))
}
