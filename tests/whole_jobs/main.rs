//! Whole jobs on real threads: the right answer at any parallelism, with little held in memory.

mod broadcast;
mod clock;
mod combining;
mod folders;
mod history;
mod long_windows;
mod memory;
mod order;
mod resuming;
mod sinks;
mod support;
mod windows;
