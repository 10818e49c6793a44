//! What the macros expand to. It may change in any release.

pub use stream_dsl_macros::{stream, stream_job};
pub use stream_graph_core::api::{Piece, attach, source};
pub use stream_operators::measures::Fills;
use stream_operators::measures::{Measure, Measures};

pub use crate::flat_rows::FlatRows;
use crate::{DataStream, Key, KeyedStream, Record, StreamSink};
pub use crate::{Job, Millis, SinkStages, Source};

/// The value of a statement without `let`.
#[diagnostic::on_unimplemented(
    message = "this pipeline does not end in a sink",
    label = "this gives a `{Self}`",
    note = "add one, such as `|> print()` or `|> discard()`, or name the stream with `let` and read it below"
)]
pub trait Ending {
    fn into_sink(self) -> StreamSink;
}

#[diagnostic::do_not_recommend]
impl Ending for StreamSink {
    fn into_sink(self) -> StreamSink {
        self
    }
}

pub fn ending(pipeline: impl Ending) -> StreamSink {
    pipeline.into_sink()
}

/// The arguments of a `union` on a stream of type `S`.
#[derive(Debug)]
pub struct Union<S>(Vec<S>);

/// A stream of type `S`, or a list of them.
#[diagnostic::on_unimplemented(
    message = "`union` cannot merge a `{Self}` into a `{S}`",
    label = "its records must have the same type",
    note = "`map` the streams to one type, or use `connect` to keep both"
)]
pub trait UnionInput<S> {
    fn add_to(self, streams: &mut Vec<S>);
}

#[diagnostic::do_not_recommend]
impl<S> UnionInput<S> for S {
    fn add_to(self, streams: &mut Vec<S>) {
        streams.push(self);
    }
}

#[diagnostic::do_not_recommend]
impl<S> UnionInput<S> for Vec<S> {
    fn add_to(self, streams: &mut Vec<S>) {
        streams.extend(self);
    }
}

#[diagnostic::do_not_recommend]
impl<S, const N: usize> UnionInput<S> for [S; N] {
    fn add_to(self, streams: &mut Vec<S>) {
        streams.extend(self);
    }
}

impl<S> Union<S> {
    pub fn with(_first: &S) -> Self {
        Self(Vec::new())
    }

    pub fn and(mut self, input: impl UnionInput<S>) -> Self {
        input.add_to(&mut self.0);
        self
    }
}

impl<S> IntoIterator for Union<S> {
    type Item = S;
    type IntoIter = std::vec::IntoIter<S>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// Makes rustc report a type that is no record or key, or cannot be measured, once and not at every later stage.
///
/// rustc looks for a method on `self`, then `&self`, then `&mut self`, and passes over an impl whose bounds fail. So
/// a good stream goes through [`Sound`], and a bad one through [`Unsound`], which leaves its type open. After an
/// error, rustc says nothing about open types. Any other value goes through [`Unjudged`].
#[derive(Debug)]
pub struct Verdict<S>(Option<S>);

impl<S> Verdict<S> {
    pub fn on(value: S) -> Self {
        Self(Some(value))
    }

    fn take(&mut self) -> S {
        self.0.take().expect("the macro asks for each verdict once")
    }
}

impl<S: Piece> Verdict<S> {
    /// A value of the user's own type has no stage to note the path on, and goes through [`Unjudged`].
    pub fn __stream_dsl_with_path(mut self, path: &'static str) -> S {
        stream_graph_core::api::with_field_path(self.take(), path)
    }
}

pub trait Sound<S> {
    fn __stream_dsl_pass(self) -> S;
}

pub trait Unsound {
    fn __stream_dsl_pass<Open>(&self) -> Open {
        unreachable!("the stage that made this stream did not compile")
    }
}

pub trait Unjudged<S> {
    fn __stream_dsl_pass(&mut self) -> S;

    fn __stream_dsl_with_path(&mut self, _: &'static str) -> S {
        self.__stream_dsl_pass()
    }
}

impl<T: Record> Sound<DataStream<T>> for Verdict<DataStream<T>> {
    fn __stream_dsl_pass(mut self) -> DataStream<T> {
        self.take()
    }
}

impl<K: Key, T: Record> Sound<KeyedStream<K, T>> for Verdict<KeyedStream<K, T>> {
    fn __stream_dsl_pass(mut self) -> KeyedStream<K, T> {
        self.take()
    }
}

impl<T, L: Measure<T>, G> Sound<Measures<T, L, G>> for Verdict<Measures<T, L, G>> {
    fn __stream_dsl_pass(mut self) -> Measures<T, L, G> {
        self.take()
    }
}

impl<T, L, G> Unsound for Verdict<Measures<T, L, G>> {}

impl<T> Unsound for Verdict<DataStream<T>> {}

impl<K: Clone, T> Unsound for Verdict<KeyedStream<K, T>> {}

impl<S> Unjudged<S> for Verdict<S> {
    fn __stream_dsl_pass(&mut self) -> S {
        self.take()
    }
}
