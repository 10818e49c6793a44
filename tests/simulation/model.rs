//! The right answer, by plain loops over all rows.

use std::collections::BTreeMap;

use crate::shape::{Row, Shape, Stage, Stamping, mix};

/// The rows of each stage.
pub fn rows_of(shape: &Shape) -> Vec<Vec<Row>> {
    let mut all = Vec::<Vec<Row>>::new();
    for &stage in &shape.stages {
        let rows = match stage {
            Stage::Input(input) => {
                let is_kept = |row: &Row| row.key == 0 || shape.inputs[input].stamping != Stamping::AfterFilter;
                shape.inputs[input].splits.concat().into_iter().filter(is_kept).collect()
            }
            Stage::InFileOrder(of) => {
                let mut last = BTreeMap::new();
                let with_last = |row: &Row| Row {
                    value: mix(last.insert((row.key, row.value % 8), row.value).unwrap_or(0), row.value),
                    ..*row
                };
                all[of].iter().map(with_last).collect()
            }
            Stage::Sliding { of, size, slide, .. } => sums(&all[of], size, slide),
            Stage::Restamp(of) => sums(&all[of], 20, 20),
            Stage::Session { of, gap } => sessions(&all[of], gap),
            Stage::Union(left, right) => [&all[left][..], &all[right]].concat(),
            Stage::WindowJoin { left, right, size } => pairs(&all[left], &all[right], |left, right| {
                (left.div_euclid(size) == right.div_euclid(size)).then(|| last_of_window(left, size))
            }),
            Stage::IntervalJoin { left, right, before, after } => pairs(&all[left], &all[right], |left, right| {
                (-before..=after).contains(&(right - left)).then(|| left.max(right))
            }),
            Stage::LeftJoin { left, right, size } => {
                let rights = sums(&all[right], size, size);
                let of =
                    |left: &Row| rights.iter().find(|it| (it.key, it.time) == (left.key, left.time)).map(|it| it.value);
                sums(&all[left], size, size)
                    .iter()
                    .map(|it| Row { value: mix(it.value, of(it).unwrap_or(0)), ..*it })
                    .collect()
            }
            Stage::Broadcast { of, rules } => {
                let rules = shape.inputs[rules].splits.concat();
                let of_key = |key| rules.iter().filter(|rule| rule.key == key).map(|rule| rule.value).sum();
                all[of].iter().map(|row| Row { value: mix(row.value, of_key(row.key)), ..*row }).collect()
            }
            Stage::Loop(of) => all[of].iter().map(|row| Row { value: row.value + row.value % 4, ..*row }).collect(),
            Stage::Burst { of, copies } => all[of]
                .iter()
                .flat_map(|row| (0..copies).map(|copy| Row { value: mix(row.value, copy), ..*row }))
                .collect(),
            Stage::CountWindow { of, size } => {
                let full = |key| (all[of].iter().filter(|row| row.key == key).count() / size) as u32;
                (0..4).map(|key| Row { key, time: 9, value: full(key) }).filter(|row| row.value > 0).collect()
            }
            Stage::Rekey(of) => all[of].iter().map(|row| Row { key: (row.value % 4) as u8, ..*row }).collect(),
        };
        all.push(rows);
    }
    all
}

pub fn last_of_window(time: i64, size: i64) -> i64 {
    time - time.rem_euclid(size) + size - 1
}

fn sums(rows: &[Row], size: i64, slide: i64) -> Vec<Row> {
    let mut sums = BTreeMap::<_, u32>::new();
    for row in rows {
        for window in 0..size / slide {
            *sums.entry((row.key, last_of_window(row.time, slide) + window * slide)).or_default() += row.value;
        }
    }
    sums.into_iter().map(|((key, time), sum)| Row { key, time, value: sum % 10_007 }).collect()
}

fn sessions(rows: &[Row], gap: i64) -> Vec<Row> {
    let (mut rows, mut sessions) = (rows.to_vec(), Vec::<Row>::new());
    rows.sort();
    for row in rows {
        match sessions.last_mut().filter(|last| last.key == row.key && row.time <= last.time + 1) {
            Some(last) => (last.time, last.value) = (row.time + gap - 1, last.value + 1),
            None => sessions.push(Row { key: row.key, time: row.time + gap - 1, value: 1 }),
        }
    }
    sessions
}

fn pairs(lefts: &[Row], rights: &[Row], time_of: impl Fn(i64, i64) -> Option<i64>) -> Vec<Row> {
    let mut pairs = Vec::new();
    for left in lefts {
        for right in rights.iter().filter(|right| right.key == left.key) {
            pairs.extend(time_of(left.time, right.time).map(|time| Row {
                key: left.key,
                time,
                value: mix(left.value, right.value),
            }));
        }
    }
    pairs
}
