//! Where state goes that does not fit in memory. Nothing there outlives the process.

use std::io;
use std::ops::{ControlFlow, RangeInclusive};

/// The disk of one process. Its errors name the folder, and say what to do about a full one.
pub trait Disk: Send + Sync {
    /// A new and empty table.
    fn table(&self) -> io::Result<Box<dyn DiskTable>>;

    /// Puts a few megabytes aside until the result is dropped.
    fn stash(&self, bytes: &[u8]) -> io::Result<Box<dyn Stashed>>;

    /// The size of its files.
    fn bytes(&self) -> u64 {
        0
    }

    /// Removes all that it has, as the job is over.
    fn close(&self) {}
}

/// See [`Disk::stash`].
pub trait Stashed: Send + Sync {
    /// The bytes.
    fn read(&self) -> io::Result<Vec<u8>>;
}

/// Takes a row's key and bytes, and says whether it wants the next.
pub type Scan<'s> = &'s mut dyn FnMut(u128, &[u8]) -> ControlFlow<()>;

/// Rows of bytes in the order of their keys. Dropping it frees its space.
pub trait DiskTable {
    /// Writes rows in rising order of keys. `next` fills the empty buffer that it is given and returns the row's key,
    /// or `None` when there are no more. A buffer that it leaves empty removes the row.
    fn write(&mut self, next: &mut dyn FnMut(&mut Vec<u8>) -> Option<u128>) -> io::Result<()>;

    /// Appends the bytes of this row to `to`, if there is one.
    fn get(&mut self, key: u128, to: &mut Vec<u8>) -> io::Result<()>;

    /// Visits these rows in order.
    fn scan(&mut self, keys: RangeInclusive<u128>, visit: Scan<'_>) -> io::Result<()>;

    /// No row below this key is ever read or written again, so their space can be freed.
    fn discard_below(&mut self, key: u128) -> io::Result<()>;
}
