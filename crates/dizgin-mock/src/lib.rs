//! A scripted stand-in for a language model's API that refuses what the real one refuses.
//!
//! A [`Mock`] takes the bytes of a request and gives an HTTP-shaped [`Response`], in process or,
//! with the `server` feature, over loopback HTTP. A [`Script`] says what the model replies. Token
//! counts, the prompt cache and the bill are simulated from the request.
//!
//! It keeps no server-side threads, edits no context, ignores `stop_sequences`, and accepts beta
//! fields without their header. Its cache never expires.
//!
//! ```
//! use dizgin_mock::{Endpoint, Mock, Script, Step};
//!
//! let mock = Mock::new(Script::new([Step::say("Hello.")]));
//! let ask = |text: &str| {
//!     let request = serde_json::json!({
//!         "model": "claude-opus-5-5",
//!         "max_tokens": 100,
//!         "messages": [{"role": "user", "content": text}],
//!     });
//!     mock.respond(Endpoint::Messages, None, request.to_string().into()).status
//! };
//! assert_eq!(ask("Hi"), 200);
//! assert_eq!(ask(" "), 400);
//! ```

mod cache;
mod chat;
mod fault;
mod fill;
mod json;
mod media;
mod messages;
mod mock;
mod prompt;
mod refusal;
mod reply;
mod response;
mod script;
#[cfg(feature = "server")]
mod server;
#[doc(hidden)]
pub mod shorthand;

pub use chat::Quirk;
pub use fault::Fault;
pub use messages::check;
pub use mock::{Endpoint, Mock, Request};
pub use refusal::Refusal;
pub use response::Response;
pub use script::{Call, Script, ScriptError, Step};
#[cfg(feature = "server")]
pub use server::Server;
