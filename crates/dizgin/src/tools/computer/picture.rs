//! Screenshots at a size that the provider will not shrink, which would shift every point.

use base64::prelude::{BASE64_STANDARD, Engine};
use dizgin_core::{Media, MediaType, Output};

use crate::ToolError;

const LONGEST_EDGE: f64 = 1568.0;
const MOST_PIXELS: f64 = 1_150_000.0;

/// Width and height.
pub(super) type Size = [u16; 2];

pub(super) struct Picture {
    pub(super) size: Size,
    /// Red, green and blue, row by row.
    pub(super) pixels: Vec<[u8; 3]>,
}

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
pub(super) fn encode(picture: &Picture, size: Size) -> Result<Output, ToolError> {
    let resized = (size != picture.size).then(|| resize(picture, size));
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, size[0].into(), size[1].into());
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(resized.as_ref().unwrap_or(&picture.pixels).as_flattened())?;
    writer.finish()?;
    let media = Media { media_type: MediaType::Png, base64: BASE64_STANDARD.encode(png).into() };
    Ok(Output { text: format!("{}x{} pixels.", size[0], size[1]), media: vec![media] })
}

/// Each new pixel is the mean of the area that it covers, so thin strokes of text survive.
fn resize(picture: &Picture, size: Size) -> Vec<[u8; 3]> {
    let [columns, rows] = [0, 1].map(|axis| shares(picture.size[axis], size[axis]));
    let width = usize::from(picture.size[0]);
    let mean = |row: &[(usize, f32)], column: &[(usize, f32)]| {
        let mut sum = [0.5; 3];
        for (y, down) in row {
            for (x, across) in column {
                for (sum, level) in sum.iter_mut().zip(picture.pixels[y * width + x]) {
                    *sum += f32::from(level) * down * across;
                }
            }
        }
        sum.map(|level| level as u8)
    };
    rows.iter().flat_map(|row| columns.iter().map(|column| mean(row, column))).collect()
}

/// For each new pixel along an edge, the old ones that it covers and the share of each.
fn shares(old: u16, new: u16) -> Vec<Vec<(usize, f32)>> {
    let (old, new) = (usize::from(old), usize::from(new));
    let covered = |index: usize| {
        let (start, end) = (index * old, (index + 1) * old);
        let overlap = |pixel: usize| end.min((pixel + 1) * new) - start.max(pixel * new);
        let pixels = start / new..end.div_ceil(new);
        pixels.map(|pixel| (pixel, overlap(pixel) as f32 / old as f32)).collect()
    };
    (0..new).map(covered).collect()
}
