//! Text that a spreadsheet takes for a formula, and the apostrophes that guard it.
//!
//! A guard is one apostrophe, or two if there is another further on. So `'-5 degrees' she said` has none.

use super::untyped::starts_as_number;

/// The guard that this text would have. Leading apostrophes do not count, so that a guard can be undone.
#[inline]
fn guard_of_formula(text: &str) -> &'static str {
    let rest = text.trim_start_matches('\'');
    if !rest.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        return "";
    }
    if rest.contains('\'') { "''" } else { "'" }
}

/// What to write before this text.
#[inline]
pub(super) fn guard(text: &str) -> &'static str {
    let guard = guard_of_formula(text);
    let is_number = || starts_as_number(text) && text.parse::<f64>().is_ok();
    let is_quotation = || guard == "''" && text.starts_with('\'') && !text.starts_with(guard);
    if guard.is_empty() || is_number() || is_quotation() { "" } else { guard }
}

pub(super) fn without_guard(text: &str) -> &str {
    text.strip_prefix(guard_of_formula(text)).unwrap_or(text)
}
