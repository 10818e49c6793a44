//! The translators that make no node. They are the same in both modes.

use crate::generate::generator::{Generator, Upstream, VirtualNode};
use crate::transformation::{Partitioner, Transformation};

pub(super) fn union(generator: &mut Generator<'_>, t: &Transformation) -> Upstream {
    let inputs = t.inputs.iter().map(|input| generator.upstream(&input.transformation)).collect();
    generator.add_virtual(VirtualNode::Union(inputs))
}

pub(super) fn partition(generator: &mut Generator<'_>, t: &Transformation, partitioner: &Partitioner) -> Upstream {
    generator.add_virtual(VirtualNode::Partition(generator.upstream(t.input(0)), partitioner.clone(), t.stage()))
}

pub(super) fn side_output(generator: &mut Generator<'_>, t: &Transformation, tag: &'static str) -> Upstream {
    generator.add_virtual(VirtualNode::SideOutput(generator.upstream(t.input(0)), tag))
}
