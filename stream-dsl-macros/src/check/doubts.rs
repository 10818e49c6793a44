//! Calls that the library has no method for. They are left to rustc, with words for it to use.

use proc_macro2::TokenTree;

use super::stream::StreamKind;
use crate::ast::{Call, Doubt, Head, Receiver};
use crate::tokens::trees;
use crate::vocabulary::{self, DESTINATION_SETTINGS, Role, SOURCE_SETTINGS};

/// A stage of ours that a stream of this kind lacks.
pub(super) fn wrong_order(input: &StreamKind, call: &Call) -> Option<Doubt> {
    let name = &call.name;
    let (problem, way_out) = match (input, call.role()?) {
        (StreamKind::Keyed, Role::Watermarks | Role::Union) => {
            (format!("`{name}` cannot follow `key_by`"), format!("put `{name}` before `key_by`"))
        }
        (StreamKind::Keyed, Role::WindowFunction) => {
            (format!("`{name}` needs a window"), "add `window(..)` or `count_window(..)` before it".to_owned())
        }
        (StreamKind::Plain { .. }, Role::WindowFunction) => (
            format!("`{name}` needs a window"),
            "add `key_by(..) |> window(..)` or `window_all(..)` before it".to_owned(),
        ),
        _ => return None,
    };
    Some(Doubt { problem, way_out, receiver: Receiver::Stream })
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
        (Head::Rust(code), None) if call.role().is_some() && earlier.is_empty() => {
            let Some(TokenTree::Ident(function)) = trees(code).into_iter().next() else { return None };
            [0, 1].into_iter().find_map(|arguments| vocabulary::built_in_source(&function.to_string(), arguments))?;
            (
                format!("`{function}(..)` is a source, and `{name}` needs a stream"),
                format!("start the pipeline with `source({function}(..))`"),
                Receiver::Source,
            )
        }
        _ => return None,
    };
    Some(Doubt { problem, way_out, receiver })
}
