//! What each member of the toolset takes and does. The provider fixes the names.

use std::time::Duration;

use dizgin_core::Output;
use schemars::JsonSchema;
use serde::Deserialize;

use super::display::{Button, Display, Point};
use super::keyboard::Keyboard;
use super::picture;
use crate::ToolError;

/// Programs miss a drag that is over before they have seen it start.
const DRAG_PAUSE: Duration = Duration::from_millis(50);

type Done = Result<(), ToolError>;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Nothing {}

pub(super) fn screenshot(display: &Display, _: Nothing) -> Result<Output, ToolError> {
    picture::encode(display.capture([0, 0], display.size())?, display.shown_size())
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Zoom {
    /// Left, top, right and bottom, in the screenshot's pixels.
    region: [u16; 4],
}

pub(super) fn zoom(display: &Display, Zoom { region }: Zoom) -> Result<Output, ToolError> {
    let ([left, top, right, bottom], [width, height]) = (region, display.shown_size());
    if left >= right || top >= bottom || right > width || bottom > height {
        return Err(format!("Give left, top, right and bottom within {width}x{height}.").into());
    }
    let ([left, top], [right, bottom]) =
        (display.to_screen([left, top]), display.to_screen([right, bottom]));
    let size = [right - left, bottom - top];
    let shown = picture::scale_into(size, [width, height]);
    picture::encode(display.capture([left, top], size)?, shown)
}

pub(super) fn cursor(display: &Display, _: Nothing) -> Result<Output, ToolError> {
    let [x, y] = display.cursor()?;
    Ok(format!("X={x},Y={y}").into())
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Wait {
    /// Seconds.
    #[schemars(range(min = 0, max = 100))]
    duration: f64,
}

pub(super) fn wait(display: &Display, Wait { duration }: Wait) -> Result<Output, ToolError> {
    display.pause(Duration::try_from_secs_f64(duration)?)?;
    Ok("Done.".into())
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Hover {
    /// x and y, in the screenshot's pixels.
    coordinate: Point,
}

pub(super) fn hover(display: &Display, Hover { coordinate }: Hover) -> Done {
    display.move_to(coordinate)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Click {
    /// x and y, in the screenshot's pixels. Without them, where the cursor is.
    coordinate: Option<Point>,
    /// Keys to hold meanwhile, such as `ctrl+shift`.
    text: Option<String>,
}

pub(super) fn click(display: &Display, click: Click, button: Button, times: u8) -> Done {
    Keyboard::of(display)?.holding(&click.text.unwrap_or_default(), || {
        click.coordinate.map_or(Ok(()), |point| display.move_to(point))?;
        (0..times).try_for_each(|_| display.button(button, true).and(display.button(button, false)))
    })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Drag {
    /// Where the drag starts, in the screenshot's pixels.
    start_coordinate: Point,
    /// Where it ends.
    coordinate: Point,
    /// Keys to hold meanwhile, such as `ctrl+shift`.
    text: Option<String>,
}

pub(super) fn drag(display: &Display, drag: Drag) -> Done {
    let (from, to) = (drag.start_coordinate, drag.coordinate);
    display.check(to)?;
    Keyboard::of(display)?.holding(&drag.text.unwrap_or_default(), || {
        display.move_to(from)?;
        display.button(Button::Left, true)?;
        let way = [[from[0].midpoint(to[0]), from[1].midpoint(to[1])], to];
        let moved = way.into_iter().try_for_each(|point| {
            display.move_to(point)?;
            display.pause(DRAG_PAUSE)
        });
        moved.and(display.button(Button::Left, false))
    })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Scroll {
    scroll_direction: Direction,
    /// Clicks of the wheel.
    scroll_amount: u8,
    #[serde(flatten)]
    at: Click,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Direction {
    Up,
    Down,
    Left,
    Right,
}

pub(super) fn scroll(display: &Display, scroll: Scroll) -> Done {
    let button = match scroll.scroll_direction {
        Direction::Up => Button::WheelUp,
        Direction::Down => Button::WheelDown,
        Direction::Left => Button::WheelLeft,
        Direction::Right => Button::WheelRight,
    };
    click(display, scroll.at, button, scroll.scroll_amount)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Type {
    /// The text to type.
    #[schemars(length(max = 10_000))]
    text: String,
}

pub(super) fn type_text(display: &Display, Type { text }: Type) -> Done {
    Keyboard::of(display)?.type_text(&text)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Key {
    /// A key or a combination, such as `Return` or `ctrl+s`.
    #[schemars(length(min = 1))]
    text: String,
    /// How many times to press it.
    repeat: Option<u8>,
}

pub(super) fn key(display: &Display, Key { text, repeat }: Key) -> Done {
    let mut keyboard = Keyboard::of(display)?;
    (0..repeat.unwrap_or(1)).try_for_each(|_| keyboard.holding(&text, || Ok(())))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct HoldKey {
    /// A key or a combination, such as `shift`.
    text: String,
    #[serde(flatten)]
    wait: Wait,
}

pub(super) fn hold_key(display: &Display, HoldKey { text, wait }: HoldKey) -> Done {
    let duration = Duration::try_from_secs_f64(wait.duration)?;
    Keyboard::of(display)?.holding(&text, || display.pause(duration))
}
