//! Calls that the library has no method for. They are left to rustc, with words for it to use.

use proc_macro2::TokenTree;

use super::keys;
use super::stream::StreamKind;
use crate::ast::{Call, Doubt, Head, Receiver};
use crate::tokens::trees;
use crate::vocabulary::{self, DESTINATION_SETTINGS, Role, SINK_SETTINGS, SOURCE_SETTINGS};

/// A stage or option of ours that a stream of this kind lacks, or may lack.
pub(super) fn wrong_order(input: &StreamKind, call: &Call) -> Option<Doubt> {
    let (name, row) = (&call.name, call.row().filter(|row| !row.is_reserved && *input != StreamKind::Sink)?);
    let is_keyed = *input == StreamKind::Keyed;
    let (is_windowed, has_steps) = (*input == StreamKind::Windowed, *input == StreamKind::Pattern { has_limit: false });
    let has_limit = *input == StreamKind::Pattern { has_limit: true };
    let option_of = |stage: &str| (format!("`.{name}` is an option of {stage}"), "move it there".to_owned());
    let (problem, way_out) = match row.role {
        Role::Watermarks | Role::Union if is_keyed => {
            (format!("`{name}` cannot follow `key_by`"), format!("put `{name}` before `key_by`"))
        }
        Role::Aggregation | Role::KeyedOperator | Role::KeepsKey | Role::Join | Role::WindowFunction
            if has_steps || has_limit =>
        {
            return None;
        }
        Role::WindowFunction if is_keyed => {
            (format!("`{name}` needs a window"), "add `window(..)` or `count_window(..)` before it".to_owned())
        }
        Role::WindowFunction if !is_windowed => (
            format!("`{name}` needs a window"),
            "add `key_by(..) |> window(..)` or `window_all(..)` before it".to_owned(),
        ),
        Role::Aggregation if is_windowed => return None,
        Role::KeyedOperator | Role::KeepsKey | Role::Join | Role::PatternStart if is_windowed => {
            (format!("`{name}` cannot follow a window"), "put it straight after `key_by(..)`".to_owned())
        }
        Role::Aggregation | Role::KeyedOperator | Role::KeepsKey | Role::Join | Role::PatternStart if !is_keyed => {
            (format!("`{name}` needs a keyed stream"), keys::way_to_key(input, name))
        }
        Role::PatternStep | Role::Within if !has_steps => (
            format!("`{name}` must follow a step of a pattern"),
            "start with `pattern(..)`, and end with `within(..)`".to_owned(),
        ),
        Role::Matches if !has_limit => {
            (format!("`{name}` needs a pattern"), "add `pattern(..) |> within(..)` before it".to_owned())
        }
        Role::WindowOption if !is_windowed => {
            let stage = if name == "slide" { "count_window" } else { "window" };
            (format!("`.{name}` is an option of `{stage}(..)` only"), format!("put it straight after a `{stage}(..)`"))
        }
        Role::StepOption if !has_steps => option_of("a pattern's step, such as `followed_by(..)`"),
        Role::WithinOption if !has_limit => option_of("a pattern's `within(..)`"),
        _ => return None,
    };
    let is_precaution = matches!(input, StreamKind::Unknown | StreamKind::Foreign);
    Some(Doubt { problem, way_out, receiver: Receiver::Stream, is_precaution })
}

/// A call that gets the brackets of a source or a sink wrong. `earlier` are the calls between `head` and it.
pub(super) fn wrong_brackets(head: &Head, earlier: &[Call], call: &Call) -> Option<Doubt> {
    let name = call.name.to_string();
    let setting = format!(".{name}({})", if call.arguments.is_empty() { "" } else { ".." });
    let destination = if name == "overwrite" { "file" } else { "part_files" };
    let (problem, way_out, receiver) = match (head, earlier.iter().rfind(|call| !call.is_option())) {
        (Head::Source(_), None) if SOURCE_SETTINGS.contains(&name.as_str()) => (
            format!("`{setting}` is a setting of the source, not of its stream"),
            format!("move it inside the parentheses: `source(your_source{setting})`"),
            Receiver::Stream,
        ),
        (_, Some(sink)) if sink.role() == Some(Role::Sink) && DESTINATION_SETTINGS.contains(&name.as_str()) => (
            format!("`{setting}` is a setting of the destination, not of the stage"),
            format!("move it inside the parentheses: `{}({destination}(..){setting})`", sink.name),
            Receiver::Stream,
        ),
        (_, Some(sink)) if sink.name == "sink" && SINK_SETTINGS.contains(&name.as_str()) => (
            format!("`{setting}` is a setting of the sink, not of the stage"),
            format!("move it inside the parentheses: `sink(your_sink{setting})`"),
            Receiver::Stream,
        ),
        (Head::Rust(code), None) if call.role().is_some() && earlier.is_empty() => {
            let Some(TokenTree::Ident(function)) = trees(code).into_iter().next() else { return None };
            (0..=2).find_map(|arguments| vocabulary::built_in_source(&function.to_string(), arguments))?;
            (
                format!("`{function}(..)` is a source, and `{name}` needs a stream"),
                format!("start the pipeline with `source({function}(..))`"),
                Receiver::Source,
            )
        }
        _ => return None,
    };
    Some(Doubt { problem, way_out, receiver, is_precaution: false })
}
