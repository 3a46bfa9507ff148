//! What became of the calls whose cards a page still shows.

use dizgin::{AskId, Decision, Digest, ErrorKind, Event, Journal, Pending, Position, Record};
use dizgin::{Result, RunId};
use serde::Deserialize;

/// A card on a page.
#[derive(Deserialize)]
pub(super) struct Card {
    pub(super) id: String,
    call: AskId,
}

/// Why a card can no longer be decided.
pub(super) enum CardOutcome {
    Decided(Decision),
    /// The call was asked about again with other content, which has its own card.
    Replaced,
    /// The run went on without a decision, as it does after a new message.
    Dropped,
    RunDeleted,
}

/// A card never changes what it shows, so its id covers all of the question.
pub(super) fn card_id(pending: &Pending) -> String {
    let content = serde_json::to_vec(pending).unwrap_or_default();
    format!("ask-{}", String::from(Digest::of(content)))
}

/// The outcomes of a run's cards. A card whose call still waits is left out.
pub(super) async fn load<'a>(
    journal: &Journal,
    run: &RunId,
    cards: &'a [Card],
) -> Result<Vec<(&'a Card, CardOutcome)>> {
    match read(journal, run, cards).await {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Ok(cards.iter().map(|card| (card, CardOutcome::RunDeleted)).collect())
        }
        outcomes => outcomes,
    }
}

async fn read<'a>(
    journal: &Journal,
    run: &RunId,
    cards: &'a [Card],
) -> Result<Vec<(&'a Card, CardOutcome)>> {
    let state = journal.load(run).await?.run;
    let waiting: Vec<_> = state.pending().map(card_id).collect();
    let missing: Vec<_> = cards.iter().filter(|card| !waiting.contains(&card.id)).collect();
    if missing.is_empty() {
        return Ok(Vec::new());
    }
    let records = journal.records(run, Position::default()).await?;
    let has_stopped = state.stop().is_some();
    let outcomes = missing.into_iter().filter_map(|card| match recorded(card, &records) {
        Some(outcome) => Some((card, outcome)),
        // While a sub-agent runs, its open questions are not among its parent's pending calls.
        None => has_stopped.then_some((card, CardOutcome::Dropped)),
    });
    Ok(outcomes.collect())
}

/// The first outcome in the records after the card's question was last asked.
fn recorded(card: &Card, records: &[(Position, Record)]) -> Option<CardOutcome> {
    let mut outcome = None;
    for (_, record) in records.iter().rev() {
        match &record.event {
            Event::Asked(ask) if ask.pending.call == card.call => {
                if card_id(&ask.pending) == card.id {
                    break;
                }
                outcome = Some(CardOutcome::Replaced);
            }
            Event::Decided { ask, decision } if *ask == card.call => {
                outcome = Some(CardOutcome::Decided(decision.clone()));
            }
            Event::UserSaid(_) => outcome = Some(CardOutcome::Dropped),
            _ => {}
        }
    }
    outcome
}
