//! The sizes and periods by which work is cut up. The simulation shrinks them, so that small inputs reach them too.

use stream_operators::batch::BATCH_SIZE;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// The most records in one turn of reading.
    pub(crate) turn: usize,
    /// The most records that a task has under way to others. In a burst it goes on to twice that, and then waits.
    pub(crate) under_way: u64,
    /// What a task starts with, until it has seen how fast its receivers are.
    pub(crate) first_under_way: u64,
    /// How many records a source's subtask may read ahead of the slowest split that its own meet.
    pub(crate) lead: usize,
    /// How many readers a source's subtask keeps open that it could open again.
    pub(crate) open_readers: usize,
    /// Milliseconds between two looks into a loop that is not empty.
    pub(crate) probe_period: i64,
    /// Milliseconds between two steps of event time that follows the clock.
    pub(crate) clock_step: i64,
}

impl Limits {
    pub(crate) const USUAL: Self = Self {
        turn: 8 * BATCH_SIZE,
        under_way: 32 * BATCH_SIZE as u64,
        first_under_way: 1,
        lead: 24 * BATCH_SIZE,
        open_readers: 8,
        probe_period: 20,
        clock_step: 100,
    };
}
