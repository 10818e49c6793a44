//! What each stage makes of the stream before it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

use super::checker::Checker;
use super::graph::Node;
use super::stream::{Stream, StreamKind};
use super::{doubts, durations, keys, parameters};
use crate::ast::{Argument, Call, Head, Pipeline, Recovery};
use crate::vocabulary::Role;

impl Checker<'_> {
    pub(super) fn stage(&mut self, input: Stream, call: &mut Call) -> Stream {
        let role = call.role().filter(|role| *role != Role::Pipe && call.recovery == Recovery::NotNeeded);
        let wrong_order = doubts::wrong_order(&input.kind, call);
        let role = role.filter(|_| wrong_order.is_none());
        let is_doubted = wrong_order.is_some();
        call.doubt = wrong_order.or(call.doubt.take());
        let others = self.arguments(call, role.is_some());
        let is_misplaced = !is_doubted && self.is_misplaced(&input, call, &others);
        let Some(role) = role.filter(|_| !is_misplaced) else {
            if is_misplaced {
                call.recovery = Recovery::Untyped;
            }
            for stream in others.iter().chain([&input]) {
                self.graph.hand_over(stream.node);
            }
            return self.opaque(StreamKind::Foreign);
        };
        durations::check(&input.kind, call, self.errors);
        let inputs = [&input].into_iter().chain(others.iter().filter(|_| role != Role::CloseWith));
        let node = self
            .graph
            .add(Node::stage(role, call, input.kind == StreamKind::Windowed), inputs.map(|stream| stream.node));
        if let (Role::CloseWith, Some(head)) = (role, others.first()) {
            self.graph.hand_over(head.node);
        }
        Stream { kind: kind_after(input.kind, role, call), node }
    }

    /// Checks the pipelines among the arguments, and gives those that are inputs of a stage that we know.
    pub(super) fn arguments(&mut self, call: &mut Call, is_known: bool) -> Vec<Stream> {
        let mut streams = Vec::new();
        for argument in &mut call.arguments {
            match argument {
                Argument::Stream(pipeline) => streams.push(self.pipeline(pipeline)),
                Argument::Rust(code) | Argument::Unreadable(code) => self.hand_over_names_in(code, &[]),
                Argument::Closure { header, body } => self.hand_over_closure(header, body, &[]),
                Argument::Measures(measures) => measures.arguments().for_each(|it| self.hand_over_argument(it, &[])),
                Argument::Field(_) | Argument::Fields(..) => {}
            }
        }
        for stream in streams.iter().filter(|_| !is_known) {
            self.graph.hand_over(stream.node);
        }
        streams
    }

    fn hand_over_closure(&mut self, header: &TokenStream, body: &Pipeline, hidden: &[Ident]) {
        self.hand_over_pipeline(body, &[hidden, &parameters::of(quote!(#header {}))].concat());
    }

    /// A closure may run any number of times and hide any name, so nothing in it is certain.
    fn hand_over_pipeline(&mut self, pipeline: &Pipeline, hidden: &[Ident]) {
        let source = match &pipeline.head {
            Head::Source(call) => Some(call),
            Head::Name(name) => {
                self.hand_over_names_in(&quote!(#name), hidden);
                None
            }
            Head::Rust(code) => {
                self.hand_over_names_in(code, hidden);
                None
            }
            Head::Missing => None,
        };
        for argument in source.into_iter().chain(&pipeline.calls).flat_map(|call| &call.arguments) {
            self.hand_over_argument(argument, hidden);
        }
    }

    fn hand_over_argument(&mut self, argument: &Argument, hidden: &[Ident]) {
        match argument {
            Argument::Stream(inner) => self.hand_over_pipeline(inner, hidden),
            Argument::Closure { header, body } => self.hand_over_closure(header, body, hidden),
            Argument::Rust(code) | Argument::Unreadable(code) => self.hand_over_names_in(code, hidden),
            Argument::Measures(measures) => measures.arguments().for_each(|it| self.hand_over_argument(it, hidden)),
            Argument::Field(_) | Argument::Fields(..) => {}
        }
    }

    fn is_no_loop(&mut self, head: &Stream, written: Span, stage: &Ident) -> bool {
        if self.graph.may_be_loop(head.node) {
            return false;
        }
        let problem = format!("`{stage}` needs the head of a loop");
        self.errors.report_at(written, problem, "give it the stream that `iterate()` returns");
        self.graph.has_stray_feedback = true;
        true
    }

    /// Reports a stage that cannot follow `input`.
    fn is_misplaced(&mut self, input: &Stream, call: &Call, others: &[Stream]) -> bool {
        let name = &call.name;
        if call.recovery != Recovery::NotNeeded {
            return false;
        }
        if name == "source" {
            self.errors.report(
                name,
                "a source starts a pipeline, so it cannot follow `|>`",
                "end the pipeline above with `;`, or merge the two with `union(source(..))`",
            );
            return true;
        }
        match (&input.kind, call.role()) {
            (_, None | Some(Role::Pipe)) | (StreamKind::Foreign, _) | (StreamKind::Sink, Some(Role::SideOutput)) => {
                false
            }
            (StreamKind::Sink, _) => {
                self.errors.report(
                    name,
                    format!("`{name}` comes after a sink, which passes no records on"),
                    "move it before the sink, or name the stream with `let` and read it twice",
                );
                true
            }
            (StreamKind::Windowed, Some(Role::Sink | Role::Operator)) if name != "process" => {
                self.errors.report(
                    name,
                    format!("`{name}` follows a window that computes nothing yet"),
                    "put a stage such as `sum`, `count`, `reduce` or `process` between them",
                );
                true
            }
            (StreamKind::Pattern { has_limit }, Some(role)) => {
                let is_part = matches!(role, Role::PatternStep | Role::Within | Role::Matches);
                if !is_part {
                    let missing = if *has_limit { "matches()" } else { "within(..) |> matches()" };
                    let problem = format!("`{name}` follows a pattern that gives no records yet");
                    self.errors.report(name, problem, format!("put `{missing}` between them"));
                }
                !is_part
            }
            (_, Some(Role::WithFeedback)) => self.is_no_loop(input, name.span(), name),
            (_, Some(Role::CloseWith)) => match (others.first(), call.arguments.first()) {
                (Some(head), Some(Argument::Stream(written))) => self.is_no_loop(head, written.end_span(), name),
                _ => false,
            },
            (kind, Some(role)) => keys::is_missing(kind, role, call, others.first(), self.errors),
        }
    }
}

fn kind_after(before: StreamKind, role: Role, call: &Call) -> StreamKind {
    let has_table = role == Role::WithBroadcast;
    match (before, role) {
        (StreamKind::Foreign, _) => StreamKind::Foreign,
        (_, Role::Sink | Role::CloseWith) => StreamKind::Sink,
        (_, Role::KeyBy | Role::KeepsKey) => StreamKind::Keyed,
        (_, Role::PatternStart | Role::PatternStep) => StreamKind::Pattern { has_limit: false },
        (_, Role::Within) => StreamKind::Pattern { has_limit: true },
        (_, Role::Window | Role::WindowAll) => StreamKind::Windowed,
        (StreamKind::Plain { .. }, Role::Connect | Role::WithBroadcast | Role::WithFeedback) => {
            StreamKind::Inputs { is_keyed: false, has_table }
        }
        (StreamKind::Keyed, Role::Connect | Role::WithBroadcast) => StreamKind::Inputs { is_keyed: true, has_table },
        (before, Role::Connect | Role::WithBroadcast | Role::WithFeedback) => before,
        (
            StreamKind::Keyed
            | StreamKind::Windowed
            | StreamKind::Pattern { .. }
            | StreamKind::Inputs { is_keyed: true, .. },
            _,
        ) => StreamKind::Plain { key_lost_at: Some(call.name.clone()) },
        (plain @ StreamKind::Plain { .. }, _) => plain,
        _ => StreamKind::Plain { key_lost_at: None },
    }
}
