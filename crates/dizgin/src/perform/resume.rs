//! Whether an agent can go on with a run, and with which events.

use dizgin_core::{Event, InvalidResume, ResumeInput, Run, UserMessage, check_servers, text};

use crate::{Agent, Error, Result};

/// The events with which this agent goes on with a run. There are none if it has nothing left to do.
///
/// # Errors
///
/// If the run is a sub-agent's, the agent does not [fit](check_fit) it, or it cannot take the input.
pub fn resume_events(agent: &Agent, run: &Run, input: ResumeInput) -> Result<Vec<Event>> {
    run.check_is_root()?;
    check_fit(agent, run, &input)?;
    Ok(with_changes(agent, run, input.events(run)?))
}

/// Adds what is different about the agent, straight after the event that resumes the run.
pub(super) fn with_changes(agent: &Agent, run: &Run, mut events: Vec<Event>) -> Vec<Event> {
    if !events.is_empty() {
        events.splice(1..1, run.changes(agent.spec(), agent.servers()));
    }
    events
}

/// Refuses a message that says nothing, or too much. Its pictures are not judged, since they are
/// scaled when the run takes them.
///
/// # Errors
///
/// If it is blank and has no attachment, or is over [`bounds::MESSAGE_BYTES`](crate::bounds::MESSAGE_BYTES).
pub fn check_message(message: &UserMessage) -> Result<()> {
    match dizgin_core::check_message(message) {
        Err(InvalidResume::Attachment(_) | InvalidResume::TooManyAttachments) => Ok(()),
        checked => Ok(checked?),
    }
}

/// Refuses a run that this agent cannot go on with, before any yes is spent on it.
///
/// # Errors
///
/// If the run is another agent's, has used another server, or has an approved call whose tool the
/// agent lacks.
pub fn check_fit(agent: &Agent, run: &Run, input: &ResumeInput) -> Result<()> {
    let (id, stored, own) = (run.id(), run.spec(), agent.spec());
    if (&stored.name, stored.model.api) != (&own.name, own.model.api) {
        return Err(Error::invalid(format_args!(
            "the run {id} belongs to the agent `{}`, on its own API. Resume it with that",
            stored.name
        )));
    }
    if !input.new_server {
        check_servers(id, run.servers(), agent.servers())?;
    }
    let mut given = run.pending().filter_map(|pending| {
        Some((pending, &input.decisions.iter().find(|(ask, _)| *ask == pending.call)?.1))
    });
    match given.find(|(call, decision)| decision.approved && !agent.can_run(call)) {
        Some((call, _)) => Err(Error::invalid(format_args!(
            "the agent no longer has the tool `{}`. Add it again, or deny the call",
            call.tool
        ))),
        None => Ok(()),
    }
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
