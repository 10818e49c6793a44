//! Each case's input at a given size. Every input is in time order.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use workloads::Tally;
use workloads::footprint::{Footprint, Reading, SECOND};

use super::answers;

const YEAR: i64 = 365 * 24 * 3600 * SECOND;

/// Writes so large an input into an empty folder, and gives the job with its right result.
pub type Prepare = fn(&Path, u64) -> Result<(Footprint, Tally)>;

/// Each file holds 500 seconds.
pub fn consecutive_files(folder: &Path, files: u64) -> Result<(Footprint, Tally)> {
    count_files(folder, files, 20_000)
}

pub fn small_files(folder: &Path, files: u64) -> Result<(Footprint, Tally)> {
    count_files(folder, files, 5)
}

/// 30 keys, of which 10 have a second reading in any one second.
fn count_files(folder: &Path, files: u64, lines: u64) -> Result<(Footprint, Tally)> {
    let readings = readings(files * lines, 25, |number| number % 30);
    for (index, part) in readings.chunks(lines as usize).enumerate() {
        write(folder.join(format!("{index:06}.jsonl")), part)?;
    }
    Ok((Footprint::CountBySecond(folder.into()), answers::counts_by_second(&readings)))
}

/// A key has two readings in a row, and comes back after 20 seconds.
pub fn short_sessions(folder: &Path, count: u64) -> Result<(Footprint, Tally)> {
    let readings = readings(count, 1, |number| number / 2 % 10_000);
    Ok((Footprint::SessionsOfFile(write(folder.join("in.jsonl"), &readings)?), answers::sessions(&readings)))
}

pub fn keys_seen_once(_: &Path, count: u64) -> Result<(Footprint, Tally)> {
    let readings = Vec::from_iter((0..count).map(Reading::of_new_key));
    Ok((Footprint::SessionsOfSequence(count), answers::sessions(&readings)))
}

/// Both sides span the same time. The right one has half as many readings, so it is read faster.
pub fn interval_join(folder: &Path, count: u64) -> Result<(Footprint, Tally)> {
    join_files(folder, &readings(count, 10, |number| number), &readings(count / 2, 20, |number| 2 * number))
}

/// The left side ends with a few readings from the next year, so that there are pairs to check.
pub fn interval_join_a_year_apart(folder: &Path, count: u64) -> Result<(Footprint, Tally)> {
    let mut left = readings(count, 10, |number| number);
    let right = Vec::from_iter(left.iter().map(|reading| Reading { time: reading.time + YEAR, ..*reading }));
    left.extend(right.iter().take(100));
    join_files(folder, &left, &right)
}

fn join_files(folder: &Path, left: &[Reading], right: &[Reading]) -> Result<(Footprint, Tally)> {
    let job =
        Footprint::IntervalJoin(write(folder.join("left.jsonl"), left)?, write(folder.join("right.jsonl"), right)?);
    Ok((job, answers::interval_join(left, right)))
}

pub fn fan_out(_: &Path, count: u64) -> Result<(Footprint, Tally)> {
    Ok((Footprint::FanOut(count), answers::fan_out(count)))
}

pub fn window_join(_: &Path, pairs: u64) -> Result<(Footprint, Tally)> {
    let (left, right) = (1000, pairs / 1000);
    Ok((Footprint::WindowJoin(left, right), answers::window_join(left, right)))
}

/// One every `step` milliseconds.
fn readings(count: u64, step: i64, key: fn(u64) -> u64) -> Vec<Reading> {
    (0..count).map(|number| Reading { key: key(number), time: number as i64 * step }).collect()
}

fn write(path: PathBuf, readings: &[Reading]) -> Result<PathBuf> {
    let mut out = BufWriter::new(File::create(&path)?);
    for reading in readings {
        serde_json::to_writer(&mut out, reading)?;
        out.write_all(b"\n")?;
    }
    out.flush()?;
    Ok(path)
}
