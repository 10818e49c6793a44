//! The memory that all tables of a process share, and when one of them must spill.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use foldhash::SharedSeed;
use foldhash::fast::SeedableRandomState;
use serde::Serialize;

use super::disk::{Disk, DiskTable};
use crate::weight::heap_of;

/// Without the feature, a job's build leaves out all generic code behind this.
pub(super) const SPILLS: bool = cfg!(feature = "spill");

/// How many entries are weighed to estimate all.
const SAMPLE: usize = 64;
/// What each entry takes while it is being sorted for the disk.
const SORTING_BYTES: usize = 24;

/// How many bytes the tables of one process may hold in memory, and where the rest goes.
pub struct Budget {
    limit: usize,
    used: AtomicUsize,
    /// The bytes of the latest checkpoint that wait in memory to be written.
    in_pieces: AtomicUsize,
    tables: AtomicUsize,
    has_spilled: AtomicBool,
    seed: Option<u64>,
    pub(super) disk: Box<dyn Disk>,
}

impl Budget {
    /// See [`Disk::close`].
    pub fn close(&self) {
        self.disk.close();
    }

    /// A budget of `limit` bytes.
    pub fn new(limit: usize, disk: Box<dyn Disk>) -> Self {
        let (used, in_pieces, tables, has_spilled) = Default::default();
        Self { limit, used, in_pieces, tables, has_spilled, seed: None, disk }
    }

    /// Entries come back from disk in the order of their hashes. With a seed, that order is the same in each run.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// The bytes that the tables are estimated to hold in memory, the most that they may, and the bytes on disk.
    pub fn usage(&self) -> [u64; 3] {
        [self.used.load(Relaxed) as u64, self.limit as u64, self.disk.bytes()]
    }

    fn room(&self) -> usize {
        self.limit.saturating_sub(self.used.load(Relaxed))
    }

    /// A table with less never spills. If the budget is overdrawn, some table has twice as much.
    fn small_share(&self) -> usize {
        self.limit / (2 * self.tables.load(Relaxed).max(1))
    }

    /// Takes room for a piece of a checkpoint, if there is any.
    pub(super) fn hold_piece(&self, bytes: usize) -> bool {
        let fits = !self.has_spilled.load(Relaxed) && self.in_pieces.load(Relaxed) + bytes <= self.room();
        if fits {
            self.in_pieces.fetch_add(bytes, Relaxed);
        }
        fits
    }

    pub(super) fn release_pieces(&self, bytes: usize) {
        self.in_pieces.fetch_sub(bytes, Relaxed);
    }
}

/// What tables are made with. The default keeps everything in memory.
#[derive(Clone, Default)]
pub struct Store {
    pub(super) budget: Option<Arc<Budget>>,
}

impl Store {
    /// Its tables share this budget.
    pub fn new(budget: Option<Arc<Budget>>) -> Self {
        Self { budget: budget.filter(|_| SPILLS) }
    }

    /// Whether the tables of the process hold more than they may.
    pub fn is_overdrawn(&self) -> bool {
        self.budget.as_ref().is_some_and(|budget| budget.used.load(Relaxed) > budget.limit)
    }

    /// Whether any table of the process has had to spill.
    #[inline]
    pub(crate) fn is_short(&self) -> bool {
        SPILLS && self.budget.as_ref().is_some_and(|budget| budget.has_spilled.load(Relaxed))
    }

    pub(super) fn hasher(&self) -> SeedableRandomState {
        let seed = self.budget.as_ref().and_then(|budget| budget.seed);
        seed.map_or_else(SeedableRandomState::random, |it| {
            SeedableRandomState::with_seed(it, SharedSeed::global_fixed())
        })
    }

    /// The size of a buffer: `usual`, or one such part of a small budget.
    pub(super) fn at_most(&self, usual: usize, parts: usize) -> usize {
        self.budget.as_ref().map_or(usual, |budget| (budget.limit / parts).clamp(1, usual))
    }

    /// The table in `slot`, which is made if need be.
    pub(super) fn disk_table<'d>(&self, slot: &'d mut Option<Box<dyn DiskTable>>) -> io::Result<&'d mut dyn DiskTable> {
        let table = match (slot.take(), &self.budget) {
            (Some(table), _) => table,
            (None, Some(budget)) => budget.disk.table()?,
            (None, None) => unreachable!("only a table that has a budget spills"),
        };
        Ok(&mut **slot.insert(table))
    }
}

