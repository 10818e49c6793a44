//! A small blocking client. The usual crates have no replication mode, or bring an async runtime and TLS rules of their own.

mod connection;
mod errors;
mod fields;
mod login;
mod server;
mod socket;
mod tls;
mod url;
mod verifier;

pub(crate) use connection::Connection;
pub(crate) use errors::{Lost, Refusal, code_of, may_pass};
pub(crate) use fields::Fields;
pub(crate) use postgres_protocol::escape::escape_identifier as quoted;
pub(crate) use server::{Outage, Server};

/// The server counts microseconds from 2000-01-01, which is so many after 1970.
pub(crate) const EPOCH_MICROS: i64 = 946_684_800_000_000;
