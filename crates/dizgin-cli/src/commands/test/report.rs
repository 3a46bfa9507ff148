//! What came of the scenarios, for a person and as JSON.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use dizgin::testing::{Mismatch, TracedCall, Verdict};
use dizgin::text::{clip, counted};
use dizgin::{CallOutcome, Result, Usd};
use serde::Serialize;

use crate::terminal::style::{BAD, DIM, GOOD, NOTICE};
use crate::terminal::{self, line, text};

/// A result with more words than this counts as prose.
const MOST_BARE_WORDS: usize = 3;

/// One scenario, with all its runs.
#[derive(Default, Serialize)]
pub(super) struct Case {
    pub(super) path: String,
    runs: u32,
    passed: u32,
    /// The runs that `--max-usd` did not cover.
    not_run: u32,
    /// What the runs cost, or may have. On a script it is simulated.
    usd: Usd,
    pub(super) seconds: f64,
    /// Each sequence of tools that was chosen, and how often.
    tools: Vec<Choice>,
    /// The differences, each once.
    mismatches: Vec<Mismatch>,
    /// Why it could not be run.
    pub(super) error: Option<String>,
    /// For each tool that gave results, one of them if all were bare words.
    #[serde(skip)]
    bare: BTreeMap<String, Option<String>>,
}

#[derive(Serialize)]
struct Choice {
    calls: Vec<String>,
    runs: u32,
}

impl Case {
    pub(super) fn new(path: &Path) -> Self {
        Self { path: path.display().to_string(), ..Self::default() }
    }

    pub(super) fn add(&mut self, verdict: Result<Verdict>, began: Instant) {
        self.seconds += began.elapsed().as_secs_f64();
        let Verdict { trace, mismatches, .. } = match verdict {
            Ok(verdict) => verdict,
            Err(error) => return self.error = Some(error.to_string()),
        };
        self.runs += 1;
        self.passed += u32::from(mismatches.is_empty());
        self.usd += trace.outcome.usd + trace.outcome.usd_unconfirmed;
        for mismatch in mismatches {
            if !self.mismatches.contains(&mismatch) {
                self.mismatches.push(mismatch);
            }
        }
        let calls: Vec<_> = trace.calls.iter().map(|call| call.tool.clone()).collect();
        match self.tools.iter_mut().find(|choice| choice.calls == calls) {
            Some(choice) => choice.runs += 1,
            None => self.tools.push(Choice { calls, runs: 1 }),
        }
        note_bare(&mut self.bare, trace.all_calls().into_iter().filter_map(bare_words));
    }

    /// The money ran out during a run, which therefore says nothing of the model.
    pub(super) fn starve(&mut self, spent: Usd, repeat: u32) {
        self.usd += spent;
        self.not_run = repeat - self.runs;
    }

    pub(super) fn has_passed(&self) -> bool {
        self.error.is_none() && self.not_run == 0 && self.passed == self.runs
    }

    /// What went wrong, in lines.
    pub(super) fn problems(&self) -> String {
        let one_line = |Mismatch { what, expected, actual }: &Mismatch| {
            let [what, expected, actual] = [what, expected, actual].map(|part| line(part).into());
            Mismatch { what, expected, actual }.to_string()
        };
        let starved = (self.not_run > 0)
            .then(|| format!("--max-usd did not cover {}. Raise it", counted(self.not_run, "run")));
        let error = self.error.as_ref().map(|error| text(error).into());
        self.mismatches
            .iter()
            .map(one_line)
            .chain(starved)
            .chain(error)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// A successful call's tool, with its result if that is neither JSON nor prose.
fn bare_words(call: &TracedCall) -> Option<(String, Option<String>)> {
    let is_own_result = call.outcome == CallOutcome::Ok && call.calls.is_none();
    let result = call.result.as_deref().filter(|_| is_own_result)?.trim();
    let is_bare = result.split_whitespace().nth(MOST_BARE_WORDS).is_none()
        && !result.ends_with(['.', '!', '?', ')', '。'])
        && serde_json::from_str::<serde::de::IgnoredAny>(result).is_err();
    Some((call.tool.clone(), is_bare.then(|| clip(result, 60).into())))
}

fn note_bare(
    all: &mut BTreeMap<String, Option<String>>,
    results: impl IntoIterator<Item = (String, Option<String>)>,
) {
    for (tool, result) in results {
        let example = all.entry(tool).or_insert_with(|| result.clone());
        example.take_if(|_| result.is_none());
    }
}

#[derive(Default, Serialize)]
pub(super) struct Report {
    live: bool,
    passed: usize,
    failed: usize,
    usd: Usd,
    #[serde(rename = "scenarios")]
    pub(super) cases: Vec<Case>,
    notes: Vec<String>,
    /// Why the first scenario that could not be run could not.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip)]
    json: bool,
    #[serde(skip)]
    bare: BTreeMap<String, Option<String>>,
}

impl Report {
    pub(super) fn new(live: bool, json: bool) -> Self {
        Self { live, json, ..Self::default() }
    }

    pub(super) fn add(&mut self, mut case: Case) -> Result<()> {
        *(if case.has_passed() { &mut self.passed } else { &mut self.failed }) += 1;
        self.usd += case.usd;
        self.error = self.error.take().or_else(|| case.error.clone());
        note_bare(&mut self.bare, std::mem::take(&mut case.bare));
        if !self.json {
            terminal::print(self.describe(&case))?;
        }
        self.cases.push(case);
        Ok(())
    }

    fn describe(&self, case: &Case) -> String {
        let (style, word) = if case.has_passed() { (GOOD, "ok  ") } else { (BAD, "FAIL") };
        let mut lines = vec![format!("{style}{word}{style:#}  {}", line(&case.path))];
        if self.live && case.runs > 0 {
            lines.push(format!("{} · {:.4}", rate(case.passed, case.runs), case.usd));
            lines.extend(case.tools.iter().map(|Choice { calls, runs }| {
                let calls = if calls.is_empty() { "no tools".into() } else { calls.join(", ") };
                format!("{DIM}{runs} ×{DIM:#} {}", line(&calls))
            }));
        }
        lines.extend(case.problems().lines().map(Into::into));
        lines.join("\n      ")
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        let bare = self.bare.iter().filter_map(|(tool, example)| Some((tool, example.as_ref()?)));
        self.notes.extend(bare.map(|(tool, example)| {
            format!("{tool} returns bare words, such as {example:?}. A model reads JSON with named fields, or a sentence, more surely")
        }));
        if self.json {
            return terminal::print_json(self);
        }
        for note in &self.notes {
            terminal::print(format_args!("{NOTICE}note{NOTICE:#}  {}", line(note)))?;
        }
        let style = if self.failed == 0 { GOOD } else { BAD };
        let cost = if self.live {
            let sum = |count: fn(&Case) -> u32| self.cases.iter().map(count).sum();
            format!("{} · {:.4}", rate(sum(|case| case.passed), sum(|case| case.runs)), self.usd)
        } else {
            "scripts stood in for the model".into()
        };
        terminal::print(format_args!(
            "{style}{} passed, {} failed{style:#} · {cost}",
            self.passed, self.failed
        ))
    }

    pub(super) fn exit_code(&self) -> ExitCode {
        if self.error.is_some() {
            crate::exit::WRONG_INPUT.into()
        } else {
            u8::from(self.failed > 0).into()
        }
    }
}

fn rate(passed: u32, runs: u32) -> String {
    let percent = (u64::from(passed) * 100).checked_div(runs.into()).unwrap_or_default();
    format!("{passed} of {} passed ({percent}%)", counted(runs, "run"))
}
