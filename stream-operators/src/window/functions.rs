//! What a window keeps, and what it gives when it fires.

use std::fmt;

use super::bounds::{Firing, Window};
use crate::codec::Annotated;
use crate::context::{ProcessContext, forward_process_context};
use crate::emitter::Buffers;
use crate::operator::{Outcome, Output};
use crate::record::{BoxError, Record};
use crate::reducers::{Carry, Reducer, Which};
use crate::state::{Store, Tables};

/// A [`ProcessContext`] that also has the key and the window.
pub struct WindowContext<'a, K, U> {
    context: ProcessContext<'a, U>,
    key: &'a K,
    window: Window,
    firing: Firing,
    /// Whether the window keeps its contents, and fires with a copy.
    pub(super) keeps_contents: bool,
}

impl<K, U> fmt::Debug for WindowContext<'_, K, U> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WindowContext")
            .field("window", &self.window)
            .field("firing", &self.firing)
            .finish_non_exhaustive()
    }
}

impl<'a, K, U> WindowContext<'a, K, U> {
    /// The window's key.
    pub fn key(&self) -> &'a K {
        self.key
    }

    /// The window. That of a count window spans all of time.
    pub fn window(&self) -> Window {
        self.window
    }

    /// Whether the window fires before its end, at it or after it.
    pub fn firing(&self) -> Firing {
        self.firing
    }
}

forward_process_context!(WindowContext);

/// Whether the contents of two windows can be made one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Merging {
    /// Not at all.
    Never,
    /// Yes, but it changes the order of the records or costs as much as adding them, so only sessions do it.
    IfNeeded,
    /// Yes, cheaply and with the same result.
    Freely,
}

/// When a record came.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// In the time that its windows go by.
    pub(super) time: i64,
    /// Greater for each record, where contents are merged and would otherwise lose their order. Elsewhere it is 0.
    pub(super) number: u64,
}

/// The table in which long contents `C` have their earlier records. An aggregate needs none, which `()` stands for.
pub trait Shelving<K, C>: 'static {
    /// Whether contents that do not fire must be [discarded](Self::discard).
    const HOLDS_ANY: bool = false;

    /// An empty one.
    fn new(store: &Store) -> Self;
    /// See [`Operator::tables`](crate::operator::Operator::tables).
    fn declare(&mut self, _tables: &mut Tables<'_>) -> Outcome {
        Ok(())
    }
    /// Follows each [`add`](WindowFunction::add).
    fn tidy(&mut self, _key: &K, _contents: &mut C) -> Outcome {
        Ok(())
    }
    /// Precedes each [`merge`](WindowFunction::merge).
    fn prepare_to_merge(&mut self, _key: &K, _earlier: &mut C, _later: &C) -> Outcome {
        Ok(())
    }
    /// Frees contents that will not fire.
    fn discard(&mut self, _key: &K, _contents: C) -> Outcome {
        Ok(())
    }
}

impl<K, C> Shelving<K, C> for () {
    fn new(_: &Store) {}
}

/// Computes a window.
pub trait WindowFunction<K, T>: Send + Sync + 'static {
    /// What a window that has records keeps.
    type Contents: Record;
    /// Where long contents have the rest of their records.
    type Shelf: Shelving<K, Self::Contents>;
    /// What it emits.
    type Output: Record;
    /// Whether [`merge`](Self::merge) may be called.
    const MERGING: Merging;
    /// Whether records may be added up ahead of the exchange, in groups that depend on timing.
    const COMBINES: bool = false;
    /// Whether contents merge freely, and take no more room for more records.
    const STAYS_SMALL: bool = false;

    /// Takes in a record.
    fn add(&self, contents: &mut Option<Self::Contents>, record: T, arrival: Arrival) -> Outcome;
    /// Makes one of two.
    fn merge(&self, earlier: Self::Contents, later: Self::Contents) -> Result<Self::Contents, BoxError>;
    /// Takes in what a combiner has made of the next records.
    #[inline]
    fn absorb(&self, contents: &mut Option<Self::Contents>, mut later: Self::Contents, arrival: Arrival) -> Outcome {
        Self::set_arrival_number(&mut later, arrival.number);
        *contents = Some(match contents.take() {
            Some(earlier) => self.merge(earlier, later)?,
            None => later,
        });
        Ok(())
    }
    /// What a window without records fires with, if it can.
    fn empty(&self) -> Option<Self::Contents> {
        None
    }
    /// What a window fires with if it keeps its contents.
    fn copy(&self, contents: &Self::Contents) -> Result<Self::Contents, BoxError> {
        Ok(contents.clone())
    }
    /// Emits the result.
    fn emit(
        &self,
        contents: Self::Contents,
        shelf: &mut Self::Shelf,
        ctx: &mut WindowContext<'_, K, Self::Output>,
    ) -> Outcome;
    /// Drops records before the window fires.
    fn evict(&self, _key: &K, _contents: &mut Self::Contents, _shelf: &mut Self::Shelf, _window: Window) -> Outcome {
        Ok(())
    }
    /// The [`Arrival`] that the contents remember, if any.
    fn arrival_number(_contents: &Self::Contents) -> u64 {
        0
    }
    /// See [`arrival_number`](Self::arrival_number).
    fn set_arrival_number(_contents: &mut Self::Contents, _number: u64) {}
}

