//! Computer use on an X display.

mod actions;
mod display;
mod keyboard;
mod keysyms;
mod picture;

use std::sync::Arc;
use std::time::Duration;

use dizgin_core::text::is_blank;
use dizgin_core::{Approval, Listing, Output, Raw, Schema, ToolSpec};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use self::actions as act;
use self::display::{Button, Display};
use crate::{Error, Result, Tool, ToolError};

/// A generous allowance for the definitions of the toolset's seventeen members.
const HIDDEN_TOKENS: u64 = 8_000;
/// How long programs get to redraw after an action, before the next call can look.
const SETTLE: Duration = Duration::from_millis(200);

/// The screen, mouse and keyboard of one X display, as Anthropic's computer toolset. Clicks and keys
/// are writes.
///
/// ```no_run
/// let tools = dizgin::tools::computer::Computer::new(":99").tools()?;
/// # Ok::<(), dizgin::Error>(())
/// ```
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Computer {
    /// The X display, such as `:99`. The `DISPLAY` variable is never used in its place.
    pub display: String,
}

impl Computer {
    /// The display with this name.
    pub fn new(display: impl Into<String>) -> Self {
        Self { display: display.into() }
    }

    /// The toolset's members.
    ///
    /// # Errors
    ///
    /// If the display cannot be reached, or takes no simulated input.
    pub fn tools(&self) -> Result<Vec<Tool>> {
        self.reach().map(|()| self.members())
    }

    pub(crate) fn reach(&self) -> Result<()> {
        if is_blank(&self.display) {
            return Err(Error::invalid("`display` is empty. Name an X display, such as \":99\""));
        }
        Display::open(&self.display, CancellationToken::new()).map(drop).map_err(|error| {
            Error::invalid(format_args!("{} Start one, as with `Xvfb :99`", error.message))
        })
    }

    /// The members, whether or not the display is there.
    pub(crate) fn members(&self) -> Vec<Tool> {
        let set = Toolset { display: self.display.as_str().into() };
        let click = |name, about, button, times| {
            set.act(name, about, move |display, input| act::click(display, input, button, times))
        };
        let hold = |name, about, is_down| {
            set.act(name, about, move |display, act::Nothing {}| {
                display.button(Button::Left, is_down)
            })
        };
        vec![
            set.member("screenshot", "Shows the screen.", act::screenshot).read(),
            set.member("zoom", "Shows a region of the screen, enlarged.", act::zoom).read(),
            set.member("cursor_position", "Says where the cursor is.", act::cursor).read(),
            // As a read it would run beside the screenshot that is meant to follow it.
            set.member("wait", "Waits.", act::wait).approval(Approval::Allow).idempotent(),
            set.act("mouse_move", "Moves the cursor.", act::hover),
            click("left_click", "Clicks the left button.", Button::Left, 1),
            click("right_click", "Clicks the right button.", Button::Right, 1),
            click("middle_click", "Clicks the middle button.", Button::Middle, 1),
            click("double_click", "Clicks the left button twice.", Button::Left, 2),
            click("triple_click", "Clicks the left button three times.", Button::Left, 3),
            hold("left_mouse_down", "Presses the left button and keeps it down.", true),
            hold("left_mouse_up", "Lets the left button go.", false),
            set.act("left_click_drag", "Drags from one point to another.", act::drag),
            set.act("scroll", "Turns the mouse wheel.", act::scroll),
            set.act("type", "Types a text.", act::type_text),
            set.act("key", "Presses a key or a combination.", act::key),
            set.act("hold_key", "Holds a key or a combination down.", act::hold_key),
        ]
    }
}

struct Toolset {
    display: Arc<str>,
}

impl Toolset {
    /// Each call has a connection of its own, so a display that restarts is found again.
    fn member<A: DeserializeOwned + JsonSchema>(
        &self,
        name: &str,
        description: &str,
        perform: impl Fn(&Display, A) -> Result<Output, ToolError> + Copy + Send + Sync + 'static,
    ) -> Tool {
        let mut spec = ToolSpec::new(name, description, Schema::of::<A>());
        let definition = Raw::of(&json!({"type": "computer_toolset_20260801"}));
        spec.listing = Listing::Provider { definition, hidden_tokens: HIDDEN_TOKENS };
        let display = self.display.clone();
        let tool = Tool::from_spec(spec, move |input, context| {
            let display = display.clone();
            let call = move || {
                let input = serde_json::from_value(input)?;
                perform(&Display::open(&display, context.cancel)?, input)
            };
            async { spawn_blocking(call).await? }
        });
        tool.repeatable()
    }

    fn act<A: DeserializeOwned + JsonSchema>(
        &self,
        name: &str,
        description: &str,
        perform: impl Fn(&Display, A) -> Result<(), ToolError> + Copy + Send + Sync + 'static,
    ) -> Tool {
        self.member(name, description, move |display, input| {
            perform(display, input)?;
            // The action is done, even if the pause is cut short.
            let _ = display.pause(SETTLE);
            Ok("Done.".into())
        })
    }
}
