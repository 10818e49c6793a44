//! The one spelling that most files have, read without a general parser: `2024-03-01T12:00:00.123Z`.

use std::cell::Cell;

use jiff::civil::{Date, date};

thread_local! {
    /// The last date that was read, and its days since the epoch. Times in a row mostly share it.
    static LAST_DAY: Cell<([u8; 10], i64)> = const { Cell::new((*b"1970-01-01", 0)) };
}

/// The milliseconds since the epoch, and whether the text has an offset. Whatever is unusual or wrong gives `None`.
#[inline]
pub(super) fn read(text: &str) -> Option<(i64, bool)> {
    let (day, [b'T' | b' ', h0, h1, b':', m0, m1, b':', s0, s1, rest @ ..]) = text.as_bytes().split_first_chunk()?
    else {
        return None;
    };
    let seconds = (below(24, *h0, *h1)? * 60 + below(60, *m0, *m1)?) * 60 + below(60, *s0, *s1)?;
    let (millis, rest) = match rest {
        [b'.', fraction @ ..] => {
            let digits = fraction.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let digit = |place: usize| fraction[..digits].get(place).map_or(0, |digit| i64::from(digit - b'0'));
            (1..=9).contains(&digits).then(|| (digit(0) * 100 + digit(1) * 10 + digit(2), &fraction[digits..]))?
        }
        _ => (0, rest),
    };
    let offset = match rest {
        [] | [b'Z'] => 0,
        [sign @ (b'+' | b'-'), h0, h1, b':', m0, m1] => {
            let ahead = (below(24, *h0, *h1)? * 60 + below(60, *m0, *m1)?) * 60;
            if *sign == b'+' { ahead } else { -ahead }
        }
        _ => return None,
    };
    let (last, days) = LAST_DAY.get();
    let days = if last == *day { days } else { days_of(day)? };
    Some(((days * 86_400 + seconds - offset) * 1000 + millis, !rest.is_empty()))
}

/// Two digits as a number.
#[inline]
fn below(limit: i64, tens: u8, ones: u8) -> Option<i64> {
    let (tens, ones) = (i64::from(tens.wrapping_sub(b'0')), i64::from(ones.wrapping_sub(b'0')));
    (ones < 10 && tens * 10 + ones < limit).then_some(tens * 10 + ones)
}

#[inline(never)]
fn days_of(day: &[u8; 10]) -> Option<i64> {
    let [y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = *day else { return None };
    let year = below(100, y0, y1)? * 100 + below(100, y2, y3)?;
    let checked = Date::new(year as i16, below(13, m0, m1)? as i8, below(32, d0, d1)? as i8).ok()?;
    let days = checked.duration_since(date(1970, 1, 1)).as_hours() / 24;
    LAST_DAY.set((*day, days));
    Some(days)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use crate::timestamp::spellings;

    proptest! {
        #![proptest_config(Config { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn it_agrees_with_the_general_parser(
            text in "[0129][09][0-9]{2}-[01][0-3]-[0-3][0189][T ][0-2][0-4]:[056][09]:[056][09](\\.[0-9]{0,9})?(Z|[+-][0-2][0-4]:[036]0)?"
        ) {
            let general = spellings::read(&text, None).ok().and_then(|written| written.millis(None).ok());
            let is_unusual = text.contains(":60") || text.contains("+24") || text.contains("-24:");
            match super::read(&text) {
                Some((millis, _)) => prop_assert_eq!(Some(millis), general),
                None => prop_assert!(general.is_none() || is_unusual),
            }
        }
    }
}
