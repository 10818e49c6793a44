use std::any::Any;
use std::fmt;

use super::Window;
use crate::codec::{Bytes, CodecError, Encoder, from_bytes};
use crate::counters::Counters;
use crate::record::Record;
use crate::time::agenda::TimerSet;

/// Decides when a window fires. It replaces the usual firing at the window's end.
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
pub enum Occasion<'a, T> {
    /// See [`Trigger::on_record`].
    Record(&'a T),
    /// See [`Trigger::on_end`].
    End,
    /// See [`Trigger::on_timer`].
    Timer(i64),
}

/// Any [`Trigger`], with the type of its state hidden.
pub trait AnyTrigger<T>: Send + Sync {
    /// The state of a new window.
    fn start(&self) -> Box<dyn Any>;
    /// Asks the trigger.
    fn ask(&self, occasion: Occasion<'_, T>, state: &mut dyn Any, ctx: &mut TriggerContext<'_>) -> TriggerAction;
    /// See [`Trigger::merge`].
    fn merge(&self, earlier: &mut dyn Any, later: Box<dyn Any>);
    /// Encodes a state.
    fn save(&self, state: &dyn Any) -> Result<Bytes, CodecError>;
    /// Decodes a state.
    fn load(&self, bytes: &Bytes) -> Result<Box<dyn Any>, CodecError>;
}

const OWN_STATE: &str = "a trigger is only ever given the state that it made";

impl<T, G: Trigger<T>> AnyTrigger<T> for G {
    fn start(&self) -> Box<dyn Any> {
        Box::<G::State>::default()
    }

    fn ask(&self, occasion: Occasion<'_, T>, state: &mut dyn Any, ctx: &mut TriggerContext<'_>) -> TriggerAction {
        let state = state.downcast_mut().expect(OWN_STATE);
        match occasion {
            Occasion::Record(record) => self.on_record(record, state, ctx),
            Occasion::End => self.on_end(state, ctx),
            Occasion::Timer(time) => self.on_timer(time, state, ctx),
        }
    }

    fn merge(&self, earlier: &mut dyn Any, later: Box<dyn Any>) {
        Trigger::merge(self, earlier.downcast_mut().expect(OWN_STATE), *later.downcast().expect(OWN_STATE));
    }

    fn save(&self, state: &dyn Any) -> Result<Bytes, CodecError> {
        let mut saved = Encoder::default();
        saved.write_state::<G::State>(state.downcast_ref::<G::State>().expect(OWN_STATE))?;
        Ok(Bytes(saved.into_bytes()))
    }

    fn load(&self, bytes: &Bytes) -> Result<Box<dyn Any>, CodecError> {
        Ok(Box::new(from_bytes::<G::State>(&bytes.0)?))
    }
}
