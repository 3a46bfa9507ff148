//! Pictures and PDFs: what the check refuses, and how they are made to fit.

use std::io::Cursor;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use dizgin::perform::fit_message;
use dizgin::{
    Attachment, MEDIA_BYTES_PER_REQUEST, Media, MediaProblem, MediaType, PDF_BYTES, PDF_PAGES,
    PICTURE_BYTES, UserMessage, bounds,
};
use futures_util::FutureExt;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{DynamicImage, GenericImageView, GrayImage, ImageFormat, RgbImage, RgbaImage};
use lopdf::{Document, Object, dictionary};

fn media(media_type: MediaType, bytes: &[u8]) -> Media {
    Media::new(media_type, BASE64_STANDARD.encode(bytes))
}

/// A picture whose first half, row by row, is black, and whose second is white.
fn halves(width: u32, height: u32) -> DynamicImage {
    let half = (width * height * 3 / 2) as usize;
    let pixels = [vec![0; half], vec![255; half]].concat();
    RgbImage::from_raw(width, height, pixels).expect("as many pixels as fit").into()
}

fn encode(picture: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.write_to(&mut bytes, format).expect("it encodes");
    bytes.into_inner()
}

fn picture(media_type: MediaType, width: u32, height: u32) -> Media {
    let format = ImageFormat::from_mime_type(media_type.mime()).expect("a picture's type");
    media(media_type, &encode(&halves(width, height), format))
}

/// A JPEG with these APP1 segments, where EXIF data goes.
fn jpeg_with(picture: &DynamicImage, segments: &[&[u8]]) -> Media {
    let mut jpeg = encode(picture, ImageFormat::Jpeg);
    for segment in segments {
        let length = (segment.len() as u16 + 2).to_be_bytes();
        jpeg.splice(2..2, [&[0xff, 0xe1], &length[..], segment].concat());
    }
    media(MediaType::Jpeg, &jpeg)
}

fn decode(media: &Media) -> DynamicImage {
    let bytes = BASE64_STANDARD.decode(&*media.base64).expect("Base64");
    image::load_from_memory(&bytes).expect("a picture")
}

fn pdf(pages: u32) -> Document {
    let mut pdf = Document::with_version("1.5");
    let root = pdf.new_object_id();
    let page = |_| pdf.add_object(dictionary! {"Type" => "Page", "Parent" => root}).into();
    let kids: Vec<Object> = (0..pages).map(page).collect();
    pdf.set_object(root, dictionary! {"Type" => "Pages", "Kids" => kids, "Count" => pages});
    let catalog = pdf.add_object(dictionary! {"Type" => "Catalog", "Pages" => root});
    pdf.trailer.set("Root", catalog);
    pdf
}

fn plain(mut pdf: Document) -> Media {
    let mut bytes = Vec::new();
    pdf.save_to(&mut bytes).expect("it encodes");
    media(MediaType::Pdf, &bytes)
}

fn with_object_streams(mut pdf: Document) -> Media {
    let mut bytes = Vec::new();
    pdf.save_modern(&mut bytes).expect("it encodes");
    assert!(String::from_utf8_lossy(&bytes).contains("/ObjStm"));
    media(MediaType::Pdf, &bytes)
}

async fn fit(media: &Media) -> Media {
    let attachments = vec![Attachment::Media(media.clone())];
    match fit_message(UserMessage { attachments, ..UserMessage::from("Look.") })
        .await
        .attachments
        .pop()
    {
        Some(Attachment::Media(media)) => media,
        other => panic!("{other:?}"),
    }
}

const PICTURE_TYPES: [MediaType; 4] =
    [MediaType::Png, MediaType::Jpeg, MediaType::Gif, MediaType::Webp];

#[test]
fn a_picture_of_any_format_may_have_2000_pixels_on_a_side() {
    for media_type in PICTURE_TYPES {
        assert_eq!(picture(media_type, 2000, 2).check(), Ok(()));
        for (width, height) in [(2001, 2), (2, 2001)] {
            let problem = picture(media_type, width as u32, height as u32).check();
            assert_eq!(problem, Err(MediaProblem::TooManyPixels { width, height }));
        }
    }
}

