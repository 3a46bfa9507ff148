//! `dizgin chat`: a conversation as one run, which each message resumes.

mod conversation;
mod input;
mod order;

use std::path::PathBuf;
use std::process::ExitCode;

use dizgin::file::AgentFile;
use dizgin::{Attachment, Result, Status};

use self::conversation::Conversation;
use self::input::Input;
use self::order::{HELP, Order};
use super::run::message;
use crate::flags::{AskFlags, LimitFlags, ModelFlags};
use crate::place::Place;
use crate::system::{Signal, Signals};
use crate::{exit, terminal};

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// The agent file
    #[arg(value_name = "AGENT.toml", required_unless_present = "resume")]
    agent: Option<PathBuf>,
    /// Pick up a run, with the agent that it stored: its id, the start of one, or `last`
    #[arg(long, value_name = "RUN", conflicts_with_all = ["agent", "ModelFlags"])]
    resume: Option<String>,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    ask: AskFlags,
}

struct Chat<'a> {
    conversation: Conversation<'a>,
    input: Input,
    signals: Signals,
    /// For the next message.
    attachments: Vec<Attachment>,
    /// What the exit status says: for a pipe, how the last turn that fell short ended.
    status: Status,
    is_over: bool,
}

impl Args {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        let (file, journal, stored) = match &self.resume {
            Some(run) => {
                let journal = place.existing_journal()?;
                let stored = journal.load(&journal.find(run).await?).await?;
                stored.run.check_is_root()?;
                (AgentFile::of(stored.run.spec())?, Some(journal), Some(stored))
            }
            None => (self.model.read(&self.agent.unwrap_or_default())?, None, None),
        };
        let agent = place.agent(&file, || journal.map_or_else(|| place.journal(), Ok)).await?;
        self.ask.check(&agent)?;
        let input = Input::new()?;
        let mut conversation = Conversation::new(place, agent, self.ask, input.is_typed());
        let said = conversation.open(stored, self.limits).await?;
        said.iter().for_each(|words| input.remember(words));
        let chat = Chat {
            conversation,
            input,
            signals: Signals::new().map_err(exit::failed)?,
            attachments: Vec::new(),
            status: Status::Answered,
            is_over: false,
        };
        chat.hold().await
    }
}

impl Chat<'_> {
    async fn hold(mut self) -> Result<ExitCode> {
        let ended = self.take_lines().await;
        self.conversation.close();
        ended.map(|()| exit::code(self.status).into())
    }

    async fn take_lines(&mut self) -> Result<()> {
        while let Some(line) = self.next_line().await? {
            if self.input.is_typed() {
                self.input.remember(&line);
                // A person can mend the fault and go on.
                let obeyed = async { self.obey(Order::typed(&line)?).await };
                obeyed.await.unwrap_or_else(|error| terminal::error(&error));
            } else {
                self.obey(Order::piped(&line)).await?;
            }
        }
        Ok(())
    }

    async fn next_line(&mut self) -> Result<Option<String>> {
        if self.is_over || terminal::is_output_closed() {
            return Ok(None);
        }
        tokio::select! {
            line = self.input.line() => line,
            () = ending(&mut self.signals, self.input.is_typed()) => {
                self.status = Status::Cancelled;
                Ok(None)
            }
        }
    }

    async fn obey(&mut self, order: Order) -> Result<()> {
        match order {
            Order::Say(words) => return self.turn(Some(words)).await,
            Order::Continue if self.conversation.can_go_on() => return self.turn(None).await,
            Order::Continue => terminal::hint("There is nothing to go on with. Type a message."),
            Order::Budget(cap) => self.conversation.set_cap(cap),
            Order::Attach(path) => {
                self.attachments.extend(message(Some(String::new()), &[path])?.attachments);
                terminal::hint("It goes with your next message.");
            }
            Order::Help => terminal::note(HELP),
            Order::Quit => self.is_over = true,
            Order::Nothing => {}
        }
        Ok(())
    }

    async fn turn(&mut self, words: Option<String>) -> Result<()> {
        let is_typed = self.input.is_typed();
        let message = words.map(|words| dizgin::UserMessage {
            text: words.into(),
            attachments: self.attachments.clone(),
        });
        let has_message = message.is_some();
        let mut running = self.conversation.start(message).await?;
        self.attachments.retain(|_| !has_message);
        let outcome = loop {
            tokio::select! {
                outcome = &mut running => break outcome,
                signal = self.signals.next() => {
                    if signal == Signal::Terminate && !self.is_over {
                        running.drain();
                    } else {
                        running.cancel();
                    }
                    if ends_chat(signal, is_typed) {
                        (self.is_over, self.status) = (true, Status::Cancelled);
                    }
                }
            }
        };
        let status = self.conversation.end_turn(outcome).await?;
        if !is_typed && status != Status::Answered {
            self.status = status;
            // The next line was written with no thought of the waiting call, and would drop it.
            self.is_over |= matches!(status, Status::Waiting | Status::Cancelled);
        }
        Ok(())
    }
}

async fn ending(signals: &mut Signals, is_typed: bool) {
    while !ends_chat(signals.next().await, is_typed) {}
}

fn ends_chat(signal: Signal, is_typed: bool) -> bool {
    signal == Signal::Terminate || !is_typed
}
