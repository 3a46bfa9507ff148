//! What the model is to say.

use std::collections::BTreeMap;
use std::fmt;

use dizgin_core::{Cue, Purpose, Usage};
use serde::de::{self, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::refusal::Checked;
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
    /// The reply to every request for a closing answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closing: Option<Step>,
    /// Each sub-agent's script, by the name of the tool that starts it.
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

    /// Sets the closing answer, a text or a whole [`Step`].
    pub fn closing(mut self, closing: impl Into<Step>) -> Self {
        self.closing = Some(closing.into());
        self
    }

    /// Sets the script of the sub-agent that `tool` starts.
    pub fn agent(mut self, tool: impl Into<String>, script: Script) -> Self {
        self.agents.insert(tool.into(), script);
        self
    }

    pub(crate) fn pick(&self, cue: &Cue) -> Checked<&Step> {
        let Some(tool) = &cue.sub_agent else {
            return self.own_entry(cue).map_err(Refusal::new);
        };
        let script = self.sub_agent(tool).ok_or_else(|| {
            Refusal::new(format!("the script has no entry for `{tool}` under `agents`"))
        })?;
        script.own_entry(cue).map_err(|lack| Refusal::new(format!("{lack} for the agent `{tool}`")))
    }

    fn own_entry(&self, cue: &Cue) -> Result<&Step, String> {
        let (entries, name) = match cue.purpose {
            Purpose::Step => (&self.steps, "step"),
            Purpose::Summary => (&self.summaries, "summary"),
            Purpose::Closing => {
                return self.closing.as_ref().ok_or("the script has no closing answer".into());
            }
        };
        let number = u64::from(cue.index) + 1;
        entries.get(cue.index as usize).ok_or_else(|| format!("the script has no {name} {number}"))
    }

    fn sub_agent(&self, tool: &str) -> Option<&Script> {
        let nested = || self.agents.values().find_map(|script| script.sub_agent(tool));
        self.agents.get(tool).or_else(nested)
    }

    /// This script and those of its sub-agents, at any depth.
    pub(crate) fn family(&self) -> Vec<&Script> {
        [self].into_iter().chain(self.agents.values().flat_map(Script::family)).collect()
    }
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