/// Gives the number and the heap bytes of at most so many entries, starting at some place.
pub(super) type Weigh<'w> = &'w dyn Fn(usize, usize) -> (usize, usize);

/// One table's use of the budget. Values change in place, so it is an estimate from samples.
pub(super) struct Account {
    pub(super) store: Store,
    charged: usize,
    /// What an entry has on the heap, on average.
    pub(super) heap_each: usize,
    /// Not charged, until the table next spills.
    allowance: usize,
    /// Counts of uses of the table.
    uses: u64,
    next_check: u64,
    next_weighing: u64,
}

impl Account {
    pub(super) fn new(store: &Store) -> Self {
        store.budget.iter().for_each(|budget| _ = budget.tables.fetch_add(1, Relaxed));
        let next_check = if store.budget.is_some() { 0 } else { u64::MAX };
        Self { store: store.clone(), charged: 0, heap_each: 0, allowance: 0, uses: 0, next_check, next_weighing: 0 }
    }

    /// Counts uses of the table, and returns whether it is time for [`must_spill`](Self::must_spill).
    #[inline]
    pub(super) fn is_due(&mut self, uses: usize) -> bool {
        self.uses += uses as u64;
        self.uses >= self.next_check
    }

    /// A value has come back from disk, where it had so many bytes. If it alone made the table spill, it must not go to
    /// and fro with every batch, so it may grow to twice its size first.
    pub(super) fn note_return(&mut self, value: &impl Serialize, bytes: usize) {
        if bytes > 4096 {
            self.allowance = self.allowance.max(2 * heap_of(value));
        }
    }

    /// Whether so many more bytes are well within the budget.
    pub(super) fn affords(&self, bytes: usize) -> bool {
        self.store.budget.as_ref().is_none_or(|budget| bytes <= budget.room() / 4)
    }

    /// Charges for `fixed` bytes and for what `entries` have on the heap. If it returns `true`, the table spills.
    pub(super) fn must_spill(&mut self, fixed: usize, entries: usize, weigh: Weigh<'_>) -> bool {
        let Some(budget) = self.store.budget.clone() else { return false };
        if self.uses >= self.next_weighing {
            self.weigh(weigh(self.uses.wrapping_mul(0x9e37_79b9) as usize, SAMPLE), &budget);
        }
        let mut must_spill = self.is_too_large(fixed, entries, &budget);
        // One large value in a sample makes all seem large, and spilling costs far more than a second look.
        if must_spill && self.heap_each > 0 {
            self.weigh(weigh(0, usize::MAX), &budget);
            must_spill = self.is_too_large(fixed, entries, &budget);
        }
        let leeway = budget.room().max(budget.small_share() / 4);
        self.next_check = self.uses + (leeway / (8 * self.heap_each.max(256))).clamp(1, 1 << 16) as u64;
        // The dashboard shows the estimate, so that of a young table must keep up with its growth.
        self.next_check = self.next_check.min(self.uses + self.uses / 8 + 1);
        if entries == 0 {
            self.next_check = self.uses + 1;
        }
        if must_spill {
            budget.has_spilled.store(true, Relaxed);
            self.allowance = 0;
        }
        must_spill
    }

    fn weigh(&mut self, (entries, bytes): (usize, usize), budget: &Budget) {
        self.heap_each = bytes.checked_div(entries).unwrap_or(self.heap_each);
        // Weighing must cost little for each use, but may cost more where room is short.
        self.next_weighing = self.uses + (bytes / 64).min(bytes.max(budget.room()) / 1024) as u64;
    }

    fn is_too_large(&mut self, fixed: usize, entries: usize, budget: &Budget) -> bool {
        let heap = entries.saturating_mul(self.heap_each).saturating_sub(self.allowance);
        self.charge((fixed + entries * SORTING_BYTES).saturating_add(heap));
        self.store.is_overdrawn() && self.charged > budget.small_share()
    }

    /// The table now takes so many bytes.
    pub(super) fn charge(&mut self, bytes: usize) {
        if let Some(budget) = &self.store.budget {
            budget.used.fetch_add(bytes.wrapping_sub(self.charged), Relaxed);
            self.charged = bytes;
        }
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.charge(0);
        self.store.budget.iter().for_each(|budget| _ = budget.tables.fetch_sub(1, Relaxed));
    }
}
