//! A head, and the stages and options after it. Their arguments may be pipelines in turn.

use proc_macro2::{Ident, TokenStream, TokenTree};

use super::arguments::{closure_header_length, split};
use super::{field_path, measures, rust_code};
use crate::ast::{Argument, Call, Head, Pipeline, Recovery};
use crate::errors::Errors;
use crate::tokens::{
    ends_operand, generics_length, has_pipe, is_keyword, is_punct, is_word, joined, parenthesized,
    starts_with_operator, starts_with_pipe, trees, unwrapped,
};
use crate::vocabulary::{self, FieldAccess, Role, Row, Takes};

/// Parses a pipeline, and leaves in `rest` the statement that follows it without a `;`, if there is one.
pub fn in_statement(rest: &mut &[TokenTree], errors: &mut Errors) -> Pipeline {
    let mut parser = Parser { rest, errors, separator: ';' };
    let pipeline = parser.pipeline();
    *rest = parser.rest;
    pipeline
}

pub fn in_argument(tokens: &[TokenTree], errors: &mut Errors) -> Pipeline {
    let mut parser = Parser { rest: tokens, errors, separator: ',' };
    let mut pipeline = parser.pipeline();
    if !parser.rest.is_empty() {
        pipeline.calls.push(unreadable(parser.rest));
    }
    pipeline
}

struct Parser<'a, 'e> {
    rest: &'a [TokenTree],
    errors: &'e mut Errors,
    /// What stands between this pipeline and the next.
    separator: char,
}

