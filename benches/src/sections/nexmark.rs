use anyhow::{Context, Result, ensure};
use workloads::Work;
use workloads::nexmark::Nexmark;

use super::STATEFUL_QUERIES;
use crate::chart::{self, Panel};
use crate::contestants::Contestant::{Flink, Ours, Peer};
use crate::figures::{Samples, Target, report};
use crate::options::Way;
use crate::race::{Entry, race};
use crate::{Bench, inputs, programs};

pub fn run(bench: &Bench) -> Result<()> {
    let panels = bench.options.ways.iter().map(|&way| run_queries(bench, way)).collect::<Result<Vec<_>>>()?;
    let path = bench.options.chart.clone().unwrap_or_else(|| programs::target().join("nexmark.svg"));
    std::fs::write(&path, chart::draw(&panels)?).with_context(|| format!("cannot write {}", path.display()))?;
    println!("\nThe chart is in {}", path.display());
    Ok(())
}

fn run_queries(bench: &Bench, way: Way) -> Result<Panel> {
    let (file, events) = (inputs::nexmark_events(bench)?, bench.options.events.get());
    let (title, held) = (way.title(), way.held(events));
    let (mut rows, mut over_renoir, mut over_flink) = (Vec::new(), Vec::new(), Vec::new());
    for &query in &bench.options.queries {
        let work = Work::Nexmark(Nexmark { query, file: file.clone(), held });
        let entries = [("stream-dsl", Ours), ("Renoir", Peer("renoir")), ("Flink", Flink)]
            .map(|(name, contestant)| Entry::new(name, contestant, &work, 2).resident(held.is_some()));
        let entries = race(bench, &format!("Nexmark query {query}, {events} events. {title}, 2 workers"), entries)?;
        let [ours, renoir, flink] = &entries;
        ensure!(ours.has_results(), "query {query} gave nothing to agree on; use more events");
        report("Renoir's time / ours", &renoir.over(ours), Target::Above(1.0));
        report("Flink's time / ours", &flink.over(ours), Target::None);
        if held.is_some() && STATEFUL_QUERIES.contains(&query) {
            over_renoir.push(renoir.over(ours));
            over_flink.push(flink.over(ours));
        }
        rows.push((query, entries.map(|entry| entry.samples(|it| events as f64 / 1e6 / it.elapsed.as_secs_f64()))));
    }
    if over_renoir.len() == STATEFUL_QUERIES.len() {
        println!("\nNexmark from memory, geometric mean of queries {STATEFUL_QUERIES:?}");
        report("Renoir's time / ours", &Samples::geometric_mean(&over_renoir), Target::AtLeast(1.5));
        report("Flink's time / ours", &Samples::geometric_mean(&over_flink), Target::AtLeast(12.0));
    }
    bench.contestants.end_residents();
    Ok(Panel { title, rows })
}
