//! Checks and measures a Chat Completions request.
//!
//! Unknown fields are let through, since every compatible server has some of its own.

use std::collections::HashSet;

use super::media;
use crate::Refusal;
use crate::cache::{Prefixes, Ttl};
use crate::json::{Digest, Document, Node};
use crate::media::pdf_pages;
use crate::prompt::{Extras, Meter, Prompt, traits_of};
use crate::refusal::{Checked, require};

const ROLES: &[&str] = &["system", "developer", "user", "assistant", "tool"];

pub(crate) fn read(body: &[u8], meter: Meter) -> Checked<Prompt> {
    let document = Document::parse(body)?;
    let request = document.root();
    let model = request.required("model", Node::text)?;
    let stream = request.is_set("stream")?;
    let include_usage = request.optional("stream_options", |options| {
        require!(
            stream,
            "The 'stream_options' parameter is only allowed when 'stream' is enabled."
        );
        options.is_set("include_usage")
    })?;
    let limit = |key: &str| request.optional(key, |limit| limit.at_least(1));
    let max_tokens = limit("max_completion_tokens")?.or(limit("max_tokens")?);
    check_tools(request)?;

    let mut history = History { meter, ..History::default() };
    history.prefixes.mix(Digest::of(model), 0);
    if let Some(tools) = request.get("tools") {
        history.prefixes.mix(tools.digest(), meter.tokens(tools.size()));
    }
    request.required("messages", |list| {
        let count = list.each(|message| history.add(message))?.len();
        require!(count > 0, "empty array. Expected an array with minimum length 1.");
        history.all_answered()
    })?;
    media::check(request.required("messages", Ok)?)?;

    let prompt = Prompt {
        model: model.to_owned(),
        traits: traits_of(model),
        max_tokens: max_tokens.unwrap_or(u64::MAX),
        stream,
        assistant_turns: history.assistant_turns,
        prefixes: history.prefixes,
        extras: Extras { include_usage: include_usage == Some(true), ..Extras::default() },
    };
    let (tokens, window) = (prompt.tokens(), meter.window(prompt.traits));
    if tokens > window {
        let problem = format!(
            "This model's maximum context length is {window} tokens. However, your messages \
             resulted in {tokens} tokens. Please reduce the length of the messages."
        );
        return Err(Refusal::new(problem));
    }
    Ok(prompt)
}

fn check_tools(request: Node<'_>) -> Checked {
    let names = request.optional("tools", |list| {
        let names = list.each(function_name)?;
        require!(!names.is_empty(), "empty array. Expected an array with minimum length 1.");
        Ok(names)
    })?;
    for key in ["tool_choice", "parallel_tool_calls"] {
        require!(
            names.is_some() || request.get(key).is_none(),
            "Invalid value for '{key}': '{key}' is only allowed when 'tools' are specified."
        );
    }
    let choice = request.optional("tool_choice", |choice| {
        if choice.is_scalar() {
            return choice.one_of(&["auto", "none", "required"]);
        }
        let name = function_name(choice)?;
        require!(
            names.iter().flatten().any(|n| *n == name),
            "no function named '{name}' was specified"
        );
        Ok(name)
    });
    choice.map(drop)
}

fn function_name(tool: Node<'_>) -> Checked<&str> {
    tool.required("type", |kind| kind.one_of(&["function"]))?;
    tool.required("function", |function| {
        function.required("name", |name| name.identifier(Some(64)))
    })
}

#[derive(Default)]
struct History<'a> {
    meter: Meter,
    prefixes: Prefixes,
    assistant_turns: u32,
    unanswered: Vec<&'a str>,
}

impl<'a> History<'a> {
    fn add(&mut self, message: Node<'a>) -> Checked {
        let role = message.required("role", |role| role.one_of(ROLES))?;
        if role == "tool" {
            self.answer(message.required("tool_call_id", Node::text)?)?;
        } else {
            self.all_answered()?;
        }
        let mut tokens = Meter::TURN_TOKENS;
        if role == "assistant" {
            self.assistant_turns += 1;
            tokens += message.optional("tool_calls", |calls| self.calls(calls))?.unwrap_or(0);
        }
        let content = |content: Node<'_>| content_tokens(content, role, self.meter);
        tokens += match role == "assistant" && !self.unanswered.is_empty() {
            true => message.optional("content", content)?.unwrap_or(0),
            false => message.required("content", content)?,
        };
        // This API caches every prefix without being asked.
        self.prefixes.advance();
        self.prefixes.push(message.digest(), tokens, Some(Ttl::FiveMinutes));
        Ok(())
    }

    /// Opens the calls, and gives their size in tokens.
    fn calls(&mut self, list: Node<'a>) -> Checked<u64> {
        let mut ids = HashSet::new();
        let sizes = list.each(|call| {
            let id = call.required("id", Node::text)?;
            require!(!id.is_empty() && ids.insert(id), "each tool call needs an id of its own");
            self.unanswered.push(id);
            call.required("type", |kind| kind.one_of(&["function"]))?;
            call.required("function", |function| {
                let name = function.required("name", Node::text)?;
                Ok(name.len() + function.required("arguments", Node::text)?.len())
            })
        })?;
        require!(!sizes.is_empty(), "empty array. Expected an array with minimum length 1.");
        Ok(sizes.into_iter().map(|bytes| self.meter.tokens(bytes)).sum())
    }

    fn answer(&mut self, id: &str) -> Checked {
        require!(
            self.unanswered.contains(&id),
            "Invalid parameter: messages with role 'tool' must be a response to a preceding \
             message with 'tool_calls'. '{id}' answers none."
        );
        self.unanswered.retain(|open| *open != id);
        Ok(())
    }

    fn all_answered(&self) -> Checked {
        require!(
            self.unanswered.is_empty(),
            "An assistant message with 'tool_calls' must be followed by tool messages responding \
             to each 'tool_call_id'. The following tool_call_ids did not have response messages: {}",
            self.unanswered.join(", ")
        );
        Ok(())
    }
}

fn content_tokens(content: Node<'_>, role: &str, meter: Meter) -> Checked<u64> {
    if let Some(text) = content.as_str() {
        return Ok(meter.tokens(text.len()));
    }
    let kinds: &[&str] = match role {
        "user" => &["text", "image_url", "input_audio", "file"],
        "assistant" => &["text", "refusal"],
        _ => &["text"],
    };
    let parts = content.each(|part| {
        let kind = part.required("type", |kind| kind.one_of(kinds))?;
        let value = part.required(kind, Ok)?;
        if kind == "image_url" {
            return Ok(Meter::IMAGE_TOKENS);
        }
        let pages = value.str_at("file_data").and_then(media::base64_of).and_then(pdf_pages);
        Ok(pages.map_or_else(|| meter.tokens(value.size()), |pages| pages * Meter::PAGE_TOKENS))
    })?;
    Ok(parts.into_iter().sum())
}
