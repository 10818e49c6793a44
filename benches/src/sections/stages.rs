use anyhow::Result;
use workloads::Work;
use workloads::stages::Stages;

use super::NUMBERS;
use crate::Bench;
use crate::contestants::Contestant::{Flink, Ours};
use crate::figures::{Target, report};
use crate::race::{Entry, race};

pub fn run(bench: &Bench) -> Result<()> {
    let ours = |name, stages| Entry::new(name, Ours, &Work::Stages(stages), 2);
    let records = bench.scaled(2 * NUMBERS);
    for keys in [100, 100_000] {
        let (stage, by_hand) = (Stages::Summarize { records, keys }, Stages::Aggregate { records, keys });
        let title = format!("a count and a sum of {keys} keys, 2 workers");
        let [stage, by_hand] = race(bench, &title, [ours("summarize", stage), ours("an Aggregate", by_hand)])?;
        report("time of summarize / of the Aggregate", &stage.over(&by_hand), Target::AtMost(1.1));
    }
    let entries = [ours("lookup", Stages::Lookup(records)), ours("a map over a HashMap", Stages::SharedMap(records))];
    let [stage, by_hand] = race(bench, "a table of 100,000 rows, 2 workers", entries)?;
    report("time of lookup / of the map", &stage.over(&by_hand), Target::AtMost(1.2));
    let logins = Stages::Logins(bench.scaled(5_000_000));
    let entries = [ours("stream-dsl", logins), Entry::new("Flink", Flink, &Work::Stages(logins), 2)];
    let [ours, flink] = race(bench, "three failed logins and then a success, 2 workers", entries)?;
    report("Flink's time / ours", &flink.over(&ours), Target::AtLeast(10.0));
    Ok(())
}
