//! The right answer, by plain loops over all rows.

use std::collections::{BTreeMap, BTreeSet};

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
            Stage::Lookup(of) => all[of]
                .iter()
                .map(|row| Row { value: mix(row.value, [5, 6, 7, 0][usize::from(row.key)]), ..*row })
                .collect(),
            Stage::Summary { of, size, slide, gaps } => summaries(&all[of], size, slide, gaps),
            Stage::Top { of, size } => per_window(&all[of], size, size, |rows| {
                let mut values = Vec::from_iter(rows.iter().map(|row| row.value));
                values.sort();
                values.into_iter().rev().take(2).fold(0, mix)
            }),
            Stage::OuterJoin { left, right, before, after, keeps_rights } => {
                let (lefts, rights) = (&all[left], &all[right]);
                let meet = |left: i64, right: i64| (-before..=after).contains(&(right - left));
                let is_pair = |left: &Row, right: &Row| left.key == right.key && meet(left.time, right.time);
                let mut rows = pairs(lefts, rights, |left, right| meet(left, right).then(|| left.max(right)));
                for left in lefts.iter().filter(|left| !rights.iter().any(|right| is_pair(left, right))) {
                    rows.push(Row { time: left.time + after, value: mix(left.value, 1), ..*left });
                }
                for right in
                    rights.iter().filter(|right| keeps_rights && !lefts.iter().any(|left| is_pair(left, right)))
                {
                    rows.push(Row { time: right.time + before, value: mix(1, right.value), ..*right });
                }
                rows
            }
            Stage::AsOfJoin { left, right, max_age } => {
                let with_latest = |left: &Row| {
                    let latest = all[right].iter().filter(|it| it.key == left.key && it.time <= left.time).max();
                    let latest = latest.filter(|it| max_age.is_none_or(|age| left.time - it.time <= age));
                    Row { value: mix(left.value, latest.map_or(1, |it| it.without_ties().value)), ..*left }
                };
                all[left].iter().map(with_latest).collect()
            }
            Stage::Rolling(of) => {
                let at_once = Vec::from_iter(all[of].iter().map(|row| Row { time: 0, ..*row }));
                per_window(&at_once, 10, 10, |rows| {
                    mix(rows.len() as u32, rows.iter().map(|row| row.value).fold(0, u32::wrapping_add))
                })
            }
            Stage::Distinct { of, span } => in_time_order(&all[of], |rows| {
                let mut passed = Vec::<Row>::new();
                for row in rows {
                    passed.extend(passed.last().is_none_or(|last| row.time >= last.time + span).then_some(row));
                }
                passed
            }),
            Stage::Sorted(of) => in_time_order(&all[of], |rows| {
                let before = std::iter::once(0).chain(rows.iter().map(|row| row.value));
                rows.iter().zip(before).map(|(row, before)| Row { value: mix(before, row.value), ..*row }).collect()
            }),
            Stage::Moves(of) => in_time_order(&all[of], |rows| {
                let (mut moves, mut from, mut count) = (Vec::new(), rows[0].value, 0);
                for row in rows {
                    count += 1;
                    if row.value.abs_diff(from) >= 40 {
                        moves.push(Row { value: count, ..*row });
                        (from, count) = (row.value, 0);
                    }
                }
                moves
            }),
            Stage::Pattern { of, within, skips } => in_time_order(&all[of], |rows| matches(rows, within, skips)),
        };
        all.push(rows);
    }
    all
}

pub fn last_of_window(time: i64, size: i64) -> i64 {
    time - time.rem_euclid(size) + size - 1
}

/// The rows of each key and window, by the window's last millisecond.
fn windows(rows: &[Row], size: i64, slide: i64) -> BTreeMap<(u8, i64), Vec<Row>> {
    let mut windows = BTreeMap::<_, Vec<Row>>::new();
    for row in rows {
        for window in 0..size / slide {
            windows.entry((row.key, last_of_window(row.time, slide) + window * slide)).or_default().push(*row);
        }
    }
    windows
}

fn per_window(rows: &[Row], size: i64, slide: i64, value: impl Fn(&[Row]) -> u32) -> Vec<Row> {
    windows(rows, size, slide).into_iter().map(|((key, time), rows)| Row { key, time, value: value(&rows) }).collect()
}

fn sums(rows: &[Row], size: i64, slide: i64) -> Vec<Row> {
    per_window(rows, size, slide, |rows| rows.iter().map(|row| row.value).sum::<u32>() % 10_007)
}

fn summaries(rows: &[Row], size: i64, slide: i64, gaps: Option<i64>) -> Vec<Row> {
    let mut windows = windows(rows, size, slide);
    for row in rows {
        let starts = (last_of_window(row.time, slide) + 1..row.time + gaps.unwrap_or(0)).step_by(slide as usize);
        starts.for_each(|start| _ = windows.entry((row.key, start + size - 1)).or_default());
    }
    let summary = |((key, time), rows): (_, Vec<Row>)| {
        let values = BTreeSet::from_iter(rows.iter().map(|row| row.value));
        let sum = rows.iter().map(|row| row.value).fold(0, u32::wrapping_add);
        let last = rows.iter().map(|row| row.time).max().unwrap_or(1);
        let parts = [rows.len() as u32, sum, values.first().copied().unwrap_or(1), values.len() as u32, last as u32];
        Row { key, time, value: parts.into_iter().fold(0, mix) }
    };
    windows.into_iter().map(summary).collect()
}

fn in_time_order(rows: &[Row], of_one_key: impl Fn(&[Row]) -> Vec<Row>) -> Vec<Row> {
    let mut rows = Vec::from_iter(rows.iter().map(|row| row.without_ties()));
    rows.sort();
    rows.chunk_by(|a, b| a.key == b.key).flat_map(of_one_key).collect()
}

/// See [`Stage::Pattern`].
fn matches(rows: &[Row], within: i64, skips: bool) -> Vec<Row> {
    // When the attempts so far have all ended, and where the next may start.
    let (mut results, mut settled, mut free_from) = (Vec::new(), i64::MIN, 0);
    for (start, first) in rows.iter().enumerate().filter(|(_, row)| row.value % 2 == 0) {
        if start < free_from {
            continue;
        }
        let deadline = first.time + within - 1;
        let mut later = rows.iter().enumerate().skip(start + 1).take_while(|(_, row)| row.time <= deadline);
        let second = later.find(|(_, row)| row.value % 2 == 0).map(|(_, row)| row);
        let completes = |row: &Row| row.value % 2 == 1 && row.value > first.value;
        let end = later.find(|(_, row)| completes(row) || row.value % 5 == 0);
        let time = end.map_or(deadline, |(_, row)| row.time);
        settled = if skips { settled.max(time) } else { time };
        let value = [Some(first), second, end.map(|(_, row)| row)].iter().flatten().map(|row| row.value).fold(0, mix);
        match end {
            Some((index, last)) if completes(last) => {
                results.push(Row { time: settled, value, ..*first });
                free_from = if skips { index + 1 } else { 0 };
            }
            Some(_) => {}
            None => results.push(Row { time: deadline, value, ..*first }),
        }
    }
    results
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
