//! Decides who reads what, how far event time has come, and when an epoch ends.
//!
//! All of it is one state machine for each process: an [`Event`] goes in and [`Action`]s come out. It waits for nothing
//! and calls a source only to read or merge positions. What may wait is a [`Chore`], whose result is another event.

mod enumerator;
mod finder;
mod leader;
mod loops;
mod process;
mod protocol;
mod reading;
mod rounds;
mod saved_time;
mod sinks;
mod timekeeper;
mod turns;

pub(crate) use leader::Leader;
pub(crate) use process::Control;
pub(crate) use protocol::{Action, Chore, Event, Message, Plan, Request, Savepoint};
