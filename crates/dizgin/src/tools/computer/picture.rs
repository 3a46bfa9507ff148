//! Screenshots at a size that the provider will not shrink, which would shift every point.

use dizgin_core::Output;
use image::imageops::FilterType;
use image::{DynamicImage, RgbImage};

use crate::ToolError;
use crate::media::to_png;

const LONGEST_EDGE: f64 = 1568.0;
const MOST_PIXELS: f64 = 1_150_000.0;

/// Width and height.
pub(super) type Size = [u16; 2];

/// The size at which the model sees a screen.
pub(super) fn shown_size(size: Size) -> Size {
    let [width, height] = size.map(f64::from);
    let scale = (LONGEST_EDGE / width.max(height)).min((MOST_PIXELS / (width * height)).sqrt());
    scaled(size, scale.min(1.0))
}

/// The largest size of this shape that fits the frame.
pub(super) fn scale_into(size: Size, frame: Size) -> Size {
    let [across, down] = [0, 1].map(|axis| f64::from(frame[axis]) / f64::from(size[axis]));
    scaled(size, across.min(down))
}

fn scaled(size: Size, scale: f64) -> Size {
    size.map(|edge| (f64::from(edge) * scale).max(1.0) as u16)
}

/// The picture as a PNG of this size.
pub(super) fn encode(picture: RgbImage, size: Size) -> Result<Output, ToolError> {
    let [width, height] = size.map(u32::from);
    // Every old pixel counts towards a new one, so thin strokes of text survive.
    let picture = DynamicImage::from(picture).resize_exact(width, height, FilterType::Triangle);
    Ok(Output { text: format!("{width}x{height} pixels."), media: vec![to_png(&picture)?] })
}
