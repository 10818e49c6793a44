//! The stages that read a table which a second stream keeps up to date.

use std::sync::Arc;

use stream_operators::broadcast::{self, Update};
use stream_operators::context::ProcessContext;
use stream_operators::keyed::{KeyedContext, Keying};
use stream_operators::{Key, Record};

use super::keyed::stateful;
use super::{DataStream, KeyedStream, Piece};
use crate::transformation::{Handle, Logic, Physical};

/// A stream of `T` beside a table `B` that every subtask has a copy of.
#[must_use = "a stream does nothing until it ends in a sink that is added to a job"]
pub struct BroadcastInputs<T, B> {
    pub(super) records: DataStream<T>,
    pub(super) rules: Handle,
    update: Update<B>,
}

/// A keyed stream of `T` beside a table `B` that every subtask has a copy of.
#[must_use = "a stream does nothing until it ends in a sink that is added to a job"]
pub struct KeyedBroadcastInputs<K: Clone, T, B> {
    pub(super) inputs: BroadcastInputs<T, B>,
    keying: Keying<K, T>,
}

impl<T, B> Clone for BroadcastInputs<T, B> {
    fn clone(&self) -> Self {
        Self { records: self.records.clone(), rules: self.rules.clone(), update: self.update.clone() }
    }
}

impl<K: Clone, T, B> Clone for KeyedBroadcastInputs<K, T, B> {
    fn clone(&self) -> Self {
        Self { inputs: self.inputs.clone(), keying: self.keying.clone() }
    }
}

impl<T, B> Piece for BroadcastInputs<T, B> {
    fn carrier(&mut self) -> &mut Handle {
        &mut self.rules
    }
}

impl<K: Clone, T, B> Piece for KeyedBroadcastInputs<K, T, B> {
    fn carrier(&mut self) -> &mut Handle {
        self.inputs.carrier()
    }
}

impl<T> DataStream<T> {
    /// Gives the next `process` a table. It starts as its default value, and `update` applies each of `rules` to it.
    ///
    /// - Rules from bounded sources are all applied before the first record, whose source is not read until then. If
    ///   one source gives both, its records wait as state.
    /// - Rules from an endless source take effect as they arrive. They hold event time back only if they have
    ///   watermarks.
    /// - A job with an end refuses to resume if its rules have grown since it read them. An endless job applies the new
    ///   ones first.
    /// - Rules from a parallel stage can reach subtasks in different orders, and a restore gives every subtask the
    ///   table of one. Read the rules at parallelism 1 if their order matters.
    /// - In batch mode all rules come first, and then the records in time order.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let banned = source(elements([2]));
    ///     source(elements([1, 2, 3]))
    ///         |> with_broadcast(banned, |n, table: &mut Vec<u32>| table.push(n))
    ///         |> process(|n, table, ctx| {
    ///             if !table.contains(&n) {
    ///                 ctx.emit(n);
    ///             }
    ///         })
    ///         |> collect_into(&out);
    /// };
    /// job.mode(Mode::Batch).parallelism(1).execute()?;
    /// assert_eq!(out.take(), [1, 3]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn with_broadcast<R: Record, B: Record + Default>(
        self,
        rules: DataStream<R>,
        update: impl Fn(R, &mut B) + Send + Sync + 'static,
    ) -> BroadcastInputs<T, B> {
        BroadcastInputs { records: self, rules: rules.broadcast().handle, update: broadcast::update(update) }
    }
}

impl<K: Key, T: Record> KeyedStream<K, T> {
    /// See [`DataStream::with_broadcast`]. The next `process` also has state for each key, but no timers.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let limits = source(elements([2]));
    ///     source(elements(['a', 'a', 'a']))
    ///         |> key_by(|user| *user)
    ///         |> with_broadcast(limits, |limit, table: &mut u32| *table = limit)
    ///         |> process(|_, limit, count, ctx| {
    ///             let count = count.get_or_insert(0);
    ///             *count += 1;
    ///             ctx.emit(*count <= *limit);
    ///         })
    ///         |> collect_into(&out);
    /// };
    /// job.mode(Mode::Batch).parallelism(1).execute()?;
    /// assert_eq!(out.take(), [true, true, false]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn with_broadcast<R: Record, B: Record + Default>(
        self,
        rules: DataStream<R>,
        update: impl Fn(R, &mut B) + Send + Sync + 'static,
    ) -> KeyedBroadcastInputs<K, T, B> {
        KeyedBroadcastInputs { inputs: self.stream.with_broadcast(rules, update), keying: self.keying }
    }
}

impl<T: Record, B: Record + Default> BroadcastInputs<T, B> {
    #[track_caller]
    fn node<U: Record>(self, logic: Logic) -> DataStream<U> {
        let (inputs, logic) = (vec![self.records.handle, self.rules], Logic { emits_any_tag: true, ..logic });
        DataStream::physical("process", Physical::BroadcastState, inputs, logic)
    }

    /// Hands each record to `f` with the table. See [`DataStream::process`].
    /// See the example of [`DataStream::with_broadcast`].
    #[track_caller]
    pub fn process<U: Record>(
        self,
        f: impl Fn(T, &B, &mut ProcessContext<'_, U>) + Send + Sync + 'static,
    ) -> DataStream<U> {
        let f = Arc::new(f);
        let steps = |rules_first| vec![broadcast::process(f.clone(), self.update.clone(), rules_first)];
        let logic = Logic { batch_steps: Some(steps(true)), ..Logic::new("Co-Process-Broadcast", steps(false)) };
        self.node(logic)
    }
}

impl<K: Key, T: Record, B: Record + Default> KeyedBroadcastInputs<K, T, B> {
    /// Hands each record to `f` with the table and the state of its key. See [`KeyedStream::process`].
    /// See the example of [`KeyedStream::with_broadcast`].
    #[track_caller]
    pub fn process<S: Record, U: Record>(
        self,
        f: impl Fn(T, &B, &mut Option<S>, &mut KeyedContext<'_, K, U>) + Send + Sync + 'static,
    ) -> DataStream<U> {
        let (f, Self { inputs, keying }) = (Arc::new(f), self);
        let steps = |first| vec![broadcast::keyed_process(keying.clone(), f.clone(), inputs.update.clone(), first)];
        let logic = stateful("Co-Process-Broadcast-Keyed", keying.ttl, steps(false));
        let logic = Logic { batch_steps: Some(steps(true)), ..logic };
        inputs.node(logic)
    }
}
