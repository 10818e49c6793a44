//! Visits the transformations in Flink's order, and has each translated.

use std::collections::HashMap;

use super::generator::{Generator, Step};
use super::inventory::Inventory;
use super::{checks, edges, translators};
use crate::api::StreamSink;
use crate::transformation::{Physical, Transformation, TransformationKind};
use crate::{GraphError, JobSettings, StreamGraph};

/// Turns a job's sinks, and all that they read, into a graph.
pub fn generate(sinks: &[StreamSink], settings: &JobSettings) -> Result<StreamGraph, GraphError> {
    let inventory = Inventory::new(sinks, settings);
    let mode = checks::mode(&inventory, settings)?;
    checks::before_translation(&inventory, settings, mode)?;
    let mut generator = Generator {
        inventory: &inventory,
        graph: StreamGraph::new(settings.clone(), mode),
        translated: HashMap::new(),
        virtual_nodes: Vec::new(),
        parallel_edges: HashMap::new(),
        last_loop_id: 0,
    };
    // Flink starts from every operator in the order of its making, which decides the order of edges and loop ids.
    for root in
        inventory.all().filter(|t| matches!(t.kind, TransformationKind::Physical(kind, _) if kind != Physical::Source))
    {
        generator.transform(root)?;
    }
    let mut graph = generator.graph;
    edges::flag_unaligned_checkpoints(&mut graph);
    checks::after_translation(&mut graph)?;
    Ok(graph)
}

impl<'t> Generator<'t> {
    fn transform(&mut self, root: &'t Transformation) -> Result<(), GraphError> {
        let mut steps = vec![Step::Visit(root)];
        while let Some(step) = steps.pop() {
            match step {
                // A loop comes back to a transformation that is waiting for its inputs, and translates it first.
                Step::Visit(t) | Step::Translate(t) if self.translated.contains_key(&t.made) => {}
                Step::Visit(t) => {
                    steps.push(Step::Translate(t));
                    if !matches!(t.kind, TransformationKind::CoFeedback { .. }) {
                        steps.extend(t.inputs.iter().rev().map(|input| Step::Visit(&input.transformation)));
                    }
                }
                Step::Translate(t) => {
                    let upstream = translators::translate(self, t, &mut steps)?;
                    self.translated.insert(t.made, upstream);
                }
                Step::FeedBack { feedback, tail } => self.connect(feedback, tail, 0)?,
                Step::CloseLoop { head, tail } => translators::close_loop(self, head, tail),
            }
        }
        Ok(())
    }
}
