//! The translators of loops. Each makes an iteration source and an iteration sink, so the graph has no cycle.

use stream_operators::Millis;

use crate::generate::generator::{Generator, Step, Upstream, VirtualNode};
use crate::options::Options;
use crate::transformation::Transformation;
use crate::work::{Role, Work};
use crate::{NodeId, Stage, StreamNode};

/// Its readers get the loop's input and the feedback as one stream.
pub(super) fn feedback<'t>(
    generator: &mut Generator<'t>,
    t: &'t Transformation,
    steps: &mut Vec<Step<'t>>,
) -> Upstream {
    let inputs = vec![generator.upstream(t.input(0)), co_feedback(generator, t, steps)];
    generator.add_virtual(VirtualNode::Union(inputs))
}

/// Its readers get the feedback alone.
pub(super) fn co_feedback<'t>(
    generator: &mut Generator<'t>,
    t: &'t Transformation,
    steps: &mut Vec<Step<'t>>,
) -> Upstream {
    let facts = generator.inventory.facts(t);
    let (head, tail) = (generator.last_loop_id - 1, generator.last_loop_id - 2);
    generator.last_loop_id = tail;
    let node = |id, name: &str, role| StreamNode {
        id,
        stage: Stage { name: format!("{name}-{}", facts.id), location: t.location },
        parallelism: facts.parallelism,
        max_parallelism: None,
        slot_sharing_group: None,
        buffer_timeout: Some(Millis::new(0)),
        state_key: None,
        key_paths: Vec::new(),
        input_types: Vec::new(),
        output_type: None,
        options: Options {
            co_location_group: Some(format!("IterationCoLocationGroup-{}", facts.id)),
            never_chains: true,
            ..Options::default()
        },
        work: Work { role, ..Work::default() },
    };
    generator.graph.add_node(StreamNode {
        max_parallelism: generator.graph.settings().max_parallelism,
        output_type: t.output_type,
        ..node(head, "IterationSource", Role::LoopHead)
    });
    generator.graph.add_node(StreamNode {
        max_parallelism: Some(facts.parallelism),
        input_types: t.output_type.into_iter().collect(),
        ..node(tail, "IterationSink", Role::LoopTail(head))
    });
    steps.push(Step::CloseLoop { head: t, tail });
    for &feedback in generator.inventory.feedback(t).iter().rev() {
        steps.extend([Step::FeedBack { feedback, tail }, Step::Visit(feedback)]);
    }
    Upstream::Node(head)
}

/// Puts both nodes of a loop in the slot sharing group of its feedback.
pub(in crate::generate) fn close_loop(generator: &mut Generator<'_>, head: &Transformation, tail: NodeId) {
    let group = generator.inherited_group(generator.inventory.feedback(head).iter().copied());
    for id in [tail, tail + 1] {
        generator.graph.node_mut(id).slot_sharing_group = Some(group.clone());
    }
}
