//! Tokens to statements. Every syntax error is reported and repaired, and parsing goes on.

mod arguments;
mod duration;
mod field_path;
mod measures;
mod pipeline;
mod rust_code;

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::quote;

pub use self::arguments::split;
use crate::ast::{Binding, Head, Pipeline, Product, Statement, Uses};
use crate::errors::Errors;
use crate::tokens::{generics_length, is_punct, is_word, joined, trees, unwrapped, variables};

pub fn body(tokens: TokenStream, product: Product, errors: &mut Errors) -> Vec<Statement> {
    let tokens = trees(&tokens);
    let mut statements = Vec::new();
    for mut rest in tokens.split(|token| is_punct(Some(token), ';')) {
        let mut attributes = attributes(&mut rest, errors);
        if let Some(item) = misplaced_item(rest, errors) {
            statements.push(item);
            continue;
        }
        // More than one round means a missing `;`, which the pipeline has reported.
        while !rest.is_empty() {
            let binding = binding(std::mem::take(&mut attributes), &mut rest, errors);
            let pipeline = pipeline::in_statement(&mut rest, errors);
            statements.push(Statement { binding, pipeline });
        }
    }
    if errors.is_empty() {
        require_result(&statements, product, errors);
    }
    statements
}

fn require_result(statements: &[Statement], product: Product, errors: &mut Errors) {
    match (product, statements.last()) {
        (Product::Job, None) => errors.report_at(
            Span::call_site(),
            "this job is empty",
            "write a pipeline from a source to a sink, such as `source(elements([1, 2, 3])) |> print()`",
        ),
        (Product::Piece, None) => errors.report_at(
            Span::call_site(),
            "this `stream!` is empty",
            "write the pipeline that it evaluates to, such as `source(elements([1, 2, 3]))`",
        ),
        (Product::Piece, Some(Statement { binding: Some(binding), .. })) => errors.report(
            &binding.tokens,
            "`stream!` evaluates to its last pipeline, but this one ends in a `let`",
            "remove the `let`, or add a last line that reads it",
        ),
        _ => {}
    }
}

/// Reports a `const`, `static` or `use`, and keeps it so that the names it defines are found.
fn misplaced_item(tokens: &[TokenTree], errors: &mut Errors) -> Option<Statement> {
    let [TokenTree::Ident(keyword), TokenTree::Ident(_), ..] = tokens else { return None };
    if keyword != "const" && keyword != "static" && keyword != "use" {
        return None;
    }
    errors.report(
        keyword,
        "a job holds only pipelines and their `let`s",
        format!("move this `{keyword}` above the macro"),
    );
    let binding =
        Binding { tokens: quote!(#(#tokens)*; let () =), name: None, shadows: Vec::new(), uses: Uses::default() };
    let pipeline = Pipeline { head: Head::Rust(quote!(())), calls: Vec::new(), cut_short: false };
    Some(Statement { binding: Some(binding), pipeline })
}

/// Takes the attributes that start a statement, and gives those that can be handed on.
fn attributes(rest: &mut &[TokenTree], errors: &mut Errors) -> TokenStream {
    let (mut written, mut is_conditional) = (TokenStream::new(), false);
    while let [hash, TokenTree::Group(contents), after @ ..] = *rest
        && is_punct(Some(hash), '#')
        && contents.delimiter() == Delimiter::Bracket
    {
        is_conditional |= is_word(unwrapped(&trees(&contents.stream())).first(), "cfg");
        written.extend(quote!(#hash #contents));
        *rest = after;
    }
    if is_conditional {
        let way_out = "choose between `stream! { .. }` pieces above the macro";
        errors.report(written, "`cfg` cannot leave out a part of a job", way_out);
    } else if written.is_empty() || is_word(rest.first(), "let") {
        return written;
    } else {
        let way_out = "move it above the macro, or write a comment with `//`";
        errors.report(written, "in a job, only a `let` takes an attribute or a doc comment", way_out);
    }
    TokenStream::new()
}

fn binding(attributes: TokenStream, rest: &mut &[TokenTree], errors: &mut Errors) -> Option<Binding> {
    if !is_word(rest.first(), "let") {
        return None;
    }
    let Some(equals) = equals_sign(rest).filter(|equals| equals + 1 < rest.len()) else {
        errors.report(joined(rest), "this `let` gives its name no stream", "write `let name = pipeline;`");
        let name = rest.get(1).filter(|name| matches!(name, TokenTree::Ident(_))).cloned();
        let (keyword, pattern) = (&rest[0], name.map_or_else(|| quote!(_), TokenStream::from));
        let tokens = quote!(#keyword #pattern =);
        *rest = &[];
        return Some(Binding { tokens, name: None, shadows: Vec::new(), uses: Uses::default() });
    };
    let (written, after) = rest.split_at(equals + 1);
    *rest = after;
    let declaration = &written[1..equals];
    let pattern = declaration.split(|token| is_punct(Some(token), ':')).next().unwrap_or_default();
    let is_path = is_punct(declaration.get(pattern.len() + 1), ':');
    let name = match unwrapped(pattern).as_slice() {
        [TokenTree::Ident(name)] if !is_path => Some(name.clone()),
        [TokenTree::Ident(keyword), TokenTree::Ident(name)] if keyword == "mut" => Some(name.clone()),
        _ => None,
    };
    let pattern = if is_path { declaration } else { pattern };
    let shadows = variables(&joined(pattern)).into_iter().map(|(_, name)| name).collect();
    Some(Binding { tokens: quote!(#attributes #(#written)*), name, shadows, uses: Uses::default() })
}

/// Finds the `=` of a `let`, which is not the one in a type such as `Box<dyn Iterator<Item = u8>>`.
fn equals_sign(tokens: &[TokenTree]) -> Option<usize> {
    let mut index = 0;
    while index < tokens.len() && !is_punct(tokens.get(index), '=') {
        index += if is_punct(tokens.get(index), '<') { generics_length(&tokens[index..]) } else { 1 };
    }
    (index < tokens.len()).then_some(index)
}
