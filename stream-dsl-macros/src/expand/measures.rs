//! Measures as a chain of calls on a builder, since only a method's own `Fn` bound lets rustc infer a closure's types.

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};

use super::field_paths::text;
use crate::ast::{Argument, Call, Measure, Measures};
use crate::tokens::{first_span, generated_at, group, is_punct, joined, library_alias, trees, variables};
use crate::vocabulary::Row;

/// A shared set has a bit for each of its measures, in the `Marks` of `stream-operators`.
const MOST_SHARING: usize = 8;

/// The value of a `count_distinct` with at most one `.only`, if the same text is sure to mean the same value.
fn shareable_value(measure: &Measure) -> Option<String> {
    if measure.row.name != "count_distinct" || measure.calls.len() > 2 {
        return None;
    }
    match measure.calls[0].arguments.first()? {
        path @ (Argument::Field(_) | Argument::Fields(..)) => Some(text(path)),
        // A renamed field is written as a closure for one run, which must find the state as it was.
        Argument::Rust(closure) if names_only_its_record(closure) => Some(closure.to_string()),
        _ => None,
    }
}

/// As `|it| it.user.clone()` does.
fn names_only_its_record(closure: &TokenStream) -> bool {
    let tokens = trees(closure);
    let [open, TokenTree::Ident(record), close, body @ ..] = &tokens[..] else { return false };
    is_punct(Some(open), '|')
        && is_punct(Some(close), '|')
        && variables(&joined(body)).iter().all(|(_, name)| name == record)
}

fn can_share_set(first: &Measure, second: &Measure) -> bool {
    shareable_value(first).is_some_and(|value| Some(value) == shareable_value(second))
}

/// The closure that `summarize` takes. `arguments` expands those of one call.
pub fn closure(measures: &Measures, arguments: &dyn Fn(&Call, Option<&Row>) -> TokenStream) -> TokenStream {
    let place = measures.list.first().map_or_else(Span::call_site, |first| first.calls[0].name.span());
    let builder = Ident::new("measures", generated_at(place));
    let mut chain = quote!(#builder);
    let mut add = |method: &str, call: &Call, arguments: TokenStream| {
        let span = call.name.span();
        let (method, arguments) =
            (Ident::new(method, span), group(Delimiter::Parenthesis, call.parentheses, arguments));
        // See `Verdict` in `stream_dsl`.
        let library = library_alias(generated_at(span));
        chain = quote_spanned!(span=> #library::Verdict::on(#chain.#method #arguments).__stream_dsl_pass());
    };
    for run in measures.list.chunk_by(can_share_set).flat_map(|run| run.chunks(MOST_SHARING)) {
        let Measure { row, calls, .. } = &run[0];
        if run.len() == 1 {
            for (position, call) in calls.iter().enumerate() {
                add(&call.name.to_string(), call, arguments(call, (position == 0).then_some(row)));
            }
            continue;
        }
        add("shared_set", &calls[0], arguments(&calls[0], Some(row)));
        for (position, Measure { calls, .. }) in run.iter().enumerate() {
            let name = if position == 0 { "count_distinct" } else { "count_distinct again" };
            let (call, name, keep) = match calls.get(1) {
                Some(only) => (only, format!("{name}.only"), arguments(only, None)),
                None => (&calls[0], name.to_owned(), quote!(|_| true)),
            };
            add("count_shared", call, quote!(#name, #keep));
        }
    }
    if let Some((record, braces)) = &measures.record {
        let (mut results, mut fields) = (Vec::new(), TokenStream::new());
        for (position, measure) in measures.list.iter().enumerate() {
            let span = generated_at(measure.calls[0].name.span());
            let (result, library) = (Ident::new(&format!("result_{position}"), span), library_alias(span));
            let field = &measure.field;
            fields.extend(quote_spanned!(span=> #field: #library::Fills::fill(#result),));
            results.push(result);
        }
        let results = if let [only] = &results[..] { quote!(#only) } else { quote!((#(#results),*)) };
        let fields = group(Delimiter::Brace, *braces, fields);
        chain.extend(quote_spanned!(generated_at(first_span(record))=> .build(|#results| #record #fields)));
    }
    quote_spanned!(generated_at(place)=> |#builder| #chain)
}
