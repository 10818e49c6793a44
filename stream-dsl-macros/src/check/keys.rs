//! Stages that need a `key_by` above them.

use proc_macro2::Ident;

use super::stream::{Stream, StreamKind};
use crate::ast::{Argument, Call};
use crate::errors::Errors;
use crate::vocabulary::Role;

/// Reports it if `call` needs a key that its input, or the `other` stream in its arguments, is known to lack.
pub(super) fn is_missing(
    input: &StreamKind,
    role: Role,
    call: &Call,
    other: Option<&Stream>,
    errors: &mut Errors,
) -> bool {
    let name = &call.name;
    let parameters = closure_parameters(call).filter(|_| name == "process");
    let problem = format!("`{name}` needs a keyed stream");
    let with_state = "`process` with a `state` parameter needs a keyed stream";
    let add_key = way_to_key(input, name);
    match (input, role) {
        (StreamKind::Plain { .. }, Role::Window) if name == "window" => {
            errors.report(name, problem, format!("{add_key}, or use `window_all`"));
        }
        (
            StreamKind::Plain { .. },
            Role::Aggregation | Role::KeyedOperator | Role::Join | Role::Window | Role::KeyedOption,
        ) => errors.report(name, problem, add_key),
        (StreamKind::Plain { .. }, _) if parameters == Some(3) => {
            errors.report(name, with_state, format!("{add_key}, or write `|record, ctx|`"));
        }
        (StreamKind::Inputs { is_keyed: false, has_table: false }, _) if parameters == Some(3) => {
            errors.report(name, with_state, "add `key_by(..)` to every input, or write `|record, ctx|`");
        }
        (StreamKind::Inputs { is_keyed: false, has_table: true }, _) if parameters == Some(4) => {
            errors.report(
                name,
                with_state,
                "add `key_by(..)` before `with_broadcast`, or write `|record, table, ctx|`",
            );
        }
        (StreamKind::Keyed | StreamKind::Inputs { is_keyed: true, .. }, Role::Join | Role::Connect) => {
            let (Some(Stream { kind: StreamKind::Plain { .. }, .. }), Some(Argument::Stream(written))) =
                (other, call.arguments.first())
            else {
                return false;
            };
            let problem = format!("`{name}` on a keyed stream needs this one keyed too");
            errors.report_at(written.end_span(), problem, "add `|> key_by(..)` to it");
        }
        _ => return false,
    }
    true
}

pub(super) fn way_to_key(input: &StreamKind, name: &Ident) -> String {
    match input {
        StreamKind::Plain { key_lost_at: Some(stage) } => {
            format!("`{stage}` drops the key, so add `key_by(..)` again before `{name}`")
        }
        _ => format!("add `key_by(..)` before `{name}`"),
    }
}

fn closure_parameters(call: &Call) -> Option<usize> {
    let [Argument::Rust(code)] = call.arguments.as_slice() else { return None };
    syn::parse2::<syn::ExprClosure>(code.clone()).ok().map(|closure| closure.inputs.len())
}
