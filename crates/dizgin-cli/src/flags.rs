//! Groups of flags that several commands take.

use std::convert::Infallible;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use dizgin::file::AgentFile;
use dizgin::{Agent, Approver, Error, Limits, Result, ToolChoice, Usd, input, perform};

use crate::terminal::{self, Screen};

/// What stands in for parts of an agent file.
#[derive(Args, Clone)]
pub(crate) struct ModelFlags {
    /// Use this model, not the file's
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// auto, none, any, or the name of the tool that must be called first
    #[arg(long, value_name = "MODE", value_parser = tool_choice)]
    tool_choice: Option<ToolChoice>,
    /// Have this script stand in for the model: no key, no bill
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
}

impl ModelFlags {
    pub(crate) fn read(&self, agent_file: &Path) -> Result<AgentFile> {
        let mut file = AgentFile::read(agent_file)?;
        file.model.clone_from(&self.model);
        file.tool_choice.clone_from(&self.tool_choice);
        file.script = self.script.as_deref().map(input::read_script).transpose()?;
        Ok(file)
    }
}

fn tool_choice(mode: &str) -> Result<ToolChoice, Infallible> {
    Ok(match mode {
        "auto" => ToolChoice::Auto,
        "none" => ToolChoice::None,
        "any" => ToolChoice::Any,
        name => ToolChoice::Tool(
            name.strip_prefix("tool:").or(name.strip_prefix("tool=")).unwrap_or(name).into(),
        ),
    })
}

/// What stands in for an agent's brakes.
#[derive(Args, Clone, Copy, Default, PartialEq, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LimitFlags {
    /// The most steps
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count::<u32>)]
    max_steps: Option<u32>,
    /// The most that a run may cost in all, such as 0.25
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    max_usd: Option<Usd>,
    /// The most steps in a row in which everything fails
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count::<NonZeroU32>)]
    max_errors: Option<NonZeroU32>,
    /// The most working time
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = minutes)]
    max_minutes: Option<f64>,
    /// The most tokens that a run may use in all
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count::<u64>)]
    max_total_tokens: Option<u64>,
    /// How long an outage is waited out
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = minutes)]
    retry_minutes: Option<f64>,
}

impl LimitFlags {
    pub(crate) fn apply(self, limits: &mut Limits) {
        limits.max_steps = self.max_steps.unwrap_or(limits.max_steps);
        limits.max_usd = self.max_usd.unwrap_or(limits.max_usd);
        limits.max_errors = self.max_errors.unwrap_or(limits.max_errors);
        limits.max_minutes = self.max_minutes.unwrap_or(limits.max_minutes);
        limits.retry_minutes = self.retry_minutes.unwrap_or(limits.retry_minutes);
        limits.max_total_tokens = self.max_total_tokens.or(limits.max_total_tokens);
    }
}

fn minutes(text: &str) -> Result<f64, &'static str> {
    let minutes = text.parse().ok().filter(|minutes| (0.0..1e9).contains(minutes));
    minutes.ok_or("write a number of minutes, such as 60 or 0.5")
}

pub(crate) fn count<T: std::str::FromStr>(text: &str) -> Result<T, &'static str> {
    text.parse().map_err(|_| "write a positive whole number, such as 10")
}

/// Who answers when a call needs a yes.
#[derive(Args, Clone, Default)]
pub(crate) struct AskFlags {
    /// What to do when a call needs a yes [default: prompt on a terminal, else wait]
    #[arg(long, value_name = "HOW")]
    on_ask: Option<OnAsk>,
    /// Let this tool run without asking, this time; repeatable
    #[arg(long, value_name = "TOOL")]
    pub(crate) allow: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum OnAsk {
    /// Ask here
    Prompt,
    /// Stop as `waiting`, for `dizgin approve`
    Wait,
    /// Say no
    Deny,
}

impl AskFlags {
    pub(crate) fn on_ask(&self) -> OnAsk {
        self.on_ask.unwrap_or(if terminal::is_attended() { OnAsk::Prompt } else { OnAsk::Wait })
    }

    /// For runs that go side by side, whose questions would mix on a terminal.
    pub(crate) fn without_prompt(self) -> Result<Self> {
        if self.on_ask == Some(OnAsk::Prompt) {
            return Err(Error::invalid(
                "a batch cannot prompt. Leave --on-ask out, and its calls wait for `dizgin approve`",
            ));
        }
        Ok(Self { on_ask: self.on_ask.or(Some(OnAsk::Wait)), ..self })
    }

    /// Whether every question would be left for later.
    pub(crate) fn only_waits(&self) -> bool {
        self.on_ask() == OnAsk::Wait && self.allow.is_empty()
    }

    pub(crate) fn check(&self, agent: &Agent) -> Result<()> {
        perform::check_allowed(agent, &self.allow)
    }

    pub(crate) fn approver(&self, screen: &Screen) -> Approver {
        let approver = match self.on_ask() {
            OnAsk::Prompt => {
                let screen = screen.clone();
                Approver::person(move |pending| terminal::ask(screen.clone(), pending))
            }
            OnAsk::Wait => Approver::later(),
            OnAsk::Deny => Approver::deny(),
        };
        approver.allowing(&self.allow)
    }
}
