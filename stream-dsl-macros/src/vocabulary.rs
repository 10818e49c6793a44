//! The names that the macro knows. The list is open: any other name is called as it is written.

/// What a stage or option does to the shape of a job.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Makes a node that gives a plain stream.
    Operator,
    /// An operator that needs a key or a window.
    Aggregation,
    /// An operator that needs a key.
    KeyedOperator,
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
    Iterate,
    WithFeedback,
    CloseWith,
    Pipe,
    Sink,
    NodeOption,
    WindowOption,
    KeyedOption,
}

const NAMES: &[(Role, &[&str])] = &[
    (Role::Operator, &["map", "filter", "filter_map", "flat_map", "flat_map_into", "inspect", "process"]),
    (Role::Operator, &["try_map", "try_map_to", "map_with", "map_async"]),
    (Role::Aggregation, &["sum", "min", "max", "min_by", "max_by", "reduce", "fold"]),
    (Role::KeyedOperator, &["process_with_timers", "process_with"]),
    (Role::WindowFunction, &["count", "aggregate"]),
    (Role::Join, &["join", "co_group", "interval_join"]),
    (Role::Watermarks, &["watermarks"]),
    (Role::KeyBy, &["key_by", "key_by_ref"]),
    (Role::Partitioning, &["forward", "rebalance", "rescale", "shuffle", "broadcast", "global", "partition_custom"]),
    (Role::Union, &["union"]),
    (Role::SideOutput, &["side_output"]),
    (Role::Connect, &["connect", "input", "and_input"]),
    (Role::WithBroadcast, &["with_broadcast"]),
    (Role::Window, &["window", "count_window"]),
    (Role::WindowAll, &["window_all"]),
    (Role::Iterate, &["iterate"]),
    (Role::WithFeedback, &["with_feedback"]),
    (Role::CloseWith, &["close_with"]),
    (Role::Pipe, &["pipe"]),
    (Role::Sink, &["print", "discard", "for_each", "try_for_each", "collect_into", "sink"]),
    (Role::Sink, &["write_text", "write_csv", "write_json_lines"]),
    (Role::NodeOption, &["name", "uid", "uid_hash", "parallelism", "max_parallelism", "buffer_timeout"]),
    (Role::NodeOption, &["slot_sharing_group", "co_location_group", "start_new_chain", "disable_chaining"]),
    (Role::NodeOption, &["resources", "managed_memory"]),
    (Role::WindowOption, &["allowed_lateness", "late_to", "trigger", "evictor", "slide"]),
    (Role::KeyedOption, &["state_ttl"]),
];

/// Flink's names that are more than ours in camel case.
const FLINK_NAMES: &[(&str, &str)] = &[
    ("addSink", "sink"),
    ("apply", "process"),
    ("assignTimestampsAndWatermarks", "watermarks"),
    ("getSideOutput", "side_output"),
    ("groupBy", "key_by"),
    ("setBufferTimeout", "buffer_timeout"),
    ("setMaxParallelism", "max_parallelism"),
    ("setParallelism", "parallelism"),
    ("setUidHash", "uid_hash"),
    ("sideOutputLateData", "late_to"),
    ("sinkTo", "sink"),
    ("timeWindow", "window"),
    ("timeWindowAll", "window_all"),
    ("withFeedbackType", "with_feedback"),
    ("writeAsText", "write_text"),
];

impl Role {
    pub fn is_option(self) -> bool {
        matches!(self, Role::NodeOption | Role::WindowOption | Role::KeyedOption)
    }

    /// Whether the stage makes a node of the graph, which node options need.
    pub fn makes_node(self) -> bool {
        use Role::{Aggregation, Join, KeyedOperator, Operator, Sink, Watermarks, WindowFunction};
        matches!(self, Operator | Aggregation | KeyedOperator | WindowFunction | Join | Watermarks | Sink)
    }
}

fn known_names() -> impl Iterator<Item = (Role, &'static str)> {
    NAMES.iter().flat_map(|(role, names)| names.iter().map(|name| (*role, *name)))
}

pub fn role(name: &str) -> Option<Role> {
    known_names().find(|(_, known)| *known == name).map(|(role, _)| role)
}

