//! A `watermarks` part was a list of a sentence and a time. Names stood in it as Rust's `{:?}` writes them.

use stream_operators::codec::{CodecError, from_bytes, to_bytes};

use crate::checkpoint::time_key::TimeKey;

pub(super) fn convert(part: &[u8]) -> Result<Vec<u8>, CodecError> {
    let convert = |(sentence, watermark): (String, i64)| (key_in(&sentence).unwrap_or(TimeKey::Input), watermark);
    to_bytes(&Vec::from_iter(from_bytes::<Vec<_>>(part)?.into_iter().map(convert)))
}

fn key_in(sentence: &str) -> Option<TimeKey> {
    if sentence.is_empty() {
        return Some(TimeKey::Own);
    }
    if let Some(rest) = sentence.strip_prefix("the furthest \"split\" of ") {
        return Some(TimeKey::Furthest { source: unquote(rest)?.0 });
    }
    let (split, rest) = unquote(sentence.strip_prefix("the split ")?)?;
    Some(TimeKey::Split { source: unquote(rest.strip_prefix(" of ")?)?.0, split })
}

/// The name in quotes at the start of `text`, and what follows it.
fn unquote(text: &str) -> Option<(String, &str)> {
    let (mut name, mut rest) = (String::new(), text.strip_prefix('"')?.chars());
    loop {
        name.push(match rest.next()? {
            '"' => return Some((name, rest.as_str())),
            '\\' => match rest.next()? {
                '0' => '\0',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'u' => {
                    let digits: String = rest.by_ref().skip(1).take_while(|&it| it != '}').collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                }
                escaped => escaped,
            },
            plain => plain,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_comes_back_from_its_sentence() {
        for name in ["", "plain", "a\" of \"b", "c:\\new\\", "\0\t\r\n'", "é\u{301}\u{7f}\u{200b}}"] {
            let (source, split) = (name.to_owned(), format!("{name}.csv"));
            assert_eq!(key_in(&format!("the split {split:?} of {name:?}")), Some(TimeKey::Split { source, split }));
            let source = name.to_owned();
            assert_eq!(key_in(&format!("the furthest \"split\" of {name:?}")), Some(TimeKey::Furthest { source }));
        }
    }
}
