//! `window(10s)` and `tumbling(10)`, of which rustc would name only the types.

use proc_macro2::Span;
use syn::{Expr, ExprCall, ExprLit, Lit};

use super::graph::{argument, function_name};
use super::stream::StreamKind;
use crate::ast::{Argument, Call};
use crate::errors::Errors;
use crate::tokens::library_alias;
use crate::vocabulary::{Role, Takes};

pub(super) fn check(input: &StreamKind, call: &mut Call, errors: &mut Errors) {
    let Some(row) = call.row() else { return };
    let (takes, wanted, way_out) = match (input, row.role) {
        (StreamKind::Keyed, Role::Join) if row.takes.contains(&Takes::Range) => {
            (Takes::Range, "a range", "put `0s..=` before it")
        }
        (StreamKind::Keyed, Role::Window | Role::Join) | (StreamKind::Plain { .. }, Role::WindowAll) => {
            (Takes::Window, "a kind of window", "put `tumbling(..)` around it")
        }
        (StreamKind::Plain { .. }, Role::Watermarks) => (Takes::Strategy, "a strategy", "put `bounded(..)` around it"),
        _ => return,
    };
    let Some(position) = row.position_of(takes) else { return };
    let Some(Expr::Call(written)) = argument(call, position) else { return };
    if is_duration(&written) {
        let problem = format!("`{}` needs {wanted}, not a bare duration", call.name);
        errors.report(&written, problem, way_out);
    } else if !lacks_unit(&written, errors) {
        return;
    }
    call.arguments[position] = Argument::Unreadable(quote::quote!(#written));
}

/// Whether `written` is what the parser made of a literal such as `10s`.
fn is_duration(written: &ExprCall) -> bool {
    matches!(&*written.func, Expr::Path(function)
        if function.path.segments.first().is_some_and(|first| first.ident == library_alias(Span::call_site())))
}

/// Reports each plain number that `written` gives in place of a duration.
fn lacks_unit(written: &ExprCall, errors: &mut Errors) -> bool {
    if !matches!(function_name(&written.func).as_deref(), Some("tumbling" | "sliding" | "session" | "bounded")) {
        return false;
    }
    let mut is_reported = false;
    for value in &written.args {
        if let Expr::Lit(ExprLit { lit: Lit::Int(number), .. }) = value {
            let way_out =
                format!("write `{}s` for seconds (the units are ms, s, min, h and d)", number.base10_digits());
            errors.report(number, "a duration needs a unit", way_out);
            is_reported = true;
        }
    }
    is_reported
}
