//! Which worker runs which subtask, and what each node needs to know of the graph around it.

mod cycles;
mod flow;
mod placement;
mod reading;
mod stampers;
mod walk;

pub(crate) use placement::{JobEdge, Layout, TaskId};
pub(crate) use reading::Stripes;
pub(crate) use walk::{in_order, is_endless, is_feedback, is_rules, upstream};