impl<'a> Parser<'a, '_> {
    fn take(&mut self, count: usize) -> &'a [TokenTree] {
        let (taken, rest) = self.rest.split_at(count.min(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn take_until_pipe(&mut self) -> &'a [TokenTree] {
        self.take(self.rest.windows(2).position(starts_with_pipe).unwrap_or(self.rest.len()))
    }

    fn pipeline(&mut self) -> Pipeline {
        let mut pipeline = self.head();
        while !self.rest.is_empty() {
            if self.at_next_pipeline(&pipeline) {
                let (separator, ended) = (self.separator, pipeline.calls.last());
                let problem = match ended {
                    Some(call) => format!("missing `{separator}` after `{}`", call.name),
                    None => format!("missing `{separator}` after this"),
                };
                let way_out = format!("put `{separator}` between one pipeline and the next");
                self.errors.report_at(pipeline.end_span(), problem, way_out);
                if separator == ';' && is_punct(self.rest.first(), ',') {
                    self.take(1);
                }
                break;
            }
            match self.next_call() {
                Some(call) => pipeline.calls.push(call),
                None => pipeline.cut_short = true,
            }
        }
        pipeline
    }

    fn head(&mut self) -> Pipeline {
        let head = if starts_with_pipe(self.rest) {
            self.errors.report(
                joined(&self.rest[..2]),
                "this `|>` has no stream before it",
                "start the pipeline with `source(..)` or a stream's name, or remove the `;` above",
            );
            Head::Missing
        } else if is_word(self.rest.first(), "source") && starts_with_call(self.rest) {
            Head::Source(self.call())
        } else {
            let written = self.take(head_length(self.rest));
            let tokens = unwrapped(written);
            match tokens.as_slice() {
                [] => Head::Missing,
                [TokenTree::Ident(name)] => Head::Name(name.clone()),
                [only] if let Some(inner) = pipeline_in_parentheses(only) => return in_argument(&inner, self.errors),
                _ => Head::Rust(rust_code::prepare(&tokens, self.errors)),
            }
        };
        Pipeline { head, calls: Vec::new(), cut_short: false }
    }

    /// Tells a missing `;` from a missing `|>`.
    fn at_next_pipeline(&self, so_far: &Pipeline) -> bool {
        let word = match self.rest.first() {
            Some(TokenTree::Ident(word)) => word.to_string(),
            other => return is_punct(other, ','),
        };
        let last_stage = so_far.calls.iter().rfind(|call| !call.is_option()).and_then(Call::role);
        let has_ended = matches!(last_stage, Some(Role::Sink | Role::CloseWith));
        let is_stage = vocabulary::role(&word).is_some();
        word == "source" || !starts_with_call(self.rest) || (has_ended && !is_stage)
    }

    /// Parses `|> stage(..)` or `.option(..)`. Gives nothing for a `|>` or `.` that ends the pipeline.
    fn next_call(&mut self) -> Option<Call> {
        let is_option = is_punct(self.rest.first(), '.');
        let link = if is_option { self.take(1) } else { self.pipe() };
        match self.rest.first() {
            Some(TokenTree::Ident(word)) if !is_keyword(word) => Some(self.call()),
            _ if is_option => {
                self.errors.report(
                    joined(link),
                    "this `.` has no option after it",
                    "write one, such as `.name(\"x\")`",
                );
                let skipped = self.take_until_pipe();
                (!skipped.is_empty()).then(|| unreadable(skipped))
            }
            None => {
                let problem = "this `|>` has no stage after it";
                self.errors.report(joined(link), problem, "add a stage, such as `print()`, or remove the `|>`");
                None
            }
            Some(_) => {
                let skipped = self.take_until_pipe();
                let way_out = "a stage is a name and its arguments, such as `map(|record| ..)`";
                self.errors.report(joined(skipped), "this is not a stage", way_out);
                Some(unreadable(skipped))
            }
        }
    }

    /// Takes `|>`, or whatever was written in its place.
    fn pipe(&mut self) -> &'a [TokenTree] {
        if starts_with_pipe(self.rest) {
            let pipe = self.take(2);
            while starts_with_pipe(self.rest) {
                let extra = self.take(2);
                self.errors.report(joined(extra), "`|>` is written twice", "remove one, or put a stage between them");
            }
            return pipe;
        }
        let symbols = self.rest.iter().take_while(|token| matches!(token, TokenTree::Punct(_))).count();
        match self.rest.get(symbols) {
            Some(TokenTree::Ident(name)) if symbols == 0 => {
                self.errors.report(name, format!("missing `|>` before `{name}`"), format!("write `|> {name}`"));
                &[]
            }
            Some(TokenTree::Ident(name)) if starts_with_call(&self.rest[symbols..]) => {
                let written = self.take(symbols);
                let text: String = written.iter().map(ToString::to_string).collect();
                let problem = format!("stages are joined by `|>`, not by `{text}`");
                self.errors.report(joined(written), problem, format!("write `|> {name}`"));
                written
            }
            _ => &[],
        }
    }

    fn call(&mut self) -> Call {
        let name = match self.take(1) {
            [TokenTree::Ident(name)] => name.clone(),
            other => return unreadable(other),
        };
        let turbofish = joined(self.take(turbofish_length(self.rest)));
        let Some(parentheses) = parenthesized(self.rest.first()) else {
            return self.call_without_parentheses(name);
        };
        self.take(1);
        let (arguments, recovery) = arguments(&name, &trees(&parentheses.stream()), self.errors);
        Call { name, turbofish, parentheses: parentheses.span(), arguments, recovery, doubt: None }
    }

    fn call_without_parentheses(&mut self, name: Ident) -> Call {
        let skipped = self.take_until_pipe();
        if starts_with_operator(skipped, [':', ':']) {
            let way_out = "to hand the stream to a function, write `pipe(path::to::function)`";
            self.errors.report(quote::quote!(#name #(#skipped)*), "a stage is one name, not a path", way_out);
        } else {
            let arguments =
                if vocabulary::row(&name.to_string()).is_some_and(|row| row.takes.is_empty()) { "" } else { ".." };
            self.errors.report(&name, format!("`{name}` needs parentheses"), format!("write `{name}({arguments})`"));
        }
        Call { name, ..unreadable(skipped) }
    }
}

/// Parses what stands between the parentheses of a stage.
fn arguments(stage: &Ident, tokens: &[TokenTree], errors: &mut Errors) -> (Vec<Argument>, Recovery) {
    let name = stage.to_string();
    // A misspelt stage is one mistake, so its paths are read as those of the stage that was meant.
    let meant = vocabulary::suggestion(&name).and_then(|suggestion| vocabulary::row(suggestion.name));
    let (row, meant) = (vocabulary::row(&name), vocabulary::row(&name).or(meant));
    let takes_measures = meant.is_some_and(|row| row.takes == [Takes::Measures]);
    let arguments = if takes_measures && measures::are_in(tokens, row.is_none()) {
        let read =
            |name: &Ident, row, tokens: &[TokenTree], errors: &mut Errors| listed(name, [row; 2], tokens, errors);
        vec![measures::parse(tokens, &read, errors)]
    } else {
        listed(stage, [row, meant], tokens, errors)
    };
    let is_readable = !arguments.iter().any(|argument| matches!(argument, Argument::Unreadable(_)));
    (arguments, if is_readable { Recovery::NotNeeded } else { Recovery::Untyped })
}

fn listed(stage: &Ident, [row, meant]: [Option<&Row>; 2], tokens: &[TokenTree], errors: &mut Errors) -> Vec<Argument> {
    let mut arguments = Vec::new();
    for (position, written) in split(tokens).into_iter().enumerate() {
        let tokens = unwrapped(written);
        let is_dotted = field_path::is_dotted(&tokens);
        let row = if is_dotted { meant } else { row };
        // Elsewhere a number may be meant for a stage of the user's that has the same name.
        let may_be_bare = position == 0 || row.is_some_and(|row| row.twins.is_some());
        let takes_one_key = row.is_some_and(|row| row.takes == [Takes::Field(FieldAccess::Key)]);
        arguments.push(match row.map_or(Takes::Rust, |row| row.takes_at(position)) {
            _ if takes_one_key && position == 1 && field_path::is_path(&tokens) => {
                let way_out = format!("for a key of several fields write `{stage}((.first, .second))`");
                errors.report(joined(&tokens), format!("`{stage}` takes one key"), way_out);
                Argument::Unreadable(joined(&tokens))
            }
            Takes::Field(access) if is_dotted || (may_be_bare && field_path::is_path(&tokens)) => {
                field_path::parse(stage, access, &tokens, errors)
            }
            _ if is_dotted => {
                let problem = format!("`{stage}` does not take a field path here");
                let way_out = match row.and_then(|row| row.position_of(Takes::Field(FieldAccess::Value))) {
                    Some(right) => format!("the field is argument {}", right + 1),
                    None => "write a closure, such as `|record| record.field`".to_owned(),
                };
                errors.report(joined(&tokens), problem, way_out);
                Argument::Unreadable(joined(&tokens))
            }
            takes => code_argument(&tokens, takes == Takes::Stream, errors),
        });
    }
    arguments
}

fn code_argument(tokens: &[TokenTree], is_stream: bool, errors: &mut Errors) -> Argument {
    let (header, body) = tokens.split_at(closure_header_length(tokens));
    if !header.is_empty() && has_pipe(body) {
        Argument::Closure { header: joined(header), body: in_argument(body, errors) }
    } else if has_pipe(tokens) || (is_stream && header.is_empty() && !tokens.is_empty()) {
        Argument::Stream(in_argument(tokens, errors))
    } else {
        Argument::Rust(rust_code::prepare(tokens, errors))
    }
}

/// Stands for tokens that were reported and could not be repaired.
fn unreadable(tokens: &[TokenTree]) -> Call {
    let span = tokens.first().map_or_else(proc_macro2::Span::call_site, TokenTree::span);
    let arguments = vec![Argument::Unreadable(joined(tokens))];
    let name = Ident::new("unreadable", span);
    Call { name, turbofish: TokenStream::new(), parentheses: span, arguments, recovery: Recovery::Untyped, doubt: None }
}

fn turbofish_length(tokens: &[TokenTree]) -> usize {
    let has_turbofish = starts_with_operator(tokens, [':', ':']) && is_punct(tokens.get(2), '<');
    if has_turbofish { 2 + generics_length(&tokens[2..]) } else { 0 }
}

fn starts_with_call(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [TokenTree::Ident(name), rest @ ..]
        if !is_keyword(name) && parenthesized(rest.get(turbofish_length(rest))).is_some())
}

