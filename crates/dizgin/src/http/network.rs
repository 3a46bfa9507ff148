//! The proxies and certificates that an [`Env`] names.
//!
//! reqwest reads these variables from the process, where those that an `Env` adds are not. So if it
//! adds any, the client is configured here, by the same rules.

use std::path::Path;

use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy};
use rustls_native_certs::load_certs_from_paths;

use crate::{Env, Error, Result};

/// Each part is `None` if the process's own variables decide it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Network {
    proxies: Option<Proxies>,
    certificates: Option<Certificates>,
}

impl Network {
    pub(super) fn of(env: &Env) -> Self {
        Self { proxies: Proxies::of(env), certificates: Certificates::of(env) }
    }

    pub(super) fn configure(&self, mut builder: ClientBuilder) -> Result<ClientBuilder> {
        if let Some(proxies) = &self.proxies {
            builder = proxies.configure(builder)?;
        }
        if let Some(certificates) = &self.certificates {
            builder = builder.tls_certs_only(certificates.load()?);
        }
        Ok(builder)
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Proxies {
    http: Option<String>,
    https: Option<String>,
    all: Option<String>,
    except: Option<String>,
}

impl Proxies {
    fn of(env: &Env) -> Option<Self> {
        let names = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
        let added = |name: &str| env.added(name).or_else(|| env.added(&name.to_lowercase()));
        if names.iter().all(|name| added(name).is_none()) {
            return None;
        }
        let [http, https, all, except] = names.map(|name| {
            let value = added(name).or_else(|| env.get(name).or(env.get(&name.to_lowercase())));
            value.filter(|value| !value.is_empty())
        });
        Some(Self { http, https, all, except })
    }

    fn configure(&self, builder: ClientBuilder) -> Result<ClientBuilder> {
        // The first proxy that fits a request is used.
        let proxies = [
            ("HTTP_PROXY", self.http.as_ref().map(|url| (url, Proxy::http(url)))),
            ("HTTPS_PROXY", self.https.as_ref().map(|url| (url, Proxy::https(url)))),
            ("ALL_PROXY", self.all.as_ref().map(|url| (url, Proxy::all(url)))),
        ];
        let except = self.except.as_deref().and_then(NoProxy::from_string);
        let mut builder = builder.no_proxy();
        for (name, proxy) in proxies {
            let Some((url, proxy)) = proxy else { continue };
            // The value is left out of the error, since it may hold a password.
            let proxy = proxy.ok().filter(|_| has_proxy_scheme(url)).ok_or_else(|| {
                Error::invalid(format_args!(
                    "{name} is not the URL of a proxy. Write one such as http://proxy.example:3128"
                ))
            })?;
            builder = builder.proxy(proxy.no_proxy(except.clone()));
        }
        Ok(builder)
    }
}

/// A URL with no scheme is taken for `http`.
fn has_proxy_scheme(url: &str) -> bool {
    url.to_ascii_lowercase()
        .split_once("://")
        .is_none_or(|(scheme, _)| matches!(scheme, "http" | "https") || scheme.starts_with("socks"))
}

/// The root certificates, which take the place of the system's.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Certificates {
    file: Option<String>,
    folders: Option<String>,
}

impl Certificates {
    fn of(env: &Env) -> Option<Self> {
        let names = ["SSL_CERT_FILE", "SSL_CERT_DIR"];
        let is_added = |name| env.added(name).is_some_and(|value| !value.is_empty());
        let [file, folders] = names.map(|name| env.get(name));
        names.into_iter().any(is_added).then_some(Self { file, folders })
    }

    fn load(&self) -> Result<Vec<Certificate>> {
        let mut found = load_certs_from_paths(self.file.as_ref().map(Path::new), None).certs;
        if let Some(file) = self.file.as_ref().filter(|_| found.is_empty()) {
            return Err(none_in("SSL_CERT_FILE", file));
        }
        for folder in self.folders.iter().flat_map(std::env::split_paths) {
            found.extend(load_certs_from_paths(None, Some(&folder)).certs);
        }
        if let Some(folders) = self.folders.as_ref().filter(|_| found.is_empty()) {
            return Err(none_in("SSL_CERT_DIR", folders));
        }
        found.iter().map(|der| Certificate::from_der(der).map_err(super::cannot_start)).collect()
    }
}

fn none_in(name: &str, path: &str) -> Error {
    Error::invalid(format_args!(
        "{name} is {path}, where no certificate can be read. Check the path, and that the format is PEM"
    ))
}
