//! An agent's tools as a whole: which are listed, which are added, and whether they go together.

use std::collections::HashSet;

use dizgin_core::text::{clip, did_you_mean};
use dizgin_core::{
    Api, Listing, Memory, ModelSpec, ServerTool, ToolChoice, ToolSpec, bounds, is_name_char,
};

use crate::builtin::{recall, search};
use crate::{Error, Result, Tool};

pub(super) struct Toolbox {
    pub(super) tools: Vec<Tool>,
    pub(super) server_tools: Vec<ServerTool>,
    pub(super) listed: usize,
}

impl Default for Toolbox {
    fn default() -> Self {
        Self { tools: Vec::new(), server_tools: Vec::new(), listed: 15 }
    }
}

impl Toolbox {
    /// Checks the user's tools, defers those that are too many, and adds the built-in ones.
    pub(super) fn complete(mut self, model: &ModelSpec, memory: Memory) -> Result<Self> {
        for Tool { spec, .. } in &self.tools {
            check_tool(spec).map_err(|error| {
                error.within(format_args!("the tool `{}`", clip(&spec.name, 100)))
            })?;
        }
        self.check_choice(&model.tool_choice)?;
        self.check_provider(model.api)?;
        let deferred = self.defer(&model.tool_choice);
        if !deferred.is_empty() {
            self.tools.extend(search::tools(deferred));
        }
        if memory.recall && model.tool_choice != ToolChoice::None {
            self.tools.push(recall::tool());
        }
        self.check_names()?;
        Ok(self)
    }

    fn defer(&mut self, choice: &ToolChoice) -> Vec<ToolSpec> {
        let is_forced =
            |tool: &ToolSpec| matches!(choice, ToolChoice::Tool(name) if **name == *tool.name);
        let specs = self.tools.iter_mut().map(|tool| &mut tool.spec);
        let surplus: Vec<_> = specs
            .filter(|tool| tool.listing == Listing::Listed && !is_forced(tool))
            .skip(self.listed)
            .collect();
        // Searching takes tools of its own, so deferring only so few would save nothing.
        if surplus.len() > search::TOOLS {
            surplus.into_iter().for_each(|tool| tool.listing = Listing::Deferred);
        }
        let specs = self.tools.iter().map(|tool| &tool.spec);
        specs.filter(|tool| tool.listing == Listing::Deferred).cloned().collect()
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        let own = self.tools.iter().map(|tool| &*tool.spec.name);
        own.chain(self.server_tools.iter().map(|tool| &*tool.name))
    }

    fn check_names(&self) -> Result<()> {
        let mut seen = HashSet::new();
        match self.names().find(|name| !seen.insert(*name)) {
            Some(recall::NAME) => Err(Error::invalid(
                "`recall` is a built-in tool. Rename yours, or set recall = false under memory",
            )),
            Some(name) => {
                Err(Error::invalid(format_args!("two tools are named `{name}`. Rename one")))
            }
            None => Ok(()),
        }
    }

    fn check_choice(&self, choice: &ToolChoice) -> Result<()> {
        match choice {
            _ if choice.forces() && self.tools.is_empty() => Err(Error::invalid(
                "tool_choice forces a call, but there is no tool. Add one, or use \"auto\"",
            )),
            ToolChoice::Tool(name) if self.tools.iter().all(|tool| *tool.spec.name != **name) => {
                let hint = did_you_mean(name, self.names())
                    .unwrap_or_else(|| "name one of the agent's".into());
                Err(Error::invalid(format_args!(
                    "tool_choice names `{name}`, but there is no such tool: {hint}"
                )))
            }
            _ => Ok(()),
        }
    }

    fn check_provider(&self, api: Api) -> Result<()> {
        let defined =
            self.tools.iter().filter(|tool| matches!(tool.spec.listing, Listing::Provider { .. }));
        let mut names = defined
            .map(|tool| &*tool.spec.name)
            .chain(self.server_tools.iter().map(|tool| &*tool.name));
        match names.next().filter(|_| api != Api::Anthropic) {
            Some(name) => Err(Error::invalid(format_args!(
                "the tool `{name}` is defined by Anthropic, and needs its API. Remove it, or change the model"
            ))),
            None => Ok(()),
        }
    }
}

/// Refuses a tool that no provider would accept.
pub(crate) fn check_tool(tool: &ToolSpec) -> Result<()> {
    let (name, schema) = (&*tool.name, tool.input_schema.json());
    let problem = if !(1..=ToolSpec::LONGEST_NAME).contains(&name.len())
        || !name.chars().all(is_name_char)
    {
        format!(
            "its name must be 1 to {} ASCII letters, digits, `_` or `-`. Rename it",
            ToolSpec::LONGEST_NAME
        )
    } else if schema["type"].as_str().is_some_and(|kind| kind != "object") {
        "its input must be an object. Put the value in a field".to_owned()
    } else if bounds::is_too_deep(schema) {
        format!("its schema is nested over the limit of {} levels. Flatten it", bounds::JSON_DEPTH)
    } else if let Err(problem) = tool.input_schema.compile() {
        format!("input_schema is not a JSON Schema: {problem}")
    } else {
        return Ok(());
    };
    Err(Error::invalid(problem))
}
