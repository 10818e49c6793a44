//! The stages that say where records go, and make no node.

use std::any::type_name;
use std::borrow::Cow;

use stream_operators::keyed::{self, Keying, Router};
use stream_operators::{Key, Record};

use super::{DataStream, KeyedStream};
use crate::Partitioning;
use crate::transformation::{Partitioner, TransformationKind};

macro_rules! partitionings {
    ($($(#[$doc:meta])* $name:ident => $partitioning:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(self) -> Self
        where
            T: Record,
        {
            self.partition(stringify!($name), Partitioning::$partitioning, None)
        }
    )*};
}

impl<T> DataStream<T> {
    #[track_caller]
    fn partition(self, spelling: &'static str, partitioning: Partitioning, router: Option<Router>) -> Self
    where
        T: Record,
    {
        Self::new(
            spelling,
            vec![self.handle],
            TransformationKind::Partition(Partitioner { partitioning, router, key_type: None }),
        )
    }

    partitionings! {
        /// Keeps each record in the subtask of the same index. The next stage must have the same parallelism.
        ///
        /// ```
        /// # use stream_dsl::prelude::*;
        /// let job = stream_job! { source(sequence(1..=9)) |> forward() |> discard() };
        /// assert_eq!(job.stream_graph()?.edges().next().unwrap().partitioning().to_string(), "FORWARD");
        /// # Ok::<(), BoxError>(())
        /// ```
        forward => Forward;
        /// Deals the records out to all subtasks of the next stage in turn.
        ///
        /// ```
        /// # use stream_dsl::prelude::*;
        /// let job = stream_job! { source(sequence(1..=9)) |> rebalance() |> discard() };
        /// assert_eq!(job.stream_graph()?.edges().next().unwrap().partitioning().to_string(), "REBALANCE");
        /// # Ok::<(), BoxError>(())
        /// ```
        rebalance => Rebalance;
        /// Deals each subtask's records out in turn to its own share of the next stage's subtasks.
        ///
        /// ```
        /// # use stream_dsl::prelude::*;
        /// let job = stream_job! { source(sequence(1..=9)) |> rescale() |> discard() };
        /// assert_eq!(job.stream_graph()?.edges().next().unwrap().partitioning().to_string(), "RESCALE");
        /// # Ok::<(), BoxError>(())
        /// ```
        rescale => Rescale;
        /// Sends each record to a subtask at random.
        ///
        /// ```
        /// # use stream_dsl::prelude::*;
        /// let job = stream_job! { source(sequence(1..=9)) |> shuffle() |> discard() };
        /// assert_eq!(job.stream_graph()?.edges().next().unwrap().partitioning().to_string(), "SHUFFLE");
        /// # Ok::<(), BoxError>(())
        /// ```
        shuffle => Shuffle;
        /// Sends each record to every subtask of the next stage.
        ///
        /// ```
        /// # use stream_dsl::prelude::*;
        /// let out = Collected::new();
        /// let job = stream_job! { source(elements(['a'])) |> broadcast() |> collect_into(&out) };
        /// job.parallelism(3).execute()?;
        /// assert_eq!(out.take(), ['a', 'a', 'a']);
        /// # Ok::<(), BoxError>(())
        /// ```
        broadcast => Broadcast;
        /// Sends every record to the first subtask of the next stage.
        ///
        /// ```
        /// # use stream_dsl::prelude::*;
        /// let job = stream_job! { source(sequence(1..=9)) |> global() |> discard() };
        /// assert_eq!(job.stream_graph()?.edges().next().unwrap().partitioning().to_string(), "GLOBAL");
        /// # Ok::<(), BoxError>(())
        /// ```
        global => Global;
    }

    /// Sends each record to the subtask that `choose` picks, given the record and the number of subtasks.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let job = stream_job! { source(sequence(1..=9)) |> partition_custom(|n, subtasks| n % subtasks) |> discard() };
    /// assert_eq!(job.stream_graph()?.edges().next().unwrap().partitioning().to_string(), "CUSTOM");
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn partition_custom(self, choose: impl Fn(&T, usize) -> usize + Send + Sync + 'static) -> Self
    where
        T: Record,
    {
        self.partition("partition_custom", Partitioning::Custom, Some(keyed::custom_router(choose)))
    }

    /// Groups the records by a key, so that the next stage can keep state for each. `key` must give the same key
    /// whenever it is called with the same record.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(sequence(1..=4)) |> key_by(|n| n % 2) |> reduce(|a, b| a + b) |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [1, 2, 4, 6]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn key_by<K: Key>(self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> KeyedStream<K, T>
    where
        T: Record,
    {
        self.keyed(move |record| Cow::Owned(key(record)))
    }

    /// Like [`key_by`](Self::key_by) for a key that is part of the record, which is then cloned only once for each new
    /// key. In the macro, `key_by(.field)` is this.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1), ('b', 5), ('a', 2)]))
    ///         |> key_by_ref(|pair| &pair.0)
    ///         |> sum(1)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 1), ('b', 5), ('a', 3)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn key_by_ref<K: Key>(self, key: impl Fn(&T) -> &K + Send + Sync + 'static) -> KeyedStream<K, T>
    where
        T: Record,
    {
        self.keyed(move |record| Cow::Borrowed(key(record)))
    }

    #[track_caller]
    fn keyed<K: Key>(self, key: impl Fn(&T) -> Cow<'_, K> + Send + Sync + 'static) -> KeyedStream<K, T>
    where
        T: Record,
    {
        let (selector, router) = keyed::key_by(key);
        let partitioner =
            Partitioner { partitioning: Partitioning::Hash, router: Some(router), key_type: Some(type_name::<K>()) };
        let stream = Self::new("key_by", vec![self.handle], TransformationKind::Partition(partitioner));
        KeyedStream { stream, keying: Keying { selector, ttl: None }, keeps_key: false }
    }

    /// Merges streams of one type. In the macro, write `union(b, c)`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let others = source(elements([3]));
    ///     source(elements([1, 2])) |> union(others) |> collect_into(&out);
    /// };
    /// job.parallelism(1).execute()?;
    /// let mut all = out.take();
    /// all.sort();
    /// assert_eq!(all, [1, 2, 3]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn union(self, others: impl IntoIterator<Item = Self>) -> Self
    where
        T: Record,
    {
        let inputs = std::iter::once(self).chain(others).map(|stream| stream.handle).collect();
        Self::new("union", inputs, TransformationKind::Union)
    }
}
