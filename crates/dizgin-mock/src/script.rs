//! What the model is to say.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use dizgin_core::{Cue, Purpose, Usage};
use serde::de::{self, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::refusal::Checked;
use crate::shorthand::Several;
use crate::{Fault, Refusal};

/// A model's replies, in order. It holds no state, so one script can serve many runs at once.
///
/// ```
/// use dizgin_mock::{Script, Step};
///
/// let script = Script::parse(r#"{"steps": [{"say": "Done."}], "closing": "So far, nothing."}"#)?;
/// assert_eq!(script, Script::new([Step::say("Done.")]).closing("So far, nothing."));
/// # Ok::<(), dizgin_mock::ScriptError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Script {
    /// The replies to ordinary requests.
    pub steps: Vec<Step>,
    /// The replies to requests for a summary.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub summaries: Vec<Step>,
    /// The replies to requests for a closing answer. The last one serves all later requests.
    #[serde(skip_serializing_if = "Several::is_empty")]
    pub closing: Several<Step>,
    /// Each sub-agent's script, by the name of the tool that starts it. A key such as
    /// `researcher@2-1` is for one call alone: the first of step 2.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub agents: BTreeMap<String, Script>,
}

/// Text that is not a script. The message gives the line and column.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ScriptError(serde_json::Error);

impl Script {
    /// A script of these steps alone.
    pub fn new(steps: impl IntoIterator<Item = Step>) -> Self {
        Self { steps: steps.into_iter().collect(), ..Self::default() }
    }

    /// Reads a script from JSON.
    pub fn parse(json: &str) -> Result<Self, ScriptError> {
        serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(ScriptError)
    }

    /// Sets the summaries, each a text or a whole [`Step`].
    pub fn summaries(mut self, summaries: impl IntoIterator<Item = impl Into<Step>>) -> Self {
        self.summaries = summaries.into_iter().map(Into::into).collect();
        self
    }

    /// Adds a closing answer, a text or a whole [`Step`].
    pub fn closing(mut self, closing: impl Into<Step>) -> Self {
        self.closing.0.push(closing.into());
        self
    }

    /// Sets the script of the sub-agent that `tool` starts.
    pub fn agent(mut self, tool: impl Into<String>, script: Script) -> Self {
        self.agents.insert(tool.into(), script);
        self
    }

    /// Every call in its steps, and in those of its sub-agents.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.family().into_iter().flat_map(|(_, script)| &script.steps).flat_map(|step| &step.calls)
    }

    /// The reply to a request, with the key under `agents` that it comes from.
    pub(crate) fn pick(&self, cue: &Cue) -> Checked<(Option<&str>, &Step)> {
        let Some(tool) = &cue.sub_agent else {
            return Ok((None, self.own_entry(cue).map_err(Refusal::new)?));
        };
        let fitting =
            self.family().into_iter().filter(|(key, _)| key.is_some_and(|key| names(key, cue)));
        let (key, script) =
            fitting.min_by_key(|(key, _)| Reverse(key.map(str::len))).ok_or_else(|| {
                Refusal::new(format!("the script has no entry for `{tool}` under `agents`"))
            })?;
        let step = script.own_entry(cue);
        Ok((key, step.map_err(|lack| Refusal::new(format!("{lack} for the agent `{tool}`")))?))
    }

    fn own_entry(&self, cue: &Cue) -> Result<&Step, String> {
        let (entries, name) = match cue.purpose {
            Purpose::Step => (&self.steps, "step"),
            Purpose::Summary => (&self.summaries, "summary"),
            Purpose::Closing => {
                let closing = self.closing.or_last(cue.index as usize);
                return closing.ok_or("the script has no closing answer".into());
            }
        };
        let number = u64::from(cue.index) + 1;
        entries.get(cue.index as usize).ok_or_else(|| format!("the script has no {name} {number}"))
    }

    /// This script and those of its sub-agents, at any depth, each with its key under `agents`.
    pub(crate) fn family(&self) -> Vec<(Option<&str>, &Script)> {
        let mut family = vec![(None, self)];
        for (key, script) in &self.agents {
            let members = script.family().into_iter();
            family.extend(members.map(|(inner, script)| (inner.or(Some(key.as_str())), script)));
        }
        family
    }
}

