//! A format that the user gives, in strftime's codes.

use jiff::civil::{DateTime, date};
use jiff::fmt::strtime::{self, BrokenDownTime};

use super::numbers::Number;
use super::spellings::{NO_SUCH_DATE, WRONG_WEEKDAY, take};
use super::zone::{Label, Written, Zone, utc_clock};

/// Its numbers are as short as numbers get, so what a format makes of it shows how few digits a text may have.
const SAMPLE: DateTime = date(2024, 1, 2).at(3, 4, 5, 0);

/// A format that is known to give a whole date.
#[derive(Clone, Debug)]
pub(super) struct Format {
    pub text: String,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    /// A count since the epoch between two fixed texts. jiff's `%s` knows only seconds.
    Count {
        before: String,
        decimals: u32,
        after: String,
    },
    Calendar(Calendar),
}

#[derive(Clone, Debug)]
struct Calendar {
    /// The format, up to the code for a zone if it has one. jiff reads no abbreviation, and one spelling of an offset.
    start: String,
    after_zone: Option<String>,
    /// The lengths of the long runs of digits. jiff takes fewer, and would read `81109` by `%y%m%d` as in 1981.
    widths: Vec<usize>,
}

impl Format {
    pub fn new(text: &str) -> Result<Self, String> {
        let codes = codes(text);
        let kind = match codes.iter().find(|code| code.letter == 's') {
            Some(seconds) => count(text, seconds.start, &codes),
            None => Calendar::new(text, &codes).map(Kind::Calendar),
        };
        kind.map(|kind| Self { text: text.to_owned(), kind })
            .map_err(|reason| format!("the time format {text:?} cannot be used: {reason}"))
    }

    /// `None` if the text is spelt in another way.
    pub fn read(&self, text: &str, zone: Option<&Zone>) -> Option<Result<i64, String>> {
        match &self.kind {
            Kind::Count { before, decimals, after } => {
                let millis = Number::parse(text.strip_prefix(before)?.strip_suffix(after)?)?.millis(*decimals)?;
                // Milliseconds that are read as seconds land tens of thousands of years ahead.
                (*decimals == 3 || utc_clock(millis).is_some()).then_some(Ok(millis))
            }
            Kind::Calendar(calendar) => {
                // pandas writes `.0` after whole numbers.
                let whole = || text.strip_suffix(".0").filter(|_| Number::parse(text).is_some());
                let (parts, label) = calendar.parts(text).or_else(|| calendar.parts(whole()?))?;
                Some(written(parts, label).map_err(str::to_owned).and_then(|written| written.millis(zone)))
            }
        }
    }
}

/// A `%` with its flags and its letter.
struct Code {
    start: usize,
    end: usize,
    letter: char,
}

fn codes(format: &str) -> Vec<Code> {
    let (mut codes, mut rest) = (Vec::new(), format.char_indices());
    while let Some((start, _)) = rest.find(|(_, mark)| *mark == '%') {
        let letter = rest.find(|(_, mark)| mark.is_ascii_alphabetic() || *mark == '%');
        codes.extend(letter.map(|(at, letter)| Code { start, end: at + 1, letter }));
    }
    codes
}

fn count(format: &str, start: usize, codes: &[Code]) -> Result<Kind, String> {
    let end = codes.last().map_or(start, |code| code.end);
    let (before, after) = (&format[..start], &format[end..]);
    let decimals = match format[start..end].replace('N', "f").as_str() {
        "%s" | "%s%.f" | "%s.%f" | "%s.%3f" | "%s.%6f" | "%s.%9f" | "%s%.3f" | "%s%.6f" | "%s%.9f" => Some(0),
        "%s%3f" => Some(3),
        "%s%6f" => Some(6),
        "%s%9f" => Some(9),
        "%s%f" if format[..end].ends_with('N') => Some(9),
        _ => None,
    };
    let Some(decimals) = decimals.filter(|_| !before.contains('%') && !after.contains('%')) else {
        return Err("a count since the epoch is `%s` for seconds, `%s%3f` for milliseconds, `%s%6f` for microseconds \
            or `%s%9f` for nanoseconds, with no other code; the seconds of a minute are `%S`"
            .to_owned());
    };
    Ok(Kind::Count { before: before.to_owned(), decimals, after: after.to_owned() })
}

impl Calendar {
    fn new(format: &str, codes: &[Code]) -> Result<Self, String> {
        let count = |letters: &str| codes.iter().filter(|code| letters.contains(code.letter)).count();
        if count("mbBhFD") > 1 || count("MTR") > 1 {
            return Err("it has the month or the minute twice; `%m` is the month, and `%M` the minute".to_owned());
        }
        if count("Il") > 0 && count("pP") == 0 {
            return Err("an hour from 1 to 12 needs `%p` for AM or PM; `%H` is the hour from 0 to 23".to_owned());
        }
        if count("Q") > 0 {
            return Err("a zone's name is not read from the text; give it to `.time_zone(..)`".to_owned());
        }
        // Of an offset and an abbreviation, the abbreviation is the one that jiff cannot read.
        let zone = ['Z', 'z'].into_iter().find_map(|letter| codes.iter().find(|code| code.letter == letter));
        let start = zone.map_or(format, |zone| &format[..zone.start]).to_owned();
        let after_zone = zone.map(|zone| format[zone.end..].to_owned());

        let plain = after_zone.as_ref().map_or_else(|| start.clone(), |after| format!("{start}UTC{after}"));
        let mut sample = BrokenDownTime::from(SAMPLE);
        sample.set_offset(Some(jiff::tz::Offset::UTC));
        let sample = sample.to_string(&plain).map_err(|error| error.to_string())?;
        let parts = strtime::parse(&plain, &sample).map_err(|error| error.to_string())?;
        if parts.to_date().is_err() {
            return Err(
                "it needs a year, a month and a day in strftime's codes, as in \"%Y-%m-%d %H:%M:%S\"".to_owned()
            );
        }
        parts.to_time().map_err(|error| error.to_string())?;
        Ok(Self { start, after_zone, widths: digit_runs(&sample).filter(|width| *width >= 4).collect() })
    }

    fn parts<'a>(&self, text: &'a str) -> Option<(BrokenDownTime, Option<Label<'a>>)> {
        let mut runs = digit_runs(text);
        if !self.widths.iter().all(|width| runs.any(|run| run >= *width)) {
            return None;
        }
        let (mut parts, rest) = take(&self.start, text)?;
        let Some(after) = &self.after_zone else { return rest.is_empty().then_some((parts, None)) };
        let length = match rest.strip_prefix(['+', '-']) {
            Some(digits) => 1 + digits.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b':').count(),
            None => rest.bytes().take_while(u8::is_ascii_alphabetic).count(),
        };
        let word = &rest[..length];
        if !after.is_empty() || length < rest.len() {
            parts = strtime::parse([&self.start, word, after].concat(), text).ok()?;
        }
        let label = parts.offset().map(Label::Offset).or_else(|| Label::parse(word))?;
        Some((parts, Some(label)))
    }
}

fn digit_runs(text: &str) -> impl Iterator<Item = usize> {
    text.as_bytes().split(|byte| !byte.is_ascii_digit()).map(<[u8]>::len)
}

fn written(mut parts: BrokenDownTime, label: Option<Label<'_>>) -> Result<Written<'_>, &'static str> {
    let Ok(date) = parts.to_date() else {
        parts.set_weekday(None);
        return Err(if parts.to_date().is_ok() { WRONG_WEEKDAY } else { NO_SUCH_DATE });
    };
    Ok(Written { date, time: parts.hour().and_then(|_| parts.to_time().ok()), label })
}
