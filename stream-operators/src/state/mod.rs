//! The state store.

mod budget;
mod changes;
mod disk;
mod entry;

pub use budget::Budget;
pub use changes::{Changes, Piece, SavedTables, Visit};
pub use disk::{Disk, DiskTable, Scan, Stashed};
pub use entry::{Entry, GROUPS};
