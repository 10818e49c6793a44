//! The tutorial's job over Parquet, and over CSV in S3.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use workloads::sales::{Format, Sales};
use workloads::{Task, Work};

use crate::contestants::Contestant::{self, DuckDb, Tutorial};
use crate::figures::{Target, report};
use crate::race::{Entry, race};
use crate::{Bench, inputs};

const FILES: usize = 8;

fn work(file: impl Into<PathBuf>, format: Format, sums: bool) -> Work {
    Work::Sales(Sales { file: file.into(), format, sums, output: "hourly.csv".into() })
}

fn convert(bench: &Bench, by: Contestant, from: PathBuf, to: PathBuf) -> Result<()> {
    let task = Task { work: Work::Convert { from, to }, workers: 1, checkpoints: None, cluster: None };
    bench.contestants.run(by, &task).map(drop)
}

pub fn parquet(bench: &Bench) -> Result<()> {
    let file = bench.scratch.path().join("sales.parquet");
    convert(bench, DuckDb, inputs::sales(bench, true)?, file.clone())?;
    let title = format!("hourly takings from {} MB of Parquet", file.metadata()?.len() / 1_000_000);
    let entries = [
        Entry::new("stream-dsl, 1 worker", Tutorial, &work(&file, Format::Parquet, false), 1),
        Entry::new("stream-dsl, 2 workers", Tutorial, &work(&file, Format::Parquet, false), 2),
        Entry::new("stream-dsl with `sum`, 2 workers", Tutorial, &work(&file, Format::Parquet, true), 2),
        Entry::new("DuckDB, 2 threads", DuckDb, &work(&file, Format::Parquet, false), 2),
    ];
    let [_, two, summing, duckdb] = race(bench, &title, entries)?;
    report("our time / DuckDB's", &two.over(&duckdb), Target::AtMost(1.5));
    report("the same with `sum`", &summing.over(&duckdb), Target::None);
    Ok(())
}

pub fn s3(bench: &Bench) -> Result<()> {
    let Ok(bucket) = std::env::var("S3_TEST_BUCKET") else {
        println!("\nS3 is left out, as there is no server; run the benchmark under `.ci/s3`.");
        return Ok(());
    };
    let (folder, text) = (TempDir::new_in(&bench.scratch)?, std::fs::read_to_string(inputs::sales(bench, true)?)?);
    let (lines, prefix) = (Vec::from_iter(text.lines()), PathBuf::from(format!("s3://{bucket}/sales")));
    ensure!(lines.len() > FILES, "there are too few sales");
    for (index, rows) in lines[1..].chunks(lines.len().div_ceil(FILES)).enumerate() {
        let name = format!("{index}.csv");
        std::fs::write(folder.path().join(&name), format!("{}\n{}\n", lines[0], rows.join("\n")))?;
        convert(bench, Tutorial, folder.path().join(&name), prefix.join(name))?;
    }
    let entries = [
        Entry::new("from a folder", Tutorial, &work(folder.path(), Format::Csv, false), 2),
        Entry::new("from MinIO, which shares the cores", Tutorial, &work(prefix, Format::Csv, false), 2),
    ];
    let title = format!("hourly takings from {} MB of CSV in {FILES} files", text.len() / 1_000_000);
    let [local, remote] = race(bench, &title, entries)?;
    report("the time from MinIO / from a folder", &remote.over(&local), Target::AtMost(1.5));
    Ok(())
}
