//! The names that rotation gives to a log's older files.

use std::path::{Path, PathBuf};

/// A number after `-` or `_` that is shorter tells one log from another, as in `worker-2.log`.
const DIGITS_OF_A_DATE: usize = 6;

pub(super) fn is_of_archive(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "gz" || end == "zst")
}

pub(super) fn without_compression(path: &Path) -> PathBuf {
    if is_of_archive(path) { path.with_extension("") } else { path.to_owned() }
}

/// The logs that this may be an older file of, shortest first: `app.log` for `app.log.1`, `app.log-20240301.gz`,
/// `app.log.old` and `app.1.log`.
pub(super) fn logs_of(path: &Path) -> Vec<PathBuf> {
    let plain = without_compression(path);
    let Some(name) = plain.file_name().and_then(|name| name.to_str()) else { return Vec::new() };
    let mut names: Vec<_> = without_stamps(name).map(str::to_owned).collect();
    if let Some((stem, end)) = name.rsplit_once('.').filter(|(_, end)| end.starts_with(char::is_alphabetic)) {
        names.extend(without_stamps(stem).map(|stem| format!("{stem}.{end}")));
    }
    let mut logs: Vec<_> = names.into_iter().map(|name| path.with_file_name(name)).collect();
    logs.extend(is_of_archive(path).then_some(plain));
    logs
}

fn without_stamps(name: &str) -> impl Iterator<Item = &str> {
    let is_stamp = |mark: &str, rest: &str| {
        let digits = rest.bytes().filter(u8::is_ascii_digit).count();
        let is_number = rest.starts_with(|first: char| first.is_ascii_digit())
            && rest.bytes().all(|byte| byte.is_ascii_digit() || b"._-:TZ".contains(&byte));
        is_number && (mark == "." || digits >= DIGITS_OF_A_DATE) || (mark, rest) == (".", "old")
    };
    let marks =
        name.match_indices(['.', '-', '_']).filter(move |&(at, mark)| at > 0 && is_stamp(mark, &name[at + 1..]));
    marks.map(|(at, _)| &name[..at])
}

/// The name that all files of one log have in common, without a folder.
pub(super) fn family_of(path: &Path) -> PathBuf {
    logs_of(path).first().map_or(path, PathBuf::as_path).file_name().unwrap_or_default().into()
}

/// Orders files of one log that have the same time, oldest first: dates rise, and counters fall.
pub(super) fn age_order(path: &Path, log: &Path) -> i128 {
    let digits =
        |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().matches(char::is_numeric).collect();
    let (all, own): (String, String) = (digits(path), digits(log));
    let stamp = all.strip_prefix(&own).unwrap_or(&all);
    stamp.parse::<i128>().map_or(0, |number| if stamp.len() < DIGITS_OF_A_DATE { -number } else { number })
}
