//! From what a clock showed to a point in time.

use std::sync::Arc;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, date};
use jiff::fmt::strtime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

/// Times are counted from here on the calendar, as jiff's own timestamps end before the common 9999-12-31.
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// What a clock in UTC shows, if the year has four digits.
pub(crate) fn utc_clock(millis: i64) -> Option<DateTime> {
    EPOCH.checked_add(SignedDuration::from_millis(millis)).ok().filter(|clock| clock.year() >= 0)
}

/// What a text says of its zone.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Label<'a> {
    Offset(Offset),
    Abbreviation(&'a str),
}

impl<'a> Label<'a> {
    pub fn parse(word: &'a str) -> Option<Self> {
        if ["Z", "UTC", "GMT", "UT"].iter().any(|name| word.eq_ignore_ascii_case(name)) {
            return Some(Self::Offset(Offset::UTC));
        }
        if word.starts_with(['+', '-']) {
            let format = if word.len() == 3 || word.contains(':') { "%:::z" } else { "%z" };
            return strtime::parse(format, word).ok()?.offset().map(Self::Offset);
        }
        let is_abbreviation = (3..=5).contains(&word.len())
            && word.starts_with(|first: char| first.is_ascii_uppercase())
            && word.bytes().all(|byte| byte.is_ascii_alphabetic());
        is_abbreviation.then_some(Self::Abbreviation(word))
    }
}

/// A time as a text has it.
pub(super) struct Written<'a> {
    pub date: Date,
    pub time: Option<Time>,
    pub label: Option<Label<'a>>,
}

impl Written<'_> {
    /// Milliseconds since the epoch. `zone` is for a text without an offset, and is UTC if there is none.
    #[inline]
    pub fn millis(&self, zone: Option<&Zone>) -> Result<i64, String> {
        let offset = match (self.label, zone) {
            (Some(Label::Offset(offset)), _) => offset,
            (None, None) => Offset::UTC,
            (None, Some(zone)) => zone.offset_of(self)?,
            (Some(Label::Abbreviation(name)), Some(zone)) => zone.offset_called(name, self.clock())?,
            (Some(Label::Abbreviation(name)), None) => {
                return Err(format!(
                    "an abbreviation such as {name} can stand for several zones; \
                     name the zone on the file source, as in `.time_zone(\"Europe/Berlin\")`"
                ));
            }
        };
        let since = self.clock().duration_since(EPOCH);
        let fraction = since.subsec_nanos().div_euclid(1_000_000);
        Ok((since.as_secs() - i64::from(offset.seconds())) * 1000 + i64::from(fraction))
    }

    fn clock(&self) -> DateTime {
        self.date.to_datetime(self.time.unwrap_or(Time::midnight()))
    }
}

/// The zone that a source was given.
#[derive(Clone, Debug)]
pub(super) struct Zone {
    name: Arc<str>,
    rules: TimeZone,
}

impl Zone {
    pub fn new(name: &str) -> Result<Self, String> {
        let rules = match Label::parse(name) {
            Some(Label::Offset(offset)) => TimeZone::fixed(offset),
            _ if cfg!(feature = "time-zones") => TimeZone::get(name).map_err(|_| {
                format!(
                    "there is no time zone {name:?}; give an IANA name such as \"Europe/Berlin\", \
                     or an offset such as \"+01:00\""
                )
            })?,
            _ => {
                return Err(format!(
                    "`.time_zone({name:?})` needs the feature `time-zones` of stream-dsl; \
                     without it, give \"UTC\" or an offset such as \"+01:00\""
                ));
            }
        };
        Ok(Self { name: name.into(), rules })
    }

    fn offset_of(&self, written: &Written<'_>) -> Result<Offset, String> {
        let (clock, zone) = (written.clock(), &self.name);
        match self.rules.to_ambiguous_timestamp(clock).offset() {
            AmbiguousOffset::Unambiguous { offset } => Ok(offset),
            // A date alone is the start of that day, also where the clocks change at midnight.
            AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } if written.time.is_none() => {
                Ok(before)
            }
            AmbiguousOffset::Gap { .. } => Err(format!(
                "the clocks of {zone} skipped {clock} when they were put forward; is `.time_zone` the file's zone?"
            )),
            AmbiguousOffset::Fold { before, after } => Err(format!(
                "the clocks of {zone} showed {clock} twice, at {before} and at {after}, as they were put back; \
                 only an offset or an abbreviation in the text can tell which is meant"
            )),
        }
    }

    /// The offset that the zone abbreviates as `name` around that time.
    fn offset_called(&self, name: &str, clock: DateTime) -> Result<Offset, String> {
        let offsets = match self.rules.to_ambiguous_timestamp(clock).offset() {
            AmbiguousOffset::Unambiguous { offset } => [offset; 2],
            AmbiguousOffset::Gap { before, after } | AmbiguousOffset::Fold { before, after } => [before, after],
        };
        let [one, other] =
            offsets.map(|offset| self.rules.to_offset_info(offset.to_timestamp(clock).unwrap_or(jiff::Timestamp::MAX)));
        let mut fitting = [&one, &other].into_iter().filter(|side| side.abbreviation().eq_ignore_ascii_case(name));
        let zone = &self.name;
        let Some(found) = fitting.next() else {
            return Err(format!("the time of `.time_zone({zone:?})` is {} then, not {name}", one.abbreviation()));
        };
        if fitting.any(|side| side.offset() != found.offset()) {
            return Err(format!("the clocks of {zone} changed around {clock}, and are {name} before and after"));
        }
        Ok(found.offset())
    }
}
