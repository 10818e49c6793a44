//! The stages that read several streams of different types.

use std::borrow::Cow;
use std::marker::PhantomData;

use stream_operators::context::ProcessContext;
use stream_operators::emitter::Emitter;
use stream_operators::keyed::{self, KeyedContext, KeyedProcess, Keying};
use stream_operators::operator::OperatorFactory;
use stream_operators::record::Either;
use stream_operators::stateless::{self, Convert};
use stream_operators::{Key, Millis, Record};

use super::keyed::{Closures, no_timers, processing};
use super::{DataStream, KeyedBy, KeyedStream, Piece};
use crate::transformation::{Handle, Logic, Physical};

/// Several streams that one stage reads, each wrapped into the type `M`.
#[must_use = "a stream does nothing until it ends in a sink that is added to a job"]
pub struct Inputs<M> {
    pub(super) handles: Vec<Handle>,
    wrappers: Vec<Convert>,
    kind: Physical,
    records: PhantomData<fn() -> M>,
}

/// Several streams with keys of one type, which one stage reads with one state for each key.
#[must_use = "a stream does nothing until it ends in a sink that is added to a job"]
pub struct KeyedInputs<K, M> {
    /// Wrapping hides a record's key, so the key goes beside it.
    pub(super) inputs: Inputs<(K, M)>,
    ttl: Option<Millis>,
}

impl<M> Clone for Inputs<M> {
    fn clone(&self) -> Self {
        Self { handles: self.handles.clone(), wrappers: self.wrappers.clone(), ..*self }
    }
}

impl<K, M> Clone for KeyedInputs<K, M> {
    fn clone(&self) -> Self {
        Self { inputs: self.inputs.clone(), ttl: self.ttl }
    }
}

impl<M> Piece for Inputs<M> {
    fn carrier(&mut self) -> &mut Handle {
        &mut self.handles[0]
    }
}

impl<K, M> Piece for KeyedInputs<K, M> {
    fn carrier(&mut self) -> &mut Handle {
        self.inputs.carrier()
    }
}

impl<T> DataStream<T> {
    /// Lets the next stage read this stream as `Either::Left` and `other` as `Either::Right`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let words = source(text_lines("three"));
    ///     source(elements([1, 2]))
    ///         |> connect(words)
    ///         |> map(|either| match either {
    ///             Either::Left(number) => number,
    ///             Either::Right(word) => word.len(),
    ///         })
    ///         |> collect_into(&out);
    /// };
    /// job.parallelism(1).execute()?;
    /// let mut all = out.take();
    /// all.sort();
    /// assert_eq!(all, [1, 2, 5]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn connect<R: Record>(self, other: DataStream<R>) -> Inputs<Either<T, R>>
    where
        T: Record,
    {
        Inputs { kind: Physical::TwoInputs, ..self.input(Either::Left).and_input(other, Either::Right) }
    }

    /// Makes this the first of any number of inputs of the next stage. `wrap` is usually a variant of your own enum.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// #[derive(Clone, serde::Serialize, serde::Deserialize)]
    /// enum Entry {
    ///     Sale(i32),
    ///     Refund(i32),
    /// }
    ///
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let refunds = source(elements([5]));
    ///     source(elements([20]))
    ///         |> input(Entry::Sale)
    ///         |> and_input(refunds, Entry::Refund)
    ///         |> map(|entry| match entry {
    ///             Entry::Sale(amount) => amount,
    ///             Entry::Refund(amount) => -amount,
    ///         })
    ///         |> collect_into(&out);
    /// };
    /// job.parallelism(1).execute()?;
    /// let mut all = out.take();
    /// all.sort();
    /// assert_eq!(all, [-5, 20]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn input<M: Record>(self, wrap: impl Fn(T) -> M + Send + Sync + 'static) -> Inputs<M>
    where
        T: Record,
    {
        Inputs::none().and_input(self, wrap)
    }
}

impl<M: Record> Inputs<M> {
    fn none() -> Self {
        Self { handles: Vec::new(), wrappers: Vec::new(), kind: Physical::MultipleInputs, records: PhantomData }
    }

