//! One worker's redb database, which holds all of its tables.
//!
//! Everything happens in a write transaction that stays open, as redb then changes pages in place, reuses freed ones
//! at once and computes no checksums. It is committed only when its list of pages would outgrow its share of memory.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use redb::{Database, TableDefinition, WriteTransaction};

use super::file::{UnsyncedFile, Written};
use super::folder::OwnFile;

const PAGE: u64 = 4096;
/// What a transaction keeps in memory for each page that it has written, with the slack of a hash set.
const BYTES_TO_LIST_A_PAGE: usize = 24;
/// However small the budget is. With less, the path to one row would not stay in the cache.
const LEAST_CACHE: usize = 1 << 20;
const LEAST_PAGE_LIST: usize = 64 << 10;

/// The bytes of a budget that the disk takes.
#[derive(Clone, Copy)]
pub(super) struct Shares {
    cache: usize,
    filters: usize,
    page_list: usize,
}

impl Shares {
    pub(super) fn of(memory: usize) -> Self {
        Self { cache: memory / 16, filters: memory / 8, page_list: memory / 8 }
    }

    pub(super) fn total(self) -> usize {
        self.cache + self.filters + self.page_list
    }
}

pub(super) type Tree<'t> = redb::Table<'t, u128, &'static [u8]>;
type Trees<'t> = BTreeMap<u64, Tree<'t>>;

self_cell::self_cell! {
    /// Opening a tree costs more than reading a row, so they stay open.
    struct Transaction {
        owner: WriteTransaction,
        #[not_covariant]
        dependent: Trees,
    }
}

pub(super) struct SpillStore {
    // These three are dropped in this order.
    transaction: Option<Transaction>,
    database: Database,
    file: OwnFile,
    written: Arc<Written>,
    most_pages: u64,
    next_tree: u64,
    /// Deleting a tree reads all of it, so that waits for the next write. At the end of a job there is none.
    unused_trees: Vec<u64>,
    /// After one failure, redb only says that there was one.
    failure: Option<io::Error>,
    /// The bytes that the tables' filters may still take.
    pub(super) filter_room: usize,
}

impl SpillStore {
    pub(super) fn create(file: OwnFile, shares: Shares) -> io::Result<Self> {
        let written = Arc::<Written>::default();
        let create = || -> Result<Database, redb::Error> {
            let backend = UnsyncedFile::new(File::create_new(file.path())?, written.clone());
            Ok(Database::builder().set_cache_size(shares.cache.max(LEAST_CACHE)).create_with_backend(backend)?)
        };
        let database = create().map_err(|error| file.explain(&into_io(error)))?;
        Ok(Self {
            transaction: None,
            database,
            file,
            written,
            most_pages: (shares.page_list.max(LEAST_PAGE_LIST) / BYTES_TO_LIST_A_PAGE) as u64,
            next_tree: 0,
            unused_trees: Vec::new(),
            failure: None,
            filter_room: shares.filters,
        })
    }

    pub(super) fn new_tree(&mut self) -> u64 {
        self.next_tree += 1;
        self.next_tree
    }

    pub(super) fn drop_tree(&mut self, id: u64) {
        self.unused_trees.push(id);
    }

    pub(super) fn with_tree<T>(
        &mut self,
        id: u64,
        work: impl FnOnce(&mut Tree<'_>) -> Result<T, redb::Error>,
    ) -> io::Result<T> {
        self.unless_failed(|store| {
            store.transaction()?.with_dependent_mut(|transaction, trees| match trees.entry(id) {
                Entry::Occupied(tree) => work(tree.into_mut()),
                Entry::Vacant(slot) => work(slot.insert(transaction.open_table(definition(&id.to_string()))?)),
            })
        })
    }

    /// Frees space and memory ahead of a write.
    pub(super) fn tidy(&mut self) -> io::Result<()> {
        self.unless_failed(|store| {
            while let Some(id) = store.unused_trees.pop() {
                store.transaction()?.with_dependent_mut(|transaction, trees| {
                    trees.remove(&id);
                    transaction.delete_table(definition(&id.to_string()))
                })?;
            }
            let listed_at_most = store.written.pages.load(Relaxed).min(store.written.extent.load(Relaxed) / PAGE);
            if listed_at_most > store.most_pages
                && let Some(transaction) = store.transaction.take()
            {
                transaction.into_owner().commit()?;
                // A commit that frees pages leaves some unwritten, and until the next one every read from the file
                // searches all of redb's write buffer. That made reads more than twice as slow.
                store.database.begin_write()?.commit()?;
                store.written.pages.store(0, Relaxed);
            }
            Ok(())
        })
    }

    fn transaction(&mut self) -> Result<&mut Transaction, redb::Error> {
        match &mut self.transaction {
            Some(transaction) => Ok(transaction),
            slot => Ok(slot.insert(Transaction::new(self.database.begin_write()?, |_| Trees::new()))),
        }
    }

    fn unless_failed<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, redb::Error>) -> io::Result<T> {
        if let Some(failure) = &self.failure {
            return Err(self.file.explain(failure));
        }
        work(self).map_err(|error| self.file.explain(self.failure.insert(into_io(error))))
    }
}

fn definition(name: &str) -> TableDefinition<'_, u128, &'static [u8]> {
    TableDefinition::new(name)
}

fn into_io(error: redb::Error) -> io::Error {
    match error {
        redb::Error::Io(error) => error,
        other => io::Error::other(other.to_string()),
    }
}
