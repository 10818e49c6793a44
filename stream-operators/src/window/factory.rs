//! Chooses the operator for a window stage.

use std::sync::Arc;

use super::combiner::combiner;
use super::functions::{Merging, WindowFunction};
use super::kept::Buffered;
use super::spec::Shape;
use super::windowing::Windowing;
use super::{gaps, panes, slices};
use crate::keyed::{Combiner, Keying};
use crate::operator::OperatorFactory;
use crate::record::{Key, Record};

/// How many windows a record may be in, where each has contents of its own. The message below spells it out.
const MOST_OVERLAP: i64 = 100_000;

/// How a window stage is computed.
pub struct WindowPlan {
    /// The operator.
    pub factory: OperatorFactory,
    /// What can be done ahead of the exchange.
    pub combiner: Option<Combiner>,
    /// Why it cannot be computed, and the way out.
    pub problem: Option<String>,
}

/// The cheapest way to compute `function` over these windows. `name` says what it computes.
pub fn window<K: Key, T: Record, F: WindowFunction<K, T>>(
    keying: Keying<K, T>,
    windowing: Windowing<T>,
    name: &str,
    function: F,
) -> WindowPlan {
    let (key, function, own) = (keying.selector.clone(), Arc::new(function), windowing.clone());
    let (form, mut factory) = match &windowing.layout.shape {
        shape if windowing.evictor.is_some() || (shape.is_session() && F::MERGING == Merging::Never) => {
            ("records", panes::panes(keying, own, Arc::new(Buffered::new(function.clone(), &windowing))))
        }
        Shape::Grid(grid) if windowing.trigger.is_none() && (!grid.overlaps() || F::MERGING == Merging::Freely) => {
            ("slices", slices::slices(keying.selector, own, grid.clone(), function.clone()))
        }
        _ => ("panes", panes::panes(keying, own, function.clone())),
    };
    let mut state_kind = format!("window {name} {} {form}", windowing.layout.tag());
    let mut problem = too_many_windows(&windowing.layout.shape).filter(|_| form != "slices");
    if let Some(limit) = windowing.fill_gaps {
        state_kind.push_str(" filled");
        match gaps::filling(factory.clone(), key.clone(), &windowing, limit, function.clone()) {
            Ok(filling) => factory = filling,
            Err(cannot) => problem = Some(cannot.to_owned()),
        }
    }
    let combiner = if const { F::COMBINES } {
        windowing.can_be_combined().then(|| combiner(key, windowing, function, &state_kind))
    } else {
        None
    };
    WindowPlan { factory: factory.with_state(state_kind), combiner, problem }
}

fn too_many_windows(shape: &Shape) -> Option<String> {
    let Shape::Grid(grid) = shape else { return None };
    (grid.overlap() > MOST_OVERLAP).then(|| {
        format!(
            "each record would be kept in {} windows, and the limit is 100,000; slide by more, or use `sum`, `min`, \
             `max`, `count` or `aggregate` with no trigger or evictor, whose windows share their work",
            grid.overlap()
        )
    })
}
