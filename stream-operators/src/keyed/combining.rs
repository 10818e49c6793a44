//! What a keyed stage has done at the sending end of its edges.

use super::Router;
use crate::batch::{AnyBatch, RecordType};
use crate::operator::OperatorFactory;

/// Makes fewer records of many, ahead of the exchange.
#[derive(Clone)]
pub struct Combiner {
    /// Its operator may read the stage's saved state, and saves none.
    pub factory: OperatorFactory,
    /// What it sends besides records. With none it sends only records, and in any order.
    pub partials: Option<Partials>,
}

/// A second type of record on an edge.
#[derive(Clone)]
pub struct Partials {
    /// That type.
    pub record_type: RecordType,
    /// Sends each to the subtask that has its key.
    pub router: Router,
    /// How many records a batch of them stands for.
    pub records: fn(&AnyBatch) -> u64,
}

impl Partials {
    /// Whether a batch has these, and not records.
    pub fn are_in(&self, batch: &AnyBatch) -> bool {
        self.record_type.id == batch.record_type().id
    }
}
