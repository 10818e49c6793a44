use anyhow::Result;
use workloads::Work;

use crate::contestants::Contestant::{Ours, Peer, Released};
use crate::figures::{Target, report};
use crate::race::{Entry, race};
use crate::{Bench, inputs};

pub fn run(bench: &Bench) -> Result<()> {
    let work = Work::Csv(inputs::csv(bench)?);
    let entries = [
        Entry::new("plain loop over csv", Peer("loop"), &work, 1),
        Entry::new("csv_files", Ours, &work, 1),
        Entry::new("the release's csv_files", Released, &work, 1),
    ];
    let [plain, ours, released] = race(bench, "CSV, 1 worker", entries)?;
    report("our throughput / the plain loop's", &plain.over(&ours), Target::AtLeast(0.8));
    report("our throughput / the release's", &released.over(&ours), Target::AtLeast(0.9));

    let work = Work::JsonLines(inputs::json_lines(bench)?);
    let entries = [
        Entry::new("plain loop over serde_json", Peer("loop"), &work, 1),
        Entry::new("json_lines, 1 worker", Ours, &work, 1),
        Entry::new("json_lines, 2 workers", Ours, &work, 2),
        Entry::new("the release's json_lines, 1 worker", Released, &work, 1),
    ];
    let [plain, one, two, released] = race(bench, "JSON Lines", entries)?;
    report("our throughput at 1 worker / the plain loop's", &plain.over(&one), Target::AtLeast(0.8));
    report("our throughput at 1 worker / the release's", &released.over(&one), Target::AtLeast(0.9));
    report("our throughput at 2 workers / at 1", &one.over(&two), Target::None);
    Ok(())
}
