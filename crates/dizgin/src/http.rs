//! The one way in which HTTP clients are made.

mod network;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, Url};

use self::network::Network;
use crate::{Env, Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// Parses an `http` or `https` address.
pub(crate) fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        Error::invalid(format_args!("`{text}` is not a URL. Write one such as https://example.com"))
    })
}

/// Whether the address is on this machine.
pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

/// A client for this address, with the proxies and certificates that `env` names. It follows no
/// redirect, since one could carry a key to another host.
pub(crate) fn client(url: &Url, env: &Env) -> Result<Client> {
    // Reading the system's certificates takes longer than a whole short run against a local server.
    if url.scheme() == "http" && is_loopback(url) {
        return builder().tls_certs_only([]).no_proxy().build().map_err(cannot_start);
    }
    static CLIENTS: Mutex<BTreeMap<Network, Client>> = Mutex::new(BTreeMap::new());
    let mut clients = CLIENTS.lock().unwrap_or_else(PoisonError::into_inner);
    let network = Network::of(env);
    if let Some(client) = clients.get(&network) {
        return Ok(client.clone());
    }
    let client = network.configure(builder())?.build().map_err(cannot_start)?;
    clients.insert(network, client.clone());
    Ok(client)
}

fn builder() -> reqwest::ClientBuilder {
    Client::builder()
        .redirect(Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .user_agent(concat!("dizgin/", env!("CARGO_PKG_VERSION")))
}

fn cannot_start(error: reqwest::Error) -> Error {
    Error::invalid(format_args!("cannot start an HTTP client: {}", describe(error)))
}

/// An error with its causes, and without the URL, which may hold a secret.
pub(crate) fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
