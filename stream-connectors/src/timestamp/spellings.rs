//! The spellings of a time that are read without a format, as they leave no doubt.
//!
//! A text is a weekday, a date, a time of day and a zone, of which only the date must be there. No text fits two of
//! the [`DATES`], so the order in which they are tried changes nothing but the speed.

use std::cell::Cell;

use jiff::civil::{Time, Weekday};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;

use super::numbers::ROUNDED;
use super::zone::{Label, Written};

const NO_TIME: &str = "this is not a time in a known spelling, such as 2024-03-01T12:00:00Z or epoch milliseconds; \
    give the file source its format, as in `.time_format(\"%d.%m.%Y %H.%M\")`";
pub(super) const NO_SUCH_DATE: &str = "the calendar has no such date";
pub(super) const WRONG_WEEKDAY: &str = "that date is on another day of the week";
const NO_YEAR: &str = "the time has no year, as in syslog's old format; have the log written with RFC 3339 times, \
    or read the text, put the year before it and call `Timestamp::parse_as(\"%Y %b %e %T\", text)`";
const SHORT_YEAR: &str = "a year of two digits leaves the century and the order open; \
    give the file source its format, as in `.time_format(\"%d/%m/%y\")`";
const WHICH_ORDER: &str =
    "the date could have its day or its month first; add `.day_first()` or `.month_first()` to the file source";

/// How to read a date that ends with its year.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// When a spelling of a date applies.
#[derive(Clone, Copy, PartialEq)]
enum When {
    Always,
    Told(DateOrder),
    /// The year comes after the time of day, as `date` and Apache's error log put it.
    YearFollows,
    /// HTTP's old form has a year of two digits, whose century the weekday confirms.
    AfterWeekday,
}

const DATES: &[(&str, When)] = &[
    ("%Y-%m-%d", When::Always),
    ("%Y/%m/%d", When::Always),
    ("%Y.%m.%d", When::Always),
    ("%d/%b/%Y", When::Always),
    ("%d %b %Y", When::Always),
    ("%d %B %Y", When::Always),
    ("%d-%b-%Y", When::Always),
    ("%d-%B-%Y", When::Always),
    ("%d-%b %Y", When::Always),
    ("%d-%B %Y", When::Always),
    ("%d %b-%Y", When::Always),
    ("%d %B-%Y", When::Always),
    ("%b %d, %Y", When::Always),
    ("%B %d, %Y", When::Always),
    ("%b %d %Y", When::Always),
    ("%B %d %Y", When::Always),
    ("%b-%d, %Y", When::Always),
    ("%B-%d, %Y", When::Always),
    ("%b-%d %Y", When::Always),
    ("%B-%d %Y", When::Always),
    ("%d/%m/%Y", When::Told(DateOrder::DayFirst)),
    ("%d.%m.%Y", When::Told(DateOrder::DayFirst)),
    ("%d-%m-%Y", When::Told(DateOrder::DayFirst)),
    ("%m/%d/%Y", When::Told(DateOrder::MonthFirst)),
    ("%m.%d.%Y", When::Told(DateOrder::MonthFirst)),
    ("%m-%d-%Y", When::Told(DateOrder::MonthFirst)),
    ("%b %d", When::YearFollows),
    ("%d %b", When::YearFollows),
    ("%d-%b-%y", When::AfterWeekday),
];

thread_local! {
    /// The index of the date that fitted last. The next text is most likely spelt the same.
    static LAST_FIT: Cell<usize> = const { Cell::new(0) };
}

type Read<'a> = Result<Written<'a>, &'static str>;

#[inline]
pub(super) fn read(text: &str, order: Option<DateOrder>) -> Read<'_> {
    match iso_8601(text) {
        Some(written) => Ok(written),
        None => other_spelling(text, order).unwrap_or_else(|| Err(diagnose(text))),
    }
}

/// RFC 3339, also with a space for the `T` or without an offset, and ISO's basic form.
#[inline]
pub(super) fn iso_8601(text: &str) -> Option<Written<'_>> {
    // jiff also takes an hour alone, which would make 12:00 at an offset of the `12-05` in a file's name.
    let has_shape = match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _, time @ ..] => time.get(3).map_or(time.is_empty(), |mark| *mark == b':'),
        [_, _, _, _, _, _, _, _, b'T' | b't', _, _, b'0'..=b'9', ..] => true,
        _ => false,
    };
    if !has_shape {
        return None;
    }
    let pieces = Pieces::parse(text).ok()?;
    let label = pieces.to_numeric_offset().map(Label::Offset);
    if label.is_none() && pieces.time_zone_annotation().is_some() {
        return None;
    }
    Some(Written { date: pieces.date(), time: pieces.time(), label })
}

fn other_spelling(text: &str, order: Option<DateOrder>) -> Option<Read<'_>> {
    let (weekday, text) = take_weekday(without_trimmings(text));
    let last = LAST_FIT.get();
    (last..DATES.len()).chain(0..last).find_map(|index| {
        let (format, when) = DATES[index];
        let applies = match when {
            When::Always | When::YearFollows => true,
            When::Told(needed) => order == Some(needed),
            When::AfterWeekday => weekday.is_some(),
        };
        if !applies {
            return None;
        }
        fit(format, when, weekday, text).inspect(|_| LAST_FIT.set(index))
    })
}

