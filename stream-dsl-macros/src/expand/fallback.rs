//! A misspelt or misplaced stage is a slip, unless a trait of the user's has it, and only rustc knows which.
//!
//! So the call gets a method of that name to fall back on, whose bound fails with our suggestion. It takes
//! `&mut self`, which rustc tries after `self` and `&self`: any method of the user's wins.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use crate::ast::{Call, Doubt, Receiver};
use crate::tokens::{generated_at, library_alias};
use crate::vocabulary::{self, Suggestion};

fn doubt(call: &Call) -> Option<Doubt> {
    call.doubt.clone().or_else(|| misspelling(&call.name))
}

fn misspelling(written: &Ident) -> Option<Doubt> {
    let Suggestion { name: meant, role, is_flink_spelling } = vocabulary::suggestion(&written.to_string())?;
    let kind = if role.is_option() { "option" } else { "stage" };
    let problem = if is_flink_spelling {
        format!("`{written}` is Flink's spelling; here the {kind} is `{meant}`")
    } else {
        format!("there is no {kind} `{written}`; did you mean `{meant}`?")
    };
    Some(Doubt { problem, way_out: format!("write `{meant}`"), receiver: Receiver::Stream, is_precaution: false })
}

/// rustc looks up no method after one that failed, so the first error speaks for the next few.
fn notes(later: &[Call]) -> impl Iterator<Item = String> {
    let note = |call: &Call| {
        let Doubt { way_out, .. } = doubt(call).filter(|doubt| !doubt.is_precaution)?;
        Some(format!("check `{}` further on too: unless it is your own, {way_out}", call.name))
    };
    later.iter().filter_map(note).take(3)
}

/// The items to put in scope of `call`, if it looks like a slip. It calls `method`, and `later` follow it.
pub fn items(call: &Call, method: &Ident, arguments: usize, later: &[Call]) -> Option<TokenStream> {
    let written = &call.name;
    let Doubt { problem: message, way_out: label, receiver, .. } = doubt(call)?;
    let notes = notes(later);
    let receiver = match receiver {
        Receiver::Stream => quote!(Piece),
        Receiver::Source => quote!(Source),
    };
    let bound = Ident::new("KnownName", written.span());
    let span = generated_at(written.span());
    let library = library_alias(Span::mixed_site());
    let types: Vec<_> = (0..arguments).map(|position| format_ident!("A{position}")).collect();
    // The fallback has generics of its own, which a turbofish would clash with.
    call.turbofish.is_empty().then(|| {
        quote_spanned! {span=>
            #[diagnostic::on_unimplemented(message = #message, label = #label #(, note = #notes)*)]
            trait KnownName {}
            #[diagnostic::do_not_recommend]
            impl KnownName for () {}
            #[allow(dead_code, non_snake_case)]
            trait UnknownName {
                fn #method<Unknown, #(#types),*>(&mut self, #(_: #types),*) -> Unknown where Self: #bound {
                    ::core::unreachable!()
                }
            }
            impl<S: #library::#receiver> UnknownName for S {}
        }
    })
}
