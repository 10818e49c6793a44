use anyhow::{Context, Result, ensure};
use workloads::Work;
use workloads::nexmark::Nexmark;

use super::STATEFUL_QUERIES;
use crate::chart::{self, Panel};
use crate::contestants::Contestant::{Flink, Ours, Peer};
use crate::figures::{Samples, Target, report};
use crate::options::Way;
use crate::race::{Entry, interleave, race};
use crate::{Bench, inputs, programs};

/// These give a row for each bid, which holds the bids of its key that have arrived so far.
const ORDERED_QUERIES: [u8; 6] = [9, 15, 16, 17, 18, 19];
const SPARE_MEGABYTES: f64 = 50.0;

pub fn run(bench: &Bench) -> Result<()> {
    let panels = bench.options.ways.iter().map(|&way| run_queries(bench, way)).collect::<Result<Vec<_>>>()?;
    let path = bench.options.chart.clone().unwrap_or_else(|| programs::target().join("nexmark.svg"));
    std::fs::write(&path, chart::draw(&panels)?).with_context(|| format!("cannot write {}", path.display()))?;
    println!("\nThe chart is in {}", path.display());
    Ok(())
}

/// What one query has shown.
struct Figures {
    query: u8,
    ours: Entry,
    /// Without outcomes where it lacks the query.
    renoir: Entry,
    flink: Entry,
}

impl Figures {
    fn over_renoir(&self) -> Samples {
        self.renoir.over(&self.ours)
    }

    fn over_flink(&self) -> Samples {
        self.flink.over(&self.ours)
    }

    /// Our peak less Flink's.
    fn extra_megabytes(&self) -> Option<f64> {
        Some(self.ours.peak_megabytes().median()? - self.flink.peak_megabytes().median()?)
    }

    /// In millions of events per second.
    fn rates(&self, events: usize) -> [Samples; 3] {
        let rates = |entry: &Entry| entry.samples(|it| events as f64 / 1e6 / it.elapsed.as_secs_f64());
        [&self.ours, &self.renoir, &self.flink].map(rates)
    }
}

fn run_queries(bench: &Bench, way: Way) -> Result<Panel> {
    let all = bench.options.queries.iter().map(|&query| run_query(bench, way, query)).collect::<Result<Vec<_>>>()?;
    bench.contestants.end_residents();
    println!("\nNexmark, queries {:?}. {}", bench.options.queries, way.title());
    match way {
        Way::Memory => report_means(&all),
        Way::File => {
            report_each("faster than Flink", &all, |it| it.over_flink().median().map(|ratio| ratio > 1.0));
            let name = format!("memory within Flink's + {SPARE_MEGABYTES} MB");
            report_each(&name, &all, |it| it.extra_megabytes().map(|extra| extra <= SPARE_MEGABYTES));
        }
    }
    let events = bench.options.events.get();
    Ok(Panel { title: way.title(), rows: all.iter().map(|it| (it.query, it.rates(events))).collect() })
}

fn run_query(bench: &Bench, way: Way, query: u8) -> Result<Figures> {
    let (file, events) = (inputs::nexmark_events(bench)?, bench.options.events.get());
    let nexmark = Nexmark { sql: bench.options.sql, ..Nexmark::new(query, file, way.held(events)) };
    let (has_renoir, is_held, work) = (nexmark.is_from_beam(), nexmark.held.is_some(), Work::Nexmark(nexmark));
    let entry = |name, contestant, workers| Entry::new(name, contestant, &work, workers).resident(is_held);
    let pair = |workers| [entry("stream-dsl", Ours, workers), entry("Flink", Flink, workers)];
    let title = |workers| format!("Nexmark query {query}, {events} events. {}, {workers}", way.title());
    let ([ours, flink], mut renoir) = (pair(2), entry("Renoir", Peer("renoir"), 2));
    let [ours, flink] = if has_renoir {
        let [ours, raced, flink] = race(bench, &title("2 workers"), [ours, renoir, flink])?;
        renoir = raced;
        [ours, flink]
    } else if ORDERED_QUERIES.contains(&query) {
        // Only one worker has the same order in every run. A full run would take too long for this.
        if bench.options.quick {
            race(bench, &title("1 worker"), pair(1))?;
        }
        race_in_any_order(bench, &title("2 workers"), [ours, flink])?
    } else {
        race(bench, &title("2 workers"), [ours, flink])?
    };
    ensure!(ours.has_results(), "query {query} gave nothing to agree on; use more events");

    let figures = Figures { query, ours, renoir, flink };
    if has_renoir {
        report("Renoir's time / ours", &figures.over_renoir(), Target::Above(1.0));
    }
    report("Flink's time / ours", &figures.over_flink(), if is_held { Target::None } else { Target::Above(1.0) });
    if !is_held {
        let extra = Samples::from_iter(figures.extra_megabytes());
        report("our peak less Flink's, in MB", &extra, Target::AtMost(SPARE_MEGABYTES));
    }
    Ok(figures)
}

/// For rows that depend on the order in which the workers' records meet, so that only their number must agree.
fn race_in_any_order(bench: &Bench, title: &str, entries: [Entry; 2]) -> Result<[Entry; 2]> {
    let entries = interleave(bench, title, entries)?;
    let counts = Vec::from_iter(entries.iter().flat_map(Entry::tallies).map(|tally| tally.records));
    ensure!(counts.iter().all(|count| *count == counts[0]), "{title}: the numbers of rows differ: {counts:?}");
    println!("  all agree on the number of records, {}", counts[0]);
    Ok(entries)
}

/// A target is for all its queries, so a shorter list gets no verdict.
fn report_means(all: &[Figures]) {
    let ratios = Vec::from_iter(all.iter().map(Figures::over_flink));
    let is_whole = (0..=22).all(|query| all.iter().any(|it| it.query == query));
    let target = if is_whole { Target::AtLeast(10.0) } else { Target::None };
    report("Flink's time / ours, geometric mean", &Samples::geometric_mean(&ratios), target);

    let stateful = Vec::from_iter(all.iter().filter(|it| STATEFUL_QUERIES.contains(&it.query)));
    if stateful.len() == STATEFUL_QUERIES.len() {
        let mean = |ratio: fn(&Figures) -> Samples| {
            Samples::geometric_mean(&Vec::from_iter(stateful.iter().copied().map(ratio)))
        };
        println!("\nNexmark from memory, geometric mean of queries {STATEFUL_QUERIES:?}");
        report("Renoir's time / ours", &mean(Figures::over_renoir), Target::AtLeast(1.5));
        report("Flink's time / ours", &mean(Figures::over_flink), Target::AtLeast(12.0));
    }
}

/// Prints which queries miss a target that each must meet. `is_met` gives nothing for one that was not measured.
fn report_each(name: &str, all: &[Figures], is_met: impl Fn(&Figures) -> Option<bool>) {
    let those = |verdict| Vec::from_iter(all.iter().filter(|it| is_met(it) == verdict).map(|it| it.query));
    let verdicts = [("met by", Some(true)), ("MISSED by", Some(false)), ("not measured for", None)]
        .map(|(words, verdict)| (words, those(verdict)));
    let found = verdicts.iter().filter(|(_, queries)| !queries.is_empty());
    println!("  {name:<48}{}", Vec::from_iter(found.map(|(words, queries)| format!("{words} {queries:?}"))).join("; "));
}
