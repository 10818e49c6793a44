//! Statements to builder calls.
//!
//! Each stage becomes a `let` whose method call keeps the user's own name and parentheses. That is what makes a type
//! error underline the stage, and `#[track_caller]` give its line.

mod copies;
mod fallback;
mod field_paths;
mod flat_map;
mod measures;

use std::collections::{BTreeSet, HashMap, HashSet};

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};

use self::copies::cloned;
use self::field_paths::{accessor, lends_keys, note_field_paths};
use crate::ast::{Argument, Binding, Call, Head, Pipeline, Product, Receiver, Recovery, Statement, Uses};
use crate::errors::{Errors, untyped};
use crate::tokens::{generated_at, group, is_punct, library_alias, variables};
use crate::vocabulary::Row;

pub fn body(library: Option<TokenTree>, statements: &[Statement], product: Product, errors: Errors) -> TokenStream {
    let alias = library_alias(Span::mixed_site());
    let mut expander = Expander::default();
    let mut code = errors.into_statements();
    let mut sinks = Vec::new();
    let mut result = None;
    for (position, Statement { binding, pipeline }) in statements.iter().enumerate() {
        let value = expander.pipeline(pipeline);
        let span = generated_at(pipeline.end_span());
        if let Some(binding) = binding {
            let declaration = &binding.tokens;
            code.extend(quote!(#declaration #value;));
            expander.bind(binding, pipeline);
        } else if product == Product::Piece && position + 1 == statements.len() {
            result = Some(value);
        } else {
            let sink = Ident::new(&format!("sink_{position}"), span);
            code.extend(quote_spanned!(span=> let #sink = #alias::ending(#value);));
            sinks.push(sink);
        }
    }
    let made = Ident::new("made", Span::mixed_site());
    let (start, add) = match product {
        Product::Job => (quote!(#alias::Job::new()), quote!(#alias::Job::add)),
        Product::Piece => (result.unwrap_or_else(|| untyped().into_token_stream()), quote!(#alias::attach)),
    };
    quote!({
        use #library::__private::{self as #alias, FlatRows as _, SinkStages as _, Sound as _, Unsound as _, Unjudged as _};
        #code
        let #made = #start;
        #(let #made = #add(#made, #sinks);)*
        #made
    })
}

#[derive(Default)]
struct Expander {
    /// The `let` names in scope that are known to be streams and are used more than once.
    shared: HashMap<String, Ident>,
    /// Those that one pipeline reads and nothing else. They are moved, since a user's own type may not be `Clone`.
    read_once: HashSet<String>,
}

impl Expander {
    fn bind(&mut self, binding: &Binding, value: &Pipeline) {
        for hidden in binding.shadows.iter().map(Ident::to_string) {
            self.shared.remove(&hidden);
            self.read_once.remove(&hidden);
        }
        let Some(name) = binding.name.as_ref().filter(|name| *name != "_") else { return };
        let Uses { reads, mentions } = binding.uses;
        if (reads, mentions) == (1, 0) {
            self.read_once.insert(name.to_string());
        } else if reads + mentions > 1 && value.has_stages() {
            self.shared.insert(name.to_string(), name.clone());
        }
    }

    fn pipeline(&self, pipeline: &Pipeline) -> TokenStream {
        let head = self.head(&pipeline.head);
        if !pipeline.has_stages() && !pipeline.cut_short {
            return head;
        }
        let mut stream = stream_variable(pipeline.head.span());
        let mut code = quote!(let #stream = #head;);
        if matches!(pipeline.head, Head::Source(_)) {
            code.extend(stop_follow_up_errors(&stream));
        }
        for (position, call) in pipeline.calls.iter().enumerate() {
            stream = stream_variable(call.name.span());
            let value = self.call(&stream, call, &pipeline.calls[position + 1..]);
            code.extend(quote!(let #stream = #value;));
            code.extend(note_field_paths(&stream, call));
            if call.row().is_some_and(|row| row.makes_new_type) {
                code.extend(stop_follow_up_errors(&stream));
            }
        }
        let result = if pipeline.cut_short { untyped() } else { stream };
        group(Delimiter::Brace, pipeline.end_span(), quote!(#code #result)).into_token_stream()
    }

    fn head(&self, head: &Head) -> TokenStream {
        match head {
            Head::Source(call) if call.recovery == Recovery::NotNeeded => {
                let (library, Call { name, turbofish, .. }) = (library_alias(call.name.span()), call);
                let arguments = group(Delimiter::Parenthesis, call.parentheses, self.arguments(call));
                quote_spanned!(name.span()=> #library::#name #turbofish #arguments)
            }
            Head::Source(call) => self.call(&untyped(), call, &[]),
            Head::Name(name) if self.read_once.contains(&name.to_string()) => name.to_token_stream(),
            Head::Name(name) => cloned(name),
            Head::Rust(code) => self.with_own_streams([code], self.with_copies(code)),
            Head::Missing => untyped().into_token_stream(),
        }
    }

    fn call(&self, stream: &Ident, call: &Call, later: &[Call]) -> TokenStream {
        let (method, arguments) = self.method_and_arguments(call);
        let span = call.name.span();
        let (method, turbofish) = (method.map_or(call.name.clone(), |name| Ident::new(name, span)), &call.turbofish);
        let arguments = group(Delimiter::Parenthesis, call.parentheses, arguments);
        let invocation = quote_spanned!(span=> .#method #turbofish #arguments);
        // An error about the receiver would underline the whole job if its span were a generated one.
        let (receiver, untyped) = (quote_spanned!(span=> ({ #stream })), untyped());
        let count = if is_our_union(call) { 1 } else { call.arguments.len() };
        let code = match call.recovery {
            Recovery::NotNeeded => match fallback::items(call, &method, count, later) {
                Some(fallback) => quote!({ #fallback #receiver #invocation }),
                None => quote!(#receiver #invocation),
            },
            Recovery::Bypass => quote!({ #untyped #invocation; #stream }),
            Recovery::Untyped => quote!(#untyped #invocation),
        };
        let library = library_alias(Span::mixed_site());
        let code = if is_our_union(call) {
            quote_spanned!(generated_at(span)=> { let inputs = #library::Union::with(&#stream); #code })
        } else {
            code
        };
        let rust_arguments = call.arguments.iter().filter_map(|argument| match argument {
            Argument::Rust(code) => Some(code),
            _ => None,
        });
        self.with_own_streams(rust_arguments, code)
    }

    /// The builder's method, where it is not the one that the stage names, and its arguments.
    fn method_and_arguments(&self, call: &Call) -> (Option<&'static str>, TokenStream) {
        match (call.name.to_string().as_str(), call.arguments.as_slice()) {
            _ if let Some(twins) = call.row().and_then(|row| row.twins) => {
                (Some(twins[usize::from(lends_keys(call))]), self.arguments(call))
            }
            ("flat_map", [Argument::Rust(code)])
                if call.turbofish.is_empty()
                    && let Some(closure) = flat_map::emitting(code) =>
            {
                (Some("flat_map_into"), closure)
            }
            _ if is_our_union(call) => {
                let inputs = call.arguments.iter().map(|argument| self.union_input(argument));
                (None, quote_spanned!(generated_at(call.parentheses)=> inputs #(.and(#inputs))*))
            }
            _ => (None, self.arguments(call)),
        }
    }

    fn arguments(&self, call: &Call) -> TokenStream {
        self.arguments_as(call, call.row())
    }

    fn arguments_as(&self, call: &Call, row: Option<&Row>) -> TokenStream {
        let arguments = call.arguments.iter().enumerate().map(|(position, argument)| {
            accessor(call, row.map(|row| row.takes_at(position)), argument).unwrap_or_else(|| self.argument(argument))
        });
        quote!(#(#arguments),*)
    }

    fn argument(&self, argument: &Argument) -> TokenStream {
        match argument {
            Argument::Rust(code) => self.with_copies(code),
            Argument::Stream(pipeline) => self.pipeline(pipeline),
            Argument::Closure { header, body } => {
                let body = self.pipeline(body);
                quote!(#header #body)
            }
            Argument::Measures(list) => measures::closure(list, &|call, row| self.arguments_as(call, row)),
            Argument::Field(_) | Argument::Fields(..) | Argument::Unreadable(_) => untyped().into_token_stream(),
        }
    }

    /// Every name in a list given to `union` is a stream, even one from outside the macro.
    fn union_input(&self, argument: &Argument) -> TokenStream {
        match argument {
            Argument::Stream(Pipeline { head: Head::Rust(code), calls, cut_short: false }) if calls.is_empty() => {
                let listed = copies::listed_names(code);
                let is_stream = |name: &Ident| listed.contains(name) || self.shared.contains_key(&name.to_string());
                self.with_own_streams([code], copies::in_code(code, &is_stream))
            }
            _ => self.argument(argument),
        }
    }

    fn with_copies(&self, code: &TokenStream) -> TokenStream {
        copies::in_code(code, &|name| self.shared.contains_key(&name.to_string()))
    }

    /// Gives `code` its own copy of each `let` stream that `users_code` may move, so that the name can be read again.
    fn with_own_streams<'a>(
        &self,
        users_code: impl IntoIterator<Item = &'a TokenStream>,
        code: TokenStream,
    ) -> TokenStream {
        let moved: BTreeSet<&Ident> = (users_code.into_iter().flat_map(variables))
            .filter(|(before, _)| !is_punct(before.as_ref(), '&'))
            .filter_map(|(_, name)| self.shared.get(&name.to_string()))
            .collect();
        if moved.is_empty() {
            return code;
        }
        let copies = moved.iter().map(|name| quote!(let #name = #name.clone(); let _ = &#name;));
        quote!({ #(#copies)* #code })
    }
}

/// A type that is no record or key would be reported again by every later stage. See `Verdict` in `stream_dsl`.
fn stop_follow_up_errors(stream: &Ident) -> TokenStream {
    let library = library_alias(stream.span());
    quote_spanned!(stream.span()=> let #stream = #library::Verdict::on(#stream).__stream_dsl_pass();)
}

fn stream_variable(place: Span) -> Ident {
    Ident::new("stream", generated_at(place))
}

/// On a keyed stream, `union` is a mistake or a user's own stage, and gets its arguments as they are.
fn is_our_union(call: &Call) -> bool {
    call.name == "union" && call.doubt.as_ref().is_none_or(|doubt| doubt.receiver == Receiver::Source)
}
