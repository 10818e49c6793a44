//! The clock: the system's, or one that is set by hand.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use stream_operators::Millis;

pub(crate) trait Clock: Send + Sync {
    /// Milliseconds since the epoch. It may be set back.
    fn now(&self) -> i64;

    /// The time since the clock was made, which never goes back.
    fn uptime(&self) -> Duration;

    /// The same in milliseconds.
    fn ticks(&self) -> i64 {
        Millis::from(self.uptime()).get()
    }

    /// Today's date, which tells a record from the far future even where a test has started the clock in 1970.
    fn today(&self) -> i64 {
        self.now()
    }
}

pub(crate) struct SystemClock(Instant);

impl SystemClock {
    pub(crate) fn new() -> Self {
        Self(Instant::now())
    }
}

impl Clock for SystemClock {
    fn now(&self) -> i64 {
        Millis::from(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()).get()
    }

    fn uptime(&self) -> Duration {
        self.0.elapsed()
    }
}

/// Starts at 0.
pub(crate) struct ManualClock {
    now: AtomicI64,
    made_on: i64,
}

impl ManualClock {
    pub(crate) fn new() -> Self {
        Self { now: AtomicI64::new(0), made_on: SystemClock::new().now() }
    }

    pub(crate) fn advance(&self, by: Millis) {
        self.now.store(self.now() + by.max(Millis::new(0)), Relaxed);
    }
}

impl Clock for ManualClock {
    fn now(&self) -> i64 {
        self.now.load(Relaxed)
    }

    fn uptime(&self) -> Duration {
        Millis::new(self.now()).into()
    }

    fn today(&self) -> i64 {
        self.now().max(self.made_on)
    }
}
