//! Chooses the operator for a window stage.

use super::functions::{Merging, WindowFunction};
use super::listing::Buffered;
use super::spec::Shape;
use super::windowing::Windowing;
use super::{panes, slices};
use crate::keyed::Keying;
use crate::operator::OperatorFactory;
use crate::record::{Key, Record};

/// The cheapest operator that computes `function` over these windows. `name` says what it computes.
pub fn window<K: Key, T: Record, F: WindowFunction<K, T>>(
    keying: Keying<K, T>,
    windowing: Windowing<T>,
    name: &str,
    function: F,
) -> OperatorFactory {
    let layout = windowing.layout.clone();
    let (form, factory) = match &layout.shape {
        shape if windowing.evictor.is_some() || (shape.is_session() && F::MERGING == Merging::Never) => {
            let buffered = Buffered { function, evictor: windowing.evictor.clone() };
            ("records", panes::panes(keying, windowing, buffered))
        }
        Shape::Grid(grid) if windowing.trigger.is_none() && (!grid.overlaps() || F::MERGING == Merging::Freely) => {
            ("slices", slices::slices(keying.selector, windowing, grid.clone(), function))
        }
        _ => ("panes", panes::panes(keying, windowing, function)),
    };
    factory.with_state(format!("window {name} {} {form}", layout.tag()))
}
