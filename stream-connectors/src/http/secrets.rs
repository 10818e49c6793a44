//! Takes the URL and the headers out of text that others wrote, such as an answer that quotes the request.

use std::cmp::Reverse;

use super::settings::Settings;

/// Shorter pieces give nothing away, and would be found in ordinary words.
const SHORTEST: usize = 4;

/// Pieces of the secrets, longest first.
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    pub(super) fn of(settings: &Settings) -> Self {
        let headers = settings.headers.iter().filter(|(name, _)| !name.eq_ignore_ascii_case("content-type"));
        // Some services have the token in the host's name.
        let url = settings.url.split_once("://").map_or(&*settings.url, |(_, rest)| rest);
        let mut pieces = Vec::new();
        for secret in headers.map(|(_, value)| value.as_str()).chain([url]) {
            pieces.extend(secret.split(['/', '?', '&', '=', ':', '@', ' ']));
            // Letters and digits stay the same however the rest is escaped.
            for (index, part) in secret.split('%').enumerate() {
                let part = if index == 0 { part } else { part.get(2..).unwrap_or(part) };
                pieces.extend(part.split(|character: char| !character.is_alphanumeric()));
            }
        }
        pieces.retain(|piece| piece.len() >= SHORTEST);
        pieces.sort_by_key(|piece| Reverse(piece.len()));
        Self(pieces.into_iter().map(str::to_ascii_lowercase).collect())
    }

    pub(super) fn hide_in(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for piece in &self.0 {
            let lower = text.to_ascii_lowercase();
            for (at, _) in lower.rmatch_indices(piece.as_str()) {
                text.replace_range(at..at + piece.len(), "***");
            }
        }
        text
    }
}
