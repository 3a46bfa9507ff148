//! The scripted model, as its clients see it.

mod accepted;
mod cache;
mod chat;
mod faults;
mod fill;
mod media;
mod refused;
mod replies;
mod scripts;
mod server;
mod support;
mod thinking;
