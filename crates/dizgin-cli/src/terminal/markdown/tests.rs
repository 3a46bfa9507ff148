use anstream::adapter::WinconBytes;

use super::*;

const SAMPLE: &str = "# Mid *lane*\r\n\nAhri's **Q deals `45`**, and snake_case_name is 2*3*4 &amp; [1] \
    [the notes](https://a.example/x_y).\n- one\n  * çift 日本**語**です\n> said\n---\n\
    | Name | Q |\n|---|--:|\n| **Lux** | a\\|b |\n```sh\n# not *a* heading\n```\nThe *end";

fn drawn<'a>(pieces: impl IntoIterator<Item = &'a str>) -> String {
    let mut markdown = Markdown::new(|| 60);
    pieces.into_iter().map(|piece| markdown.push(piece)).collect::<String>() + &markdown.finish()
}

fn characters(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(|_| true)
}

fn looks(drawn: &str) -> Vec<(Style, char)> {
    let runs: Vec<_> = WinconBytes::new().extract_next(drawn.as_bytes()).collect();
    runs.iter().flat_map(|(style, text)| text.chars().map(|letter| (*style, letter))).collect()
}

#[test]
fn markers_become_styles_and_no_word_is_lost() {
    let drawn = drawn([SAMPLE]);
    assert_eq!(
        strip_str(&drawn).to_string(),
        "Mid lane\n\nAhri's Q deals 45, and snake_case_name is 2*3*4 & [1] the\n\
        notes (https://a.example/x_y).\n• one\n  • çift 日本語です\n▌ said\n\
        ────────────────────────────────────────\n\
        Name │ Q\n─────┼────\nLux  │ a|b\n```sh\n# not *a* heading\n```\nThe *end"
    );
    assert!(drawn.contains(&format!("{BOLD}Q deals {BOLD:#}")));
}

#[test]
fn the_look_does_not_depend_on_how_the_text_is_cut() {
    let whole = looks(&drawn([SAMPLE]));
    assert_eq!(looks(&drawn(characters(SAMPLE))), whole);
    for (at, _) in SAMPLE.char_indices() {
        let (head, tail) = SAMPLE.split_at(at);
        assert_eq!(looks(&drawn([head, tail])), whole, "cut after {head:?}");
    }
}

#[test]
fn a_long_item_breaks_between_words_and_under_its_text() {
    let (words, address) = ("word ".repeat(11), "a".repeat(70));
    let drawn = drawn([&*format!("- {words}**last** {address}")]);
    let rows = format!("• {}\n  last\n  {address}", words.trim_end());
    assert_eq!(strip_str(&drawn).to_string(), rows);
}

#[test]
fn prose_is_drawn_before_its_line_ends() {
    let mut markdown = Markdown::new(|| 60);
    assert_eq!(markdown.push("Once up"), "Once");
    assert_eq!(markdown.push("on *a"), "");
    assert!(markdown.push(&" time".repeat(100)).starts_with(" upon *a time"));
}

#[test]
fn any_text_keeps_its_letters_and_brings_no_code_of_its_own() {
    let parts = [
        "ş",
        "ş",
        " ",
        "\n",
        "\r",
        "*",
        "**",
        "_",
        "`",
        "```",
        "|",
        "# ",
        "- ",
        "[",
        "](",
        ")",
        "<",
        ">",
        "\\",
        "!",
        "\t",
        "\u{1b}]0;",
        "&#27;]0;",
        "&#13;",
        "\u{9b}",
        "\u{202e}",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..3000 {
        let pieces: Vec<_> = (0..random.usize(..30)).filter_map(|_| random.choice(parts)).collect();
        let source = pieces.concat();
        for drawn in [drawn([&*source]), drawn(pieces)] {
            assert_eq!(drawn.matches('ş').count(), source.matches('ş').count(), "{source:?}");
            assert!(!drawn.contains('x'), "{source:?} gave {drawn:?}");
            let is_style = |code: &str| {
                code.trim_start_matches(|part| "[0123456789".contains(part)).starts_with('m')
            };
            assert!(drawn.split('\u{1b}').skip(1).all(is_style), "{source:?} gave {drawn:?}");
            assert!(!drawn.contains(['\r', '\u{9b}', '\u{202e}']), "{source:?} gave {drawn:?}");
        }
    }
}
