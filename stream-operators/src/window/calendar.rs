use std::fmt;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::Window;
use crate::millis::Millis;

const DAY: i64 = Millis::days(1).get();
const MAX_DAYS: i64 = 100_000;
/// About 6,000 years, which with [`MAX_DAYS`] stays inside the calendar's range of ±9999.
const MAX_TIME: i64 = 2_200_000 * DAY;

/// Tumbling windows of whole days on the wall clock of a time zone.
#[derive(Clone, Debug)]
pub(super) struct Calendar {
    zone: TimeZone,
    name: String,
    size: i64,
    offset: i64,
}

impl Calendar {
    pub(super) fn new(name: &str, size: Millis, slide: Option<Millis>, offset: Millis) -> Result<Self, String> {
        if slide != Some(size) || size.get() % DAY != 0 || size.get() > MAX_DAYS * DAY {
            return Err("`.time_zone` is for tumbling windows of whole days, such as `tumbling(1d)`".to_owned());
        }
        let zone = TimeZone::get(name)
            .map_err(|_| format!("there is no time zone {name:?}; give an IANA name such as \"Europe/Berlin\""))?;
        Ok(Self { zone, name: name.to_owned(), size: size.get(), offset: offset.get() })
    }

    pub(super) fn covers(&self, time: i64) -> bool {
        (-MAX_TIME..MAX_TIME).contains(&time)
    }

    pub(super) fn window_at(&self, time: i64) -> Window {
        let wall = time + 1000 * i64::from(self.zone.to_offset(instant(time)).seconds());
        let mut start = wall - (wall - self.offset).rem_euclid(self.size);
        // Around a change of the clocks, the wall time may point at a neighbour of the right window.
        while self.when_wall_shows(start) > time {
            start -= self.size;
        }
        while self.when_wall_shows(start + self.size) <= time {
            start += self.size;
        }
        Window { start: self.when_wall_shows(start), end: self.when_wall_shows(start + self.size) }
    }

    fn when_wall_shows(&self, wall: i64) -> i64 {
        self.zone.to_timestamp(Offset::UTC.to_datetime(instant(wall))).map_or(wall, Timestamp::as_millisecond)
    }

    pub(super) fn tag(&self) -> String {
        format!("size={0} slide={0} offset={1} zone={2}", self.size, self.offset, self.name)
    }

    /// Writes all but the offset, and returns that.
    pub(super) fn describe(&self, f: &mut fmt::Formatter<'_>) -> Result<i64, fmt::Error> {
        write!(f, "tumbling({}).time_zone({:?})", Millis::new(self.size), self.name)?;
        Ok(self.offset)
    }
}

fn instant(time: i64) -> Timestamp {
    Timestamp::from_millisecond(time).unwrap_or(if time < 0 { Timestamp::MIN } else { Timestamp::MAX })
}
