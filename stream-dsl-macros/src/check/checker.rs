//! Follows each pipeline of a job from its head to its end.

use proc_macro2::{Ident, TokenStream};

use super::graph::{Graph, Node};
use super::scope::Scope;
use super::stream::{Stream, StreamKind};
use super::{borrowed_text, doubts, parameters};
use crate::ast::{Head, Pipeline, Product, Recovery, Statement};
use crate::errors::Errors;
use crate::tokens::variables;

/// Reports the mistakes in `statements`, and marks how each is to be expanded.
pub fn body(statements: &mut [Statement], product: Product, errors: &mut Errors) {
    let mut checker = Checker { graph: Graph::default(), scope: Scope::default(), errors };
    let mut rest = &mut *statements;
    while let Some((Statement { binding, pipeline }, later)) = rest.split_first_mut() {
        let stream = checker.pipeline(pipeline);
        // A stray `;` before a `|>` has been reported, and explains why this pipeline stops early.
        let is_interrupted = later.first().is_some_and(|next| matches!(next.pipeline.head, Head::Missing));
        let is_result = product == Product::Piece && later.is_empty();
        if is_result || is_interrupted {
            checker.graph.hand_over(stream.node);
        }
        match binding {
            Some(binding) => {
                let must_be_read = pipeline.has_stages() && !pipeline.cut_short && !is_result && !is_interrupted;
                if binding.name.is_none() {
                    checker.graph.hand_over(stream.node);
                }
                checker.scope.bind(binding, stream, must_be_read);
            }
            None if is_interrupted => pipeline.cut_short = true,
            None if !is_result => checker.require_sink(pipeline, &stream),
            None => {}
        }
        rest = later;
    }
    for node in checker.scope.report_unread(checker.errors) {
        checker.graph.hand_over(node);
    }
    checker.graph.check(checker.errors);
    checker.scope.count_uses(statements.iter_mut().filter_map(|statement| statement.binding.as_mut()));
}

pub(super) struct Checker<'a> {
    pub(super) graph: Graph,
    pub(super) scope: Scope,
    pub(super) errors: &'a mut Errors,
}

impl Checker<'_> {
    pub(super) fn pipeline(&mut self, pipeline: &mut Pipeline) -> Stream {
        let mut stream = self.head(&mut pipeline.head);
        let mut last_stage = 0;
        for position in 0..pipeline.calls.len() {
            let (earlier, later) = pipeline.calls.split_at_mut(position);
            later[0].doubt = doubts::wrong_brackets(&pipeline.head, earlier, &later[0]);
            if later[0].is_option() && doubts::wrong_order(&stream.kind, &later[0]).is_none() {
                stream = self.option(stream, &mut later[0], &earlier[last_stage..]);
            } else {
                stream = self.stage(stream, &mut later[0]);
                last_stage = position + 1;
            }
        }
        if pipeline.cut_short {
            self.graph.hand_over(stream.node);
            stream.kind = StreamKind::Foreign;
        }
        stream
    }

    fn head(&mut self, head: &mut Head) -> Stream {
        match head {
            Head::Source(call) => {
                self.arguments(call, false);
                if borrowed_text::is_in(call, self.errors) {
                    call.recovery = Recovery::Untyped;
                }
                if call.recovery != Recovery::NotNeeded {
                    return self.opaque(StreamKind::Foreign);
                }
                Stream { kind: StreamKind::Plain { key_lost_at: None }, node: self.graph.add(Node::source(call), []) }
            }
            Head::Name(name) => self.scope.read(name).unwrap_or_else(|| self.opaque(StreamKind::Unknown)),
            Head::Rust(code) => {
                self.hand_over_names_in(code, &[]);
                self.opaque(StreamKind::Unknown)
            }
            Head::Missing => self.opaque(StreamKind::Foreign),
        }
    }

    pub(super) fn opaque(&mut self, kind: StreamKind) -> Stream {
        Stream { kind, node: self.graph.add(Node::opaque(), []) }
    }

    /// Rust code may do anything with the streams that it names. `hidden` are the parameters of closures around it.
    pub(super) fn hand_over_names_in(&mut self, code: &TokenStream, hidden: &[Ident]) {
        for name in parameters::free_names(code, hidden) {
            self.scope.mark_read(&name);
        }
        for (_, name) in variables(code) {
            for node in self.scope.mention(&name) {
                self.graph.hand_over(node);
            }
        }
    }

    fn require_sink(&mut self, pipeline: &mut Pipeline, stream: &Stream) {
        if matches!(stream.kind, StreamKind::Sink | StreamKind::Unknown | StreamKind::Foreign) {
            return;
        }
        let last_stage = pipeline.calls.iter().rfind(|call| !call.is_option());
        self.errors.report_at(
            last_stage.map_or_else(|| pipeline.head.span(), |stage| stage.name.span()),
            "this pipeline does not end in a sink",
            "add one, such as `|> print()` or `|> discard()`, or name the stream with `let` and read it below",
        );
        self.graph.hand_over(stream.node);
        pipeline.cut_short = true;
    }
}
