//! An Xvfb of the test's own, with a terminal at its top left that saves what is typed into it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use dizgin::Tool;
use dizgin::tools::computer::Computer;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::calling::call;

pub(crate) struct Desktop {
    pub(crate) tools: Vec<Tool>,
    typed: NamedTempFile,
    _programs: [Program; 2],
}

impl Desktop {
    /// The terminal runs `setup` first. The screen is black, and the terminal white.
    pub(crate) async fn start(size: &str, setup: &str) -> Self {
        let mut xvfb = Command::new("Xvfb");
        xvfb.args(["-displayfd", "1", "-br", "-noreset", "-nolisten", "tcp", "-screen", "0", size]);
        let mut xvfb = Program(xvfb.stdout(Stdio::piped()).spawn().expect("Xvfb is installed"));
        let mut lines = BufReader::new(xvfb.0.stdout.take().expect("a pipe")).lines();
        let display = format!(":{}", lines.next().expect("Xvfb starts").expect("a number"));

        let typed = NamedTempFile::new().expect("a file");
        let mut xterm = Command::new("xterm");
        xterm.args(["-display", &display, "-u8", "-geometry", "60x10+0+0", "-bg", "white"]);
        xterm.args([
            "-e",
            "sh",
            "-c",
            &format!("{setup}; echo ready > \"$0\"; exec cat >> \"$0\""),
        ]);
        xterm.arg(typed.path()).env("LC_ALL", "C.UTF-8").stderr(Stdio::null());
        let xterm = Program(xterm.spawn().expect("xterm is installed"));

        let tools = Computer::new(display).tools().expect("the display opens");
        let desktop = Self { tools, typed, _programs: [xterm, xvfb] };
        desktop.receives("").await;
        desktop.shows(|picture| picture.is_white(30, 60)).await;
        desktop
    }

    pub(crate) fn tool(&self, name: &str) -> &Tool {
        self.tools.iter().find(|tool| *tool.spec().name == *name).expect(name)
    }

    pub(crate) async fn screenshot(&self) -> Picture {
        let output = call(self.tool("screenshot"), json!({})).await.expect("a screenshot");
        Picture::decode(&output.media[0].base64)
    }

    /// Waits until this is all that the terminal has been sent.
    pub(crate) async fn receives(&self, expected: &str) {
        let expected = format!("ready\n{expected}");
        let start = Instant::now();
        loop {
            let typed = std::fs::read(&self.typed).expect("a file");
            let shown = String::from_utf8_lossy(&typed);
            assert!(expected.as_bytes().starts_with(&typed), "{shown:?} is not {expected:?}");
            if typed.len() == expected.len() {
                return;
            }
            try_again(start).await;
        }
    }

    /// Waits until the screen looks like this.
    pub(crate) async fn shows(&self, is_so: fn(&Picture) -> bool) {
        let start = Instant::now();
        while !is_so(&self.screenshot().await) {
            try_again(start).await;
        }
    }
}

async fn try_again(start: Instant) {
    assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
    tokio::time::sleep(Duration::from_millis(20)).await;
}

struct Program(Child);

impl Drop for Program {
    /// Xvfb removes its socket only when it is asked to end.
    fn drop(&mut self) {
        let pid = rustix::process::Pid::from_child(&self.0);
        let _ = rustix::process::kill_process(pid, rustix::process::Signal::TERM);
        let _ = self.0.wait();
    }
}

pub(crate) struct Picture {
    pub(crate) size: (u32, u32),
    rgb: Vec<u8>,
}

impl Picture {
    pub(crate) fn decode(base64: &str) -> Self {
        let png = BASE64_STANDARD.decode(base64).expect("Base64");
        let picture = image::load_from_memory_with_format(&png, image::ImageFormat::Png);
        let picture = picture.expect("a PNG").into_rgb8();
        Self { size: picture.dimensions(), rgb: picture.into_raw() }
    }

    pub(crate) fn is_white(&self, x: u32, y: u32) -> bool {
        self.rgb[3 * (y * self.size.0 + x) as usize..].starts_with(&[255; 3])
    }

    /// Dark pixels in the terminal's first line, right of where its cursor starts.
    pub(crate) fn ink(&self) -> usize {
        (20..200).map(|x| (4..14).filter(|&y| !self.is_white(x, y)).count()).sum()
    }
}
