//! Times that are written as numbers.

use std::fmt::Write;
use std::ops::Range;

use jiff::civil::DateTime;

pub(crate) const ROUNDED: &str = "a spreadsheet has cut off its last digits; export the column as a plain number";

/// The years 1973 to 2286.
const SECONDS: Range<u64> = 100_000_000..10_000_000_000;

/// The years 2001 to 2286, which nothing else is written like.
const SURE_MILLIS: Range<i64> = 1_000_000_000_000..10_000_000_000_000;

/// The years 1970 to 2099.
const SPREADSHEET_DAYS: Range<i64> = 25_569..73_051;

/// Dates in digits: how people call the spelling, which has a letter for each digit, and its format.
const PACKED: [(&str, &str); 9] = [
    ("yymmdd", "%y%m%d"),
    ("yyyymmdd", "%Y%m%d"),
    ("ddmmyyyy", "%d%m%Y"),
    ("mmddyyyy", "%m%d%Y"),
    ("yyyymmddhh", "%Y%m%d%H"),
    ("yyyymmddhhmm", "%Y%m%d%H%M"),
    ("yymmddhhmmss", "%y%m%d%H%M%S"),
    ("yyyymmddhhmmss", "%Y%m%d%H%M%S"),
    ("yyyymmddhhmmssfff", "%Y%m%d%H%M%S%3f"),
];

/// A number in decimal digits, with or without a sign and a fraction.
pub(super) struct Number<'a> {
    text: &'a str,
    is_negative: bool,
    whole: &'a str,
    fraction: &'a str,
}

impl<'a> Number<'a> {
    #[inline]
    pub fn parse(text: &'a str) -> Option<Self> {
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, rest) = digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count());
        let fraction = if rest.is_empty() { rest } else { rest.strip_prefix('.').filter(|rest| !rest.is_empty())? };
        let is_number = !whole.is_empty() && fraction.bytes().all(|byte| byte.is_ascii_digit());
        is_number.then_some(Self { text, is_negative: text.starts_with('-'), whole, fraction })
    }

    /// The milliseconds, if the number counts units of which a second has ten to the power of `decimals`.
    pub fn millis(&self, decimals: u32) -> Option<i64> {
        let billionths = self.fraction.bytes().chain([b'0'; 9]).take(9);
        let billionths = billionths.fold(0, |sum, digit| sum * 10 + i128::from(digit - b'0'));
        let size = i128::from(self.whole.parse::<u64>().ok()?) * 1_000_000_000 + billionths;
        (if self.is_negative { -size } else { size }).div_euclid(10i128.pow(6 + decimals)).try_into().ok()
    }

    /// What it means where no format is given. In a file, a number that is likely something else is refused.
    #[inline]
    pub fn usual_millis(&self, is_in_file: bool) -> Result<i64, String> {
        if !self.fraction.is_empty() && self.whole.parse().is_ok_and(|seconds| SECONDS.contains(&seconds)) {
            return self.millis(0).ok_or_else(|| self.refusal());
        }
        let trusted = |number: &i64| !is_in_file || !self.has_leading_zero() && is_sure(*number) || self.is_plain();
        self.integer().filter(trusted).ok_or_else(|| self.refusal())
    }

    /// pandas writes `.0` after the whole numbers of a column that has gaps.
    fn integer(&self) -> Option<i64> {
        self.text.strip_suffix(".0").unwrap_or(self.text).parse().ok()
    }

    fn has_leading_zero(&self) -> bool {
        self.whole.len() > 1 && self.whole.starts_with('0')
    }

    fn is_plain(&self) -> bool {
        !self.has_leading_zero()
            && !self.is_spreadsheet_day()
            && self.whole.len() < 15
            && self.others().next().is_none()
    }

    fn is_spreadsheet_day(&self) -> bool {
        !self.is_negative && self.whole.parse::<i64>().is_ok_and(|days| SPREADSHEET_DAYS.contains(&days))
    }

    /// What else the number may be, each with the format that reads it so.
    fn others(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let unit = match self.whole.len() {
            _ if self.has_leading_zero() => None,
            9 | 10 => Some(("seconds since the epoch", "%s")),
            15 | 16 => Some(("microseconds since the epoch", "%s%6f")),
            18 | 19 => Some(("nanoseconds since the epoch", "%s%9f")),
            _ => None,
        };
        // Times of our era have 10 or 12 digits too, so there, and at the end, only a likely year makes a date.
        let is_likely = |name: &str, date: DateTime| {
            let starts_with_year = name.starts_with("yyyy") && !matches!(name.len(), 10 | 12);
            starts_with_year || (1900..2100).contains(&date.year())
        };
        let is_date = move |(name, format): &(&str, &str)| {
            !self.is_negative
                && name.len() == self.whole.len()
                && DateTime::strptime(format, self.whole).is_ok_and(|date| is_likely(name, date))
        };
        unit.into_iter().chain(PACKED.into_iter().filter(is_date))
    }

    #[cold]
    fn refusal(&self) -> String {
        let mut message = format!("{} does not look like milliseconds since the epoch", self.text);
        if self.is_spreadsheet_day() {
            message += "; if it is a spreadsheet's count of days, export the column as dates, \
                or read it into an `i64` or `f64` field and convert that";
        }
        for (meaning, format) in self.others() {
            let _ = write!(message, "; if it is {meaning}, add `.time_format({format:?})` to the file source");
        }
        if self.millis(3).is_some() {
            message += "; if it is milliseconds after all, add `.time_format(\"%s%3f\")`";
        }
        message
    }
}

#[inline]
pub(super) fn is_sure(millis: i64) -> bool {
    SURE_MILLIS.contains(&millis)
}