/// Without a web server's brackets, a mail's comment and the monotonic clock that Go adds.
fn without_trimmings(text: &str) -> &str {
    let text = text.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(text);
    if let Some(open) = text.strip_suffix(')').and_then(|inner| inner.find('(')) {
        // Only after an offset is a comment sure to add nothing.
        let before = text[..open].trim_end();
        let last_word = before.rsplit(' ').next().unwrap_or_default();
        return if matches!(label_of(last_word), Some(Label::Offset(_))) { before } else { text };
    }
    match text.split_once('=') {
        Some((before, seconds)) if seconds.parse::<f64>().is_ok() => before.strip_suffix(" m").unwrap_or(text),
        _ => text,
    }
}

fn take_weekday(text: &str) -> (Option<Weekday>, &str) {
    let found = match text.bytes().take_while(u8::is_ascii_alphabetic).count() {
        3 => take("%a", text),
        6.. => take("%A", text),
        _ => None,
    };
    found.map_or((None, text), |(parts, rest)| (parts.weekday(), rest.strip_prefix(',').unwrap_or(rest).trim_start()))
}

/// `None` if the text is spelt in another way.
fn fit<'a>(format: &str, when: When, weekday: Option<Weekday>, text: &'a str) -> Option<Read<'a>> {
    let (mut parts, rest) = take(format, text)?;
    // jiff's `%Y` takes a sign, and fewer digits too.
    let has_full_year =
        |year: i16| year >= 1000 || year >= 0 && text[..text.len() - rest.len()].contains(&format!("{year:04}"));
    if !parts.year().is_none_or(has_full_year) {
        return None;
    }
    let (time, rest) = match rest.strip_prefix([' ', 'T', 't', ':']) {
        Some(rest) => take_time(rest.trim_start()).map(|(time, rest)| (Some(time), rest))?,
        None if rest.is_empty() => (None, rest),
        None => return None,
    };
    let mut label = None;
    for word in rest.split_ascii_whitespace() {
        if parts.year().is_none() && word.len() == 4 && word.bytes().all(|byte| byte.is_ascii_digit()) {
            parts.set_year(word.parse().ok()).ok()?;
            continue;
        }
        // Go writes an offset and then the zone's abbreviation, which for some zones is the offset again.
        match (label, label_of(word)?) {
            (None, new) => label = Some(new),
            (Some(Label::Offset(_)), Label::Abbreviation(_)) => {}
            (Some(old), new) if old == new => {}
            _ => return None,
        }
    }
    if when == When::YearFollows && parts.year().is_none() {
        return Some(Err(NO_YEAR));
    }
    Some(match parts.to_date() {
        Err(_) => Err(NO_SUCH_DATE),
        Ok(date) if weekday.is_some_and(|weekday| weekday != date.weekday()) => Err(WRONG_WEEKDAY),
        Ok(date) => Ok(Written { date, time, label }),
    })
}

/// Also takes JavaScript's `GMT+0100`.
fn label_of(word: &str) -> Option<Label<'_>> {
    Label::parse(word.strip_prefix("GMT").filter(|offset| offset.len() >= 5).unwrap_or(word))
}

fn take_time(text: &str) -> Option<(Time, &str)> {
    let (mut parts, mut rest) = take("%H:%M:%S", text).or_else(|| take("%H:%M", text))?;
    // jiff takes a single digit too, but `12:3` has more likely lost one.
    if text[..text.len() - rest.len()].split(':').skip(1).any(|part| part.len() != 2) {
        return None;
    }
    if let Some(digits) = rest.strip_prefix(['.', ',']) {
        parts.set_subsec_nanosecond(take("%f", digits)?.0.subsec_nanosecond()).ok()?;
        rest = digits.trim_start_matches(|digit: char| digit.is_ascii_digit());
    }
    let word = rest.trim_start();
    if word.bytes().take_while(u8::is_ascii_alphabetic).count() == 2 && !word.starts_with(['U', 'u']) {
        let (half, after) = take("%p", word)?;
        // 0 and 13 are no hours of a clock with AM and PM.
        parts.hour().filter(|hour| (1..=12).contains(hour))?;
        parts.set_meridiem(half.meridiem());
        rest = after;
    }
    Some((parts.to_time().ok()?, rest))
}

/// What `format` reads at the start of `text`, and the rest.
pub(super) fn take<'a>(format: &str, text: &'a str) -> Option<(BrokenDownTime, &'a str)> {
    let (parts, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
    Some((parts, text.get(length..)?))
}

/// Why no spelling fits.
#[cold]
fn diagnose(text: &str) -> &'static str {
    if text.contains("E+") && text.parse::<f64>().is_ok() {
        return ROUNDED;
    }
    let fits = |text| {
        [DateOrder::DayFirst, DateOrder::MonthFirst]
            .map(|order| matches!(other_spelling(text, Some(order)), Some(Ok(_))))
    };
    match fits(text) {
        [true, true] => return WHICH_ORDER,
        [true, false] => return "the date has its day first; add `.day_first()` to the file source",
        [false, true] => return "the date has its month first; add `.month_first()` to the file source",
        [false, false] => {}
    }
    let date = text.split([' ', 'T']).next().unwrap_or_default();
    let digits = |part: &str| if part.bytes().all(|byte| byte.is_ascii_digit()) { part.len() } else { 0 };
    match date.split(['-', '/', '.']).map(digits).take(4).collect::<Vec<_>>()[..] {
        [1..=2, 1..=2, 2] => SHORT_YEAR,
        [4, 1..=2, 1..=2] | [1..=2, 1..=2, 4] if fits(date) == [false; 2] => NO_SUCH_DATE,
        _ => NO_TIME,
    }
}
