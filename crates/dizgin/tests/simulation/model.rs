//! What the simulated model says, and what goes wrong on the way.

use dizgin::testing::{Call, Fault, Step};
use dizgin::{Api, Purpose, Request, Spec, ToolChoice};
use serde_json::{Value, json};

use crate::agents::SUB_AGENT;
use crate::dice::Dice;

/// A model's habits, which last for a whole simulation.
pub(crate) struct Habits {
    /// The chances in a hundred that a step calls tools, fills its `max_tokens`, or fails.
    calls: u32,
    rambles: u32,
    fails: u32,
    /// It makes its latest calls again and again.
    is_stuck: bool,
    latest_calls: Vec<Call>,
}

impl Habits {
    pub(crate) fn any(dice: &mut Dice) -> Self {
        Self {
            calls: dice.pick(&[70, 85, 100]),
            rambles: dice.pick(&[0, 0, 10, 60]),
            fails: dice.pick(&[0, 0, 0, 10, 10, 25, 70]),
            is_stuck: dice.percent(25),
            latest_calls: Vec::new(),
        }
    }

    pub(crate) fn reply(&mut self, dice: &mut Dice, spec: &Spec, request: &Request) -> Step {
        let is_step = request.cue.purpose == Purpose::Step;
        let may_call = request.tool_choice != ToolChoice::None || dice.percent(10);
        let mut step = Step::default();
        if may_call && dice.percent(if is_step { self.calls } else { 15 }) {
            step.calls = self.calls(dice, spec);
        }
        if step.calls.is_empty() || dice.percent(30) {
            step.say = Some(words(dice));
        }
        step.thinking = dice.percent(40).then(|| dice.pick(&["", "Let me see."]).into());
        if dice.percent(self.rambles) {
            let most = u64::from(request.max_tokens);
            step.output_tokens = Some(dice.pick(&[most / 4 + 1, most, most, most + 1]));
        }
        if spec.model.api == Api::Anthropic {
            vary_stop(dice, spec, request, &mut step);
        } else if dice.percent(2) {
            step.stop_reason = Some("refusal".into());
        }
        if dice.percent(self.fails) {
            step.faults = vec![fault(dice); request.cue.attempt as usize + 1];
        }
        step
    }

    fn calls(&mut self, dice: &mut Dice, spec: &Spec) -> Vec<Call> {
        if self.latest_calls.is_empty() || !self.is_stuck {
            self.latest_calls = if spec.tool_index(SUB_AGENT).is_some() && dice.percent(25) {
                (0..3).map(|part| Call::new(SUB_AGENT, task(part))).collect()
            } else {
                (0..dice.pick(&[1, 1, 1, 2, 3, 4])).map(|_| call(dice, spec)).collect()
            };
        }
        self.latest_calls.clone()
    }
}

fn call(dice: &mut Dice, spec: &Spec) -> Call {
    let tools = spec.tools.iter().map(|tool| &*tool.name).filter(|name| *name != "recall");
    let names: Vec<_> = tools.collect();
    let name = if names.is_empty() || dice.percent(3) { "missing" } else { dice.pick(&names) };
    let n = dice.number(0..2);
    let input = match name {
        _ if dice.percent(4) => json!({"n": "many"}),
        SUB_AGENT => task(n),
        _ => json!({"n": n}),
    };
    Call {
        id: dice.percent(10).then(|| dice.pick(&["", "same", "not legal!", "call_2_1"]).into()),
        raw_input: dice.percent(2).then(|| dice.pick(&["{\"n\": ", "[1]"]).into()),
        ..Call::new(name, input)
    }
}

fn task(part: u64) -> Value {
    json!({"task": format!("Part {part}.")})
}

fn words(dice: &mut Dice) -> String {
    match dice.number(0..10) {
        0 => dice.pick(&["", " \n"]).into(),
        1 => dice.text(900),
        2..6 => r#"{"n": 1}"#.into(),
        _ => dice.text(20),
    }
}

fn vary_stop(dice: &mut Dice, spec: &Spec, request: &Request, step: &mut Step) {
    if !spec.server_tools.is_empty() && dice.percent(40) {
        // The provider leaves a call of its own open only if the turn is to come back to it.
        let id = format!("srvtoolu_{}", request.cue.index);
        let open = json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {}});
        step.blocks.extend(dice.percent(70).then_some(open));
        step.stop_reason = step.calls.is_empty().then(|| "pause_turn".into());
    } else if dice.percent(8) {
        let reasons = [
            "end_turn",
            "stop_sequence",
            "tool_use",
            "schema_enforcement_failed",
            "schema_enforcement_failed",
            "model_context_window_exceeded",
            "refusal",
            "newly_invented",
        ];
        step.stop_reason = Some(dice.pick(&reasons).into());
    }
}

fn fault(dice: &mut Dice) -> Fault {
    match dice.number(0..20) {
        0 => Fault::status(401),
        1 => {
            let message = Some("The block is bound to a different conversation.".into());
            Fault::Status { status: 400, retry_after: None, message }
        }
        2 => Fault::status(dice.pick(&[402, 400, 413])),
        3..5 => Fault::retry_after(429, dice.pick(&[0, 2, 600])),
        5..8 => Fault::status(dice.pick(&[500, 504, 529])),
        8 => Fault::EarlyError,
        _ => dice.pick(&[Fault::Broken, Fault::Eof, Fault::Stalled, Fault::Error]),
    }
}