#[test]
fn a_jpegs_size_is_found_after_long_metadata() {
    let problem = jpeg_with(&halves(2400, 2), &[&[0; 60_000][..]; 5]).check().unwrap_err();
    assert_eq!(problem.to_string(), "it is 2400x2 pixels, and the limit is 2000 on a side");
}

#[test]
fn a_picture_whose_size_cannot_be_read_passes() {
    let cut_short = BASE64_STANDARD.encode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    for base64 in ["AAAA", "A", "not Base64", "aüüü", &cut_short] {
        assert_eq!(Media::new(MediaType::Png, base64).check(), Ok(()), "{base64}");
    }
}

#[test]
fn bytes_are_bounded_by_the_kind_of_media() {
    for (media_type, limit) in [(MediaType::Png, PICTURE_BYTES), (MediaType::Pdf, PDF_BYTES)] {
        let check = |bytes| Media::new(media_type, "A".repeat(bytes)).check();
        assert_eq!(check(0), Err(MediaProblem::Empty));
        assert_eq!(check(limit), Ok(()));
        assert_eq!(check(limit + 4), Err(MediaProblem::TooManyBytes { bytes: limit + 4, limit }));
    }
}

#[test]
fn the_largest_attachment_fits_a_request() {
    let bytes = base64::encoded_len(bounds::MESSAGE_BYTES, true).unwrap();
    assert!(bytes <= PDF_BYTES.min(MEDIA_BYTES_PER_REQUEST));
}

#[test]
fn pages_are_stored_only_once_they_are_counted() {
    let old = r#"{"media_type":"application/pdf","base64":"JVBE"}"#;
    let new = r#"{"media_type":"application/pdf","base64":"JVBE","pages":3}"#;
    for (json, pages) in [(old, None), (new, Some(3))] {
        let media: Media = serde_json::from_str(json).unwrap();
        assert_eq!(media.pages, pages);
        assert_eq!(serde_json::to_string(&media).unwrap(), json);
    }
}

#[test]
fn pages_that_are_not_counted_are_bounded_by_the_size() {
    assert_eq!(Media::new(MediaType::Pdf, "A".repeat(40_000)).max_pages(), 30);
    assert_eq!(Media::new(MediaType::Pdf, "JVBE").max_pages(), 1);
    assert_eq!(Media::new(MediaType::Png, "A".repeat(4000)).max_pages(), 1);
}

#[test]
fn a_picture_that_fits_is_returned_at_once_with_no_runtime() {
    let picture = picture(MediaType::Webp, 20, 20);
    let fitted = fit(&picture).now_or_never().expect("no wait");
    assert!(Arc::ptr_eq(&fitted.base64, &picture.base64));
}

#[tokio::test]
async fn a_message_keeps_its_words_and_the_order_of_its_files() {
    let notes = Attachment::Text { name: "notes.txt".into(), text: "Milk.".into() };
    let wide = picture(MediaType::Png, 4000, 4);
    let message = |media| UserMessage {
        text: "Look.".into(),
        attachments: vec![notes.clone(), Attachment::Media(media), notes.clone()],
    };
    assert_eq!(fit_message(message(wide.clone())).await, message(fit(&wide).await));
}

#[tokio::test]
async fn a_wrong_type_is_corrected_and_the_bytes_are_kept() {
    let jpeg = picture(MediaType::Jpeg, 20, 20);
    let mislabelled = Media::new(MediaType::Png, jpeg.base64.clone());
    let problem = mislabelled.check().unwrap_err();
    assert_eq!(problem.to_string(), "it is labelled image/png, but is image/jpeg");
    assert_eq!(fit(&mislabelled).await, jpeg);

    let document = fit(&Media::new(MediaType::Png, plain(pdf(2)).base64)).await;
    assert_eq!((document.media_type, document.pages), (MediaType::Pdf, Some(2)));
}

#[tokio::test]
async fn a_tall_screenshot_keeps_its_shape_and_stays_a_png() {
    let fitted = fit(&picture(MediaType::Png, 800, 9500)).await;
    assert_eq!((fitted.media_type, fitted.check()), (MediaType::Png, Ok(())));
    let scaled = decode(&fitted);
    assert_eq!(scaled.dimensions(), (168, 2000));
    assert_eq!([990, 1010].map(|y| scaled.get_pixel(80, y)[0]), [0, 255]);
}

