//! Text that a spreadsheet takes for a formula.

/// Whether a spreadsheet would run this text. Leading apostrophes do not count, so that a guard can be undone.
pub(super) fn is_formula(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r'])
}
