//! Where a batch's tasks come from: the lines of a file or a pipe, or files that match a pattern.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::{Path, PathBuf};

use dizgin::bounds::MESSAGE_BYTES;
use dizgin::{Error, Result, Task, TaskId, UserMessage, input, perform, text};
use encoding_rs_io::DecodeReaderBytesBuilder;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use serde::Deserialize;
use tokio::sync::mpsc;

use crate::commands::run::attachment;
use crate::terminal;

/// How many tasks of a pipe are read while the ones before are being stored.
const READ_AHEAD: usize = 256;

pub(super) struct Source {
    pub(super) name: String,
    /// The same whenever the same command is given.
    pub(super) identity: String,
    pub(super) tasks: BoxStream<'static, Task>,
}

impl Source {
    pub(super) fn file(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| {
            Error::invalid(format_args!("cannot read {name}: {error}. Check the path"))
        })?;
        let is_file = file.metadata().is_ok_and(|about| about.is_file());
        let mut lines = Lines::new(file, &name);
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        lines.is_json =
            ["json", "jsonl", "ndjson"].iter().any(|json| extension == *json).then_some(true);
        if !is_file {
            return Self::pipe(name, lines);
        }
        lines.folder = path.parent().unwrap_or(path).into();
        lines.first()?;
        Ok(Self { name, identity: absolute(path), tasks: stream::iter(lines).boxed() })
    }

    pub(super) fn standard_input() -> Result<Self> {
        if io::stdin().is_terminal() {
            terminal::note("Type a task a line, then Ctrl-D on a line of its own.");
        }
        Self::pipe("standard input".into(), Lines::new(io::stdin(), "standard input"))
    }

    /// A pipe has no path to know it by, so its first line stands for it.
    fn pipe(name: String, mut lines: Lines<impl Read + Send + 'static>) -> Result<Self> {
        let identity = String::from_utf8_lossy(lines.first()?).into();
        let (sender, mut receiver) = mpsc::channel(READ_AHEAD);
        std::thread::spawn(move || lines.try_for_each(|task| sender.blocking_send(task)));
        let tasks = stream::poll_fn(move |context| receiver.poll_recv(context)).boxed();
        Ok(Self { name, identity, tasks })
    }

    /// A task for each file, which has it attached to these words.
    pub(super) fn files(pattern: &str, words: String) -> Result<Self> {
        let options =
            glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let paths = glob::glob_with(pattern, options).map_err(|error| {
            Error::invalid(format_args!("--each `{pattern}` is not a pattern: {}", error.msg))
        })?;
        let mut paths =
            paths.filter(|path| !path.as_ref().is_ok_and(|path| path.is_dir())).peekable();
        if paths.peek().is_none() {
            return Err(Error::invalid(format_args!(
                "no file matches `{pattern}`. Check the pattern"
            )));
        }
        // A shell that expands the pattern itself leaves a file's name where the words would be.
        if Path::new(&words).is_file() {
            return Err(Error::invalid(format_args!(
                "with --each, `{words}` would be the words of each task, but it is a file. Put quotes around the pattern, and say what to do with each file"
            )));
        }
        let identity = format!("{}\n{words}", absolute(pattern.as_ref()));
        let tasks = paths.map(move |path| {
            let id = path.as_ref().map_or_else(glob::GlobError::path, PathBuf::as_path);
            let id = id.display().to_string();
            let message = path.map_err(Error::invalid).and_then(|path| message(&words, [path]));
            message.map_or_else(Task::invalid, Task::new).id(id)
        });
        Ok(Self { name: pattern.into(), identity, tasks: stream::iter(tasks).boxed() })
    }
}

fn absolute(path: &Path) -> String {
    std::path::absolute(path).unwrap_or_else(|_| path.into()).display().to_string()
}

fn message(words: &str, files: impl IntoIterator<Item = PathBuf>) -> Result<UserMessage> {
    // With a folder before it, a file named `-` is not standard input.
    let read =
        |path: PathBuf| attachment(&if path == Path::new("-") { "./-".into() } else { path });
    let attachments = files.into_iter().map(read).collect::<Result<_>>()?;
    let message = UserMessage { text: words.into(), attachments };
    perform::check_message(&message).map(|()| message)
}

/// A line of JSON Lines.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"task": "..."}"#)]
struct Described {
    task: Option<String>,
    #[serde(rename = "id")]
    _id: Option<TaskId>,
    attach: Option<Files>,
}

