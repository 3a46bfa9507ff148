//! A loopback server that counts requests and answers each with 401. It speaks HTTP and HTTPS, and
//! as a proxy it answers in the place of the host that was asked for.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use rcgen::{CertifiedKey, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

const TLS_HANDSHAKE: u8 = 0x16;

static IDENTITY: LazyLock<CertifiedKey<KeyPair>> = LazyLock::new(|| {
    rcgen::generate_simple_self_signed(["localhost".to_owned()]).expect("a certificate")
});

/// Every server's certificate, as PEM.
pub(crate) fn certificate() -> String {
    IDENTITY.cert.pem()
}

pub(crate) struct Server {
    port: u16,
    requests: Arc<AtomicUsize>,
}

impl Server {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
        let port = listener.local_addr().expect("an address").port();
        let requests = Arc::new(AtomicUsize::new(0));
        let counter = requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                serve(stream, &counter).ok();
            }
        });
        Self { port, requests }
    }

    pub(crate) fn http_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub(crate) fn https_url(&self) -> String {
        format!("https://localhost:{}", self.port)
    }

    /// How many requests came since this was last asked.
    pub(crate) fn take_request_count(&self) -> usize {
        self.requests.swap(0, Ordering::SeqCst)
    }
}

fn serve(mut stream: TcpStream, requests: &AtomicUsize) -> io::Result<()> {
    let mut first = [0];
    stream.peek(&mut first)?;
    match first {
        [TLS_HANDSHAKE] => answer(encrypted(stream), requests),
        // CONNECT
        [b'C'] => {
            read_request(&mut stream)?;
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            answer(encrypted(stream), requests)
        }
        _ => answer(stream, requests),
    }
}

fn encrypted(stream: TcpStream) -> impl Read + Write {
    let key = PrivateKeyDer::Pkcs8(IDENTITY.signing_key.serialize_der().into());
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("the provider has TLS")
        .with_no_client_auth()
        .with_single_cert(vec![IDENTITY.cert.der().clone()], key)
        .expect("the key fits");
    StreamOwned::new(ServerConnection::new(Arc::new(config)).expect("a connection"), stream)
}

fn answer(mut stream: impl Read + Write, requests: &AtomicUsize) -> io::Result<()> {
    read_request(&mut stream)?;
    requests.fetch_add(1, Ordering::SeqCst);
    stream.write_all(b"HTTP/1.1 401 No\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")?;
    stream.flush()
}

fn read_request(stream: impl Read) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    io::copy(&mut reader.take(length.unwrap_or(0)), &mut io::sink()).map(drop)
}