    /// Adds an input. See the example of [`DataStream::input`].
    pub fn and_input<T: Record>(
        mut self,
        stream: DataStream<T>,
        wrap: impl Fn(T) -> M + Send + Sync + 'static,
    ) -> Self {
        self.handles.push(stream.handle);
        self.wrappers.push(stateless::convert(wrap));
        Self { kind: Physical::MultipleInputs, ..self }
    }

    /// Makes the node from the step that merges the inputs. `names` are those for two inputs and for any number.
    #[track_caller]
    pub(super) fn node<U: Record>(
        self,
        spelling: &'static str,
        names: [&str; 2],
        logic: impl FnOnce(&str, OperatorFactory) -> Logic,
    ) -> DataStream<U> {
        let logic = logic(names[usize::from(self.kind != Physical::TwoInputs)], stateless::merge(self.wrappers));
        DataStream::physical(spelling, self.kind, self.handles, logic)
    }

    /// See [`DataStream::map`].
    #[track_caller]
    pub fn map<U: Record>(self, f: impl Fn(M) -> U + Send + Sync + 'static) -> DataStream<U> {
        self.node("map", ["Co-Map", MULTIPLE], followed_by(stateless::map(f)))
    }

    /// See [`DataStream::flat_map`].
    #[track_caller]
    pub fn flat_map<U: Record, I: IntoIterator<Item = U>>(
        self,
        f: impl Fn(M) -> I + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.flat_map_into(move |record, out| out.extend(f(record)))
    }

    /// See [`DataStream::flat_map_into`].
    #[track_caller]
    pub fn flat_map_into<U: Record>(self, f: impl Fn(M, &mut Emitter<'_, U>) + Send + Sync + 'static) -> DataStream<U> {
        self.node("flat_map", ["Co-Flat Map", MULTIPLE], followed_by(stateless::flat_map(f)))
    }

    /// See [`DataStream::process`].
    #[track_caller]
    pub fn process<U: Record>(
        self,
        f: impl Fn(M, &mut ProcessContext<'_, U>) + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.node("process", ["Co-Process", MULTIPLE], |name, merge| Logic {
            emits_any_tag: true,
            ..Logic::new(name, vec![merge, stateless::process(f)])
        })
    }
}

const MULTIPLE: &str = "Multiple Input";
const KEYED_MULTIPLE: &str = "Keyed Multiple Input";

fn followed_by(step: OperatorFactory) -> impl FnOnce(&str, OperatorFactory) -> Logic {
    |name, merge| Logic::new(name, vec![merge, step])
}

impl<K: Key, T: Record> KeyedStream<K, T> {
    /// Lets the next stage read this stream as `Either::Left` and `other` as `Either::Right`, with one state for each
    /// key.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let prices = source(elements([('a', 3)])) |> key_by(0);
    ///     source(elements([('a', 20), ('b', 7)]))
    ///         |> key_by(0)
    ///         |> connect(prices)
    ///         |> process(|either, first, ctx| {
    ///             let (Either::Left((key, n)) | Either::Right((key, n))) = either;
    ///             if let Some(other) = first.replace(n) {
    ///                 ctx.emit((key, n * other));
    ///             }
    ///         })
    ///         |> collect_into(&out);
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 60)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn connect<R: Record>(self, other: impl KeyedBy<K, R>) -> KeyedInputs<K, Either<T, R>> {
        let mut both = self.input(Either::Left).and_input(other, Either::Right);
        both.inputs.kind = Physical::TwoInputs;
        both
    }

    /// See [`DataStream::input`]. All inputs must be keyed alike.
    pub fn input<M: Record>(self, wrap: impl Fn(T) -> M + Send + Sync + 'static) -> KeyedInputs<K, M> {
        KeyedInputs { inputs: Inputs::none(), ttl: None }.and_input(self, wrap)
    }
}

