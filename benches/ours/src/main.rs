//! The benchmark's jobs in stream-dsl.

mod configure;
mod counting;
mod growth;
mod large_state;
mod latency;
mod live;
mod nexmark;
mod stages;

use anyhow::{Result, bail};
use configure::{configure, recovery};
use counting::counting;
use stream_dsl::JobReport;
use stream_dsl::prelude::*;
use workloads::{Order, Sliding, Task, Word, Work, is_kept, with_key, with_key_below, words};

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    workloads::compete(|task| run(&task).map(recovery))
}

fn run(task: &Task) -> Result<JobReport> {
    let job = match task.work.clone() {
        Work::Words(path) => stream_job! {
            source(text_files(path))
                |> flat_map(|line| words(&line).map(|word| (word, 1u64)))
                |> key_by(0)
                |> sum(1)
                |> sink(counting(|(_, count): &(Word, u64)| *count))
        },
        Work::Numbers(count) => stream_job! {
            source(sequence(0..count))
                |> map(with_key)
                |> filter(is_kept)
                |> key_by(0)
                |> sum(1)
                |> sink(counting(|(_, sum): &(u64, u64)| *sum))
        },
        Work::Keys { records, keys } => stream_job! {
            source(sequence(0..records))
                |> map(move |number| with_key_below(keys, number))
                |> key_by(0)
                |> sum(1)
                |> sink(counting(|(_, sum): &(u64, u64)| *sum))
        },
        Work::FirstResult => stream_job! { source(elements([(7u64, 1u64)])) |> key_by(0) |> sum(1) |> print() },
        Work::Latency(count) => return latency::run(task, count),
        Work::Nexmark(nexmark) => nexmark::job(nexmark)?,
        Work::Csv(path) => stream_job! {
            source(csv_files::<Order>(path)) |> sink(counting(|order: &Order| order.id))
        },
        Work::JsonLines(path) => stream_job! {
            source(json_lines::<Order>(path)) |> sink(counting(|order: &Order| order.id))
        },
        Work::Folder { path, lines, is_watched } => return live::read_folder(task, &path, lines, is_watched),
        Work::Follow(path) => return live::follow(task, &path),
        Work::SlidingSum(Sliding { records, overlap }) => stream_job! {
            readings(records)
                |> window(sliding(Millis::seconds(overlap), 1s))
                |> sum(2)
                |> sink(counting(|(_, _, sum): &Reading| *sum))
        },
        Work::SlidingCount(Sliding { records, overlap }) => stream_job! {
            readings(records)
                |> window(sliding(Millis::seconds(overlap), 1s))
                |> count()
                |> sink(counting(|row: &Windowed<u64, u64>| row.value))
        },
        Work::Save(keys) => return large_state::save(task, keys),
        Work::Restore(keys) => return large_state::restore(task, keys),
        Work::Change(keys) => return large_state::change(task, keys),
        Work::Growth(growth) => growth::job(growth),
        Work::Stages(stages) => stages::job(stages),
        work @ (Work::Sales(_) | Work::Convert { .. }) => bail!("{work:?} is a job of `tutorial`"),
        Work::Spill(spill) => bail!("{spill:?} is a job of `spill`"),
        Work::Footprint(footprint) => bail!("{footprint:?} is a job of `footprint`"),
    };
    Ok(configure(job, task).execute()?)
}

/// A key, a time and a value.
type Reading = (u64, i64, u64);

/// 1,000 keys, each with 20 readings in a second of event time. Each split is in time order, so none is late.
fn readings(count: u64) -> KeyedStream<u64, Reading> {
    stream! {
        source(sequence(0..count))
            |> map(|number| (number % 1000, (number / 20) as i64, number % 7))
            |> watermarks(.1, bounded(0ms))
            |> key_by(0)
    }
}
