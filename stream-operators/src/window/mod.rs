//! Windows: which records belong together, when they fire, and what they give.

#[cfg(feature = "time-zones")]
mod calendar;
mod evictor;
pub mod functions;
mod grid;
mod late;
mod overlap;
mod panes;
mod slices;
mod spec;
mod timeline;
mod trigger;
mod triggers;

use std::sync::Arc;

pub use evictor::{Evictor, KeepLast, KeepRecent, keep_last, keep_recent};
pub use functions::{Aggregate, WindowContext};
pub use late::LateRecords;
use serde::{Deserialize, Serialize};
pub use spec::{Layout, WindowSpec, session, sliding, tumbling};
pub use trigger::{AnyTrigger, Trigger, TriggerAction, TriggerContext};
pub use triggers::{EndOfWindow, EveryRecords, Purging, end_of_window, every_records, purging};

use self::functions::{Buffered, Merging, WindowFunction};
use crate::keyed::Keying;
use crate::operator::OperatorFactory;
use crate::record::{Key, Record};
use crate::time::Millis;

/// The counter of records that a window held for a count which was never reached.
pub const LEFTOVER_RECORDS: &str = "records left over in windows";

/// A stretch of time, from `start` up to but without `end`, in milliseconds since the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Window {
    /// The first millisecond.
    pub start: i64,
    /// The first millisecond after it.
    pub end: i64,
}

impl Window {
    /// The one window of a key that count windows use.
    pub(crate) const GLOBAL: Self = Self { start: i64::MIN, end: i64::MAX };

    /// The timestamp of the window's results.
    pub(crate) fn last(self) -> i64 {
        if self == Self::GLOBAL { i64::MAX } else { self.end - 1 }
    }
}

/// What one window of one key came to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Windowed<K, V> {
    /// The key; `()` after `window_all`.
    pub key: K,
    /// The window's first millisecond.
    pub start: i64,
    /// The first millisecond after the window.
    pub end: i64,
    /// The count, fold or aggregate.
    pub value: V,
}

/// All that is said about a window before the stage that computes it.
pub struct Windowing<T> {
    /// Which windows there are.
    pub layout: Layout,
    /// How long a window is kept after its end.
    pub lateness: Millis,
    /// The side output for late records.
    pub late_to: Option<&'static str>,
    /// When a window fires, if not at its end.
    pub trigger: Option<Arc<dyn AnyTrigger<T>>>,
    /// Which records are dropped before it fires.
    pub evictor: Option<Arc<dyn Evictor<T>>>,
}

impl<T> Windowing<T> {
    /// Windows that fire at their end and are then dropped.
    pub fn new(layout: Layout) -> Self {
        Self { layout, lateness: Millis::new(0), late_to: None, trigger: None, evictor: None }
    }

    /// Whether batch mode can do without sorting, given a function that ignores the order of records.
    pub fn ignores_order(&self) -> bool {
        self.trigger.is_none() && self.evictor.is_none() && !self.layout.shape.is_session()
    }
}

impl<T> Clone for Windowing<T> {
    fn clone(&self) -> Self {
        Self { layout: self.layout.clone(), trigger: self.trigger.clone(), evictor: self.evictor.clone(), ..*self }
    }
}

/// The cheapest operator that computes `function` over these windows. `name` says what it computes.
pub fn window<K: Key, T: Record, F: WindowFunction<K, T>>(
    keying: Keying<K, T>,
    windowing: Windowing<T>,
    name: &str,
    function: F,
) -> OperatorFactory {
    let layout = windowing.layout.clone();
    let (form, factory) = match &layout.shape {
        shape if windowing.evictor.is_some() || (shape.is_session() && F::MERGING == Merging::Never) => {
            let buffered = Buffered { function, evictor: windowing.evictor.clone() };
            ("records", panes::panes(keying, windowing, buffered))
        }
        spec::Shape::Grid(grid)
            if windowing.trigger.is_none() && (!grid.overlaps() || F::MERGING == Merging::Freely) =>
        {
            ("slices", slices::slices(keying.selector, windowing, grid.clone(), function))
        }
        _ => ("panes", panes::panes(keying, windowing, function)),
    };
    factory.with_state(format!("{name} of {layout}, as {form}"))
}
