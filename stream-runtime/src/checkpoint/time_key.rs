//! A `watermarks` stage saves a list of these keys, each with a watermark.

use serde::{Deserialize, Serialize};

/// Whose watermark it is. A source goes by its uid, or else by its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TimeKey {
    /// The stage's.
    Own,
    /// That of some input which is no split. Only format 1 had those, in place of the stage's own.
    Input,
    Split {
        source: String,
        split: String,
    },
    /// The furthest that any split of the source has come.
    Furthest {
        source: String,
    },
}
