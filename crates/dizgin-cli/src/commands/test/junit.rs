//! The results in the XML that CI services read.

use std::fs;
use std::path::Path;

use dizgin::Result;
use maud::{PreEscaped, html};

use super::report::Case;
use crate::exit;
use crate::terminal::line;

pub(super) fn write(file: &Path, cases: &[Case]) -> Result<()> {
    let folder = file.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(file, xml(cases))).map_err(|error| {
        exit::failed(format_args!("cannot write {}: {error}. Check the path", file.display()))
    })
}

fn xml(cases: &[Case]) -> String {
    let errors = cases.iter().filter(|case| case.error.is_some()).count();
    let failures = cases.iter().filter(|case| !case.has_passed()).count() - errors;
    let markup = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites {
            testsuite name="dizgin" tests=(cases.len()) failures=(failures) errors=(errors) {
                @for case in cases {
                    @let problems = case.problems();
                    @let message = problems.lines().next().unwrap_or_default();
                    "\n"
                    testcase classname="dizgin" name=(line(&case.path)) time=(format!("{:.3}", case.seconds)) {
                        @if case.error.is_some() {
                            error message=(message) { (problems) }
                        } @else if !case.has_passed() {
                            failure message=(message) { (problems) }
                        }
                    }
                }
                "\n"
            }
        }
        "\n"
    };
    // Control characters are shown as codes already. XML forbids these two besides.
    markup.into_string().replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
