//! Windows: which records belong together, when they fire, and what they give.

mod bounds;
#[cfg(feature = "time-zones")]
mod calendar;
mod combiner;
mod evictor;
#[allow(missing_debug_implementations, reason = "users never hold these")]
mod factory;
pub mod functions;
mod gaps;
mod grid;
mod kept;
#[allow(missing_debug_implementations, reason = "users never hold these")]
mod listing;
mod overlap;
mod pane;
mod pane_set;
mod panes;
#[allow(missing_debug_implementations, reason = "users never hold these")]
pub mod rows;
mod rules;
mod slices;
mod spec;
mod timeline;
mod trigger;
mod triggers;
#[allow(missing_debug_implementations, reason = "users never hold these")]
mod windowing;

pub use bounds::{Firing, Window, Windowed};
pub use evictor::{Evictor, KeepLast, KeepRecent, keep_last, keep_recent};
pub use factory::{WindowPlan, window};
pub use functions::WindowContext;
pub use listing::{Listing, Pairing};
pub use rows::Aggregate;
pub use rules::LEFTOVER_RECORDS;
pub use spec::{WindowLayout, WindowSpec, global, session, sliding, tumbling};
pub use trigger::{AnyTrigger, Trigger, TriggerAction, TriggerContext};
pub use triggers::{EndOfWindow, EveryRecords, MovedBy, Purging, end_of_window, every_records, moved_by, purging};
pub use windowing::Windowing;

pub use crate::late::LateRecords;
