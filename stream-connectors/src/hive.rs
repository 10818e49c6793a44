//! Folders that are named for a column's value, as Hive, Spark, DuckDB and pyarrow have them: `zone=north`.

use std::fmt::Write;

pub(crate) const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";
/// DuckDB takes this for the same, and other readers for text.
const NULL: &str = "NULL";

/// Readers pass over a folder whose name starts with a dot or an underscore.
pub(crate) fn escape_name(name: &str, out: &mut String) {
    escape(name, name.starts_with(['.', '_']), out);
}

pub(crate) fn escape_value(text: &str, out: &mut String) {
    escape(text, text == NO_VALUE || text.eq_ignore_ascii_case(NULL), out);
}

/// What is left has no meaning in a path, a URL or a glob.
fn escape(text: &str, escapes_first: bool, out: &mut String) {
    for (at, character) in text.char_indices() {
        if (character.is_alphanumeric() || "-_.".contains(character)) && !(escapes_first && at == 0) {
            out.push(character);
        } else {
            character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| _ = write!(out, "%{byte:02X}"));
        }
    }
}

/// The columns that a file's folders stand for, the innermost first. `None` is a missing value.
#[cfg(feature = "parquet")]
pub(crate) fn columns_in(file: &std::path::Path) -> Vec<(String, Option<String>)> {
    let unescape = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let steps = file.iter().rev().skip(1).filter_map(|step| step.to_str()?.split_once('='));
    steps.map(|(name, value)| (unescape(name), (value != NO_VALUE).then(|| unescape(value)))).collect()
}
