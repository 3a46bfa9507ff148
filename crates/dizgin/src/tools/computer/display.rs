//! A connection to an X display. The model's points are in the pixels of the screenshot, which may be
//! smaller than the screen.

use std::time::{Duration, Instant};

use image::{Rgb, RgbImage};
use tokio_util::sync::CancellationToken;
use x11rb::connection::Connection;
use x11rb::image::{Image, PixelLayout};
use x11rb::protocol::xproto::{self, ConnectionExt as _, Keycode, Screen};
use x11rb::protocol::xtest::ConnectionExt as _;
use x11rb::rust_connection::RustConnection;

use super::picture::{self, Size};
use crate::ToolError;

/// How soon a pause notices a cancel.
const TICK: Duration = Duration::from_millis(20);

pub(super) type Point = [u16; 2];

/// Numbered as X numbers them.
#[derive(Clone, Copy)]
pub(super) enum Button {
    Left = 1,
    Middle,
    Right,
    WheelUp,
    WheelDown,
    WheelLeft,
    WheelRight,
}

pub(super) struct Display {
    pub(super) connection: RustConnection,
    pub(super) screen: Screen,
    cancel: CancellationToken,
}

impl Display {
    pub(super) fn open(name: &str, cancel: CancellationToken) -> Result<Self, ToolError> {
        let (connection, screen) = RustConnection::connect(Some(name))
            .map_err(|error| format!("cannot reach the X display `{name}`: {error}."))?;
        (connection.xtest_get_version(2, 2))
            .map_err(|_| format!("the X display `{name}` lacks the XTEST extension."))?
            .reply()?;
        Ok(Self { screen: connection.setup().roots[screen].clone(), connection, cancel })
    }

    pub(super) fn size(&self) -> Size {
        [self.screen.width_in_pixels, self.screen.height_in_pixels]
    }

    pub(super) fn shown_size(&self) -> Size {
        picture::shown_size(self.size())
    }

    pub(super) fn to_screen(&self, point: Point) -> Point {
        rescale(point, self.shown_size(), self.size())
    }

    /// Takes a rectangle that is given in the screen's own pixels.
    pub(super) fn capture(&self, [x, y]: Point, size: Size) -> Result<RgbImage, ToolError> {
        let [width, height] = size;
        let (image, visual) =
            Image::get(&self.connection, self.screen.root, x as i16, y as i16, width, height)?;
        let mut visuals = self.screen.allowed_depths.iter().flat_map(|depth| &depth.visuals);
        let layout = (visuals.find(|known| known.visual_id == visual))
            .and_then(|&visual| PixelLayout::from_visual_type(visual).ok())
            .ok_or("The display does not use true colour. Give it a depth of 24.")?;
        Ok(RgbImage::from_fn(width.into(), height.into(), |x, y| {
            let (red, green, blue) = layout.decode(image.get_pixel(x as u16, y as u16));
            Rgb([(red >> 8) as u8, (green >> 8) as u8, (blue >> 8) as u8])
        }))
    }

    pub(super) fn cursor(&self) -> Result<Point, ToolError> {
        let pointer = self.connection.query_pointer(self.screen.root)?.reply()?;
        Ok(rescale([pointer.root_x as u16, pointer.root_y as u16], self.size(), self.shown_size()))
    }

    pub(super) fn check(&self, [x, y]: Point) -> Result<(), ToolError> {
        let [width, height] = self.shown_size();
        if x >= width || y >= height {
            return Err(format!("({x}, {y}) is off the screen, which is {width}x{height}.").into());
        }
        Ok(())
    }

    pub(super) fn move_to(&self, point: Point) -> Result<(), ToolError> {
        self.check(point)?;
        self.send(xproto::MOTION_NOTIFY_EVENT, 0, self.to_screen(point))
    }

    pub(super) fn button(&self, button: Button, is_down: bool) -> Result<(), ToolError> {
        let event = if is_down { xproto::BUTTON_PRESS_EVENT } else { xproto::BUTTON_RELEASE_EVENT };
        self.send(event, button as u8, [0, 0])
    }

    pub(super) fn key(&self, key: Keycode, is_down: bool) -> Result<(), ToolError> {
        let event = if is_down { xproto::KEY_PRESS_EVENT } else { xproto::KEY_RELEASE_EVENT };
        self.send(event, key, [0, 0])
    }

    fn send(&self, event: u8, detail: u8, [x, y]: Point) -> Result<(), ToolError> {
        let (now, root) = (x11rb::CURRENT_TIME, self.screen.root);
        let sent =
            self.connection.xtest_fake_input(event, detail, now, root, x as i16, y as i16, 0);
        sent.map_err(ToolError::effect_unknown)?.check().map_err(ToolError::effect_unknown)
    }

    /// Sleeps, unless the call is cancelled.
    pub(super) fn pause(&self, duration: Duration) -> Result<(), ToolError> {
        let start = Instant::now();
        while !self.cancel.is_cancelled() {
            let Some(left) = duration.checked_sub(start.elapsed()) else { return Ok(()) };
            std::thread::sleep(left.min(TICK));
        }
        Err(ToolError::effect_unknown("The action was stopped part of the way."))
    }
}

fn rescale(point: Point, from: Size, to: Size) -> Point {
    let scale = |axis: usize| f64::from(to[axis]) / f64::from(from[axis]);
    [0, 1].map(|axis| (f64::from(point[axis]) * scale(axis)).round() as u16)
}
