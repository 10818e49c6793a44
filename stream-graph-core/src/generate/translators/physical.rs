//! The translators that make one node.

use stream_operators::operator::StageOptions;

use crate::generate::generator::{Generator, Translated, Upstream};
use crate::transformation::{Logic, Transformation, TransformationKind};
use crate::work::Lateness;
use crate::{GraphErrorKind, StreamNode};

/// Flink's weight for the memory with which a keyed stage sorts in batch mode.
const SORT_MEMORY_WEIGHT: u32 = 128;

pub(super) fn source(draft: NodeDraft<'_, '_>) -> Translated {
    draft.add(Numbering::One)
}

pub(super) fn sink(draft: NodeDraft<'_, '_>) -> Translated {
    draft.sorted_in_batch_if_keyed()?.add(Numbering::One)
}

pub(super) fn one_input(draft: NodeDraft<'_, '_>) -> Translated {
    draft.with_batch_steps().sorted_in_batch_if_keyed()?.add(Numbering::One)
}

pub(super) fn two_inputs(draft: NodeDraft<'_, '_>) -> Translated {
    multiple_inputs(draft)
}

pub(super) fn multiple_inputs(draft: NodeDraft<'_, '_>) -> Translated {
    draft.with_batch_steps().sorted_in_batch_if_keyed()?.add(Numbering::FromOne)
}

/// In batch mode it gives timestamps only, so that nothing is late.
pub(super) fn watermarks(mut draft: NodeDraft<'_, '_>) -> Translated {
    draft.node.state_key = None;
    draft.node.work.timing.strategy.take_if(|_| draft.generator.is_batch());
    draft.with_batch_steps().add(Numbering::One)
}

/// In batch mode all rules come before the first record.
pub(super) fn broadcast_state(mut draft: NodeDraft<'_, '_>) -> Translated {
    // Flink's translator drops the chaining strategy of this kind, so its readers chain to it regardless.
    draft.node.options.never_chains = false;
    draft.node.work.timing.has_rules = true;
    multiple_inputs(draft)
}

fn key_path(input: &Transformation) -> Option<&'static str> {
    if let TransformationKind::Partition(_) = input.kind { input.options().field_path } else { None }
}

/// How the edges of a node's inputs are numbered.
enum Numbering {
    One,
    FromOne,
}

/// A node in its streaming form, with its options and the job's defaults applied.
pub(super) struct NodeDraft<'g, 't> {
    generator: &'g mut Generator<'t>,
    transformation: &'t Transformation,
    logic: &'t Logic,
    node: StreamNode,
}

impl<'g, 't> NodeDraft<'g, 't> {
    pub(super) fn new(generator: &'g mut Generator<'t>, t: &'t Transformation, logic: &'t Logic) -> Self {
        let (options, facts, settings) =
            (t.options().clone(), generator.inventory.facts(t), generator.graph.settings());
        let inputs = || t.inputs.iter().map(|input| &*input.transformation);
        let group = options.slot_sharing_group.as_ref().map(|group| group.name.clone());
        let state_key = inputs().next().and_then(|input| match &input.kind {
            TransformationKind::Partition(partitioner) => partitioner.key_type,
            _ => None,
        });
        // Flink pins `window_all`, the one keyed stage that is not parallel, to a maximum of 1.
        let pinned = (logic.non_parallel && state_key.is_some() && t.output_type.is_some()).then_some(1);
        let mut work = logic.work.clone();
        work.options = StageOptions {
            late_to: options.late_to.map(|(tag, _)| tag),
            reload_every: options.reload_every,
            max_age: options.max_age,
        };
        if options.late_to.is_some() && work.timing.lateness != Lateness::Impossible {
            work.timing.lateness = Lateness::SetAside;
        }
        let node = StreamNode {
            id: facts.id,
            stage: t.stage(),
            parallelism: facts.parallelism,
            max_parallelism: pinned.or(options.max_parallelism).or(settings.max_parallelism),
            slot_sharing_group: Some(group.unwrap_or_else(|| generator.inherited_group(inputs()))),
            buffer_timeout: options.buffer_timeout.or((!generator.is_batch()).then_some(settings.buffer_timeout)),
            state_key,
            key_paths: inputs().map(key_path).collect(),
            input_types: inputs().filter_map(|input| input.output_type).collect(),
            output_type: t.output_type,
            options,
            work,
        };
        Self { generator, transformation: t, logic, node }
    }

    fn with_batch_steps(mut self) -> Self {
        if let Some(steps) = self.logic.batch_steps.as_ref().filter(|_| self.generator.is_batch()) {
            self.node.work.steps.clone_from(steps);
            self.node.work.combiner.clone_from(&self.logic.batch_combiner);
        }
        self
    }

    fn sorted_in_batch_if_keyed(mut self) -> Result<Self, crate::GraphError> {
        if self.generator.is_batch() && self.node.state_key.is_some() {
            self.node.options.starts_chain = true;
            if self.node.options.managed_memory.replace(SORT_MEMORY_WEIGHT).is_some() {
                return self.transformation.refuse(GraphErrorKind::ManagedMemoryConflict);
            }
        }
        Ok(self)
    }

    fn add(self, numbering: Numbering) -> Translated {
        let id = self.node.id;
        self.generator.graph.add_node(self.node);
        for (input, number) in self.transformation.inputs.iter().zip(numbering as usize..) {
            self.generator.connect(&input.transformation, id, number)?;
        }
        Ok(Upstream::Node(id))
    }
}
