//! The right result of each job, computed with no engine.

use std::collections::HashMap;
use std::hash::Hash;

use workloads::Tally;
use workloads::footprint::{FAN_OUT_KEYS, JOIN_DISTANCE, Reading, SECOND, SESSION_GAP, Stage, digest};

pub fn counts_by_second(readings: &[Reading]) -> Tally {
    let mut counts = HashMap::<_, u64>::new();
    for reading in readings {
        *counts.entry((reading.key, reading.time / SECOND * SECOND)).or_default() += 1;
    }
    tally(counts.into_iter().map(|((key, start), count)| (key, start, start + SECOND, count)))
}

pub fn sessions(readings: &[Reading]) -> Tally {
    let readings = by_key_and_time(readings);
    let sessions = readings.chunk_by(|last, next| last.key == next.key && next.time - last.time <= SESSION_GAP);
    tally(sessions.map(|session| {
        let (first, last) = (session[0], session[session.len() - 1]);
        (first.key, first.time, last.time + SESSION_GAP, session.len() as u64)
    }))
}

pub fn interval_join(left: &[Reading], right: &[Reading]) -> Tally {
    let right = by_key_and_time(right);
    tally(left.iter().flat_map(|left| {
        let before = |time| right.partition_point(|right| (right.key, right.time) < (left.key, time));
        right[before(left.time)..before(left.time + JOIN_DISTANCE + 1)].iter().map(move |right| (left, right))
    }))
}

pub fn fan_out(count: u64) -> Tally {
    tally((0..count).map(|number| (number % FAN_OUT_KEYS, number / FAN_OUT_KEYS + 1)))
}

pub fn window_join(left: u64, right: u64) -> Tally {
    let readings = |count| (0..count).map(Reading::of_one_window);
    tally(readings(left).flat_map(|left| readings(right).map(move |right| (left, right))))
}

/// For a count of readings that is a multiple of 4.
pub fn of_stage(stage: Stage, count: u64) -> Tally {
    let of_key = |key: u64| -> Vec<(u64, i64, u64)> {
        let (first, second) = (4 * key, 4 * key as i64 / SECOND * SECOND);
        let at = |offset: u64, number: u64| (key, (first + offset) as i64, number);
        let each = |number: &dyn Fn(u64) -> u64| (0..4).map(|offset| at(offset, number(offset))).collect();
        match stage {
            Stage::Lookup => each(&|_| if key < 1_000 { key } else { 0 }),
            Stage::Summarize => vec![at(3, 4 + 1)],
            Stage::Top => vec![at(2, 0)],
            Stage::FillGaps => vec![(key, second, 4), (key, second + SECOND, 0)],
            Stage::LeftJoin => each(&|offset| if offset == 0 { first + 3 } else { 0 }),
            Stage::OuterJoin => {
                let alone = (0..3).flat_map(|offset| [(first + offset + 1, 0, 0), (0, 0, first + offset)]);
                alone.chain([(first, 0, first + 3)]).collect()
            }
            Stage::AsOfJoin => each(&|offset| first + offset),
            Stage::Distinct => vec![at(0, 0)],
            Stage::Sort => each(&|_| 0),
            Stage::Global => vec![(key, 0, 4)],
            Stage::Pattern => vec![at(3, 0)],
        }
    };
    tally((0..count / 4).flat_map(of_key))
}

fn by_key_and_time(readings: &[Reading]) -> Vec<Reading> {
    let mut readings = readings.to_vec();
    readings.sort_unstable_by_key(|reading| (reading.key, reading.time));
    readings
}

fn tally(results: impl Iterator<Item = impl Hash>) -> Tally {
    let mut tally = Tally::default();
    for value in results.map(digest) {
        tally.merge(Tally { records: 1, largest: value, checksum: value });
    }
    tally
}
