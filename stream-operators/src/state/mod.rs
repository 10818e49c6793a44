//! The state store. An operator keeps nothing across calls but tables, which it names in
//! [`Operator::tables`](crate::operator::Operator::tables). The tables alone expire, spill, save and restore.
//!
//! Three rules hold for all of them:
//!
//! - What is hot stays typed. A table notes changes only once there is a checkpoint to build on, and weighs itself only
//!   under a budget.
//! - Over the budget, a large table moves all that it has in memory to disk. What is in use comes back at its next use.
//! - Disk and checkpoints hold the same [`Entry`], so a value is encoded once for both.

mod agenda;
mod bits;
mod budget;
mod changes;
mod cold;
mod disk;
mod entry;
mod expiring;
mod lists;
mod log;
mod restore;
mod runs;
mod schedule;
mod slices;
mod sorter;
mod tables;
mod timers;
mod values;

pub(crate) use agenda::{Agenda, Alarm};
pub use budget::{Budget, Store};
pub use changes::{Changes, Piece, SavedTables, Visit};
pub use disk::{Disk, DiskTable, Scan, Stashed};
pub use entry::{Entry, GROUPS};
pub(crate) use expiring::Expiring;
pub use lists::{List, Shelf};
pub use restore::Saved;
pub(crate) use slices::{OpenSlice, Slices};
pub(crate) use sorter::{Order, RouteOf, Sorter};
pub use tables::{Saving, Tables, tag};
pub(crate) use timers::Timers;
pub(crate) use values::Values;