/// Whether the argument at `position` of the stage `name` is a stream.
pub fn takes_stream(name: &str, position: usize) -> bool {
    match role(name) {
        Some(Role::Union) => true,
        Some(Role::Join | Role::WithBroadcast | Role::CloseWith) => position == 0,
        Some(Role::Connect) => position == 0 && name != "input",
        _ => false,
    }
}

/// Whether the stage's closure decides the type of a record or a key.
pub fn makes_new_type(name: &str) -> bool {
    match role(name) {
        Some(Role::Operator) => name != "filter" && name != "inspect",
        Some(Role::Aggregation) => name == "fold",
        Some(Role::KeyBy | Role::KeyedOperator | Role::WindowFunction) => true,
        _ => false,
    }
}

pub fn takes_no_arguments(name: &str) -> bool {
    matches!(name, "print" | "discard" | "count" | "iterate" | "start_new_chain" | "disable_chaining")
        || (role(name) == Some(Role::Partitioning) && name != "partition_custom")
}

/// How a stage reaches the field that a path in its first argument names.
#[derive(Clone, Copy, PartialEq)]
pub enum FieldAccess {
    Key,
    Read,
    Update,
    Copy,
}

pub fn field_access(name: &str) -> Option<FieldAccess> {
    match name {
        "key_by" | "key_by_ref" => Some(FieldAccess::Key),
        "min_by" | "max_by" => Some(FieldAccess::Read),
        "sum" | "min" | "max" => Some(FieldAccess::Update),
        "watermarks" => Some(FieldAccess::Copy),
        _ => None,
    }
}

/// A source of the prelude. None of them gives its records a time.
#[derive(Clone, Copy, PartialEq)]
pub struct BuiltInSource {
    pub is_parallel: bool,
}

pub fn built_in_source(function: &str, arguments: usize) -> Option<BuiltInSource> {
    match (function, arguments) {
        ("elements" | "text_lines" | "socket_lines", 1) | ("stdin_lines", 0) => {
            Some(BuiltInSource { is_parallel: false })
        }
        ("sequence" | "text_files" | "csv_files" | "json_lines", 1) => Some(BuiltInSource { is_parallel: true }),
        _ => None,
    }
}

/// The methods of the built-in sources.
pub const SOURCE_SETTINGS: &[&str] = &[
    "allow_gaps",
    "columns",
    "day_first",
    "decimal_comma",
    "decimal_point",
    "delimiter",
    "discover_every",
    "encoding",
    "end_at",
    "follow",
    "from_end",
    "max_depth",
    "max_record_size",
    "month_first",
    "null_words",
    "quoting",
    "raw_text",
    "rejects_to",
    "skip_lines",
    "start_at",
    "time_format",
    "time_zone",
    "watch",
    "with_origin",
];

/// The methods of a file sink's destination.
pub const DESTINATION_SETTINGS: &[&str] = &["overwrite", "roll_at_age", "roll_at_size"];

pub struct Suggestion {
    pub name: &'static str,
    pub role: Role,
    pub is_flink_spelling: bool,
}

/// The known name that `unknown` was probably meant to be.
pub fn suggestion(unknown: &str) -> Option<Suggestion> {
    if role(unknown).is_some() {
        return None;
    }
    let folded = |name: &str| name.replace('_', "").to_lowercase();
    let written = folded(unknown);
    let renamed = FLINK_NAMES.iter().find(|(flink, _)| folded(flink) == written).map(|(_, ours)| *ours);
    let wanted = renamed.map_or(written, folded);
    let is_completion = |name: &str| wanted.len() >= 3 && folded(name).starts_with(&wanted);
    let (distance, role, name) = known_names()
        .map(|(role, name)| (strsim::damerau_levenshtein(&wanted, &folded(name)), role, name))
        .min_by_key(|(distance, _, name)| (!is_completion(name), *distance))?;
    let is_flink_spelling = distance == 0 && unknown.contains(char::is_uppercase);
    (is_completion(name) || distance <= (wanted.len() / 3).clamp(1, 3)).then_some(Suggestion {
        name,
        role,
        is_flink_spelling,
    })
}