/// As much of such a line as names the result, even if the rest is wrong.
#[derive(Deserialize)]
struct Named {
    id: TaskId,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`attach` must be a path or a list of paths")]
enum Files {
    One(PathBuf),
    Many(Vec<PathBuf>),
}

/// The tasks in a text, a line each. Blank lines are skipped.
struct Lines<R> {
    /// None once it has failed.
    reader: Option<BufReader<encoding_rs_io::DecodeReaderBytes<R, Vec<u8>>>>,
    name: String,
    /// Where the paths of attachments start.
    folder: PathBuf,
    /// Whether every line must be JSON. Unless the file's name says so, the first line does.
    is_json: Option<bool>,
    number: i64,
    is_after_return: bool,
    held: Option<Vec<u8>>,
}

impl<R: Read> Lines<R> {
    fn new(source: R, name: &str) -> Self {
        let text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        Self {
            reader: Some(BufReader::new(text)),
            name: name.into(),
            folder: PathBuf::new(),
            is_json: None,
            number: 0,
            is_after_return: false,
            held: None,
        }
    }

    /// Looks at the first line, for a source that is a mistake as a whole.
    fn first(&mut self) -> Result<&[u8]> {
        let problem = match self.filled_line()? {
            None => "has no tasks. Write one a line",
            Some(line) if line.contains(&0) => "is not text: it has a NUL byte. Save it as UTF-8",
            Some(line) if line.trim_ascii() == b"[" || line.starts_with(b"[{") => {
                "is a JSON array. Write one object a line, as `jq -c '.[]'` does"
            }
            Some(line) => return Ok(self.held.insert(line)),
        };
        Err(Error::invalid(format_args!("{} {problem}", self.name)))
    }

    fn filled_line(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            let line = self.line().map_err(|error| {
                self.reader = None;
                Error::invalid(format_args!("cannot read {}: {error}", self.name))
            })?;
            if !line.as_ref().is_some_and(|line| str::from_utf8(line).is_ok_and(text::is_blank)) {
                return Ok(line);
            }
        }
    }

    /// The bytes up to the next LF, CRLF or CR, cut just past the limit.
    fn line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let (Some(reader), mut line) = (&mut self.reader, Vec::new()) else { return Ok(None) };
        self.number += 1;
        loop {
            let bytes = reader.fill_buf()?;
            if std::mem::take(&mut self.is_after_return) && bytes.starts_with(b"\n") {
                reader.consume(1);
                continue;
            }
            if bytes.is_empty() {
                return Ok((!line.is_empty()).then_some(line));
            }
            let end = bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let length = end.unwrap_or(bytes.len());
            line.extend(&bytes[..length.min(MESSAGE_BYTES + 1 - line.len())]);
            self.is_after_return = end.is_some_and(|end| bytes[end] == b'\r');
            reader.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                return Ok(Some(line));
            }
        }
    }

    /// What a line says, and the id that it gives.
    fn parse(&mut self, line: &[u8], id: &mut TaskId) -> Result<UserMessage> {
        let line = input::text(&input::read(line, "it", MESSAGE_BYTES)?, "it")?;
        let (line, is_object) = (line.trim(), line.trim_start().starts_with('{'));
        if !(*self.is_json.get_or_insert(is_object) || is_object) {
            return message(line, []);
        }
        if let Ok(named) = serde_json::from_str::<Named>(line) {
            *id = named.id;
        }
        let advice = r#"Write one object a line, such as {"task": "..."}"#;
        if !is_object {
            return Err(Error::invalid(format_args!("it is not a JSON object. {advice}")));
        }
        let Described { task, attach, .. } = serde_json::from_str(line).map_err(|error| {
            let cause = error.to_string().replace(" at line 1 column ", " at column ");
            Error::invalid(format_args!("{cause}. {advice}"))
        })?;
        let files = match attach {
            Some(Files::One(path)) => vec![path],
            Some(Files::Many(paths)) => paths,
            None => Vec::new(),
        };
        message(&task.unwrap_or_default(), files.into_iter().map(|path| self.folder.join(path)))
    }
}

impl<R: Read> Iterator for Lines<R> {
    type Item = Task;

    fn next(&mut self) -> Option<Task> {
        let line = self.held.take().map(Ok).or_else(|| self.filled_line().transpose())?;
        let mut id = TaskId::Number(self.number);
        let message = line.and_then(|line| self.parse(&line, &mut id));
        let place = format_args!("{}, line {}", self.name, self.number);
        Some(message.map_or_else(|error| Task::invalid(error.within(place)), Task::new).id(id))
    }
}
