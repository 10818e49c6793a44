//! How a keyed operator finds the keys of records, without knowing the closure's type.

use std::borrow::Cow;
use std::mem::needs_drop;
use std::sync::Arc;
use std::vec::IntoIter;

/// Finds a record's key.
pub type KeySelector<K, T> = Arc<dyn Select<K, T>>;

/// See [`KeySelector`].
pub trait Select<K: Clone, T>: Send + Sync {
    /// The key of one record.
    fn key_of<'a>(&self, record: &'a T) -> Cow<'a, K>;
    /// The keys of a batch in one call if they are plain data, such as numbers, and otherwise none.
    fn plain_keys(&self, records: &[T]) -> Vec<K>;
}

impl<K: Clone, T, F: for<'a> Fn(&'a T) -> Cow<'a, K> + Send + Sync> Select<K, T> for F {
    fn key_of<'a>(&self, record: &'a T) -> Cow<'a, K> {
        self(record)
    }

    fn plain_keys(&self, records: &[T]) -> Vec<K> {
        if const { needs_drop::<K>() } {
            return Vec::new();
        }
        records.iter().map(|record| self(record).into_owned()).collect()
    }
}

/// Hides the type of a closure that finds keys.
pub fn selector<K: Clone, T>(key: impl for<'a> Fn(&'a T) -> Cow<'a, K> + Send + Sync + 'static) -> KeySelector<K, T> {
    Arc::new(key)
}

/// The keys of a batch's records, in their order.
pub(crate) struct BatchKeys<'s, K: Clone, T> {
    selector: &'s dyn Select<K, T>,
    plain: IntoIter<K>,
}

impl<'s, K: Clone, T> BatchKeys<'s, K, T> {
    pub(crate) fn of(records: &[T], selector: &'s KeySelector<K, T>) -> Self {
        Self { selector: &**selector, plain: selector.plain_keys(records).into_iter() }
    }

    /// See [`Select::plain_keys`].
    pub(crate) fn plain(&self) -> &[K] {
        self.plain.as_slice()
    }

    pub(crate) fn of_one<'r>(&self, record: &'r T) -> Cow<'r, K> {
        self.selector.key_of(record)
    }

    /// The key of the next record. Every record of the batch must be asked for.
    #[inline]
    pub(crate) fn next<'r>(&mut self, record: &'r T) -> Cow<'r, K> {
        let plain = if const { needs_drop::<K>() } { None } else { self.plain.next() };
        plain.map_or_else(|| self.selector.key_of(record), Cow::Owned)
    }
}
