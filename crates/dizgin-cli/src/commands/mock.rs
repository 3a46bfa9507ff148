//! `dizgin mock`.

use std::path::PathBuf;
use std::process::ExitCode;

use dizgin::testing::Mock;
use dizgin::{Result, input};
use serde::Serialize;

use crate::place::Place;
use crate::{exit, system, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The script, in JSON
    script: PathBuf,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

#[derive(Serialize)]
struct Listening<'a> {
    url: &'a str,
}

impl Args {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        let (mock, port) =
            (Mock::new(input::read_script(&self.script)?).forgetful(), self.port.unwrap_or(0));
        let stop = system::cancel_on_signal()?;
        let server = mock.serve(port).await.map_err(|error| {
            exit::failed(format_args!("cannot listen on port {port}: {error}. Pass another --port"))
        })?;
        let url = &server.url();
        if place.json { terminal::print_json(&Listening { url }) } else { terminal::print(url) }?;
        terminal::note(format_args!(
            "A script stands in for the model until Ctrl-C. Any key will do.\n  ANTHROPIC_BASE_URL={url}\n  OPENAI_BASE_URL={url}/v1"
        ));
        stop.cancelled().await;
        Ok(ExitCode::SUCCESS)
    }
}