/// Whether a key under `agents` is for this request's sub-agent, and for its call if it names one.
fn names(key: &str, cue: &Cue) -> bool {
    let (tool, call) = key.split_once('@').map_or((key, None), |(tool, call)| (tool, Some(call)));
    let is_call =
        |call| cue.run.as_ref().is_some_and(|run| run.as_str().ends_with(&format!("-{call}")));
    cue.sub_agent.as_deref() == Some(tool) && call.is_none_or(is_call)
}

/// One reply. Its content is, in order: `thinking`, `blocks`, `say`, `calls`.
///
/// In JSON, a bare string stands for `{"say": ...}`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields)]
pub struct Step {
    /// The text of a signed thinking block. It may be empty, as the API's often is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<String>,
    /// Content blocks that are sent as they are, such as `server_tool_use`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<Value>,
    /// The model's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub say: Option<String>,
    /// The tools that it calls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// Default: `tool_use` if there are calls, else `end_turn`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    /// What is reported and billed, in place of the estimate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The size of the reply, in place of the estimate. The prompt is still estimated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    /// Pads the reply with words to this many tokens: its text, or its thinking if it has calls
    /// and no `say`. A reply that is longer already stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fill_tokens: Option<u64>,
    /// What strikes the first attempts at this reply, one each. Later attempts get the reply.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<Fault>,
    /// The wait before each delta, or before the whole of a reply that is not streamed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay_ms: Option<u64>,
}

/// A call that the model makes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// The tool's name.
    pub tool: String,
    /// Its input. Default: `{}`.
    #[serde(default = "no_input")]
    pub input: Value,
    /// The provider's id for the call. Default: one that is unique in the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The toolset that the tool belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub toolset: Option<String>,
    /// Text that is sent in place of `input`, and need not be JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw_input: Option<String>,
}

pub(crate) fn no_input() -> Value {
    Value::Object(Default::default())
}

impl Call {
    /// A call of `tool` with this input.
    pub fn new(tool: impl Into<String>, input: Value) -> Self {
        Self { tool: tool.into(), input, id: None, toolset: None, raw_input: None }
    }
}

impl Step {
    /// A reply of words.
    pub fn say(text: impl Into<String>) -> Self {
        Self::default().and_say(text)
    }

    /// A reply that calls a tool.
    pub fn call(tool: impl Into<String>, input: Value) -> Self {
        Self::default().and_call(tool, input)
    }

    /// Adds words.
    pub fn and_say(mut self, text: impl Into<String>) -> Self {
        self.say.get_or_insert_default().push_str(&text.into());
        self
    }

    /// Adds a call.
    pub fn and_call(mut self, tool: impl Into<String>, input: Value) -> Self {
        self.calls.push(Call::new(tool, input));
        self
    }

    /// Adds a content block that is sent as it is.
    pub fn block(mut self, block: Value) -> Self {
        self.blocks.push(block);
        self
    }

    /// Begins the reply with a signed thinking block.
    pub fn thinking(mut self, text: impl Into<String>) -> Self {
        self.thinking = Some(text.into());
        self
    }

    /// Sets why the reply stops.
    pub fn stop_reason(mut self, reason: impl Into<String>) -> Self {
        self.stop_reason = Some(reason.into());
        self
    }

    /// States the usage.
    pub fn usage(mut self, usage: Usage) -> Self {
        self.usage = Some(usage);
        self
    }

    /// States the size of the reply.
    pub fn output_tokens(mut self, tokens: u64) -> Self {
        self.output_tokens = Some(tokens);
        self
    }

    /// Pads the reply with words to this many tokens. Unlike [`Step::output_tokens`], they are
    /// really sent, and come back in the history.
    pub fn fill_tokens(mut self, tokens: u64) -> Self {
        self.fill_tokens = Some(tokens);
        self
    }

    /// Makes one more attempt at this reply fail.
    pub fn fault(mut self, fault: Fault) -> Self {
        self.faults.push(fault);
        self
    }

    /// Slows the reply down.
    pub fn delay_ms(mut self, milliseconds: u64) -> Self {
        self.delay_ms = Some(milliseconds);
        self
    }
}

impl<Text: Into<String>> From<Text> for Step {
    fn from(text: Text) -> Self {
        Self::say(text)
    }
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

// An untagged enum would lose the line and the name of a misspelt key.
impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrStep;

        impl<'de> de::Visitor<'de> for TextOrStep {
            type Value = Step;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(r#"a text, or a step such as {"say": "Done."}"#)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Step, E> {
                Ok(Step::say(text))
            }

            fn visit_map<M: de::MapAccess<'de>>(self, map: M) -> Result<Step, M::Error> {
                Step::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(TextOrStep)
    }
}