impl<K: Key, M: Record> KeyedInputs<K, M> {
    /// Adds an input. See [`DataStream::input`].
    pub fn and_input<T: Record>(
        self,
        stream: impl KeyedBy<K, T>,
        wrap: impl Fn(T) -> M + Send + Sync + 'static,
    ) -> Self {
        let stream = stream.into_keyed();
        let Keying { selector, ttl } = stream.keying;
        let with_key = move |record| (selector.key_of(&record).into_owned(), wrap(record));
        Self { inputs: self.inputs.and_input(stream.stream, with_key), ttl: self.ttl.max(ttl) }
    }

    /// See [`KeyedStream::state_ttl`]. Without this, the longest that any input gives applies.
    pub fn state_ttl(self, ttl: impl Into<Millis>) -> Self {
        Self { ttl: Some(ttl.into()), ..self }
    }

    /// See [`DataStream::map`].
    #[track_caller]
    pub fn map<U: Record>(self, f: impl Fn(M) -> U + Send + Sync + 'static) -> DataStream<U> {
        let step = stateless::map(move |(_, record): (K, M)| f(record));
        self.inputs.node("map", ["Co-Map", KEYED_MULTIPLE], followed_by(step))
    }

    /// See [`DataStream::flat_map`].
    #[track_caller]
    pub fn flat_map<U: Record, I: IntoIterator<Item = U>>(
        self,
        f: impl Fn(M) -> I + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.flat_map_into(move |record, out| out.extend(f(record)))
    }

    /// See [`DataStream::flat_map_into`].
    #[track_caller]
    pub fn flat_map_into<U: Record>(self, f: impl Fn(M, &mut Emitter<'_, U>) + Send + Sync + 'static) -> DataStream<U> {
        let step = stateless::flat_map(move |(_, record): (K, M), out| f(record, out));
        self.inputs.node("flat_map", ["Co-Flat Map", KEYED_MULTIPLE], followed_by(step))
    }

    /// See [`KeyedStream::process`].
    #[track_caller]
    pub fn process<S: Record, U: Record>(
        self,
        f: impl Fn(M, &mut Option<S>, &mut KeyedContext<'_, K, U>) + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.run(Closures::factory(f, no_timers), false)
    }

    /// See [`KeyedStream::process_with_timers`]. Timers go by the least watermark of the inputs.
    #[track_caller]
    pub fn process_with_timers<S: Record, U: Record>(
        self,
        on_record: impl Fn(M, &mut Option<S>, &mut KeyedContext<'_, K, U>) + Send + Sync + 'static,
        on_timer: impl Fn(i64, &mut Option<S>, &mut KeyedContext<'_, K, U>) + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.process_with(Closures::factory(on_record, on_timer))
    }

    /// See [`KeyedStream::process_with`].
    #[track_caller]
    pub fn process_with<P: KeyedProcess<K, M>>(
        self,
        make: impl Fn() -> P + Send + Sync + 'static,
    ) -> DataStream<P::Output> {
        self.run(make, true)
    }

    #[track_caller]
    fn run<P: KeyedProcess<K, M>>(
        self,
        make: impl Fn() -> P + Send + Sync + 'static,
        has_timers: bool,
    ) -> DataStream<P::Output> {
        let keying = Keying::<K, (K, M)> { selector: keyed::selector(|(key, _)| Cow::Borrowed(key)), ttl: self.ttl };
        self.inputs.node("process", ["Co-Keyed-Process", KEYED_MULTIPLE], |name, merge| {
            processing(name, Some(merge), keying, move || WithoutKey(make())).waiting_for_time(has_timers)
        })
    }
}

struct WithoutKey<P>(P);

impl<K, M, P: KeyedProcess<K, M>> KeyedProcess<K, (K, M)> for WithoutKey<P> {
    type State = P::State;
    type Output = P::Output;

    #[inline]
    fn on_record(
        &mut self,
        (_, record): (K, M),
        state: &mut Option<P::State>,
        ctx: &mut KeyedContext<'_, K, P::Output>,
    ) {
        self.0.on_record(record, state, ctx);
    }

    fn on_timer(&mut self, time: i64, state: &mut Option<P::State>, ctx: &mut KeyedContext<'_, K, P::Output>) {
        self.0.on_timer(time, state, ctx);
    }
}
