//! One translator for each kind of transformation. Its inputs have been translated when it is called.

mod dispatch;
mod loops;
mod physical;
mod virtual_nodes;

pub(super) use dispatch::translate;
pub(super) use loops::close_loop;
