//! Work on many files, which mostly waits for a disk or a network.

use std::sync::Mutex;
use std::thread;

use stream_operators::log::with_own_subscriber;

use crate::lock;

const THREADS: usize = 8;

/// The results in the order of the items, or the error of the earliest that failed.
pub(crate) fn side_by_side<T: Send, R: Send, E: Send>(
    items: Vec<T>,
    work: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let helpers = items.len().clamp(1, THREADS) - 1;
    let (waiting, done) = (Mutex::new(Some(items.into_iter().enumerate())), Mutex::new(Vec::new()));
    let next = || lock(&waiting).as_mut()?.next();
    let take_turns = || {
        while let Some((index, item)) = next() {
            let result = work(item);
            if result.is_err() {
                *lock(&waiting) = None;
            }
            lock(&done).push((index, result));
        }
    };
    thread::scope(|scope| {
        // If there are no more threads, those that there are do it all.
        (0..helpers).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, with_own_subscriber(take_turns))));
        take_turns();
    });
    let mut done = std::mem::take(&mut *lock(&done));
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
