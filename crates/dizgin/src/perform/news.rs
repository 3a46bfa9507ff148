//! What a caller brings to a run, and whether the run can take it.

use dizgin_core::{AskId, Decision, Event, Limits, Run, UserMessage, bounds, text};

use crate::{Agent, Error, ErrorKind, Result};

/// What a caller brings to a run that it takes up again.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct News {
    /// Other brakes.
    pub limits: Option<Limits>,
    /// Answers to its questions.
    pub decisions: Vec<(AskId, Decision)>,
    /// A new message.
    pub message: Option<UserMessage>,
}

impl News {
    /// The events with which the run goes on. There are none if it has nothing left to do.
    ///
    /// # Errors
    ///
    /// If a decision names a call that does not wait, or the message is empty or too long.
    pub fn events(self, run: &Run) -> Result<Vec<Event>> {
        let mut open: Vec<_> = run.pending().map(|pending| &pending.call).collect();
        for (ask, _) in &self.decisions {
            let place = open.iter().position(|open| *open == ask).ok_or_else(|| {
                Error::new(
                    ErrorKind::NotFound,
                    format_args!(
                        "the run {} has no waiting call `{ask}`. It may have been decided already",
                        run.id()
                    ),
                )
            })?;
            open.swap_remove(place);
        }
        self.message.as_ref().map(check_message).transpose()?;
        if self.message.is_none() && run.stop().is_some_and(|stop| stop.status.is_final()) {
            return Ok(Vec::new());
        }
        let limits = self.limits.filter(|limits| *limits != run.limits());
        let decided =
            self.decisions.into_iter().map(|(ask, decision)| Event::Decided { ask, decision });
        Ok(std::iter::once(Event::Resumed)
            .chain(limits.map(Event::LimitsChanged))
            .chain(decided)
            .chain(self.message.map(Event::UserSaid))
            .collect())
    }
}

/// Refuses a message that says nothing, or too much.
///
/// # Errors
///
/// If it is blank and has no attachment, or is over [`bounds::MESSAGE_BYTES`].
pub fn check_message(message: &UserMessage) -> Result<()> {
    if text::is_blank(&message.text) && message.attachments.is_empty() {
        Err(Error::invalid("the message is empty. Say what the agent is to do"))
    } else if message.text.len() > bounds::MESSAGE_BYTES {
        let mib = bounds::MESSAGE_BYTES >> 20;
        Err(Error::invalid(format_args!("the message is over the limit of {mib} MiB. Shorten it")))
    } else {
        Ok(())
    }
}

/// Refuses a sub-agent's run, which goes on only through the run that started it.
///
/// # Errors
///
/// If it is one.
pub fn check_is_root(run: &Run) -> Result<()> {
    match (&run.start().sub_agent, &run.start().parent) {
        (Some(_), Some(parent)) => Err(Error::invalid(format_args!(
            "{} is a sub-agent's run. Go on with the run that started it, {parent}",
            run.id()
        ))),
        _ => Ok(()),
    }
}

/// Refuses a run that this agent cannot go on with, before any yes is spent on it.
///
/// # Errors
///
/// If the run is another agent's, or the agent lacks the tool of a call that `news` approves.
pub fn check_fit(agent: &Agent, run: &Run, news: &News) -> Result<()> {
    let (id, stored, own) = (run.id(), run.spec(), agent.spec());
    let is_approved = |ask: &AskId| {
        news.decisions.iter().any(|(call, decision)| call == ask && decision.approved)
    };
    let missing =
        run.pending().find(|pending| is_approved(&pending.call) && !agent.can_run(pending));
    let problem = if (&stored.name, stored.model.api) != (&own.name, own.model.api) {
        format!(
            "the run {id} belongs to the agent `{}`, on its own API. Resume it with that",
            stored.name
        )
    } else if let Some(pending) = missing {
        format!(
            "the agent no longer has the tool `{}`. Add it again, or deny the call",
            pending.tool
        )
    } else {
        return Ok(());
    };
    Err(Error::invalid(problem))
}

/// Refuses to allow a tool that the agent does not have, since that is a typing mistake.
///
/// # Errors
///
/// If neither it nor a sub-agent has one of these tools.
pub fn check_allowed(agent: &Agent, tools: &[String]) -> Result<()> {
    let names = agent.tool_names();
    let Some(unknown) = tools.iter().find(|tool| !names.contains(&tool.as_str())) else {
        return Ok(());
    };
    let hint =
        text::did_you_mean(unknown, names).unwrap_or_else(|| "`dizgin check` lists them".into());
    Err(Error::invalid(format_args!(
        "--allow names `{unknown}`, but the agent has no such tool: {hint}"
    )))
}
