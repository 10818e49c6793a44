//! Measures as a chain of calls on a builder, since only a method's own `Fn` bound lets rustc infer a closure's types.

use proc_macro2::{Delimiter, Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use crate::ast::{Call, Measures};
use crate::tokens::{first_span, generated_at, group, library_alias};
use crate::vocabulary::Row;

/// The closure that `summarize` takes. `arguments` expands those of one call.
pub fn closure(measures: &Measures, arguments: &dyn Fn(&Call, Option<&Row>) -> TokenStream) -> TokenStream {
    let place = measures.list.first().map_or_else(Span::call_site, |first| first.calls[0].name.span());
    let builder = Ident::new("measures", generated_at(place));
    let mut chain = quote!(#builder);
    for measure in &measures.list {
        for (position, call) in measure.calls.iter().enumerate() {
            let arguments = arguments(call, (position == 0).then_some(measure.row));
            let (name, arguments) = (&call.name, group(Delimiter::Parenthesis, call.parentheses, arguments));
            // See `Verdict` in `stream_dsl`.
            let library = library_alias(generated_at(name.span()));
            chain = quote_spanned!(name.span()=> #library::Verdict::on(#chain.#name #arguments).__stream_dsl_pass());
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
