//! The thread that looks after a job in one process: it starts attempts, restarts them, and has the last word.

mod attempt;
mod hub;
mod restarts;

pub(crate) use attempt::Controls;
pub(crate) use hub::Cue;
pub(crate) use restarts::Supervisor;
