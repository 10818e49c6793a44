//! How a source keeps an eye on its files.

use stream_operators::Millis;

/// A file that has not changed for so many milliseconds is taken to be complete, unless it has a followed name.
pub(super) const QUIET_AFTER: i64 = 5000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Watching {
    /// How often to look for new names.
    pub interval: Option<Millis>,
    pub follows: bool,
    pub starts_at_end: bool,
}

impl Watching {
    pub fn goes_on(self) -> bool {
        self.follows || self.interval.is_some()
    }

    pub fn check(self) -> Result<(), String> {
        if let Some(interval) = self.interval.filter(|interval| interval.get() <= 0) {
            return Err(format!("the interval of `watch` must be above zero, and is {interval}"));
        }
        if self.starts_at_end && !self.goes_on() {
            return Err("`.from_end()` would read nothing; add `.follow()` or `.watch(..)`".to_owned());
        }
        Ok(())
    }
}
