//! Words that stand for no value.

/// As databases, R, Python and spreadsheets write them.
const USUAL_WORDS: [&str; 17] = [
    "NULL", "null", "Null", "(null)", "\\N", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "None", "none", "nil", "NaN",
    "nan", "NaT",
];

/// A usual word that a type has failed to read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Unreadable {
    type_name: &'static str,
    word: &'static str,
}

#[derive(Clone, Debug)]
pub(super) enum NullWords {
    /// A usual word is `None` only for a type that cannot read it, and only trying shows which those are.
    Usual(Vec<Unreadable>),
    Stated(Vec<String>),
}

impl Default for NullWords {
    fn default() -> Self {
        Self::Usual(Vec::new())
    }
}

impl NullWords {
    /// Rules out most cells at a glance: a usual word is short, and starts with `n` or a sign.
    #[inline]
    pub fn may_include(&self, text: &str) -> bool {
        matches!(self, Self::Stated(_))
            || text.len() <= 6 && matches!(text.as_bytes(), [b'N' | b'n' | b'(' | b'\\' | b'#' | b'<', ..])
    }

    /// Whether the `Option` that `V` visits is known to take the text for `None`.
    pub fn is_none_for<V>(&self, text: &str) -> bool {
        match self {
            Self::Usual(known) => known.iter().any(|it| it.word == text && it.type_name == std::any::type_name::<V>()),
            Self::Stated(_) => self.is_stated(text),
        }
    }

    #[inline]
    pub fn is_stated(&self, text: &str) -> bool {
        matches!(self, Self::Stated(words) if words.iter().any(|word| word == text))
    }

    pub fn usual(&self, text: &str) -> Option<&'static str> {
        USUAL_WORDS.into_iter().find(|word| *word == text && matches!(self, Self::Usual(_)))
    }

    /// What there is to learn when the `Option` that `V` visits has failed to read the text.
    #[cold]
    pub fn unreadable<V>(&self, text: &str) -> Option<Unreadable> {
        self.usual(text).map(|word| Unreadable { type_name: std::any::type_name::<V>(), word })
    }

    /// Returns whether it is news.
    pub fn learn(&mut self, unreadable: Unreadable) -> bool {
        let Self::Usual(known) = self else { return false };
        let is_news = !known.contains(&unreadable);
        known.extend(is_news.then_some(unreadable));
        is_news
    }
}
