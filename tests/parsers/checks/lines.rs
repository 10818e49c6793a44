//! `text_files` gives what a plain model gives, however the bytes arrive.

use stream_connectors::text_files;
use stream_operators::Rejected;

use super::case::Case;
use super::reading::{REJECTS, assert_same, file_of, has_signature, in_pieces, read};

const MARK: &str = "\u{feff}";
/// How far from the first CR an LF counts, and how many CRs a line end can have.
const REACH: usize = 64 * 1024;

const TOO_LONG: &str = "longer than";
const NUL: &str = "NUL";
const NOT_UTF_8: &str = "not UTF-8";

pub fn check(input: &[u8]) {
    let mut case = Case::of(input);
    let limit = case.size_limit();
    let Case { mut random, mut bytes } = case;
    if has_signature(&bytes) {
        bytes.splice(..0, *b"text");
    }
    let (records, rejects) = model(&bytes, limit);
    let mut forms = vec![("plain", bytes.clone()), ("in pieces", in_pieces(&bytes, &mut random))];
    // In another encoding, U+FFFD stands for bytes that mean nothing.
    if let Some(text) = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\u{fffd}')) {
        let units = MARK.encode_utf16().chain(text.strip_prefix(MARK).unwrap_or(text).encode_utf16());
        forms.push(("in UTF-16", in_pieces(&Vec::from_iter(units.flat_map(u16::to_le_bytes)), &mut random)));
    }
    for (form, stored) in forms {
        let file = file_of(&stored);
        let source = text_files(file.path()).max_record_size(limit).rejects_to(REJECTS);
        let (readers, is_reopened) = (random.usize(1..4), random.bool());
        let found = read::<String>(&source, readers, is_reopened.then_some(&mut random));
        let what = format!("{form}, limit {limit}, {readers} readers, reopened: {is_reopened}");
        assert_eq!(found.error, None, "{what}");
        assert_same(&found.records, &records, &what);
        assert_same(&Vec::from_iter(found.rejects.iter().map(line_and_cause)), &rejects, &what);
    }
}

fn line_and_cause(reject: &Rejected) -> (usize, &str) {
    let line = reject.place.rsplit(':').nth(1).unwrap().parse().unwrap();
    (line, [TOO_LONG, NUL, NOT_UTF_8].into_iter().find(|cause| reject.reason.contains(cause)).unwrap_or(&reject.reason))
}

/// The records, and the line and the cause of each reject.
fn model(file: &[u8], limit: usize) -> (Vec<String>, Vec<(usize, &'static str)>) {
    let (mut records, mut rejects) = (Vec::new(), Vec::new());
    for (number, line) in (1..).zip(lines(file.strip_prefix(MARK.as_bytes()).unwrap_or(file))) {
        match str::from_utf8(line) {
            _ if line.len() > limit => rejects.push((number, TOO_LONG)),
            _ if line.contains(&0) => rejects.push((number, NUL)),
            Err(_) => rejects.push((number, NOT_UTF_8)),
            Ok(text) => records.push(text.strip_prefix(MARK).unwrap_or(text).to_owned()),
        }
    }
    (records, rejects)
}

fn lines(mut text: &[u8]) -> Vec<&[u8]> {
    let first = |wanted| text.iter().position(|&byte| byte == wanted);
    let return_ends_line = first(b'\r').is_some_and(|at| first(b'\n').is_none_or(|feed| feed >= at + REACH));
    let mut lines = Vec::new();
    while !text.is_empty() {
        let end = text.iter().position(|&byte| byte == b'\n' || byte == b'\r' && return_ends_line);
        let (line, rest) = text.split_at(end.unwrap_or(text.len()));
        let returns = line.iter().rev().take(REACH).take_while(|&&byte| byte == b'\r').count();
        lines.push(&line[..line.len() - returns]);
        text = rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or_default();
    }
    lines
}
