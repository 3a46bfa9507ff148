//! Where a batch's tasks come from: the lines of a file or a pipe, or files that match a pattern.

mod table;

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use dizgin::bounds::MESSAGE_BYTES;
use dizgin::{Error, Result, Task, TaskId, UserMessage, input, perform, text};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use serde::Deserialize;
use tokio::sync::mpsc;

use self::table::SingleLineCells;
use crate::commands::run::attachment;
use crate::terminal;

/// How many tasks of a pipe are read while the ones before are being stored.
const READ_AHEAD: usize = 256;
/// How much text is looked at to tell a table from a list.
const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct Source {
    pub(super) name: String,
    /// The same whenever the same command is given the same tasks.
    pub(super) identity: String,
    pub(super) tasks: BoxStream<'static, Task>,
}

impl Source {
    pub(super) fn file(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| {
            Error::invalid(format_args!("cannot read {name}: {error}. Check the path"))
        })?;
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if table::SPREADSHEET_EXTENSIONS.contains(&&*extension) {
            return Err(Error::invalid(format_args!("{name} {}", table::IS_SPREADSHEET)));
        }
        let digest = is_regular(&file).then(|| check_whole(&file, &name)).transpose()?;
        if digest.is_some() && table::DELIMITED_EXTENSIONS.contains(&&*extension) {
            refuse_header(&file, &name)?;
        }
        let mut lines = Lines::new(file, &name);
        lines.is_json = ["json", "jsonl", "ndjson"].contains(&&*extension).then_some(true);
        let Some(digest) = digest else { return Self::pipe(name, lines) };
        lines.folder = path.parent().unwrap_or(path).into();
        lines.first()?;
        let identity = format!("{}\n{digest}", absolute(path));
        Ok(Self { name, identity, tasks: stream::iter(lines).boxed() })
    }

    pub(super) fn standard_input() -> Result<Self> {
        let name = "standard input";
        if io::stdin().is_terminal() {
            terminal::note("Type a task a line, then Ctrl-D on a line of its own.");
        }
        let digest = redirected_input().map(|file| check_whole(&file, name)).transpose()?;
        let source = Self::pipe(name.into(), Lines::new(io::stdin(), name))?;
        Ok(Self { identity: digest.unwrap_or(source.identity), ..source })
    }

    /// A pipe's tasks start before all of it has come, so its first line stands for it.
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
        let paths =
            Vec::from_iter(paths.filter(|path| !path.as_ref().is_ok_and(|path| path.is_dir())));
        if paths.is_empty() {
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
        let digest = digest_of_files(paths.iter().flatten());
        let identity = format!("{}\n{words}\n{digest}", absolute(pattern.as_ref()));
        let tasks = paths.into_iter().map(move |path| {
            let id = path.as_ref().map_or_else(glob::GlobError::path, PathBuf::as_path);
            let id = id.display().to_string();
            let message = path.map_err(Error::invalid).and_then(|path| message(&words, [path]));
            message.map_or_else(Task::invalid, Task::new).id(id)
        });
        Ok(Self { name: pattern.into(), identity, tasks: stream::iter(tasks).boxed() })
    }
}

fn is_regular(file: &File) -> bool {
    file.metadata().is_ok_and(|about| about.is_file())
}

/// The file that standard input comes from, as with `< tasks.txt`.
fn redirected_input() -> Option<File> {
    #[cfg(unix)]
    let copy = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
    #[cfg(windows)]
    let copy = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
    copy.ok().map(File::from).filter(is_regular)
}

/// Reads a task file through once, so that a table is refused before any task is paid for. Returns
/// the digest of its text.
fn check_whole(file: &File, name: &str) -> Result<String> {
    peek(file, name, |text| Ok(blake3::Hasher::new().update_reader(text)?.finalize().to_string()))
}

fn refuse_header(file: &File, name: &str) -> Result<()> {
    let mut start = Vec::new();
    peek(file, name, |text| text.take(BUFFER_BYTES as u64).read_to_end(&mut start))?;
    if !start.trim_ascii_start().starts_with(b"{") && table::has_header(&start) {
        return Err(Error::invalid(format_args!("{name} {}", table::HAS_HEADER)));
    }
    Ok(())
}

/// Reads a regular file's text, and leaves its position as it was.
fn peek<T>(
    mut file: &File,
    name: &str,
    read: impl FnOnce(CheckedText<&File>) -> io::Result<T>,
) -> Result<T> {
    let result = file.stream_position().and_then(|start| {
        let value = read(checked_text(file))?;
        file.seek(SeekFrom::Start(start)).map(|_| value)
    });
    result.map_err(|error| cannot_read(name, &error))
}

/// A digest of the files' paths and contents. Their times are left out, since a copy or a checkout
/// changes those and leaves the work the same.
fn digest_of_files<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> blake3::Hash {
    let mut all = blake3::Hasher::new();
    for path in paths {
        let mut one = blake3::Hasher::new();
        one.update(absolute(path).as_bytes()).update(b"\0");
        // A named pipe can be read only once. A file that cannot be read fails as its own task.
        if path.is_file()
            && let Ok(file) = File::open(path)
        {
            one.update_reader(file.take(MESSAGE_BYTES as u64 + 1)).ok();
        }
        all.update(one.finalize().as_bytes());
    }
    all.finalize()
}

type CheckedText<R> = SingleLineCells<DecodeReaderBytes<R, Vec<u8>>>;

fn checked_text<R: Read>(source: R) -> CheckedText<R> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    SingleLineCells::new(text)
}

fn cannot_read(name: &str, error: &io::Error) -> Error {
    Error::invalid(format_args!("cannot read {name}: {error}"))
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
    reader: Option<BufReader<CheckedText<R>>>,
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
        Self {
            reader: Some(BufReader::with_capacity(BUFFER_BYTES, checked_text(source))),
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
            Some(line) if table::is_spreadsheet(&line) => table::IS_SPREADSHEET,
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
                cannot_read(&self.name, &error)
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