#[tokio::test]
async fn every_format_is_scaled_and_only_a_jpeg_becomes_a_jpeg() {
    for media_type in PICTURE_TYPES {
        let fitted = fit(&picture(media_type, 4000, 20)).await;
        let expected = if media_type == MediaType::Jpeg { media_type } else { MediaType::Png };
        assert_eq!((fitted.media_type, decode(&fitted).dimensions()), (expected, (2000, 10)));
    }
    let hairline = fit(&picture(MediaType::Png, 30_000, 1)).await;
    assert_eq!(decode(&hairline).dimensions(), (2000, 1));
}

#[tokio::test]
async fn a_photo_is_turned_upright() {
    // One tag, 0x0112, whose value 6 means a quarter turn clockwise.
    let exif = b"Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let upright = decode(&fit(&jpeg_with(&halves(4000, 80), &[exif])).await);
    assert_eq!(upright.dimensions(), (40, 2000));
    assert_eq!([5, 35].map(|x| upright.get_pixel(x, 1000)[0] > 128), [true, false]);
}

#[tokio::test]
async fn a_png_with_too_many_bytes_becomes_a_jpeg_on_white() {
    const SIDE: usize = 1100;
    let mut pixels = vec![0; SIDE * SIDE * 4];
    // The first rows stay transparent black, and the rest is noise, which PNG cannot compress.
    fastrand::Rng::with_seed(1).fill(&mut pixels[SIDE * 4 * 16..]);
    let noise = DynamicImage::from(RgbaImage::from_raw(SIDE as u32, SIDE as u32, pixels).unwrap());
    let large = media(MediaType::Png, &encode(&noise, ImageFormat::Png));
    assert!(matches!(large.check(), Err(MediaProblem::TooManyBytes { .. })));

    let fitted = fit(&large).await;
    assert_eq!((fitted.media_type, fitted.check()), (MediaType::Jpeg, Ok(())));
    let flat = decode(&fitted);
    assert_eq!(flat.dimensions(), noise.dimensions());
    assert_eq!(flat.get_pixel(500, 2).0, [255; 4]);
}

#[tokio::test]
async fn a_broken_picture_stays_as_it_is_and_fails_the_check() {
    let broken = media(MediaType::Png, &encode(&halves(3000, 20), ImageFormat::Png)[..60]);
    assert_eq!(fit(&broken).await, broken);
    assert_eq!(broken.check(), Err(MediaProblem::TooManyPixels { width: 3000, height: 20 }));
}

#[tokio::test]
async fn a_small_file_of_too_many_pixels_is_not_decoded() {
    let mut png = Vec::new();
    let encoder =
        PngEncoder::new_with_quality(&mut png, CompressionType::Fast, FilterType::NoFilter);
    DynamicImage::from(GrayImage::new(17_000, 17_000)).write_with_encoder(encoder).unwrap();
    let bomb = media(MediaType::Png, &png);
    assert!(fit(&bomb).await == bomb);
}

#[tokio::test]
async fn a_pdfs_pages_are_counted_also_in_object_streams() {
    for document in [plain(pdf(7)), with_object_streams(pdf(7))] {
        let counted = fit(&document).await;
        assert_eq!(counted, Media { pages: Some(7), ..document });
        assert_eq!(counted.max_pages(), 7);
    }
}

#[tokio::test]
async fn a_pdf_with_too_many_pages_fails_the_check() {
    assert_eq!(fit(&plain(pdf(PDF_PAGES))).await.check(), Ok(()));
    let long = fit(&plain(pdf(PDF_PAGES + 1))).await;
    assert_eq!(long.check(), Err(MediaProblem::TooManyPages { pages: PDF_PAGES + 1 }));
}

#[tokio::test]
async fn a_pdf_that_is_broken_or_grows_too_large_has_no_count() {
    let mut bomb = pdf(1);
    bomb.catalog_mut().unwrap().set("Padding", Object::Name(vec![b'a'; 17 << 20]));
    let mut damaged = pdf(3);
    let tree = damaged.catalog().unwrap().get(b"Pages").unwrap().as_reference().unwrap();
    damaged.get_dictionary_mut(tree).unwrap().set("Count", 50);
    for document in
        [media(MediaType::Pdf, b"%PDF-1.7\n"), plain(damaged), with_object_streams(bomb)]
    {
        assert_eq!(fit(&document).await.pages, None);
    }
}
