//! What the table can say of a stage or an option.

/// What a stage or option does to the shape of a job.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Makes a node that gives a plain stream.
    Operator,
    /// An operator that needs a key or a window.
    Aggregation,
    /// An operator that needs a key.
    KeyedOperator,
    /// The same, and its result is still keyed.
    KeepsKey,
    /// An operator that needs a window.
    WindowFunction,
    /// An operator on two keyed streams.
    Join,
    Watermarks,
    KeyBy,
    Partitioning,
    Union,
    SideOutput,
    /// Gathers inputs for the operator that follows.
    Connect,
    WithBroadcast,
    Window,
    WindowAll,
    PatternStart,
    PatternStep,
    Within,
    Matches,
    Iterate,
    WithFeedback,
    CloseWith,
    Pipe,
    Sink,
    NodeOption,
    WindowOption,
    KeyedOption,
    StepOption,
    WithinOption,
    /// An option of the stage with this name, and of its twin.
    OptionOf(&'static str),
    LateOption,
}

impl Role {
    pub fn is_option(self) -> bool {
        use Role::{KeyedOption, LateOption, NodeOption, OptionOf, StepOption, WindowOption, WithinOption};
        matches!(self, NodeOption | WindowOption | KeyedOption | StepOption | WithinOption | OptionOf(_) | LateOption)
    }

    /// Whether the stage makes a node of the graph, which node options need.
    pub fn makes_node(self) -> bool {
        use Role::{Aggregation, Join, KeepsKey, KeyedOperator, Matches, Operator, Sink, Watermarks, WindowFunction};
        matches!(
            self,
            Operator | Aggregation | KeyedOperator | KeepsKey | WindowFunction | Join | Matches | Watermarks | Sink
        )
    }
}

/// What an argument is.
#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Rust,
    Stream,
    /// Any number of streams, from here on.
    Streams,
    /// A closure, or a field path that stands for one.
    Field(FieldAccess),
    /// Such as `tumbling(10s)`.
    Window,
    /// Such as `0s..=5s`.
    Range,
    /// Such as `bounded(5s)`.
    Strategy,
    /// All arguments together, such as `count(), mean(.ms)`.
    Measures,
}

/// How the closure that a path stands for reaches its field.
#[derive(Clone, Copy, PartialEq)]
pub enum FieldAccess {
    /// By reference if the stage has a method for that, and otherwise as a `Value`.
    Key,
    /// It gives a clone. This and a key may be a tuple of paths.
    Value,
    Read,
    Update,
    Copy,
}

/// All that the macro knows of one name.
#[derive(Clone, Copy)]
pub struct Row {
    pub name: &'static str,
    pub role: Role,
    pub takes: &'static [Takes],
    /// Its closure decides the type of a record or a key.
    pub makes_new_type: bool,
    /// It goes by event time whatever its arguments are.
    pub is_timed: bool,
    /// Its methods for keys that are made and for keys that are lent.
    pub twins: Option<[&'static str; 2]>,
    /// Every kind of stream has a method of this name. Any other name may be a user's own where ours does not apply.
    pub is_reserved: bool,
}

pub(super) const fn row(name: &'static str, role: Role, takes: &'static [Takes]) -> Row {
    Row { name, role, takes, makes_new_type: false, is_timed: false, twins: None, is_reserved: false }
}

impl Row {
    pub(super) const fn new_type(self) -> Self {
        Self { makes_new_type: true, ..self }
    }

    pub(super) const fn timed(self) -> Self {
        Self { is_timed: true, ..self }
    }

    pub(super) const fn twins(self, by_value: &'static str, by_ref: &'static str) -> Self {
        Self { twins: Some([by_value, by_ref]), ..self }
    }

    pub(super) const fn reserved(self) -> Self {
        Self { is_reserved: true, ..self }
    }

    pub fn takes_at(&self, position: usize) -> Takes {
        match self.takes {
            [Takes::Streams] => Takes::Stream,
            takes => takes.get(position).copied().unwrap_or(Takes::Rust),
        }
    }

    pub fn position_of(&self, wanted: Takes) -> Option<usize> {
        self.takes.iter().position(|takes| *takes == wanted)
    }
}
