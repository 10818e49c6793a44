//! Picks the translator for a transformation.

use super::{loops, physical, virtual_nodes};
use crate::generate::generator::{Generator, Step, Translated};
use crate::transformation::{Physical, Transformation, TransformationKind};

/// A loop's translator adds to `steps`, as its feedback can be translated only after it.
pub(in crate::generate) fn translate<'t>(
    generator: &mut Generator<'t>,
    t: &'t Transformation,
    steps: &mut Vec<Step<'t>>,
) -> Translated {
    match &t.kind {
        TransformationKind::Physical(kind, logic) => {
            let translator = match kind {
                Physical::Source => physical::source,
                Physical::Sink => physical::sink,
                Physical::OneInput => physical::one_input,
                Physical::TwoInputs => physical::two_inputs,
                Physical::MultipleInputs => physical::multiple_inputs,
                Physical::Watermarks => physical::watermarks,
                Physical::BroadcastState => physical::broadcast_state,
            };
            translator(physical::NodeDraft::new(generator, t, logic))
        }
        TransformationKind::Union => Ok(virtual_nodes::union(generator, t)),
        TransformationKind::Partition(partitioner) => Ok(virtual_nodes::partition(generator, t, partitioner)),
        TransformationKind::SideOutput(tag) => Ok(virtual_nodes::side_output(generator, t, tag)),
        TransformationKind::Feedback => Ok(loops::feedback(generator, t, steps)),
        TransformationKind::CoFeedback { .. } => Ok(loops::co_feedback(generator, t, steps)),
        // Nothing reads it: the inventory has handed its feedback to the loop's head.
        TransformationKind::CloseLoop => Ok(generator.upstream(t.input(0))),
    }
}
