//! The binary form of `numeric`: digits in base 10,000, with the place of the first.

use std::fmt::Write;

use bytes::BufMut;
use stream_operators::BoxError;

use crate::client::Fields;

const NEGATIVE: u16 = 0x4000;
const SPECIAL: [(u16, &str); 3] = [(0xc000, "NaN"), (0xd000, "Infinity"), (0xf000, "-Infinity")];

/// Gives `None` for a text that is no decimal number, or beyond what the type holds.
pub(super) fn write(text: &str, out: &mut Vec<u8>) -> Option<()> {
    // Rust writes `inf` where the server writes `Infinity`.
    let spelling = match text {
        "inf" => "Infinity",
        "-inf" => "-Infinity",
        _ => text,
    };
    if let Some(&(sign, _)) = SPECIAL.iter().find(|(_, name)| *name == spelling) {
        [0, 0, sign, 0].into_iter().for_each(|word| out.put_u16(word));
        return Some(());
    }
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (digits, count) = (whole.bytes().chain(fraction.bytes()), whole.len() + fraction.len());
    if count == 0 || !digits.clone().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let before_point = whole.len() as i64 + i64::from(exponent.parse::<i32>().ok()?);
    let padding = (-before_point).rem_euclid(4) as usize;
    let scale = u16::try_from((count as i64 - before_point).max(0)).ok().filter(|&scale| scale < 0x4000)?;
    let groups = (padding + count).div_ceil(4);
    out.put_u16(groups.try_into().ok()?);
    out.put_i16(((before_point + padding as i64) / 4 - 1).try_into().ok()?);
    out.put_u16(if number.starts_with('-') { NEGATIVE } else { 0 });
    out.put_u16(scale);
    let mut digits = std::iter::repeat_n(b'0', padding).chain(digits);
    for _ in 0..groups {
        out.put_u16((0..4).fold(0, |group, _| group * 10 + u16::from(digits.next().unwrap_or(b'0') - b'0')));
    }
    Some(())
}

pub(super) fn read(mut fields: Fields<'_>) -> Result<String, BoxError> {
    let (count, weight, sign, scale) = (fields.u16()?, fields.u16()?.cast_signed(), fields.u16()?, fields.u16()?);
    if let Some((_, name)) = SPECIAL.iter().find(|(special, _)| *special == sign) {
        return Ok((*name).to_owned());
    }
    let groups = (0..count).map(|_| fields.u16()).collect::<Result<Vec<_>, _>>()?;
    let (weight, mut digits) = (i32::from(weight), String::new());
    for place in (-i32::from(scale.div_ceil(4))..=weight.max(0)).rev() {
        let group = usize::try_from(weight - place).ok().and_then(|index| groups.get(index));
        write!(digits, "{:04}", group.unwrap_or(&0))?;
    }
    let (whole, fraction) = digits.split_at(4 * (weight.max(0) as usize + 1));
    let (sign, point) = (if sign == NEGATIVE { "-" } else { "" }, if scale > 0 { "." } else { "" });
    Ok(format!("{sign}{:0>1}{point}{}", whole.trim_start_matches('0'), &fraction[..scale.into()]))
}
