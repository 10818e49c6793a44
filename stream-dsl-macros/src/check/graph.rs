//! The job as a graph, with a node for each head and stage.

use std::collections::HashSet;

use petgraph::Direction::{self, Incoming};
use petgraph::graph::{DiGraph, NodeIndex};
use proc_macro2::{Ident, Span};
use syn::parse::Parse;
use syn::{Expr, LitInt, LitStr};

use crate::ast::{Argument, Call};
use crate::vocabulary::{self, BuiltInSource, Role, Takes};

/// Every edge leads from an earlier node to a later one: feedback is not drawn.
#[derive(Default)]
pub(super) struct Graph {
    pub nodes: DiGraph<Node, ()>,
    /// A `close_with` was refused, so a loop left open may be the one that it meant.
    pub has_stray_feedback: bool,
}

pub(super) struct Node {
    pub name: Ident,
    pub origin: Origin,
    pub options: Vec<Ident>,
    pub parallelism: Option<Count>,
    pub max_parallelism: Option<Count>,
    pub uid: Option<LitStr>,
    pub needs_event_time: bool,
    pub has_late_records: bool,
    /// A `close_with` names it, or code that the macro cannot read gets it.
    pub may_be_closed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Source(Option<BuiltInSource>),
    Stage(Role),
    Opaque,
}

#[derive(Clone, Copy)]
pub(super) struct Count {
    /// Nothing unless it is a literal.
    pub value: Option<usize>,
    pub span: Span,
}

impl Node {
    fn new(name: Ident, origin: Origin) -> Self {
        Node {
            name,
            origin,
            options: Vec::new(),
            parallelism: None,
            max_parallelism: None,
            uid: None,
            needs_event_time: false,
            has_late_records: false,
            may_be_closed: false,
        }
    }

    pub fn opaque() -> Self {
        Node::new(Ident::new("opaque", Span::call_site()), Origin::Opaque)
    }

    pub fn source(call: &Call) -> Self {
        let built_in = match argument(call, 0) {
            Some(Expr::Call(source)) => {
                function_name(&source.func).and_then(|name| vocabulary::built_in_source(&name, source.args.len()))
            }
            _ => None,
        };
        Node::new(call.name.clone(), Origin::Source(built_in))
    }

    pub fn stage(role: Role, call: &Call, follows_window: bool) -> Self {
        let is_timed = call.row().is_some_and(|row| row.is_timed);
        let window = call.row().and_then(|row| argument(call, row.position_of(Takes::Window)?));
        Node {
            needs_event_time: is_timed || window.as_ref().is_some_and(is_event_time),
            has_late_records: is_timed || follows_window || matches!(role, Role::Join | Role::Matches),
            ..Node::new(call.name.clone(), Origin::Stage(role))
        }
    }

    pub fn set_option(&mut self, option: &Call) {
        let literal: Option<LitInt> = argument(option, 0);
        let span = literal.as_ref().map_or(option.name.span(), LitInt::span);
        let count = Count { value: literal.and_then(|literal| literal.base10_parse().ok()), span };
        match option.name.to_string().as_str() {
            "parallelism" => self.parallelism = Some(count),
            "max_parallelism" => self.max_parallelism = Some(count),
            "uid" => self.uid = argument(option, 0),
            _ => {}
        }
        self.options.push(option.name.clone());
    }

    pub fn is(&self, role: Role) -> bool {
        self.origin == Origin::Stage(role)
    }
}

impl Graph {
    pub fn add(&mut self, node: Node, inputs: impl IntoIterator<Item = NodeIndex>) -> NodeIndex {
        let node = self.nodes.add_node(node);
        for input in inputs {
            self.nodes.add_edge(input, node, ());
        }
        node
    }

    pub fn inputs(&self, node: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        self.nodes.neighbors_directed(node, Incoming)
    }

    /// Notes that the stream goes where its loop, if it is the head of one, may be closed.
    pub fn hand_over(&mut self, node: NodeIndex) {
        // `with_feedback` is the same loop as the `iterate` before it.
        let input = self.inputs(node).next().filter(|_| self.nodes[node].is(Role::WithFeedback));
        self.nodes[input.unwrap_or(node)].may_be_closed = true;
    }

    pub fn may_be_loop(&self, node: NodeIndex) -> bool {
        matches!(self.nodes[node].origin, Origin::Opaque | Origin::Stage(Role::Iterate | Role::WithFeedback))
    }

    /// The nodes next to `start`, looking through stages of the given roles.
    pub fn nearest(&self, start: NodeIndex, direction: Direction, through: &[Role]) -> Vec<NodeIndex> {
        let (mut found, mut pending, mut seen) = (Vec::new(), vec![start], HashSet::new());
        while let Some(index) = pending.pop() {
            for next in self.nodes.neighbors_directed(index, direction).filter(|next| seen.insert(*next)) {
                let is_transparent = through.iter().any(|role| self.nodes[next].is(*role));
                if is_transparent { pending.push(next) } else { found.push(next) }
            }
        }
        found
    }
}

pub(super) fn argument<T: Parse>(call: &Call, position: usize) -> Option<T> {
    let Some(Argument::Rust(code)) = call.arguments.get(position) else { return None };
    syn::parse2(code.clone()).ok()
}

/// The name of a function of the prelude. With a path before it, it may be the user's own.
pub(super) fn function_name(function: &Expr) -> Option<String> {
    let Expr::Path(function) = function else { return None };
    let segments = &function.path.segments;
    segments.first().filter(|_| segments.len() == 1).map(|segment| segment.ident.to_string())
}

fn is_event_time(window: &Expr) -> bool {
    match window {
        Expr::Call(window) => {
            matches!(function_name(&window.func).as_deref(), Some("tumbling" | "sliding" | "session"))
        }
        Expr::MethodCall(setting) => setting.method == "offset" && is_event_time(&setting.receiver),
        _ => false,
    }
}
