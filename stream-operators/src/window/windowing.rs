//! The settings of a window stage.

use std::sync::Arc;

use super::evictor::Evictor;
use super::spec::{Shape, WindowLayout};
use super::trigger::AnyTrigger;
use crate::millis::Millis;

/// All that is said about a window before the stage that computes it.
pub struct Windowing<T> {
    /// Which windows there are.
    pub layout: WindowLayout,
    /// How long a window is kept after its end.
    pub lateness: Millis,
    /// How long after a key's last record its empty windows give rows.
    pub fill_gaps: Option<Millis>,
    /// When a window fires, if not at its end.
    pub trigger: Option<Arc<dyn AnyTrigger<T>>>,
    /// Which records are dropped before it fires.
    pub evictor: Option<Arc<dyn Evictor<T>>>,
    /// Whether a window that spans all of time ends with the input. A count window does not.
    pub ends_with_input: bool,
    /// The count and the step, if the trigger and the evictor make a count window that slides.
    pub sliding_count: Option<(usize, usize)>,
}

impl<T> Windowing<T> {
    /// Windows that fire at their end and are then dropped.
    pub fn new(layout: WindowLayout) -> Self {
        Self {
            layout,
            lateness: Millis::new(0),
            fill_gaps: None,
            trigger: None,
            evictor: None,
            ends_with_input: true,
            sliding_count: None,
        }
    }

    /// Whether batch mode can do without sorting, given a function that ignores the order of records.
    pub fn ignores_order(&self) -> bool {
        self.trigger.is_none() && self.evictor.is_none() && !self.layout.shape.is_session()
    }

    /// Whether records that are on time only add to their windows, and set nothing off.
    pub(super) fn can_be_combined(&self) -> bool {
        let has_gaps = matches!(&self.layout.shape, Shape::Grid(grid) if grid.has_gaps());
        let is_plain = self.trigger.is_none() && self.evictor.is_none() && self.fill_gaps.is_none();
        is_plain && self.layout.needs_event_time() && !has_gaps
    }
}

impl<T> Clone for Windowing<T> {
    fn clone(&self) -> Self {
        Self { layout: self.layout.clone(), trigger: self.trigger.clone(), evictor: self.evictor.clone(), ..*self }
    }
}
