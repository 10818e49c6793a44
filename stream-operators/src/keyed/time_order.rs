//! Batch mode's sort ahead of a keyed stage.

use std::mem::take;

use super::KeySelector;
use crate::batch::AnyBatch;
use crate::codec::Encoder;
use crate::emitter::Buffers;
use crate::operator::{Operator, OperatorFactory, Outcome, Output, Signal};
use crate::record::{Key, Record};
use crate::saved::Saved;

/// Holds records that have timestamps until the input ends, then gives them in time order.
pub fn in_time_order<K: Key, T: Record>(key: KeySelector<K, T>) -> OperatorFactory {
    OperatorFactory::new(move |_| Ok(Box::new(TimeOrder { key: key.clone(), held: Vec::new() }))).with_state("sort")
}

struct TimeOrder<K: Key, T> {
    key: KeySelector<K, T>,
    held: Vec<(T, i64)>,
}

impl<K: Key, T: Record> Operator for TimeOrder<K, T> {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        if batch.times().is_empty() {
            out.records(batch);
        } else {
            self.held.extend(batch.typed()?.into_timed());
        }
        Ok(())
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        if signal == Signal::End {
            let mut buffers = Buffers::new(0);
            for (record, time) in sorted_by_time(take(&mut self.held)) {
                buffers.at(time, out).emit(record);
            }
            buffers.finish(out)?;
        }
        out.signal(signal);
        Ok(())
    }

    fn snapshot(&mut self, state: &mut Encoder) -> Outcome {
        Ok(state.write_list(&self.held)?)
    }

    fn restore(&mut self, saved: &mut Saved<'_>) -> Outcome {
        Ok(saved.each_part(|part, share| {
            let held = part.read::<Vec<(T, i64)>>()?;
            self.held.extend(held.into_iter().filter(|(record, _)| share.owns(&*self.key.key_of(record))));
            Ok(())
        })?)
    }
}

/// A stable sort. It sorts indices, which keeps the sort's code out of the user's build.
pub(crate) fn sorted_by_time<T>(records: Vec<(T, i64)>) -> impl Iterator<Item = (T, i64)> {
    let order = order_of(records.iter().map(|(_, time)| *time).collect());
    let mut records: Vec<_> = records.into_iter().map(Some).collect();
    order.into_iter().filter_map(move |index| records[index].take())
}

fn order_of(times: Vec<i64>) -> Vec<usize> {
    let mut order: Vec<_> = times.into_iter().zip(0..).collect();
    order.sort_unstable();
    order.into_iter().map(|(_, index)| index).collect()
}
