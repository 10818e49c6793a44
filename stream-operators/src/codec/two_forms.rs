//! A value that is shown in one form and saved in another.

use serde::{Serialize, Serializer};

/// The name by which the encoder knows a [`TwoForms`]. No Rust type can have it.
pub(super) const TWO_FORMS: &str = "stream-dsl two forms";

/// Serializes as `exact` for checkpoints and other processes, and as `shown` for files and other text.
///
/// The encoder calls itself human-readable everywhere else, as serde's `flatten` and `untagged` need that.
pub struct TwoForms<E, S> {
    /// What `Deserialize` reads.
    pub exact: E,
    /// What people read.
    pub shown: S,
}

impl<E: Serialize, F: Serialize> Serialize for TwoForms<E, F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(TWO_FORMS, &Choice(self))
    }
}

struct Choice<'a, E, F>(&'a TwoForms<E, F>);

impl<E: Serialize, F: Serialize> Serialize for Choice<'_, E, F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return self.0.shown.serialize(serializer);
        }
        // Any other name makes the encoder human-readable again.
        serializer.serialize_newtype_struct("", &self.0.exact)
    }
}
