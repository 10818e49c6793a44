//! A sink that POSTs each record as JSON.

mod courier;
mod endpoint;
mod request;
mod retries;
mod retry_after;
mod secrets;
mod settings;
mod sink;
mod writer;

pub use sink::{HttpSink, http_sink};
