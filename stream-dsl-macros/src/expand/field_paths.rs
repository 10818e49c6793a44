//! Field paths as closures, and as text for checkpoints.

use proc_macro2::{Ident, TokenStream};
use quote::quote_spanned;

use crate::ast::{Argument, Call, FieldPath, Recovery};
use crate::tokens::{generated_at, library_alias};
use crate::vocabulary::{FieldAccess, Row, Takes};

/// The arguments that are a closure or a path.
fn fields<'a>(call: &'a Call, row: &'a Row) -> impl Iterator<Item = &'a Argument> {
    let is_field = |(position, _): &(usize, _)| matches!(row.takes_at(*position), Takes::Field(_));
    call.arguments.iter().enumerate().filter(is_field).map(|(_, argument)| argument)
}

/// Whether a stage with two methods is to call the one for keys that are lent.
pub fn lends_keys(call: &Call) -> bool {
    let Some(row) = call.row() else { return true };
    match row.twins {
        Some([_, by_ref]) if call.name == by_ref => !fields(call, row).any(|key| matches!(key, Argument::Fields(..))),
        _ => !call.arguments.is_empty() && fields(call, row).all(|key| matches!(key, Argument::Field(_))),
    }
}

/// The closure that `argument` stands for, if it is a path or a tuple of them.
pub fn accessor(call: &Call, takes: Option<Takes>, argument: &Argument) -> Option<TokenStream> {
    let cloned = |FieldPath { span, tokens }: &FieldPath| quote_spanned!(generated_at(*span)=> ::core::clone::Clone::clone(&record #tokens));
    let (span, value) = match argument {
        Argument::Field(path @ FieldPath { span, tokens }) => {
            let span = generated_at(*span);
            let value = match takes {
                Some(Takes::Field(FieldAccess::Update)) => quote_spanned!(span=> &mut record #tokens),
                Some(Takes::Field(FieldAccess::Copy)) => quote_spanned!(span=> record #tokens),
                Some(Takes::Field(FieldAccess::Value)) => cloned(path),
                Some(Takes::Field(FieldAccess::Key)) if !lends_keys(call) => cloned(path),
                _ => quote_spanned!(span=> &record #tokens),
            };
            (span, value)
        }
        Argument::Fields(span, paths) => {
            let (span, values) = (generated_at(*span), paths.iter().map(cloned));
            (span, quote_spanned!(span=> (#(#values,)*)))
        }
        _ => return None,
    };
    Some(quote_spanned!(span=> |record| #value))
}

/// Checkpoints keep a stage's paths, so that state is not restored under another key or field. Several are joined by
/// `; `, and `_` stands for a closure among them.
pub fn note_field_paths(stream: &Ident, call: &Call) -> Option<TokenStream> {
    let row = call.row().filter(|_| call.recovery == Recovery::NotNeeded)?;
    let texts: Vec<_> = match call.arguments.as_slice() {
        [Argument::Measures(measures)] => {
            measures.list.iter().flat_map(|measure| fields(&measure.calls[0], measure.row)).map(text).collect()
        }
        _ => fields(call, row).map(text).collect(),
    };
    let (library, paths) = (library_alias(stream.span()), texts.join("; "));
    let note =
        quote_spanned!(stream.span()=> let #stream = #library::Verdict::on(#stream).__stream_dsl_with_path(#paths););
    texts.iter().any(|text| text != "_").then_some(note)
}

pub fn text(argument: &Argument) -> String {
    let text = |path: &FieldPath| path.tokens.to_string().replace(char::is_whitespace, "");
    match argument {
        Argument::Field(path) => text(path),
        Argument::Fields(_, paths) => format!("({})", Vec::from_iter(paths.iter().map(text)).join(", ")),
        _ => "_".to_owned(),
    }
}
