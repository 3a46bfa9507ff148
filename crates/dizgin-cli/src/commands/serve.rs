//! `dizgin serve`.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::ExitCode;

use dizgin::Result;
use serde::Serialize;
use tokio::net::TcpListener;

use crate::flags::ModelFlags;
use crate::place::Place;
use crate::system::{CtrlC, Shutdown};
use crate::web::{self, Runner, Token};
use crate::{exit, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agents that can be started. Any stored run can be followed, decided and resumed
    #[arg(value_name = "AGENT.toml")]
    agents: Vec<PathBuf>,
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = 3494)]
    port: u16,
    #[command(flatten)]
    model: ModelFlags,
}

#[derive(Serialize)]
struct Address {
    url: String,
    api: String,
    token: String,
}

impl Args {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        let files = self.agents.iter().map(|path| self.model.read(path));
        let files = files.collect::<Result<Vec<_>>>()?;
        let is_scripted = files.iter().any(|file| file.script.is_some());
        let token = Token::new(&place.env()?)?;
        let runner = Runner::new(place, files, Shutdown::on_signals(CtrlC::Drains)?).await?;
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).await.map_err(|error| {
                exit::failed(format_args!(
                    "cannot listen on port {}: {error}. Pass another with --port, or --port 0",
                    self.port
                ))
            })?;
        let host = listener.local_addr().map_err(exit::failed)?;
        let url = format!("http://{host}/?token={token}");
        if place.json {
            let (api, token) = (format!("http://{host}/api"), token.to_string());
            terminal::print_json(&Address { url, api, token })?;
        } else {
            terminal::print(url)?;
        }
        terminal::note("Whoever has this address can start runs and approve calls. Ctrl-C stops.");
        if is_scripted {
            terminal::note("A script stands in for the model in new runs: costs are simulated.");
        }
        web::serve(listener, runner, token).await;
        Ok(ExitCode::SUCCESS)
    }
}
