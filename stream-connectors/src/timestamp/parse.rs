//! Reads the spellings of a time that leave no doubt.

use std::ops::RangeInclusive;

use super::calendar::{DAY, day_of};

const NO_TIME: &str = "this is not a time; write 2024-03-01T12:00:00Z, 2024-03-01 12:00:00 or epoch milliseconds";
const NO_SUCH_DATE: &str = "the calendar has no such date";
const SHORT_YEAR: &str = "a year of two digits leaves the century and the order open; write all four";
const WHICH_ORDER: &str =
    "the date could have its day or its month first; add `.day_first()` or `.month_first()` to the file source";

/// How to read a date that ends with its year.
#[derive(Clone, Copy, Debug)]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

pub(crate) const ROUNDED: &str = "a spreadsheet has cut off its last digits; export the column as a plain number";
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// What else a whole number is likely to mean. A `Timestamp` is never written as a number in these ranges.
pub(super) fn other_meaning(number: i64) -> Option<&'static str> {
    let is_date = |digits: i64| day_of(digits / 10_000, digits / 100 % 100, digits % 100).is_some();
    let is_time = |digits: i64| digits / 10_000 < 24 && digits / 100 % 100 < 60 && digits % 100 <= 60;
    match number {
        // The years 1970 to 2099.
        25_569..=73_050 => Some("a spreadsheet's count of days"),
        10_000_000..=99_999_999 if is_date(number) => Some("a date written as yyyymmdd"),
        // The years 1973 to 2286.
        100_000_000..=9_999_999_999 => Some("seconds since the epoch"),
        10_000_000_000_000..=99_999_999_999_999 if is_date(number / 1_000_000) && is_time(number % 1_000_000) => {
            Some("a time written as yyyymmddhhmmss")
        }
        _ => None,
    }
}

pub(super) fn whole_number(text: &str) -> Option<i64> {
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

/// A date with or without a time, in milliseconds since the epoch.
pub(super) fn parse(text: &str, order: Option<DateOrder>) -> Result<i64, &'static str> {
    let mut rest = Rest(text.as_bytes());
    let no_date = || if text.contains("E+") && text.parse::<f64>().is_ok() { ROUNDED } else { NO_TIME };
    let date = rest.date_in_numbers().or_else(|| {
        rest = Rest(text.as_bytes());
        rest.date_with_month_name()
    });
    let [(first, first_digits), (second, _), (third, third_digits)] = date.ok_or_else(no_date)?;
    let day = match (first_digits, third_digits, order) {
        (4, ..=2, _) => day_of(first, second, third),
        (..=2, 4, Some(DateOrder::DayFirst)) => day_of(third, second, first),
        (..=2, 4, Some(DateOrder::MonthFirst)) => day_of(third, first, second),
        (..=2, 4, None) => {
            return Err(match (day_of(third, second, first), day_of(third, first, second)) {
                (Some(_), Some(_)) => WHICH_ORDER,
                (Some(_), None) => "the date has its day first; add `.day_first()` to the file source",
                (None, Some(_)) => "the date has its month first; add `.month_first()` to the file source",
                (None, None) => NO_SUCH_DATE,
            });
        }
        (..=2, 2, _) => return Err(SHORT_YEAR),
        _ => return Err(NO_TIME),
    };
    let time = if rest.0.is_empty() { Some(0) } else { rest.time_in_utc() };
    Ok(day.ok_or(NO_SUCH_DATE)? * DAY + time.filter(|_| rest.0.is_empty()).ok_or(NO_TIME)?)
}

struct Rest<'a>(&'a [u8]);

impl Rest<'_> {
    /// Three numbers, each with its count of digits.
    fn date_in_numbers(&mut self) -> Option<[(i64, usize); 3]> {
        let first = self.digits(1..=4)?;
        let separator = self.one_of(b"-/.")?;
        let second = self.digits(1..=2)?;
        self.one_of(&[separator])?;
        Some([first, second, self.digits(1..=4)?])
    }

    /// `1 Mar 2024`, `01-Mar-2024` or `March 1, 2024`, with the year put first.
    fn date_with_month_name(&mut self) -> Option<[(i64, usize); 3]> {
        let day_first = self.digits(1..=2);
        self.one_of(b" -");
        let (month, _) = (1..).zip(MONTHS).find(|(_, name)| self.word(name) || self.word(&name[..3]))?;
        self.one_of(b" -")?;
        let day = day_first.or_else(|| self.digits(1..=2).filter(|_| self.word(", ") || self.word(" ")))?;
        Some([self.digits(4..=4)?, (month, 2), day])
    }

    fn time_in_utc(&mut self) -> Option<i64> {
        self.one_of(b"Tt ")?;
        let mut hour = self.number(1..=2, 23)?;
        self.one_of(b":")?;
        let minute = self.number(2..=2, 59)?;
        let mut millis = 0;
        if self.one_of(b":").is_some() {
            // Epoch time has no leap second, so one counts as the second before it.
            millis = self.number(2..=2, 60)?.min(59) * 1000;
            if self.one_of(b".,").is_some() {
                let (fraction, digits) = self.digits(1..=15)?;
                millis += fraction * 1000 / 10i64.pow(digits as u32);
            }
        }
        self.one_of(b" ");
        if let Some(half) = [("am", 0), ("pm", 12)].into_iter().find_map(|(word, half)| self.word(word).then_some(half))
        {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + half)?;
            self.one_of(b" ");
        }
        Some((hour * 60 + minute - self.offset_minutes()?) * 60_000 + millis)
    }

    fn offset_minutes(&mut self) -> Option<i64> {
        if self.0.is_empty() || ["z", "utc", "gmt"].into_iter().any(|word| self.word(word)) {
            return Some(0);
        }
        let sign = if self.one_of(b"+-")? == b'-' { -1 } else { 1 };
        let hours = self.number(2..=2, 23)?;
        let minutes = if self.one_of(b":").is_none() && self.0.is_empty() { 0 } else { self.number(2..=2, 59)? };
        Some(sign * (hours * 60 + minutes))
    }

    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| bytes.iter().any(|byte| byte == *first))?;
        self.0 = rest;
        Some(*first)
    }

    fn word(&mut self, word: &str) -> bool {
        let found =
            self.0.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word.as_bytes()));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    fn number(&mut self, digits: RangeInclusive<usize>, most: i64) -> Option<i64> {
        self.digits(digits).map(|(number, _)| number).filter(|number| *number <= most)
    }

    fn digits(&mut self, allowed: RangeInclusive<usize>) -> Option<(i64, usize)> {
        let count = self.0.iter().take(*allowed.end()).take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, rest) = self.0.split_at(count);
        self.0 = rest;
        allowed
            .contains(&count)
            .then(|| (digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')), count))
    }
}
