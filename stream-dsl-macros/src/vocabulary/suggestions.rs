//! The name that a misspelt stage was meant to be.

use super::row::Role;
use super::table::ROWS;

/// Flink's names that are more than ours in camel case.
const FLINK_NAMES: &[(&str, &str)] = &[
    ("addSink", "sink"),
    ("apply", "process"),
    ("assignTimestampsAndWatermarks", "watermarks"),
    ("getSideOutput", "side_output"),
    ("groupBy", "key_by"),
    ("setBufferTimeout", "buffer_timeout"),
    ("setMaxParallelism", "max_parallelism"),
    ("setParallelism", "parallelism"),
    ("setUidHash", "uid_hash"),
    ("sideOutputLateData", "late_to"),
    ("sinkTo", "sink"),
    ("timeWindow", "window"),
    ("timeWindowAll", "window_all"),
    ("withFeedbackType", "with_feedback"),
    ("writeAsText", "write_text"),
];

pub struct Suggestion {
    pub name: &'static str,
    pub role: Role,
    pub is_flink_spelling: bool,
}

/// The known name that `unknown` was probably meant to be.
pub fn suggestion(unknown: &str) -> Option<Suggestion> {
    if ROWS.iter().any(|row| row.name == unknown) {
        return None;
    }
    let folded = |name: &str| name.replace('_', "").to_lowercase();
    let written = folded(unknown);
    let renamed = FLINK_NAMES.iter().find(|(flink, _)| folded(flink) == written).map(|(_, ours)| *ours);
    let wanted = renamed.map_or(written, folded);
    let is_completion = |name: &str| wanted.len() >= 3 && folded(name).starts_with(&wanted);
    let (distance, role, name) = (ROWS.iter())
        .map(|row| (strsim::damerau_levenshtein(&wanted, &folded(row.name)), row.role, row.name))
        .min_by_key(|(distance, _, name)| (*distance > 1, !is_completion(name), *distance))?;
    let is_flink_spelling = distance == 0 && unknown.contains(char::is_uppercase);
    (is_completion(name) || distance <= (wanted.len() / 3).clamp(1, 3)).then_some(Suggestion {
        name,
        role,
        is_flink_spelling,
    })
}
