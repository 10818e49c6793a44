//! Event time, windows, state, timers and joins, as a user sees them.

#[cfg(feature = "async")]
mod async_map;
mod batch_mode;
mod broadcast;
#[cfg(feature = "time-zones")]
mod calendar;
mod chained;
mod harness;
mod joins;
mod late;
mod live;
mod memory;
mod parallelism;
mod partitions;
mod reducers;
mod rig;
mod scripted;
mod sliding;
mod state;
mod timers;
mod triggers;
mod warnings;
mod watermarks;
mod windows;
