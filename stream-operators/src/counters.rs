//! What `ctx.count` adds to.

use std::cell::RefCell;

/// What one subtask of a stage has counted since its host last asked.
#[derive(Debug, Default)]
pub struct Counters(RefCell<Vec<(&'static str, u64)>>);

impl Counters {
    /// Names are told apart by address, which is quick. One name may thus have two entries.
    #[inline]
    pub(crate) fn add(&self, name: &'static str, amount: u64) {
        let mut counts = self.0.borrow_mut();
        match counts.iter_mut().find(|(known, _)| std::ptr::eq(*known, name)) {
            Some((_, count)) => *count = count.saturating_add(amount),
            None => counts.push((name, amount)),
        }
    }

    /// Hands over each count, and starts again from nothing.
    pub fn drain(&self, mut take: impl FnMut(&'static str, u64)) {
        self.0.borrow_mut().drain(..).for_each(|(name, count)| take(name, count));
    }
}
