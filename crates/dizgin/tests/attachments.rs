//! Which files are attached as text, and which as an image or a PDF.

use dizgin::{Attachment, MediaType, input};

fn media_type(bytes: &[u8], name: &str) -> Option<MediaType> {
    match input::attachment(bytes, name).expect("an attachment") {
        Attachment::Media(media) => Some(media.media_type),
        _ => None,
    }
}

#[test]
fn text_that_looks_like_a_magic_number_is_attached_as_text() {
    for text in [
        "GIFT_ID,amount\n1,20\n",
        "GIF89a is the later version.",
        "%PDF,%HTML\n60,40\n",
        "%PDF-1.7\nis how such a file begins.",
        "if data.startswith(b'%PDF-'):\n    pass\n",
        "RIFF and WEBP",
        "RIFF of WEBPVP8 chunks",
        "Convert WEBP to PNG",
    ] {
        assert_eq!(media_type(text.as_bytes(), "standard input"), None, "{text}");
    }
}

#[test]
fn such_text_in_a_legacy_encoding_is_refused() {
    for bytes in [&b"GIFT_ID,city\n1,Mu\xf0la\n"[..], b"%PDF,caf\xe9\n"] {
        let error = input::attachment(bytes, "gifts.csv").expect_err("it is refused");
        assert!(error.to_string().contains("not UTF-8 text"), "{error}");
    }
}

#[test]
fn images_and_pdfs_are_known_under_any_name() {
    for (bytes, expected) in [
        (&b"GIF89a\x01\0\x01\0"[..], MediaType::Gif),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", MediaType::Png),
        (b"\xff\xd8\xff\xe0\0\x10JFIF\0", MediaType::Jpeg),
        (b"RIFF\x1a\0\0\0WEBPVP8L", MediaType::Webp),
        (b"%PDF-1.4\n1 0 obj\n<<>>\nendobj\nstartxref\n9\n%%EOF\r\n", MediaType::Pdf),
        (b"\n%PDF-1.7\n%\xe2\xe3\nstream\n\0\x01\nendstream\n%%EOF\nSent by fax", MediaType::Pdf),
    ] {
        assert_eq!(media_type(bytes, "download.txt"), Some(expected));
    }
}
