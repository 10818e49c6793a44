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
    /// How many threads run at once.
    pub(crate) cores: usize,
    /// How many records a source's subtask may read ahead of the slowest split that its own meet.
    pub(crate) lead: usize,
    /// How many readers a source's subtask keeps open that it could open again.
    pub(crate) open_readers: usize,
    /// Milliseconds between two looks into a loop that is not empty.
    pub(crate) probe_period: i64,
    /// Milliseconds between two steps of event time that follows the clock.
    pub(crate) clock_step: i64,
    pub(crate) sizes: Sizes,
}

/// Those of checkpoints, in bytes unless they say otherwise.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    /// How much of a table is sorted by group at a time, and goes into one segment.
    pub(crate) segment: usize,
    /// Up to this, entries stay in their order and share a segment with others.
    pub(crate) small: usize,
    /// The least of a block, which is the least that can be read.
    pub(crate) block: usize,
    /// How much one get fetches of neighbouring blocks.
    pub(crate) get: usize,
    /// The memory of one reader for the rows that it has seen.
    pub(crate) seen: usize,
    /// How many checkpoints' changes a table may have before they are merged.
    pub(crate) lineage: usize,
}

impl Sizes {
    /// So small that a few entries reach blocks, merges and several passes.
    #[cfg(any(test, feature = "simulation"))]
    pub(crate) fn tiny(random: &mut fastrand::Rng) -> Self {
        Self {
            segment: 1 << random.u32(6..14),
            small: 1 << random.u32(4..11),
            block: 1 << random.u32(..9),
            get: 1 << random.u32(4..12),
            seen: 1 << random.u32(6..14),
            lineage: random.usize(1..8),
        }
    }
}

impl Limits {
    pub(super) fn of_this_machine() -> Self {
        Self { cores: std::thread::available_parallelism().map_or(1, usize::from), ..Self::USUAL }
    }

    pub(crate) const USUAL: Self = Self {
        turn: 8 * BATCH_SIZE,
        under_way: 32 * BATCH_SIZE as u64,
        first_under_way: 1,
        cores: usize::MAX,
        lead: 24 * BATCH_SIZE,
        open_readers: 8,
        probe_period: 20,
        clock_step: 100,
        sizes: Sizes { segment: 4 << 20, small: 256 << 10, block: 32 << 10, get: 2 << 20, seen: 12 << 20, lineage: 32 },
    };
}
