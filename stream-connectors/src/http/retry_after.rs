//! The `Retry-After` header, which is a number of seconds or a date.

use std::time::{Duration, SystemTime};

use stream_operators::Millis;
use ureq::http::HeaderMap;
use ureq::http::header::{DATE, RETRY_AFTER};

use crate::timestamp::Timestamp;

/// One wrong header must not put the job to sleep for good.
const LONGEST: Duration = Duration::from_secs(3600);

/// HTTP's own format, and the two old ones that a client must still read.
const FORMATS: [&str; 3] = ["%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"];

/// How long an answer asks to wait, if it says so in a way that can be read.
pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let text = header(RETRY_AFTER)?;
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        return Some(Duration::from_secs_f64(text.parse::<f64>().ok()?.min(LONGEST.as_secs_f64())));
    }
    // By the receiver's clock if it tells the time, since ours may differ.
    let own_clock = || Some(Millis::from(SystemTime::UNIX_EPOCH.elapsed().ok()?).get());
    let now = header(DATE).and_then(date).or_else(own_clock)?;
    Some(Duration::from(Millis::new(date(text)?.saturating_sub(now).max(0))).min(LONGEST))
}

fn date(text: &str) -> Option<i64> {
    FORMATS.iter().find_map(|format| Timestamp::parse_as(format, text).ok()).map(Timestamp::millis)
}
