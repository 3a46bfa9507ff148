//! The local web page and its JSON API, and the same page as a file.

mod api;
mod events;
mod guard;
mod listing;
mod outcomes;
mod pages;
mod problem;
mod runner;
mod view;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::middleware::from_fn_with_state;
use dizgin::{CancellationToken, Journal, bounds};
pub(crate) use guard::Token;
pub(crate) use runner::Runner;
use tokio::net::TcpListener;
pub(crate) use view::file;

/// The longest message, with room for the JSON around it.
const BODY_BYTES: usize = 2 * bounds::MESSAGE_BYTES;
/// How long clients get to read their last events.
const FAREWELL: Duration = Duration::from_secs(1);

struct Server {
    journal: Journal,
    runner: Arc<Runner>,
    token: Token,
    /// Cancelled once the server's own runs have stopped.
    closing: CancellationToken,
}

type Shared = State<Arc<Server>>;

/// Serves until the runner is cancelled and its runs have stopped.
pub(crate) async fn serve(listener: TcpListener, runner: Runner, token: Token) {
    let (runner, closing) = (Arc::new(runner), CancellationToken::new());
    let journal = runner.journal().clone();
    let server =
        Arc::new(Server { journal, runner: runner.clone(), token, closing: closing.clone() });
    let routes = Router::new()
        .merge(pages::routes())
        .nest("/api", api::routes())
        .layer(DefaultBodyLimit::max(BODY_BYTES))
        .layer(from_fn_with_state(server.clone(), guard::check))
        .with_state(server);
    let serving =
        axum::serve(listener, routes).with_graceful_shutdown(closing.clone().cancelled_owned());
    let serving = tokio::spawn(serving.into_future());
    runner.finished().await;
    closing.cancel();
    tokio::time::timeout(FAREWELL, serving).await.ok();
}
