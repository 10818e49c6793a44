//! The jobs whose peak memory is measured. They are a program of their own, with the system's allocator: mimalloc
//! takes so much at the start that a small job's growth would hide in it.

mod counting;

use std::path::PathBuf;

use anyhow::{Result, bail};
use counting::counting;
use stream_dsl::prelude::*;
use workloads::footprint::{FAN_OUT_KEYS, Footprint, JOIN_DISTANCE, Reading, SESSION_GAP, Stage, digest};
use workloads::{Recovery, Work};

fn main() -> Result<()> {
    workloads::compete(|task| {
        let Work::Footprint(footprint) = task.work else { bail!("{:?} is a job of `ours`", task.work) };
        Job::new().add(pipeline(footprint)).parallelism(task.workers).execute()?;
        Ok(Recovery::default())
    })
}

fn pipeline(footprint: Footprint) -> StreamSink {
    match footprint {
        Footprint::CountBySecond(folder) => tally_windows(stream!(read(folder) |> window(tumbling(1s)) |> count())),
        Footprint::SessionsOfFile(file) => sessions(read(file)),
        Footprint::SessionsOfSequence(count) => sessions(generate(count, Reading::of_new_key)),
        Footprint::IntervalJoin(left, right) => {
            tally_pairs(stream!(read(left) |> interval_join(read(right), 0s..=Millis::new(JOIN_DISTANCE))))
        }
        Footprint::Stage(stage, count) => {
            rows_of(stage, generate(count, Reading::of_short_burst)).sink(counting(|row: &(u64, i64, u64)| digest(row)))
        }
        Footprint::FanOut(count) => stream! {
            source(elements([count]))
                |> flat_map(|count| (0..count).map(|number| (number % FAN_OUT_KEYS, 1u64)))
                |> key_by(0)
                |> sum(1)
                |> sink(counting(|row: &(u64, u64)| digest(row)))
        },
        Footprint::WindowJoin(left, right) => {
            let [left, right] = [left, right].map(|count| generate(count, Reading::of_one_window));
            // A chained sink would take the pairs as they are made, so none would have to wait.
            tally_pairs(stream!(left |> join(right, tumbling(1d)) |> rebalance()))
        }
    }
}

fn rows_of(stage: Stage, readings: KeyedStream<u64, Reading>) -> DataStream<(u64, i64, u64)> {
    let row = |reading: Reading, number: u64| (reading.key, reading.time, number);
    let time = |reading: Option<Reading>| reading.map_or(0, |reading| reading.time as u64);
    let seconds = readings.clone().window(tumbling(Millis::seconds(1)));
    match stage {
        Stage::Lookup => stream! {
            readings |> lookup(.key, sequence(0..1_000u64), |key| *key) |> map(move |(it, found)| row(it, found.unwrap_or(0)))
        },
        Stage::Summarize => stream! {
            seconds
                |> summarize(count_distinct(.time), approx_distinct(.key), quantile(.time, 1.0))
                |> map(|it| (it.key, it.value.2 as i64, it.value.0 + it.value.1))
        },
        Stage::Top => stream! { seconds |> top(2, .time) |> map(move |it| row(it.value[1], 0)) },
        Stage::FillGaps => stream! { seconds.fill_gaps(1s) |> count() |> map(|it| (it.key, it.start, it.value)) },
        Stage::LeftJoin => stream! {
            readings |> left_interval_join(readings, 3ms..=1s) |> map(move |(left, right)| row(left, time(right)))
        },
        Stage::OuterJoin => stream! {
            readings |> outer_interval_join(readings, 3ms..=1s) |> map(move |(left, right)| (time(left), 0, time(right)))
        },
        Stage::AsOfJoin => stream! {
            readings |> join_as_of(readings).max_age(1s) |> map(move |(left, right)| row(left, time(right)))
        },
        Stage::Distinct => stream! { readings |> distinct(1s) |> map(move |it| row(it, 0)) },
        Stage::Sort => stream! { readings |> sort_by_time() |> map(move |it| row(it, 0)) },
        Stage::Global => stream! {
            readings |> window(global()).trigger(purging(every_records(4))) |> count() |> map(|it| (it.key, 0, it.value))
        },
        Stage::Pattern => stream! {
            readings
                |> pattern(|_| true).times(3)
                |> followed_by(|_| true)
                |> within(1s)
                |> matches()
                |> map(move |(_, last)| row(last, 0))
        },
    }
}

fn read(path: PathBuf) -> KeyedStream<u64, Reading> {
    by_key(source(json_lines(path)))
}

fn generate(count: u64, reading: fn(u64) -> Reading) -> KeyedStream<u64, Reading> {
    by_key(stream!(source(sequence(0..count)) |> map(reading)))
}

fn by_key(readings: DataStream<Reading>) -> KeyedStream<u64, Reading> {
    stream!(readings |> watermarks(.time, bounded(0s)) |> key_by(.key))
}

fn sessions(readings: KeyedStream<u64, Reading>) -> StreamSink {
    tally_windows(stream!(readings |> window(session(Millis::new(SESSION_GAP))) |> count()))
}

fn tally_windows(counts: DataStream<Windowed<u64, u64>>) -> StreamSink {
    counts.sink(counting(|row: &Windowed<u64, u64>| digest((row.key, row.start, row.end, row.value))))
}

fn tally_pairs(pairs: DataStream<(Reading, Reading)>) -> StreamSink {
    pairs.sink(counting(|pair: &(Reading, Reading)| digest(pair)))
}
