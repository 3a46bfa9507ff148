//! How a run ended: its answer, what to type next, and the closing line.

use std::collections::BTreeMap;
use std::sync::Arc;

use dizgin::file::AgentFile;
use dizgin::text::counted;
use dizgin::{
    CallOutcome, CallReport, Cause, Effect, Filter, Outcome, Pending, Result, RunId, Spec, Status,
};

use super::style::{BAD, DIM, GOOD, NOTICE};
use super::{dollars, line, note, print, print_json, prompt, text};
use crate::place::Place;
use crate::store::Store;

/// A script must never be taken for the real model.
pub(crate) fn say_if_scripted(spec: &Spec) {
    if AgentFile::of(spec).is_ok_and(|file| file.script.is_some()) {
        say_scripted(&spec.model.name);
    }
}

pub(crate) fn say_scripted(model: &str) {
    let model = line(model);
    note(format_args!(
        "{DIM}A script stands in for {model}: nothing is sent, and costs are simulated.{DIM:#}"
    ));
}

/// The writes of a run and its sub-agents that did not happen, or may not have, whatever the model says.
pub(crate) async fn undone_writes(
    store: impl Into<Store>,
    spec: &Arc<Spec>,
    outcome: &Outcome,
) -> Result<Vec<CallReport>> {
    let store = store.into();
    let (mut undone, mut runs) =
        (Vec::new(), vec![(spec.clone(), outcome.run.clone(), outcome.calls.clone())]);
    while let Some((spec, run, calls)) = runs.pop() {
        let tool = |call: &CallReport| spec.tool_index(&call.tool).map(|index| &spec.tools[index]);
        undone.extend(calls.into_iter().filter(|call| match call.outcome {
            CallOutcome::Denied => true,
            CallOutcome::NotRun | CallOutcome::Repeat => {
                tool(call).is_some_and(|tool| tool.effect == Effect::Write)
            }
            // A sub-agent's own calls say more than that it has not finished.
            CallOutcome::Unknown => {
                tool(call).is_some_and(|tool| tool.effect == Effect::Write && !tool.sub_agent)
            }
            CallOutcome::Ok | CallOutcome::Error => false,
        }));
        if spec.tools.iter().any(|tool| tool.sub_agent) {
            for child in store.runs(Filter { within: Some(run), ..Filter::default() }).await? {
                let stored = store.load(&child.run).await?;
                runs.extend(
                    stored
                        .outcome()
                        .map(|outcome| (stored.run.spec().clone(), outcome.run, outcome.calls)),
                );
            }
        }
    }
    Ok(undone)
}

/// Prints a result. `is_shown` says that the answer is on the screen already.
pub(crate) fn print_result(
    place: &Place,
    outcome: &Outcome,
    undone: &[CallReport],
    is_shown: bool,
) -> Result<()> {
    print_answer(place, outcome, is_shown)?;
    print_reason(place, outcome);
    if let Some(words) = remedy(outcome) {
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        note(format_args!("{DIM}To go on:{DIM:#} {}", line(&place.command(&words))));
    }
    note(closing_line(outcome, undone));
    Ok(())
}

/// The part of a result that goes to standard output.
pub(crate) fn print_answer(place: &Place, outcome: &Outcome, is_shown: bool) -> Result<()> {
    match (&outcome.output, &outcome.answer) {
        _ if place.json => print_json(outcome),
        _ if is_shown => Ok(()),
        (Some(output), _) => print_json(output),
        (None, Some(answer)) => print(text(answer.strip_suffix('\n').unwrap_or(answer))),
        (None, None) => Ok(()),
    }
}

/// Says why a run stopped short, if it did.
pub(crate) fn print_reason(place: &Place, outcome: &Outcome) {
    if outcome.status == Status::Waiting {
        outcome.pending.iter().for_each(|pending| print_waiting(place, &outcome.run, pending));
    }
    if let Some(reason) = &outcome.reason {
        note(line(reason));
    }
}

/// Shows a waiting call, with the whole commands that decide it.
pub(crate) fn print_waiting(place: &Place, run: &RunId, pending: &Pending) {
    let command =
        |verb| line(&place.command(&[verb, run.as_str(), pending.call.as_str()])).into_owned();
    note(format_args!(
        "{}To decide:\n  {}\n  {}",
        prompt::describe(pending),
        command("approve"),
        command("deny")
    ));
}

/// The command that lifts what stopped a run, less `dizgin`.
fn remedy(outcome: &Outcome) -> Option<Vec<String>> {
    let cap = outcome.cap_needed.map_or("X".into(), |cap| cap.to_decimal().to_string());
    let (mut target, has_begun) = (outcome.run.clone(), outcome.steps > 0);
    let flags: &[&str] = match outcome.cause? {
        Cause::MaxUsd => &["--max-usd", &cap],
        Cause::TotalUsd => {
            target = target.root();
            &["--total-usd", &cap]
        }
        Cause::MaxTotalTokens => &["--max-total-tokens", "N"],
        Cause::MaxTokens => &["--max-tokens", "N"],
        Cause::MaxSteps if !has_begun => &["--max-steps", "N"],
        Cause::MaxMinutes if !has_begun => &["--max-minutes", "N"],
        Cause::MaxSteps | Cause::MaxMinutes => &[],
        Cause::Attachment => &["MESSAGE"],
        Cause::Approval if outcome.pending.is_empty() => &[],
        _ if matches!(outcome.status, Status::Failed | Status::Cancelled) => &[],
        _ => return None,
    };
    Some(["resume", target.as_str()].iter().chain(flags).map(|&word| word.into()).collect())
}

fn closing_line(outcome: &Outcome, undone: &[CallReport]) -> String {
    let style = match outcome.status {
        Status::Answered => GOOD,
        Status::Failed => BAD,
        _ => NOTICE,
    };
    let mut parts = vec![
        format!("{style}{}{style:#}", outcome.status),
        counted(outcome.steps, "step"),
        dollars(outcome.usd, outcome.usd_unconfirmed),
    ];
    let has_run = |call: &&CallReport| matches!(call.outcome, CallOutcome::Ok | CallOutcome::Error);
    parts.push(
        tally(outcome.calls.iter().filter(has_run))
            .map_or("no tools".into(), |tools| format!("tools: {tools}")),
    );
    parts.extend(undone_parts(undone));
    parts.push(format!("{DIM}run {}{DIM:#}", outcome.run));
    parts.join(" · ")
}

/// "denied: a", "not run: b" and the like.
pub(crate) fn undone_parts(undone: &[CallReport]) -> impl Iterator<Item = String> {
    let labels = [
        (CallOutcome::Denied, "denied"),
        (CallOutcome::NotRun, "not run"),
        (CallOutcome::Repeat, "not run a second time"),
        (CallOutcome::Unknown, "effect unknown"),
    ];
    labels.into_iter().filter_map(|(kind, label)| {
        let tools = tally(undone.iter().filter(|call| call.outcome == kind))?;
        Some(format!("{NOTICE}{label}: {tools}{NOTICE:#}"))
    })
}

/// "a, b ×2", or none for no calls.
fn tally<'a>(calls: impl Iterator<Item = &'a CallReport>) -> Option<String> {
    let mut counts = BTreeMap::<&str, usize>::new();
    calls.for_each(|call| *counts.entry(&call.tool).or_default() += 1);
    let entry = |(tool, count)| {
        if count == 1 { line(tool).into_owned() } else { format!("{} ×{count}", line(tool)) }
    };
    (!counts.is_empty()).then(|| counts.into_iter().map(entry).collect::<Vec<_>>().join(", "))
}
