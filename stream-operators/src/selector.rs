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
    /// The keys of a batch in one call if the records lend them, and otherwise none.
    fn lent_keys<'a>(&self, records: &'a [T]) -> Vec<&'a K>;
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

    fn lent_keys<'a>(&self, records: &'a [T]) -> Vec<&'a K> {
        let mut keys = Vec::new();
        if const { needs_drop::<K>() }
            && let Some(Cow::Borrowed(first)) = records.first().map(self)
        {
            // A closure lends all its keys or none.
            keys.extend(records.iter().map(|record| if let Cow::Borrowed(key) = self(record) { key } else { first }));
        }
        keys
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

    /// Looks all keys up in a pass of its own, in which one lookup need not wait for the last. It gives nothing for keys
    /// that would have to be made twice. It must come before any [`next`](Self::next).
    #[inline]
    pub(crate) fn look_up<R>(&self, records: &[T], find: impl Fn(&K) -> R) -> Vec<R> {
        if const { needs_drop::<K>() } {
            self.selector.lent_keys(records).into_iter().map(find).collect()
        } else {
            self.plain.as_slice().iter().map(find).collect()
        }
    }

    /// See [`Select::plain_keys`].
    pub(crate) fn plain(&self) -> &[K] {
        self.plain.as_slice()
    }

    /// See [`Select::lent_keys`].
    pub(crate) fn lent<'r>(&self, records: &'r [T]) -> Vec<&'r K> {
        self.selector.lent_keys(records)
    }

    pub(crate) fn of_one<'r>(&self, record: &'r T) -> Cow<'r, K> {
        self.selector.key_of(record)
    }

    /// The key of the record at this index, in place of [`next`](Self::next).
    #[inline]
    pub(crate) fn at<'r>(&'r self, index: usize, record: &'r T) -> Cow<'r, K> {
        if const { needs_drop::<K>() } { self.of_one(record) } else { Cow::Borrowed(&self.plain()[index]) }
    }

    /// The key of the next record. Every record of the batch must be asked for.
    #[inline]
    pub(crate) fn next<'r>(&mut self, record: &'r T) -> Cow<'r, K> {
        let plain = if const { needs_drop::<K>() } { None } else { self.plain.next() };
        plain.map_or_else(|| self.selector.key_of(record), Cow::Owned)
    }
}
