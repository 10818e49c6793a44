//! What is known of a stream without its types.

use petgraph::graph::NodeIndex;
use proc_macro2::Ident;

/// What the macro knows about a value between two stages.
#[derive(Clone)]
pub(super) struct Stream {
    pub(super) kind: StreamKind,
    pub(super) node: NodeIndex,
}

#[derive(Clone, PartialEq)]
pub(super) enum StreamKind {
    Plain {
        /// The stage that dropped the key, if there was one.
        key_lost_at: Option<Ident>,
    },
    Keyed,
    Windowed,
    /// A pattern that is yet to get its `matches`.
    Pattern {
        has_limit: bool,
    },
    /// Several inputs that wait for their operator.
    Inputs {
        is_keyed: bool,
        has_table: bool,
    },
    Sink,
    /// One of the above.
    Unknown,
    /// The result of a user's code. It may be a type of theirs, on which our names mean something else.
    Foreign,
}
