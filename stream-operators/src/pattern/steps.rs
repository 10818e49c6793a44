//! A pattern with the types of its members hidden.

use std::fmt;
use std::sync::Arc;

use super::members::Taken;
use crate::millis::Millis;

/// How a step follows the one before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Contiguity {
    /// It is the first step.
    Start,
    /// It takes the very next record.
    Next,
    /// It takes the first record that fits.
    FollowedBy,
    /// It takes each record that fits, as a match of its own.
    FollowedByAny,
    /// The very next record must not fit.
    NotNext,
    /// No record may fit until the next step has taken one.
    NotFollowedBy,
}

impl Contiguity {
    /// The name of its stage.
    pub fn spelling(self) -> &'static str {
        match self {
            Self::Start => "pattern",
            Self::Next => "next",
            Self::FollowedBy => "followed_by",
            Self::FollowedByAny => "followed_by_any",
            Self::NotNext => "not_next",
            Self::NotFollowedBy => "not_followed_by",
        }
    }

    /// Whether the step takes no records.
    pub fn is_negative(self) -> bool {
        matches!(self, Self::NotNext | Self::NotFollowedBy)
    }
}

type Given<T> = dyn Fn(&Taken<'_, T>, &T) -> bool + Send + Sync;

/// One step of a pattern.
#[derive(Clone)]
pub struct Step<T> {
    /// How it follows the step before.
    pub contiguity: Contiguity,
    /// The condition on a record alone.
    pub fits: Arc<dyn Fn(&T) -> bool + Send + Sync>,
    /// The conditions that also see the records so far.
    pub given: Vec<Arc<Given<T>>>,
    /// How many records it takes at least. It is 0 if the step is optional.
    pub least: u32,
    /// How many at most.
    pub most: u32,
    /// Whether no other record may come between those.
    pub is_consecutive: bool,
}

/// Which matches are left out after one has been found.
#[derive(Clone, Copy, PartialEq)]
pub enum Skip {
    /// None.
    Nothing,
    /// Those with the same first record.
    ToNext,
    /// Those that start at or before its last record.
    PastMatch,
}

/// A whole pattern.
#[derive(Clone)]
pub struct Pattern<T> {
    /// The first takes at least one record.
    pub steps: Vec<Step<T>>,
    /// All records of a match come less than this after its first.
    pub within: Millis,
    /// See [`Skip`].
    pub skip: Skip,
    /// The side output for attempts that run out of time.
    pub timeouts_to: Option<&'static str>,
}

/// The steps as the user wrote them. It is part of the kind of saved state, so it never changes.
impl<T> fmt::Display for Pattern<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for step in &self.steps {
            let separator = if step.contiguity == Contiguity::Start { "" } else { ", " };
            write!(f, "{separator}{}", step.contiguity.spelling())?;
            match (step.least, step.most) {
                (1, 1) => {}
                (0, 1) => f.write_str(".optional()")?,
                (least, u32::MAX) => write!(f, ".times({least}..)")?,
                (least, most) if least == most => write!(f, ".times({least})")?,
                (least, most) => write!(f, ".times({least}..={most})")?,
            }
            f.write_str(if step.is_consecutive { ".consecutive()" } else { "" })?;
        }
        f.write_str(match self.skip {
            Skip::Nothing => "",
            Skip::ToNext => ", skip_to_next",
            Skip::PastMatch => ", skip_past_match",
        })
    }
}