fn pipeline_in_parentheses(token: &TokenTree) -> Option<Vec<TokenTree>> {
    parenthesized(Some(token)).map(|group| trees(&group.stream())).filter(|inner| has_pipe(inner))
}

/// How many tokens belong to the Rust expression that starts a pipeline.
fn head_length(tokens: &[TokenTree]) -> usize {
    let starts_with_stage =
        |tokens: &[TokenTree]| starts_with_call(tokens) && vocabulary::role(&tokens[0].to_string()).is_some();
    // In `if a | max(b, c) > 0 { .. }` or a closure, these symbols are Rust's own.
    let is_plain = tokens.first().is_some_and(ends_operand);
    let ends_before = |index: usize| {
        let rest = &tokens[index..];
        let follows_operand = ends_operand(&tokens[index - 1]) && !(index > 1 && is_punct(tokens.get(index - 2), '\''));
        let starts_anew = matches!(&rest[0], TokenTree::Ident(word) if word == "let" || !is_keyword(word));
        let has_wrong_pipe = (is_punct(rest.first(), '|') && starts_with_stage(&rest[1..]))
            || (starts_with_operator(rest, ['-', '>']) && starts_with_stage(&rest[2..]));
        starts_with_pipe(rest) || (follows_operand && (starts_anew || (is_plain && has_wrong_pipe)))
    };
    (1..tokens.len()).find(|index| ends_before(*index)).unwrap_or(tokens.len())
}
