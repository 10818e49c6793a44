use std::any::Any;
use std::collections::VecDeque;
use std::fmt;

use serde::ser::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Window;
use crate::codec::{Bytes, CodecError, from_bytes, state_to_bytes};
use crate::counters::Counters;
use crate::record::Record;

/// Decides when a window fires. It replaces the usual firing at the window's end.
///
/// Its state and its timers are part of checkpoints.
///
/// ```
/// use stream_dsl::prelude::*;
/// use stream_dsl::windows::{Trigger, TriggerAction, TriggerContext};
///
/// /// Ends a visit at a logout, or else at the end of its session.
/// struct AtLogout;
///
/// impl Trigger<String> for AtLogout {
///     type State = ();
///
///     fn on_record(&self, page: &String, _: &mut (), _: &mut TriggerContext<'_>) -> TriggerAction {
///         if page == "/logout" { TriggerAction::FireAndPurge } else { TriggerAction::Continue }
///     }
///     fn on_end(&self, _: &mut (), _: &mut TriggerContext<'_>) -> TriggerAction {
///         TriggerAction::Fire
///     }
/// }
///
/// fn visits(pages: DataStream<String>) -> DataStream<Windowed<(), u64>> {
///     stream!(pages |> window_all(session(30min)).trigger(AtLogout) |> count())
/// }
/// ```
pub trait Trigger<T>: Send + Sync + 'static {
    /// What it keeps for each window of each key.
    type State: Record + Default;

    /// A record is being added to the window.
    fn on_record(&self, record: &T, state: &mut Self::State, ctx: &mut TriggerContext<'_>) -> TriggerAction;

    /// Time has passed the window's end.
    fn on_end(&self, _state: &mut Self::State, _ctx: &mut TriggerContext<'_>) -> TriggerAction {
        TriggerAction::Continue
    }

    /// A timer that was set through the context has fired.
    fn on_timer(&self, _time: i64, _state: &mut Self::State, _ctx: &mut TriggerContext<'_>) -> TriggerAction {
        TriggerAction::Continue
    }

    /// Two sessions have become one, which keeps the timers of both. By default it keeps the earlier one's state.
    fn merge(&self, _earlier: &mut Self::State, _later: Self::State) {}
}

/// What a [`Trigger`] wants done with its window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TriggerAction {
    /// Nothing.
    Continue,
    /// Emit its result and keep its contents.
    Fire,
    /// Drop its contents.
    Purge,
    /// Emit its result and drop its contents.
    FireAndPurge,
}

/// What a [`Trigger`] knows of its window, and its timers. They are dropped with the window.
pub struct TriggerContext<'a> {
    pub(super) window: Window,
    pub(super) time: i64,
    pub(super) has_ended: bool,
    pub(super) clock: i64,
    pub(super) timers: &'a mut TimerSet,
    pub(super) clock_timers: &'a mut TimerSet,
    pub(super) counters: &'a Counters,
}

impl fmt::Debug for TriggerContext<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TriggerContext").field("window", &self.window).finish_non_exhaustive()
    }
}

impl TriggerContext<'_> {
    /// The window.
    pub fn window(&self) -> Window {
        self.window
    }

    /// The time of the record, timer or window end in hand.
    pub fn timestamp(&self) -> i64 {
        self.time
    }

    /// Whether time has passed the window's end, so that a record in hand is late but allowed.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The clock, in milliseconds since the epoch.
    pub fn clock(&self) -> i64 {
        self.clock
    }

    /// See [`ProcessContext::count`](crate::context::ProcessContext::count).
    pub fn count(&self, name: &'static str, amount: u64) {
        self.counters.add(name, amount);
    }

    /// Sets a timer in the time that the window goes by.
    pub fn set_timer(&mut self, time: i64) {
        self.timers.insert(time);
    }

    /// Sets a timer by the clock.
    pub fn set_clock_timer(&mut self, time: i64) {
        self.clock_timers.insert(time);
    }
}

/// Why a trigger is asked.
#[derive(Debug)]
pub enum Occasion<'a, T> {
    /// See [`Trigger::on_record`].
    Record(&'a T),
    /// See [`Trigger::on_end`].
    End,
    /// See [`Trigger::on_timer`].
    Timer(i64),
}

