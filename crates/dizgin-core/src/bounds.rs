//! The sizes past which input is refused. Each is well above real use.

use std::sync::LazyLock;

use regex::Regex;

const MIB: usize = 1 << 20;

/// Bytes in an agent file.
pub const AGENT_FILE_BYTES: usize = MIB;
/// Bytes in a script or a scenario.
pub const SCRIPT_BYTES: usize = 64 * MIB;
/// Bytes in a task or a later message, and in each attached file.
pub const MESSAGE_BYTES: usize = 16 * MIB;
/// Bytes in a data file that a tool reads whole.
pub const DATA_FILE_BYTES: usize = 256 * MIB;
/// Bytes in the stream of one reply.
pub const REPLY_BYTES: usize = 32 * MIB;
/// Bytes in one tool's output.
pub const TOOL_OUTPUT_BYTES: usize = 128 * MIB;
/// Levels of nesting in a call's input, a structured answer or a schema.
pub const JSON_DEPTH: usize = 64;
/// Calls in one reply.
pub const CALLS_PER_STEP: usize = 256;
/// Tasks in one batch.
pub const BATCH_TASKS: usize = 1_000_000;
/// Bytes in a journal in memory, past which its oldest finished runs are dropped.
pub const MEMORY_JOURNAL_BYTES: usize = 64 * MIB;
/// Calls of one run that are under way at once. The rest wait, since each holds files and memory.
pub const CALLS_AT_ONCE: usize = 32;

/// Whether a value is nested deeper than [`JSON_DEPTH`].
pub fn is_too_deep(value: &serde_json::Value) -> bool {
    fn deeper_than(levels: usize, value: &serde_json::Value) -> bool {
        let deeper = |inner| deeper_than(levels - 1, inner);
        match value {
            serde_json::Value::Array(items) => levels == 0 || items.iter().any(deeper),
            serde_json::Value::Object(fields) => levels == 0 || fields.values().any(deeper),
            _ => false,
        }
    }
    deeper_than(JSON_DEPTH, value)
}

/// The first number in a JSON text that would not be the same once it was read: one that is neither
/// a 64-bit integer nor kept, digit for digit, by a float.
pub fn inexact_number(json: &str) -> Option<&str> {
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).expect("the pattern is valid")
    });
    let digits = |number: &str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    let changes = |number: &&str| {
        let is_integer = number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok();
        !is_integer
            && number
                .parse::<f64>()
                .is_ok_and(|read| digits(&format!("{read:e}")) != digits(number))
    };
    // A float keeps any 15 digits, so most texts need no closer look.
    let mut runs = json.split(|character: char| !character.is_ascii_digit() && character != '.');
    runs.any(|run| run.len() > 15)
        .then(|| TOKENS.find_iter(json).map(|token| token.as_str()).find(changes))?
}
