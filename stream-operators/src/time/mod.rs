//! Event time: durations, watermarks and timers.

pub(crate) mod runaway;
pub(crate) mod watermarks;

pub use watermarks::{EventTime, WatermarkStrategy, bounded, timestamps};

pub use crate::millis::{InvalidDuration, Millis};
use crate::operator::{Output, Signal};

/// Raises `watermark` as far as `signal` says. Returns whether the signal speaks of time at all.
pub(crate) fn advance(watermark: &mut i64, signal: &Signal) -> bool {
    match *signal {
        Signal::Watermark(time) => *watermark = time.max(*watermark),
        Signal::End => *watermark = i64::MAX,
        _ => return false,
    }
    true
}

/// Read as milliseconds these fall in early 1970; read as seconds, between 2001 and 2286.
const LOOKS_LIKE_SECONDS: std::ops::Range<i64> = 1_000_000_000..10_000_000_000;

/// Tells the user when a timestamp is probably in the wrong unit.
pub fn warn_if_seconds(time: i64, out: &mut dyn Output) {
    if LOOKS_LIKE_SECONDS.contains(&time) {
        let text = format!(
            "its timestamps, such as {time}, look like seconds, so windows and timers will seem never to fire; \
             event time is in milliseconds, so multiply by 1000"
        );
        out.warn("seconds", text);
    }
}
