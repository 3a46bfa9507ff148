//! Reads a whole request, and lays its prompt out as the cache sees it.

use dizgin_core::Traits;

use super::block::{Block, Kind, Role, marker};
use super::history::{self, Entry};
use super::options::Options;
use super::tools::Tools;
use super::{Reader, media, thinking};
use crate::Refusal;
use crate::cache::{Prefixes, Ttl};
use crate::json::{Digest, Document, Node};
use crate::prompt::{Extras, Meter, Prompt, traits_of};
use crate::refusal::{Checked, require};

const MOST_MESSAGES: usize = 100_000;
const MOST_MARKERS: usize = 4;
/// What the API tells the model, unseen, when a request has tools.
const TOOL_PROMPT_TOKENS: u64 = 286;

impl Reader<'_> {
    pub(crate) fn read(&self, body: &[u8]) -> Checked<Prompt> {
        let document = Document::parse(body)?;
        let request = document.root();
        request.optional("thread", check_thread)?;
        let model = request.required("model", Node::text)?;
        let traits = traits_of(model);
        let tools = self.tools(request, model)?;
        let options = self.options(request, model, &tools)?;
        let system = request.optional("system", |system| self.system(system, &tools))?;
        let system = system.unwrap_or_default();
        let mut entries = request.required("messages", |list| self.messages(list, &tools))?;

        let open_server_calls = history::check(&entries, &tools)?;
        media::check(request.required("messages", Ok)?, &entries, traits.context_window)?;
        check_prefill(&entries, traits, &options)?;
        let preamble = tools.loaded().map(|tool| tool.digest);
        let preamble = preamble.chain(system.iter().map(|block| block.digest));
        let is_bound = traits.binds_thinking && !options.drops_unbound_thinking;
        let binding = thinking::check(preamble, &entries, is_bound)?;

        if let Some(ttl) = marker(request)? {
            mark_last_block(&mut entries, ttl)
                .map_err(|refusal| refusal.within("cache_control"))?;
        }
        let prefixes = lay_out(model, &tools, &system, &entries, &options);
        check_markers(&prefixes)?;

        let turns = history::turns(&entries).filter(|turn| turn[0].role == Role::Assistant);
        let prompt = Prompt {
            model: model.to_owned(),
            traits,
            max_tokens: options.max_tokens,
            stream: request.is_set("stream")?,
            assistant_turns: turns.count() as u32,
            prefixes,
            extras: Extras {
                binding,
                open_server_calls,
                fast: options.fast,
                us_only: options.us_only,
                ..Extras::default()
            },
        };
        if !self.only_counts {
            prompt.check_fit(self.meter)?;
        }
        Ok(prompt)
    }

    fn system<'a>(&self, system: Node<'a>, tools: &Tools<'_>) -> Checked<Vec<Block<'a>>> {
        for block in system.items() {
            block.required("type", |kind| kind.one_of(&["text"]))?;
        }
        self.content(system, Role::System, tools)
    }

    fn messages<'a>(&self, list: Node<'a>, tools: &Tools<'_>) -> Checked<Vec<Entry<'a>>> {
        let count = list.items().count();
        require!(count <= MOST_MESSAGES, "List should have at most {MOST_MESSAGES} items");
        let mut entries = Vec::with_capacity(count * 2);
        let mut message = 0;
        list.each(|node| {
            let role = node.required("role", Role::read)?;
            node.only_where(|key| ["role", "content"].contains(&key) || role.has_field(key))?;
            let blocks = node.required("content", |content| self.content(content, role, tools))?;
            let may_be_empty = match role {
                Role::User => false,
                Role::Assistant => message + 1 == count,
                Role::System => node.fields().count() > 2,
            };
            require!(
                !blocks.is_empty() || may_be_empty,
                "all messages must have non-empty content except for the optional final \
                 assistant message"
            );
            let place = |(index, block)| Entry { role, message, index, block };
            entries.extend(blocks.into_iter().enumerate().map(place));
            message += 1;
            Ok(())
        })?;
        require!(!entries.is_empty(), "at least one message is required");
        Ok(entries)
    }
}

/// No thread is kept. Told that theirs is lost, the official SDKs send the whole history again.
fn check_thread(thread: Node<'_>) -> Checked {
    if thread.required("type", |kind| kind.one_of(&["create", "continue"]))? == "continue" {
        let problem = "the scripted model keeps no threads: send the whole history";
        return Err(Refusal::with_status(404, Some(problem)).with_code("thread_not_found"));
    }
    Ok(())
}

/// A history may end with the model's turn if that was paused, or if the model takes a prefill.
fn check_prefill(entries: &[Entry<'_>], traits: &Traits, options: &Options) -> Checked {
    let last_turn = history::turns(entries).next_back().unwrap_or_default();
    let Some(last) = last_turn.last().filter(|entry| entry.role == Role::Assistant) else {
        return Ok(());
    };
    let is_paused = last_turn.iter().any(|entry| {
        matches!(
            entry.block.kind,
            Kind::ServerCall { .. } | Kind::ServerResult { .. } | Kind::Other
        )
    });
    if is_paused {
        return Ok(());
    }
    require!(
        traits.accepts_prefill && !options.has_output_format,
        "This model does not support assistant message prefill. The conversation must end with a \
         user message."
    );
    let ends_in_space =
        matches!(last.block.kind, Kind::Text(text) if text.ends_with(char::is_whitespace));
    require!(
        !ends_in_space,
        "messages: final assistant content cannot end with trailing whitespace"
    );
    Ok(())
}

fn mark_last_block(entries: &mut [Entry<'_>], ttl: Ttl) -> Checked {
    if let Some(last) = entries.iter_mut().rfind(|entry| !entry.block.is_thinking()) {
        require!(
            *last.block.marker.get_or_insert(ttl) == ttl,
            "the last block already has a cache_control with a different ttl"
        );
    }
    Ok(())
}

fn lay_out(
    model: &str,
    tools: &Tools<'_>,
    system: &[Block<'_>],
    entries: &[Entry<'_>],
    options: &Options,
) -> Prefixes {
    let mut prefixes = Prefixes::default();
    let has_tools = tools.loaded().next().is_some();
    prefixes.mix(Digest::of(model), if has_tools { TOOL_PROMPT_TOKENS } else { 0 });
    for tool in tools.loaded() {
        prefixes.advance();
        prefixes.push(tool.digest, tool.tokens, tool.marker);
    }

    prefixes.mix(Digest(options.fast.into()), 0);
    for block in system {
        prefixes.advance();
        prefixes.push(block.digest, block.tokens, block.marker);
    }

    let has_images = entries.iter().any(|entry| entry.block.pictures > 0);
    prefixes.mix(options.digest.and(Digest(has_images.into())), options.tokens);
    for turn in history::turns(entries) {
        prefixes.mix(Digest(turn[0].role as u64), Meter::TURN_TOKENS);
        for run in turn.chunk_by(|a, b| a.block.shares_position_with(&b.block)) {
            prefixes.advance();
            for Entry { block, .. } in run {
                prefixes.push(block.digest, block.tokens, block.marker);
            }
        }
    }
    prefixes
}

fn check_markers(prefixes: &Prefixes) -> Checked {
    let count = prefixes.markers().count();
    require!(
        count <= MOST_MARKERS,
        "A maximum of {MOST_MARKERS} blocks with cache_control may be provided. Found {count}."
    );
    if prefixes.markers().skip_while(|ttl| *ttl == Ttl::Hour).any(|ttl| ttl == Ttl::Hour) {
        return Err(Refusal::new(
            "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block",
        ));
    }
    Ok(())
}
