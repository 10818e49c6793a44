//! Splits that change after they were found, as a log does that grows and is rotated.
//!
//! One tracker looks at the input for the whole job. What it sees reaches a split as *news*: a value of the source's
//! position type, which [`Source::amend`](super::Source::amend) or the split's reader merges into the position. A
//! checkpoint keeps only positions, so a tracker must be able to start again from those.

use crate::millis::Millis;
use crate::record::BoxError;

/// Looks at a source's input again and again, off the worker threads. `S` is a split.
pub trait Tracker<S>: Send {
    /// `now` counts milliseconds from any moment.
    fn look(&mut self, now: i64) -> Result<Changes<S>, BoxError>;
}

/// What one look has shown.
#[derive(Debug)]
pub struct Changes<S> {
    /// One with a new name is a new split. Any other is news for the split of its name.
    pub splits: Vec<S>,
    /// When to look again.
    pub next_look_in: Millis,
}

struct Converted<A, B> {
    tracker: Box<dyn Tracker<A>>,
    convert: fn(A) -> Result<B, BoxError>,
}

impl<A, B> Tracker<B> for Converted<A, B> {
    fn look(&mut self, now: i64) -> Result<Changes<B>, BoxError> {
        let Changes { splits, next_look_in } = self.tracker.look(now)?;
        Ok(Changes { splits: splits.into_iter().map(self.convert).collect::<Result<_, _>>()?, next_look_in })
    }
}

pub(super) fn converted<A: 'static, B: 'static>(
    tracker: Box<dyn Tracker<A>>,
    convert: fn(A) -> Result<B, BoxError>,
) -> Box<dyn Tracker<B>> {
    Box::new(Converted { tracker, convert })
}
