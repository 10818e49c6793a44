//! Ready-made stages, and the same written by hand.

use std::collections::HashMap;
use std::sync::Arc;

use stream_dsl::prelude::*;
use stream_dsl::windows::Aggregate;
use workloads::stages::{ATTACK_LIMIT, Login, OWNERS, Owner, Stages, login, owner};
use workloads::with_key_below;

use crate::counting::counting;

pub fn job(stages: Stages) -> Job {
    let totals = || counting(|row: &Windowed<u64, (u64, u64)>| row.value.0 * row.value.1);
    let regions = || counting(|(_, owner): &((u64, u64), Option<Owner>)| owner.as_ref().map_or(0, |it| it.region));
    match stages {
        Stages::Summarize { records, keys } => stream_job! {
            readings(records, keys) |> window(tumbling(1s)) |> summarize(count(), sum(.1)) |> sink(totals())
        },
        Stages::Aggregate { records, keys } => stream_job! {
            readings(records, keys) |> window(tumbling(1s)) |> aggregate(CountAndSum) |> sink(totals())
        },
        Stages::Lookup(records) => stream_job! {
            requests(records) |> lookup(.0, elements((0..OWNERS).map(owner)), .address) |> sink(regions())
        },
        Stages::SharedMap(records) => {
            let owners = (0..OWNERS).map(owner).map(|owner| (owner.address, owner));
            // The hasher that `lookup` has, which is quicker than the standard one.
            let owners: Arc<HashMap<_, _, foldhash::fast::RandomState>> = Arc::new(owners.collect());
            stream_job! {
                requests(records) |> map(move |request| (request, owners.get(&request.0).cloned())) |> sink(regions())
            }
        }
        Stages::Logins(count) => stream_job! {
            // One reader, as Flink would hold all that a second one reads until the first has caught up.
            source(sequence(0..count)).parallelism(1)
                |> map(login).parallelism(1)
                |> watermarks(.time, bounded(0s))
                |> key_by(.user)
                |> pattern(|login| login.failed).times(3).consecutive()
                |> next(|login| !login.failed)
                |> within(Millis::new(ATTACK_LIMIT))
                |> matches()
                |> sink(counting(|(failures, success): &(Vec<Login>, Login)| (failures[0].time + success.time) as u64))
        },
    }
}

/// A million in each second.
fn readings(records: u64, keys: u64) -> KeyedStream<u64, (u64, u64)> {
    stream! {
        source(sequence(0..records))
            |> map(move |number| with_key_below(keys, number))
            |> watermarks(|reading| reading.1 / 1_000, bounded(0s))
            |> key_by(0)
    }
}

fn requests(records: u64) -> DataStream<(u64, u64)> {
    stream!(source(sequence(0..records)) |> map(|number| with_key_below(2 * OWNERS, number)))
}

struct CountAndSum;

impl Aggregate<(u64, u64)> for CountAndSum {
    type Accumulator = (u64, u64);
    type Output = (u64, u64);

    #[inline]
    fn add(&self, totals: &mut (u64, u64), (_, value): (u64, u64)) {
        self.merge(totals, (1, value));
    }

    #[inline]
    fn merge(&self, totals: &mut (u64, u64), (count, sum): (u64, u64)) {
        *totals = (totals.0 + count, totals.1 + sum);
    }

    fn result(&self, totals: (u64, u64)) -> (u64, u64) {
        totals
    }
}
