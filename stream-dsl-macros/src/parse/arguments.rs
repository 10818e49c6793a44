//! Where the arguments of a stage, and the parameters of a closure, begin and end.

use proc_macro2::{Delimiter, TokenTree};

use crate::tokens::{ends_operand, generics_length, is_punct, is_word, starts_with_operator, starts_with_pipe};

/// The length of `move |a, b|` at the start of `tokens`, or 0 if they are no closure.
pub fn closure_header_length(tokens: &[TokenTree]) -> usize {
    let keywords = tokens.iter().take_while(|token| ["async", "move"].iter().any(|k| is_word(Some(token), k))).count();
    if is_punct(tokens.get(keywords), '|') && !starts_with_pipe(&tokens[keywords..]) {
        keywords + parameters_length(&tokens[keywords..])
    } else {
        0
    }
}

fn parameters_length(tokens: &[TokenTree]) -> usize {
    tokens.iter().skip(1).position(|token| is_punct(Some(token), '|')).map_or(tokens.len(), |inside| inside + 2)
}

/// Splits at the commas between arguments, and not at those in `|a, b|` or `<A, B>`.
///
/// This works on tokens, because an argument may be a pipeline, a field path or half typed.
pub fn split(tokens: &[TokenTree]) -> Vec<&[TokenTree]> {
    let mut arguments = Vec::new();
    let (mut start, mut index) = (0, 0);
    let (mut after_operand, mut in_type) = (false, false);
    while let Some(token) = tokens.get(index) {
        let rest = &tokens[index..];
        let (length, is_operand) = match token {
            TokenTree::Punct(punct) => match punct.as_char() {
                ',' => {
                    arguments.push(&tokens[start..index]);
                    (start, in_type) = (index + 1, false);
                    (1, false)
                }
                '|' if starts_with_pipe(rest) => (2, false),
                '|' if !after_operand => (parameters_length(rest), false),
                '<' if !after_operand || in_type => (generics_length(rest), true),
                '-' if starts_with_operator(rest, ['-', '>']) => {
                    in_type = true;
                    (2, false)
                }
                symbol @ ('|' | '<') if starts_with_operator(rest, [symbol, symbol]) => (2, false),
                symbol => {
                    in_type &= symbol == ':';
                    (1, ends_operand(token))
                }
            },
            TokenTree::Group(group) => {
                in_type &= group.delimiter() != Delimiter::Brace;
                (1, true)
            }
            _ => {
                in_type |= is_word(Some(token), "as");
                (1, ends_operand(token))
            }
        };
        // `<=` after a cast compares.
        let compares = in_type && starts_with_operator(rest, ['<', '=']);
        (index, after_operand) = if compares { (index + 1, false) } else { (index + length, is_operand) };
    }
    arguments.extend(tokens.get(start..).filter(|last| !last.is_empty()));
    arguments
}
