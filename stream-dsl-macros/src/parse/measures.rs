//! The arguments of `summarize`: `count(), mean(.ms).only(..)` or `Stats { hits: count() }`.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};

use super::arguments::split;
use super::field_path::is_dotted;
use crate::ast::{Argument, Call, Measure, Measures, Recovery};
use crate::errors::Errors;
use crate::tokens::{is_punct, is_word, joined, parenthesized, trees, unwrapped};
use crate::vocabulary::{MEASURES, Row};

/// Parses the arguments of a call, given its row if it has one.
type Read<'a> = &'a dyn Fn(&Ident, Option<&'static Row>, &[TokenTree], &mut Errors) -> Vec<Argument>;

/// What SQL and data frames call our measures.
const OTHER_NAMES: &[(&str, &str)] = &[
    ("avg", "mean(..)"),
    ("average", "mean(..)"),
    ("median", "quantile(.., 0.5)"),
    ("percentile", "quantile(.., 0.95)"),
    ("distinct", "count_distinct(..)"),
    ("n_unique", "count_distinct(..)"),
    ("count_if", "count().only(..)"),
    ("len", "count()"),
];

fn row_of(name: &Ident) -> Option<&'static Row> {
    MEASURES.iter().find(|row| name == row.name)
}

/// The name and the braces of `Stats { .. }`.
fn record(tokens: &[TokenTree]) -> Option<(&[TokenTree], &Group)> {
    let [path @ .., TokenTree::Group(fields)] = tokens else { return None };
    let is_path = matches!(path.last(), Some(TokenTree::Ident(_))) || is_punct(path.last(), '>');
    let is_closure = is_punct(path.first(), '|') || is_word(path.first(), "move");
    (is_path && !is_closure && fields.delimiter() == Delimiter::Brace && split(tokens).len() == 1)
        .then_some((path, fields))
}

/// The field and the value of `hits: count()`.
fn field(tokens: &[TokenTree]) -> Option<(&Ident, &[TokenTree])> {
    let [TokenTree::Ident(field), colon, value @ ..] = tokens else { return None };
    is_punct(Some(colon), ':').then_some((field, value))
}

/// Whether these are meant as measures. Anything else, such as a closure, is Rust for the method to take. A stage
/// that is only `misspelt` may be the user's own, so there a field path must prove it.
pub fn are_in(tokens: &[TokenTree], misspelt: bool) -> bool {
    let is_measure = |tokens: &[TokenTree]| match unwrapped(tokens).as_slice() {
        [TokenTree::Ident(name), arguments, ..] if let Some(arguments) = parenthesized(Some(arguments)) => {
            (row_of(name).is_some() && !misspelt) || is_dotted(&trees(&arguments.stream()))
        }
        other => is_dotted(other),
    };
    let is_named = |tokens: &&[TokenTree]| field(tokens).is_some_and(|(_, value)| is_measure(value));
    match record(tokens) {
        Some((_, fields)) => split(&trees(&fields.stream())).iter().any(is_named),
        None => split(tokens).iter().any(|tokens| is_measure(tokens) || is_named(tokens)),
    }
}

pub fn parse(tokens: &[TokenTree], read: Read<'_>, errors: &mut Errors) -> Argument {
    let record = record(tokens);
    let inside = record.map_or_else(|| tokens.to_vec(), |(_, fields)| trees(&fields.stream()));
    let parse_one = |written: &[TokenTree]| match (field(written), record) {
        (Some((field, value)), Some(_)) => {
            Some(Measure { field: Some(field.clone()), ..measure(value, read, errors)? })
        }
        (None, None) => measure(written, read, errors),
        (None, Some(_)) => {
            errors.report(joined(written), "each field needs a name and a measure", "write it as `hits: count()`");
            None
        }
        (Some((field, _)), None) => {
            let way_out = format!("declare a struct, and write `summarize(Stats {{ {field}: .., .. }})`");
            errors.report(field, "only the fields of a struct name measures", way_out);
            None
        }
    };
    let list: Vec<_> = split(&inside).into_iter().map(parse_one).collect();
    let record = record.map(|(path, fields)| (joined(path), fields.span()));
    match list.into_iter().collect() {
        Some(list) => Argument::Measures(Measures { record, list }),
        None => Argument::Unreadable(joined(tokens)),
    }
}

fn measure(written: &[TokenTree], read: Read<'_>, errors: &mut Errors) -> Option<Measure> {
    let tokens = unwrapped(written);
    let (row, mut rest) = match tokens.as_slice() {
        [TokenTree::Ident(name), ..] if let Some(row) = row_of(name) => (row, &tokens[..]),
        [TokenTree::Ident(name), ..] => return unknown(name, errors),
        _ => {
            errors.report(joined(written), "this is no measure", "write one such as `count()` or `mean(.ms)`");
            return None;
        }
    };
    let mut calls = Vec::new();
    while let [TokenTree::Ident(name), arguments, later @ ..] = rest
        && let Some(parentheses) = parenthesized(Some(arguments))
        && (calls.is_empty() || name == "only")
    {
        let own_row = calls.is_empty().then_some(row);
        let written = trees(&parentheses.stream());
        if own_row.is_some_and(|row| row.takes.len() != split(&written).len()) {
            let usage = ["()", "(.field)", "(.field, 0.95)"][row.takes.len()];
            errors.report(
                name,
                format!("`{name}` has the wrong number of arguments"),
                format!("write `{name}{usage}`"),
            );
            return None;
        }
        let arguments = read(name, own_row, &written, errors);
        if arguments.iter().any(|argument| matches!(argument, Argument::Unreadable(_))) {
            return None;
        }
        let (name, turbofish, parentheses) = (name.clone(), TokenStream::new(), parentheses.span());
        calls.push(Call { name, turbofish, parentheses, arguments, recovery: Recovery::NotNeeded, doubt: None });
        match later {
            [] => return Some(Measure { field: None, row, calls }),
            [dot, option @ ..] if is_punct(Some(dot), '.') && !option.is_empty() => rest = option,
            _ => rest = later,
        }
    }
    let way_out = "a measure is a call and perhaps `.only(|record| ..)`; compute anything else in a `map` after it";
    errors.report(joined(rest), "this is no part of a measure", way_out);
    None
}

fn unknown(name: &Ident, errors: &mut Errors) -> Option<Measure> {
    let way_out = match OTHER_NAMES.iter().find(|(other, _)| name == other) {
        Some((_, ours)) => format!("write `{ours}`"),
        None => format!("the measures are {}", Vec::from_iter(MEASURES.iter().map(|row| row.name)).join(", ")),
    };
    errors.report(name, format!("there is no measure `{name}`"), way_out);
    None
}
