//! This tree beside the last release.

use std::time::Duration;

use anyhow::{Result, ensure};
use workloads::Work;
use workloads::nexmark::Nexmark;

use super::NUMBERS;
use crate::contestants::Contestant::{Ours, Released};
use crate::figures::{Samples, Target, report};
use crate::options::Way;
use crate::race::{Entry, race};
use crate::{Bench, inputs};

const NO_SLOWER: Target = Target::AtMost(1.0);

pub fn run(bench: &Bench) -> Result<()> {
    for (job, work) in [("words", Work::Words(inputs::text(bench)?)), ("numbers", Work::Numbers(bench.scaled(NUMBERS)))]
    {
        compare(bench, &format!("{job}, 1 worker"), &work, 1)?;
        compare(bench, &format!("{job}, 2 workers"), &work, 2)?;
    }
    bench.options.ways.iter().try_for_each(|&way| nexmark(bench, way))
}

/// The inputs are so long that a run holds several checkpoints.
pub fn state_that_fits(bench: &Bench) -> Result<()> {
    let works = [
        ("words twice over", Work::Words(inputs::long_text(bench, 2)?)),
        ("4 times as many numbers", Work::Numbers(4 * bench.scaled(NUMBERS))),
        ("sums of a million keys", Work::Keys { records: 2 * bench.scaled(NUMBERS), keys: bench.scaled(1_000_000) }),
    ];
    for (job, work) in works {
        let (entry, second) = (|name, contestant| Entry::new(name, contestant, &work, 2), Duration::from_secs(1));
        let entries = [
            entry("this tree", Ours),
            entry("the release", Released),
            entry("this tree, a checkpoint each second", Ours).checkpoint_every(second),
            entry("the release, a checkpoint each second", Released).checkpoint_every(second),
        ];
        let [ours, released, ours_saving, released_saving] = race(bench, &format!("{job}, 2 workers"), entries)?;
        report("checkpoints in our run", &ours_saving.samples(|it| it.recovery.checkpoints as f64), Target::None);
        report("our time / the release's, without", &ours.over(&released), NO_SLOWER);
        report("our time / the release's, both with", &ours_saving.over(&released_saving), Target::AtMost(1.05));
        report("our time with / the release's without", &ours_saving.over(&released), Target::None);
    }
    Ok(())
}

fn nexmark(bench: &Bench, way: Way) -> Result<()> {
    let (file, events) = (inputs::nexmark_events(bench)?, bench.options.events.get());
    let (title, held) = (way.title(), way.held(events));
    let mut ratios = Vec::new();
    let nexmark = |query| Nexmark::new(query, file.clone(), held);
    let queries = Vec::from_iter(bench.options.queries.iter().copied().filter(|query| nexmark(*query).is_from_beam()));
    for &query in &queries {
        let work = Work::Nexmark(nexmark(query));
        ratios.push(compare(bench, &format!("Nexmark query {query}, {events} events. {title}, 2 workers"), &work, 2)?);
    }
    println!("\nNexmark, geometric mean of queries {queries:?}. {title}");
    report("our time / the release's", &Samples::geometric_mean(&ratios), NO_SLOWER);
    bench.contestants.end_residents();
    Ok(())
}

/// Gives this tree's time as a multiple of the release's.
fn compare(bench: &Bench, title: &str, work: &Work, workers: usize) -> Result<Samples> {
    let holds_events = matches!(work, Work::Nexmark(Nexmark { held: Some(_), .. }));
    let entries = [("this tree", Ours), ("the release", Released)]
        .map(|(name, contestant)| Entry::new(name, contestant, work, workers).resident(holds_events));
    let [ours, released] = race(bench, title, entries)?;
    ensure!(ours.has_results(), "{title}: there is nothing to agree on; use a larger input");
    let ratio = ours.over(&released);
    report("our time / the release's", &ratio, NO_SLOWER);
    Ok(ratio)
}
