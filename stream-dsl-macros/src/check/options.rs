//! `.name("x")`, `.parallelism(2)` and the like.

use super::checker::Checker;
use super::graph::{Node, Origin};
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
        let is_repeated = is_repeated && name != "given";
        if is_node_option && matches!(node.origin, Origin::Stage(role) if !role.makes_node()) {
            let problem = format!("`.{name}` has nothing to apply to, as `{}` makes no node", node.name);
            self.errors.report(name, problem, "move it to the stage before or after");
            call.recovery = Recovery::Bypass;
        } else if let Some(stages) = other_stages(call, &stream.kind, node) {
            self.errors.report(
                name,
                format!("`.{name}` is no option of `{}`", node.name),
                format!("put it on {stages}"),
            );
            call.recovery = Recovery::Bypass;
        } else if is_repeated {
            self.errors.report(name, format!("`.{name}` is given twice"), "keep one");
        } else if is_node_option {
            node.set_option(call);
        }
        stream
    }
}

/// The stages that take an option, if every stream has its method and `node` is known to be none of them.
fn other_stages(option: &Call, kind: &StreamKind, node: &Node) -> Option<String> {
    if node.origin == Origin::Opaque || !matches!(kind, StreamKind::Plain { .. } | StreamKind::Keyed) {
        return None;
    }
    match option.role()? {
        Role::LateOption if !node.has_late_records => {
            Some("the window, join or pattern that a record can be late for".to_owned())
        }
        Role::OptionOf(stage) if !node.name.to_string().starts_with(stage) => Some(format!("the `{stage}`")),
        _ => None,
    }
}
