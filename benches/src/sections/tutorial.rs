use anyhow::Result;
use workloads::Work;
use workloads::sales::{Format, Sales};

use crate::contestants::Contestant::{DuckDb, Tutorial};
use crate::figures::{Target, report};
use crate::race::{Entry, race};
use crate::{Bench, inputs};

pub fn run(bench: &Bench) -> Result<()> {
    for (name, format) in [("CSV", Format::Csv), ("JSON Lines", Format::JsonLines)] {
        let file = inputs::sales(bench, format == Format::Csv)?;
        let title = format!("hourly takings from {} MB of {name}", file.metadata()?.len() / 1_000_000);
        let work = |sums| Work::Sales(Sales { file: file.clone(), format, sums, output: "hourly.csv".into() });
        let entries = [
            Entry::new("stream-dsl, 1 worker", Tutorial, &work(false), 1),
            Entry::new("stream-dsl, 2 workers", Tutorial, &work(false), 2),
            Entry::new("stream-dsl with `sum`, 2 workers", Tutorial, &work(true), 2),
            Entry::new("DuckDB, 2 threads", DuckDb, &work(false), 2),
        ];
        let [one, two, summing, duckdb] = race(bench, &title, entries)?;
        report("DuckDB's time / ours", &duckdb.over(&two), Target::AtLeast(1.5));
        report("DuckDB's time / ours with `sum`", &duckdb.over(&summing), Target::None);
        report("our time at 1 worker / at 2", &one.over(&two), Target::AtLeast(1.7));
    }
    Ok(())
}
