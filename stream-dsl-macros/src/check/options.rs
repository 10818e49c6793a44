//! `.name("x")`, `.parallelism(2)` and the like.

use super::checker::Checker;
use super::graph::Origin;
use super::keys;
use super::stream::{Stream, StreamKind};
use crate::ast::{Call, Recovery};
use crate::vocabulary::Role;

impl Checker<'_> {
    /// `earlier` are the options that this pipeline has already given to the same stage.
    pub(super) fn option(&mut self, stream: Stream, call: &mut Call, earlier: &[Call]) -> Stream {
        self.arguments(call, false);
        let needs_key = call.role() == Some(Role::KeyedOption);
        if needs_key && keys::is_missing(&stream.kind, Role::KeyedOption, call, None, self.errors) {
            call.recovery = Recovery::Untyped;
        }
        if call.recovery != Recovery::NotNeeded {
            self.graph.hand_over(stream.node);
            return self.opaque(StreamKind::Foreign);
        }
        let (name, node) = (&call.name, &mut self.graph.nodes[stream.node]);
        let is_node_option = call.role() == Some(Role::NodeOption);
        // A node's options hold for all its readers. Any other belongs to this one copy of the stream.
        let is_repeated = node.options.contains(name) || earlier.iter().any(|option| option.name == *name);
        if is_node_option && matches!(node.origin, Origin::Stage(role) if !role.makes_node()) {
            let problem = format!("`.{name}` has nothing to apply to, as `{}` makes no node", node.name);
            self.errors.report(name, problem, "move it to the stage before or after");
            call.recovery = Recovery::Bypass;
        } else if is_repeated {
            self.errors.report(name, format!("`.{name}` is given twice"), "keep one");
        } else if is_node_option {
            node.set_option(call);
        }
        stream
    }
}