/// The contents with which a window fires.
pub(super) enum Fired<C> {
    /// The window keeps them.
    Copy(C),
    Taken(C),
}

/// Where the results of one call of a window operator go.
pub(super) struct Emission<'a, U> {
    pub(super) buffers: Buffers<U>,
    pub(super) out: &'a mut dyn Output,
    pub(super) watermark: i64,
}

impl<'a, U: Record> Emission<'a, U> {
    pub(super) fn new(out: &'a mut dyn Output, watermark: i64) -> Self {
        Self { buffers: Buffers::new(0), out, watermark }
    }

    pub(super) fn fire<K, T, F: WindowFunction<K, T, Output = U>>(
        &mut self,
        (function, shelf): (&F, &mut F::Shelf),
        key: &K,
        (window, firing): (Window, Firing),
        contents: Fired<F::Contents>,
    ) -> Outcome {
        let context = ProcessContext { emitter: self.buffers.at(window.last(), self.out), watermark: self.watermark };
        let keeps_contents = matches!(contents, Fired::Copy(_));
        let (Fired::Copy(contents) | Fired::Taken(contents)) = contents;
        function.emit(contents, shelf, &mut WindowContext { context, key, window, firing, keeps_contents })?;
        self.buffers.check()
    }

    pub(super) fn finish(self) -> Outcome {
        self.buffers.finish(self.out)
    }
}

/// Gives a window's records reduced to one.
#[derive(Debug)]
pub struct Reducing<R>(pub R);

/// A record that stands for several, its carry, and the number of the arrival that it stems from.
type Reduced<T, R> = Annotated<T, (<R as Reducer<T>>::Carry, u64)>;

impl<K, T: Record, R: Reducer<T>> WindowFunction<K, T> for Reducing<R> {
    type Contents = Reduced<T, R>;
    type Shelf = ();
    type Output = T;
    const MERGING: Merging = if R::REGROUPS { Merging::Freely } else { Merging::IfNeeded };
    const COMBINES: bool = R::REGROUPS && !R::MINDS_GROUPS;
    const STAYS_SMALL: bool = R::REGROUPS;

    #[inline]
    fn add(&self, contents: &mut Option<Self::Contents>, record: T, arrival: Arrival) -> Outcome {
        if const { R::REGROUPS }
            && let Some(Annotated { value, annotation: (carry, number) }) = contents
        {
            if self.0.reduce_in_place(value, record, carry)? == Which::Later {
                *number = arrival.number;
            }
            return Ok(());
        }
        let number = if R::REGROUPS { arrival.number } else { 0 };
        let next = Annotated { value: record, annotation: (R::Carry::default(), number) };
        *contents = Some(match contents.take() {
            Some(so_far) => self.in_order(so_far, next)?,
            None => next,
        });
        Ok(())
    }

    fn merge(&self, earlier: Self::Contents, later: Self::Contents) -> Result<Self::Contents, BoxError> {
        // What is later in event time may have arrived first.
        if later.annotation.1 < earlier.annotation.1 {
            return self.in_order(later, earlier);
        }
        self.in_order(earlier, later)
    }

    fn emit(&self, contents: Self::Contents, (): &mut (), ctx: &mut WindowContext<'_, K, T>) -> Outcome {
        ctx.emit(contents.value);
        Ok(())
    }

    fn arrival_number(contents: &Self::Contents) -> u64 {
        contents.annotation.1
    }

    fn set_arrival_number(contents: &mut Self::Contents, number: u64) {
        contents.annotation.1 = number;
    }
}

impl<R> Reducing<R> {
    #[inline]
    fn in_order<T>(&self, first: Reduced<T, R>, second: Reduced<T, R>) -> Result<Reduced<T, R>, BoxError>
    where
        R: Reducer<T>,
    {
        let ((mut carry, first_number), (second_carry, second_number)) = (first.annotation, second.annotation);
        carry.absorb(second_carry);
        let (value, source) = self.0.reduce(first.value, second.value, &mut carry)?;
        Ok(Annotated {
            value,
            annotation: (carry, if source == Which::Earlier { first_number } else { second_number }),
        })
    }
}
