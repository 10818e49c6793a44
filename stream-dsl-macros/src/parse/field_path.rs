//! `.price`, `.user.id`, `1` and `(.a, .b)`.

use proc_macro2::{Ident, TokenTree};
use quote::quote_spanned;

use super::arguments::split;
use crate::ast::{Argument, FieldPath};
use crate::errors::Errors;
use crate::tokens::{generated_at, is_punct, joined, parenthesized, trees, unwrapped};
use crate::vocabulary::FieldAccess;

/// Whether `tokens` start with a dot, as no Rust expression does but a range.
pub fn is_dotted(tokens: &[TokenTree]) -> bool {
    match tuple(tokens) {
        Some(inner) => is_dotted(&inner),
        None => is_punct(tokens.first(), '.') && !is_punct(tokens.get(1), '.'),
    }
}

/// Whether `tokens` are meant as a path, in a stage that takes one.
pub fn is_path(tokens: &[TokenTree]) -> bool {
    match tuple(tokens) {
        Some(inner) => split(&inner).first().is_some_and(|first| is_path(&unwrapped(first))),
        None => is_dotted(tokens) || matches!(tokens.first(), Some(TokenTree::Literal(_))),
    }
}

pub fn parse(stage: &Ident, access: FieldAccess, tokens: &[TokenTree], errors: &mut Errors) -> Argument {
    let parsed = match tuple(tokens) {
        None => single(tokens, errors).map(Argument::Field),
        Some(inner) if matches!(access, FieldAccess::Key | FieldAccess::Value) => {
            let paths: Vec<_> = split(&inner).into_iter().map(|path| single(&unwrapped(path), errors)).collect();
            paths.into_iter().collect::<Option<_>>().map(|paths| Argument::Fields(tokens[0].span(), paths))
        }
        Some(_) => {
            let way_out = "name one field; to combine several, use `reduce`";
            errors.report(joined(tokens), format!("`{stage}` takes one field"), way_out);
            None
        }
    };
    parsed.unwrap_or_else(|| Argument::Unreadable(joined(tokens)))
}

fn tuple(tokens: &[TokenTree]) -> Option<Vec<TokenTree>> {
    parenthesized(tokens.first()).filter(|_| tokens.len() == 1).map(|group| trees(&group.stream()))
}

fn single(written: &[TokenTree], errors: &mut Errors) -> Option<FieldPath> {
    let span = written.first().map_or_else(proc_macro2::Span::call_site, TokenTree::span);
    let mut tokens = if is_dotted(written) { Vec::new() } else { trees(&quote_spanned!(generated_at(span)=> .)) };
    tokens.extend(written.iter().flat_map(|token| unwrapped(std::slice::from_ref(token))));
    let is_step = |step: &[TokenTree]| is_punct(step.first(), '.') && step.get(1).is_some_and(is_field);
    // A last dot is handed on: rustc reports it, and an editor completes the field after it.
    let finished = if is_punct(written.last(), '.') { &tokens[..tokens.len() - 1] } else { &tokens };
    if finished.chunks(2).all(is_step) {
        return Some(FieldPath { span, tokens: joined(&tokens) });
    }
    match syn::parse2::<syn::LitStr>(joined(written)) {
        Ok(text) => errors.report(&text, "a field is named without quotes", format!("write `.{}`", text.value())),
        Err(_) => errors.report(
            joined(written),
            "a field path holds only fields, such as `.user.id` or `.0`",
            "for anything more, write a closure: `|record| ..`",
        ),
    }
    None
}

fn is_field(token: &TokenTree) -> bool {
    match token {
        TokenTree::Ident(_) => true,
        // The two steps of `.0.1` arrive as one number.
        TokenTree::Literal(number) => number.to_string().chars().all(|c| c.is_ascii_digit() || c == '.'),
        _ => false,
    }
}