/// The timers of one window in one kind of time.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct TimerSet(VecDeque<i64>);

impl TimerSet {
    fn insert(&mut self, time: i64) {
        if let Err(index) = self.0.binary_search(&time) {
            self.0.insert(index, time);
        }
    }

    pub(super) fn remove(&mut self, time: i64) -> bool {
        self.0.binary_search(&time).is_ok_and(|index| self.0.remove(index).is_some())
    }

    pub(super) fn first(&self) -> Option<i64> {
        self.0.front().copied()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|time| self.insert(time));
    }
}

/// The state of `every_records`: the records since the last firing. Users cannot name it, so it may change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Seen(pub(super) u64);

/// A trigger's state with its type hidden. One that has been read from a table stays encoded until its trigger asks.
#[allow(missing_debug_implementations, reason = "users never hold one")]
pub struct TriggerState(Box<dyn Hidden>);

struct Encoded(Bytes);

trait Hidden: Any {
    fn encode(&self) -> Result<Bytes, CodecError>;
}

impl<S: Record> Hidden for S {
    fn encode(&self) -> Result<Bytes, CodecError> {
        state_to_bytes(self).map(Bytes)
    }
}

impl Hidden for Encoded {
    fn encode(&self) -> Result<Bytes, CodecError> {
        Ok(self.0.clone())
    }
}

impl TriggerState {
    #[inline]
    fn typed<S: Record>(&mut self) -> Result<&mut S, CodecError> {
        if let Some(Encoded(bytes)) = (&*self.0 as &dyn Any).downcast_ref() {
            self.0 = Box::new(from_bytes::<S>(&bytes.0)?);
        }
        Ok((&mut *self.0 as &mut dyn Any).downcast_mut().expect("a trigger is only ever given its own state"))
    }
}

impl Serialize for TriggerState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.encode().map_err(S::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for TriggerState {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Box::new(Encoded(Bytes::deserialize(deserializer)?))))
    }
}

/// Any [`Trigger`], with the type of its state hidden.
pub trait AnyTrigger<T>: Send + Sync {
    /// The state of a new window.
    fn start(&self) -> TriggerState;
    /// Asks the trigger.
    fn ask(
        &self,
        occasion: Occasion<'_, T>,
        state: &mut TriggerState,
        ctx: &mut TriggerContext<'_>,
    ) -> Result<TriggerAction, CodecError>;
    /// See [`Trigger::merge`].
    fn merge(&self, earlier: &mut TriggerState, later: &mut TriggerState) -> Result<(), CodecError>;
    /// Whether the state is that of a new window.
    fn is_at_start(&self, state: &TriggerState) -> Result<bool, CodecError>;
    /// The state as the trigger's own type.
    fn decode<'s>(&self, state: &'s mut TriggerState) -> Result<&'s dyn Any, CodecError>;
}

impl<T, G: Trigger<T>> AnyTrigger<T> for G {
    fn start(&self) -> TriggerState {
        TriggerState(Box::<G::State>::default())
    }

    fn ask(
        &self,
        occasion: Occasion<'_, T>,
        state: &mut TriggerState,
        ctx: &mut TriggerContext<'_>,
    ) -> Result<TriggerAction, CodecError> {
        let state = state.typed()?;
        Ok(match occasion {
            Occasion::Record(record) => self.on_record(record, state, ctx),
            Occasion::End => self.on_end(state, ctx),
            Occasion::Timer(time) => self.on_timer(time, state, ctx),
        })
    }

    fn merge(&self, earlier: &mut TriggerState, later: &mut TriggerState) -> Result<(), CodecError> {
        Trigger::merge(self, earlier.typed()?, std::mem::take(later.typed()?));
        Ok(())
    }

    fn is_at_start(&self, state: &TriggerState) -> Result<bool, CodecError> {
        // Count windows ask at each firing, so theirs is not encoded.
        match (&*state.0 as &dyn Any).downcast_ref() {
            Some(Seen(seen)) => Ok(*seen == 0),
            None => Ok(state.0.encode()? == G::State::default().encode()?),
        }
    }

    fn decode<'s>(&self, state: &'s mut TriggerState) -> Result<&'s dyn Any, CodecError> {
        Ok(state.typed::<G::State>()?)
    }
}
