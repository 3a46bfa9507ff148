//! A loopback server that keeps each request as it came, and answers with fixed bytes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};

pub(crate) struct Server {
    pub(crate) url: String,
    requests: Receiver<String>,
}

impl Server {
    pub(crate) fn answering(status: &str, headers: &str, body: impl AsRef<[u8]>) -> Self {
        let (body, end) = (body.as_ref(), "connection: close\r\n\r\n");
        let head = format!("HTTP/1.1 {status}\r\n{headers}content-length: {}\r\n{end}", body.len());
        Self::sending([head.as_bytes(), body].concat())
    }

    pub(crate) fn sending(response: Vec<u8>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let (sender, requests) = channel();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let _ = sender.send(read(&stream).unwrap_or_default());
                let _ = stream.write_all(&response);
            }
        });
        Self { url, requests }
    }

    /// The requests since this was last asked.
    pub(crate) fn requests(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }
}

fn read(stream: &TcpStream) -> io::Result<String> {
    let (mut reader, mut request) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut request)? > "\r\n".len() {}
    let length =
        request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut request)?;
    Ok(request)
}
