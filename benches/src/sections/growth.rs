use anyhow::Result;
use workloads::Work;
use workloads::nexmark::Nexmark;

use super::{NUMBERS, STATEFUL_QUERIES};
use crate::contestants::Contestant::{Ours, Peer};
use crate::figures::{Target, report};
use crate::race::{Entry, interleave, race};
use crate::{Bench, inputs};

/// Each run has a new process, whose peak is what it takes beyond the held events.
pub fn events(bench: &Bench) -> Result<()> {
    let all = bench.options.events.get();
    for query in stateful_queries(bench) {
        let entries = [
            Entry::new("a tenth of the events", Ours, &from_memory(bench, query, all / 10)?, 2),
            Entry::new("all of them", Ours, &from_memory(bench, query, all)?, 2),
        ];
        let title = format!("Nexmark query {query}, up to {all} events. From memory, which the peak leaves out");
        let [tenth, all] = interleave(bench, &title, entries)?;
        report("growth in time", &all.over(&tenth), Target::None);
        report("growth in peak memory", &all.peak_megabytes().over(&tenth.peak_megabytes()), Target::None);
    }
    Ok(())
}

pub fn keys(bench: &Bench) -> Result<()> {
    for keys in [10_000, 1_000_000, 10_000_000] {
        let (records, keys) = (bench.scaled(NUMBERS), bench.scaled(keys));
        let work = Work::Keys { records, keys };
        let entries =
            [Entry::new("stream-dsl, 2 workers", Ours, &work, 2), Entry::new("plain loop", Peer("loop"), &work, 1)];
        let [ours, plain] = race(bench, &format!("a rolling sum of {records} numbers over {keys} keys"), entries)?;
        report("our time / the plain loop's", &ours.over(&plain), Target::None);
    }
    Ok(())
}

pub fn workers(bench: &Bench) -> Result<()> {
    compare_workers(bench, "words", &Work::Words(inputs::text(bench)?), false)?;
    compare_workers(bench, "numbers", &Work::Numbers(bench.scaled(NUMBERS)), false)?;
    stateful_queries(bench).try_for_each(|query| {
        let work = from_memory(bench, query, bench.options.events.get())?;
        compare_workers(bench, &format!("Nexmark query {query} from memory"), &work, true)
    })
}

fn compare_workers(bench: &Bench, job: &str, work: &Work, resident: bool) -> Result<()> {
    let entries = [("2 workers", 2), ("8 workers", 8)]
        .map(|(name, workers)| Entry::new(name, Ours, work, workers).resident(resident));
    let [two, eight] = race(bench, &format!("{job}, with more workers"), entries)?;
    report("time at 8 workers / at 2", &eight.over(&two), Target::None);
    Ok(())
}

fn stateful_queries(bench: &Bench) -> impl Iterator<Item = u8> {
    bench.options.queries.iter().copied().filter(|query| STATEFUL_QUERIES.contains(query))
}

fn from_memory(bench: &Bench, query: u8, events: usize) -> Result<Work> {
    Ok(Work::Nexmark(Nexmark::new(query, inputs::nexmark_events(bench)?, Some(events))))
}
