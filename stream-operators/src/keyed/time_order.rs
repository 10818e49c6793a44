//! Batch mode's sort ahead of a keyed stage.

use super::{KeySelector, route_of};
use crate::batch::AnyBatch;
use crate::emitter::Buffers;
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{Key, Record};
use crate::state::{Order, Sorter, Tables};

/// Holds records that have timestamps until the input ends, then gives them in time order.
pub fn in_time_order<K: Key, T: Record>(key: KeySelector<K, T>) -> OperatorFactory {
    let route = route_of(key);
    OperatorFactory::new(move |setup| {
        Ok(Box::new(TimeOrder { held: Sorter::new(&setup.store, Order::OfTime, Some(route.clone())) }))
    })
    .with_state("sort")
}

struct TimeOrder<T> {
    held: Sorter<T>,
}

impl<T: Record> Operator for TimeOrder<T> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        if !batch.times().is_empty() {
            return self.held.extend(batch.typed()?);
        }
        out.records(batch);
        Ok(())
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        if signal == Signal::End {
            let mut buffers = Buffers::new(0);
            self.held.drain(|record, time| {
                buffers.at(time, out).emit(record);
                Ok(())
            })?;
            buffers.finish(out)?;
        }
        out.signal(signal);
        Ok(())
    }

    fn tables(&mut self, tables: &mut Tables<'_>) -> Outcome {
        self.held.declare(tables)
    }
}
