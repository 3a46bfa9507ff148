//! A run's timeline and receipt, as text.

use dizgin::receipt::{Entry, Exchange, Item, ToolCall};
use dizgin::text::{clip, counted};
use dizgin::{CallOutcome, Purpose};
use jiff::tz::TimeZone;

use super::style::{BAD, BOLD, CALL, DIM, GOOD, NOTICE};
use super::{dollars, line, text, time};
use crate::report::{Report, words};

/// How much of an input, a result or a summary is shown unless all is asked for.
const GLIMPSE_BYTES: usize = 400;
const GLIMPSE_LINES: usize = 6;

struct Sheet {
    lines: Vec<String>,
    indent: String,
    is_full: bool,
    has_cut: bool,
}

/// All that a run did. `is_full` asks for long inputs, results and summaries whole.
pub(crate) fn timeline(report: &Report, is_full: bool) -> String {
    let mut sheet = Sheet { lines: Vec::new(), indent: String::new(), is_full, has_cut: false };
    sheet.run(report);
    if sheet.has_cut {
        sheet.push(format!("{DIM}Long texts end in …; --full shows them whole.{DIM:#}"));
    }
    sheet.lines.join("\n")
}

impl Sheet {
    fn run(&mut self, report: &Report) {
        let info = &report.info;
        let started = time(info.started, &TimeZone::system()).strftime("%F %T").to_string();
        let (agent, model) = (line(&info.agent), line(report.model()));
        let scripted = if report.is_scripted() { " (scripted; costs are simulated)" } else { "" };
        self.push(format!(
            "{BOLD}Run {}{BOLD:#} · {agent} · {model}{scripted} · {started}",
            info.run
        ));
        report.receipt.entries().iter().for_each(|entry| self.entry(report, entry));
        self.gap();
        self.push(format!(
            "{BOLD}Total{BOLD:#}  {} · {} · {} of {} · {}",
            info.status,
            counted(report.receipt.run().steps(), "step"),
            dollars(info.bill.usd, info.bill.usd_unconfirmed),
            info.max_usd,
            words::tokens(&info.bill.usage),
        ));
    }

    fn entry(&mut self, report: &Report, entry: &Entry) {
        match &entry.item {
            Item::Message { text, attachments } => {
                self.gap();
                self.push(format!("{BOLD}Message{BOLD:#}"));
                self.quote("  ", text);
                attachments.iter().for_each(|name| self.push(format!("  + {}", line(name))));
            }
            Item::Request(exchange) => self.exchange(report, exchange, report.is_live(entry)),
            other => {
                let remark = words::remark(other).unwrap_or_default();
                self.push(format!("{DIM}· {}{DIM:#}", line(&remark)));
            }
        }
    }

    fn exchange(&mut self, report: &Report, exchange: &Exchange, is_live: bool) {
        let (title, cost) = (words::title(exchange, is_live), words::cost(exchange));
        self.gap();
        self.push(format!("{BOLD}{title}{BOLD:#}  {DIM}{cost}{DIM:#}"));
        let reply = match exchange.purpose {
            Purpose::Summary => self.glimpse(&exchange.text),
            Purpose::Step | Purpose::Closing => exchange.text.clone(),
        };
        self.quote("  ", &reply);
        if let Some(trouble) = words::trouble(exchange) {
            self.push(format!("  {NOTICE}!{NOTICE:#} {}", line(&trouble)));
        }
        exchange.calls.iter().for_each(|call| self.call(report, call));
    }

    fn call(&mut self, report: &Report, call: &ToolCall) {
        let input = self.glimpse(&call.input.to_string());
        self.push(format!("  {CALL}→ {}{CALL:#} {}", line(&call.tool), line(&input)));
        for attempt in words::attempts(call) {
            self.push(format!("    {NOTICE}{attempt}{NOTICE:#}"));
        }
        for decision in &call.decisions {
            self.push(format!("    {}", line(&words::decision(decision))));
        }
        if let Some(child) = report.sub_agent(call) {
            let outer = self.indent.clone();
            self.indent += &format!("    {DIM}┆{DIM:#} ");
            self.run(child);
            self.indent = outer;
        }
        let style = match call.outcome {
            CallOutcome::Ok => GOOD,
            CallOutcome::Error | CallOutcome::Denied => BAD,
            _ => NOTICE,
        };
        let standing = words::standing(call, report.is_running());
        let facts = call.millis.map(words::duration).into_iter();
        let facts = facts.chain(call.media.iter().map(|media| media.mime().into()));
        let facts: String = facts.map(|fact| format!(" · {fact}")).collect();
        self.push(format!("    {style}{standing}{style:#}{DIM}{facts}{DIM:#}"));
        let result = self.glimpse(call.result.as_deref().unwrap_or_default());
        self.quote("    ", &result);
    }

    fn glimpse(&mut self, whole: &str) -> String {
        let whole = whole.trim_end();
        let lines = whole.match_indices('\n').nth(GLIMPSE_LINES - 1).map(|(end, _)| end);
        let end = lines.unwrap_or(whole.len()).min(GLIMPSE_BYTES);
        let end = if self.is_full { whole.len() } else { end };
        self.has_cut |= end < whole.len();
        clip(whole, end).into()
    }

    /// Each line behind a bar, so that none can pass for a line of the receipt.
    fn quote(&mut self, indent: &str, words: &str) {
        text(words).lines().for_each(|line| self.push(format!("{indent}{DIM}│{DIM:#} {line}")));
    }

    fn gap(&mut self) {
        if self.indent.is_empty() {
            self.lines.push(String::new());
        }
    }

    fn push(&mut self, line: String) {
        self.lines.push(format!("{}{line}", self.indent));
    }
}
