//! One subtask of one chain, without threads: its input, its operators and its output.
//!
//! A task hears only its [`Mailbox`]: mail from other tasks, and commands from control. It answers through a [`Post`]
//! and by reports.

mod build;
mod chain;
mod credit;
mod cursor;
mod exchange;
mod inbox;
mod inputs;
mod mail;
mod outbox;
mod protocol;
mod readers;
mod run;
mod shared;
mod source;
mod stamper;

pub(crate) use mail::{Mail, Mailbox, Post};
pub(crate) use protocol::{
    Block, Command, Crossing, LoopStep, LoopView, News, Pause, Report, SplitState, Turn, TurnResult,
};
pub(crate) use run::Task;
pub(crate) use shared::{Shared, Uplink};
