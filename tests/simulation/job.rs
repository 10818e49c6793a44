//! A shape as a job, written as a user would.

use std::collections::BTreeMap;

use fastrand::Rng;
use stream_dsl::prelude::*;
use stream_dsl::windows::{Aggregate, WindowContext, WindowSpec};

use crate::bouncer::bounced;
use crate::ends::World;
use crate::model::last_of_window;
use crate::shape::{FAR, InputKind, Row, Shape, Stage, Stamping, mix};

/// `random` decides what may differ from run to run.
pub fn job_of(shape: &Shape, world: &World, random: &mut Rng) -> Job {
    let parallelism = random.usize(1..=4);
    let raw: Vec<_> = (0..shape.inputs.len()).map(|input| source_of(shape, world, input, random)).collect();
    let mut streams = Vec::<DataStream<Row>>::new();
    for (index, &stage) in shape.stages.iter().enumerate() {
        let (uid, of) = (format!("stage {index}"), |stage: usize| streams[stage].clone());
        let keyed = |stage| of(stage).key_by(|row| row.key);
        let untied = |stage| of(stage).map(Row::without_ties).key_by(|row| row.key);
        let stream = match stage {
            Stage::Input(input) => stamped(shape, input, raw[input].clone(), random),
            Stage::InFileOrder(input) => {
                let with_last = |row: Row, last: &mut Option<u32>, ctx: &mut stream_dsl::KeyedContext<'_, _, _>| {
                    ctx.emit(Row { value: mix(last.replace(row.value).unwrap_or(0), row.value), ..row });
                };
                of(input).key_by(|row| (row.key, row.value % 8)).process(with_last).uid(uid)
            }
            Stage::Sliding { of, size, slide, folds: false } => {
                keyed(of).window(sliding(ms(size), ms(slide))).aggregate(Sum).uid(uid).map(row_of)
            }
            Stage::Sliding { of, size, slide, folds: true } if index % 2 == 0 => {
                let windows = keyed(of).window(sliding(ms(size), ms(slide)));
                windows
                    .process(|rows, ctx| ctx.emit(listed(ctx, rows.iter().map(|row| row.value).sum())))
                    .uid(uid)
                    .map(row_of)
            }
            Stage::Sliding { of, size, slide, folds: true } => {
                keyed(of).window(sliding(ms(size), ms(slide))).fold(0, |sum, row| sum + row.value).uid(uid).map(row_of)
            }
            Stage::Session { of, gap } => {
                let sessions = keyed(of).window(session(ms(gap)));
                let counts = match index % 3 {
                    0 => sessions.count(),
                    1 => sessions.fold(0, |count, _| count + 1),
                    _ => sessions.process(|rows, ctx| ctx.emit(listed(ctx, rows.len() as u64))),
                };
                counts.uid(uid).map(|it| Row { key: it.key, time: it.end - 1, value: it.value as u32 })
            }
            Stage::Union(left, right) => of(left).union([of(right)]).map(|row| row),
            Stage::WindowJoin { left, right, size } => {
                keyed(left).join(keyed(right), tumbling(ms(size))).uid(uid).map(move |(left, right)| Row {
                    time: last_of_window(left.time, size),
                    value: mix(left.value, right.value),
                    ..left
                })
            }
            Stage::IntervalJoin { left, right, before, after } => {
                keyed(left).interval_join(keyed(right), ms(-before)..=ms(after)).uid(uid).map(|(left, right)| Row {
                    time: left.time.max(right.time),
                    value: mix(left.value, right.value),
                    ..left
                })
            }
            Stage::LeftJoin { left, right, size } => left_join(keyed(left), keyed(right), size).uid(uid),
            Stage::Broadcast { of: rows, rules } => of(rows)
                .with_broadcast(raw[rules].clone(), |rule, sums: &mut [u32; 4]| {
                    sums[usize::from(rule.key)] += rule.value;
                })
                .process(|row, sums, ctx| ctx.emit(Row { value: mix(row.value, sums[usize::from(row.key)]), ..row }))
                .uid(uid),
            Stage::Loop(rows) => looped(of(rows)),
            Stage::Burst { of: rows, copies } => {
                of(rows).flat_map(move |row| (0..copies).map(move |copy| Row { value: mix(row.value, copy), ..row }))
            }
            Stage::Restamp(of) => {
                let sums = keyed(of).window(tumbling(ms(20))).aggregate(Sum).uid(uid).map(row_of);
                sums.watermarks(|row| row.time, bounded(ms(0))).uid(format!("time {index}"))
            }
            Stage::CountWindow { of, size } => {
                let full = keyed(of).count_window(size).count().uid(uid).map(|(key, _)| Row { key, time: 0, value: 1 });
                let full = full.watermarks(|row| row.time, bounded(ms(0))).uid(format!("time {index}"));
                full.key_by(|row| row.key)
                    .window(tumbling(ms(10)))
                    .aggregate(Sum)
                    .uid(format!("all {index}"))
                    .map(row_of)
            }
            Stage::Rekey(rows) => {
                of(rows).shuffle().map(|row| Row { key: (row.value % 4) as u8, ..row }).parallelism(random.usize(1..=4))
            }
            Stage::Lookup(rows) => stream! {
                of(rows)
                    |> lookup(.key, elements([(0u8, 5u32), (1, 6), (2, 7)]), .0)
                    |> map(|(row, found)| Row { value: mix(row.value, found.map_or(0, |it| it.1)), ..row })
            },
            Stage::Summary { of, size, slide, gaps } => summary(keyed(of), sliding(ms(size), ms(slide)), gaps, uid),
            Stage::Top { of, size } => stream! {
                keyed(of) |> window(tumbling(ms(size))) |> top(2, .value).uid(uid) |> map(|it| {
                    Row { key: it.key, time: it.end - 1, value: it.value.iter().map(|row| row.value).fold(0, mix) }
                })
            },
            Stage::OuterJoin { left, right, before, after, keeps_rights } => {
                let (lefts, rights, reach) = (keyed(left), keyed(right), ms(-before)..=ms(after));
                let joined = if keeps_rights {
                    lefts.outer_interval_join(rights, reach).uid(uid)
                } else {
                    lefts.left_interval_join(rights, reach).uid(uid).map(|(left, right)| (Some(left), right))
                };
                joined.process(|(left, right), ctx| {
                    let value = |row: Option<Row>| row.map_or(1, |row| row.value);
                    let key = left.or(right).unwrap().key;
                    ctx.emit(Row { key, time: ctx.timestamp(), value: mix(value(left), value(right)) });
                })
            }
            Stage::AsOfJoin { left, right, max_age } => {
                let joined = keyed(left).join_as_of(untied(right)).uid(uid);
                max_age
                    .map(ms)
                    .into_iter()
                    .fold(joined, DataStream::max_age)
                    .map(|(left, right)| Row { value: mix(left.value, right.map_or(1, |right| right.value)), ..left })
            }
            Stage::Rolling(of) => stream! {
                keyed(of)
                    |> summarize(count(), sum(|row| u64::from(row.value))).uid(uid)
                    |> watermarks(|_| 0, bounded(0s)).uid(format!("time {index}"))
                    |> key_by(0)
                    |> window(tumbling(10ms))
                    |> max(.1).uid(format!("last {index}"))
                    |> map(|(key, (count, sum))| Row { key, time: 9, value: mix(count as u32, sum as u32) })
            },
            Stage::Distinct { of, span } => untied(of).distinct(ms(span)).uid(uid),
            Stage::Sorted(of) => stream! {
                untied(of) |> sort_by_time().uid(uid) |> process(|row, last: &mut Option<u32>, ctx| {
                    ctx.emit(Row { value: mix(last.replace(row.value).unwrap_or(0), row.value), ..row });
                }).uid(format!("after {index}"))
            },
            Stage::Moves(of) => stream! {
                untied(of)
                    |> sort_by_time().uid(uid)
                    |> window(global()).trigger(purging(moved_by(|row: &Row| row.value, 40)))
                    |> summarize(count(), last(.time)).uid(format!("moves {index}"))
                    |> map(|it| Row { key: it.key, time: it.value.1, value: it.value.0 as u32 })
                    |> watermarks(.time, bounded(ms(FAR))).uid(format!("time {index}"))
            },
            Stage::Pattern { of, within, skips } => matched(untied(of), within, skips, uid),
        };
        streams.push(stream);
    }
    let sinks = shape.outputs.iter().map(|&stage| {
        let mut rows = streams[stage].clone();
        if (stage + shape.stages.len()).is_multiple_of(4) {
            rows = bounced(rows, format!("bouncer {stage}"), 1 << random.u32(2..10));
        }
        rows.sink(world.sink(stage)).uid(format!("sink {stage}"))
    });
    let job = sinks.fold(Job::new(), Job::add).parallelism(parallelism);
    if random.u8(..4) == 0 { job.disable_chaining() } else { job }
}

fn ms(length: i64) -> Millis {
    Millis::new(length)
}

fn source_of(shape: &Shape, world: &World, input: usize, random: &mut Rng) -> DataStream<Row> {
    let all = 0..shape.inputs[input].splits.len();
    let rows = match shape.inputs[input].kind {
        InputKind::HistoryThenLive => {
            source(world.source(input, 0..1).as_history().then(world.source(input, 1..all.end)))
        }
        _ => source(world.source(input, all)),
    };
    let (rows, has_order) =
        (rows.uid(format!("input {input}")), shape.stages.iter().any(|it| matches!(it, Stage::InFileOrder(_))));
    if !has_order && random.u8(..4) == 0 { rows.parallelism(random.usize(1..=4)) } else { rows }
}

fn stamped(shape: &Shape, input: usize, rows: DataStream<Row>, random: &mut Rng) -> DataStream<Row> {
    let rows = match shape.inputs[input].stamping {
        Stamping::BySource => return rows,
        Stamping::AtOnce => rows,
        Stamping::AfterFilter => rows.filter(|row| row.key == 0),
        Stamping::AfterRebalance => {
            rows.rebalance().map(|row| row).parallelism(random.usize(1..=4)).rebalance().map(|row| row)
        }
        Stamping::AfterKeyedStage => rows
            .key_by(|row| row.key)
            .process(|row, _: &mut Option<()>, ctx| ctx.emit(row))
            .uid(format!("keyed {input}")),
    };
    rows.watermarks(|row| row.time, bounded(ms(shape.inputs[input].disorder))).uid(format!("input time {input}"))
}

fn row_of(sum: Windowed<u8, u32>) -> Row {
    Row { key: sum.key, time: sum.end - 1, value: sum.value % 10_007 }
}

fn listed<V>(ctx: &WindowContext<'_, u8, Windowed<u8, V>>, value: V) -> Windowed<u8, V> {
    Windowed { key: *ctx.key(), start: ctx.window().start, end: ctx.window().end, value }
}

struct Sum;

impl Aggregate<Row> for Sum {
    type Accumulator = u32;
    type Output = u32;

    fn add(&self, sum: &mut u32, row: Row) {
        *sum += row.value;
    }

    fn merge(&self, sum: &mut u32, other: u32) {
        *sum += other;
    }

    fn result(&self, sum: u32) -> u32 {
        sum
    }
}

fn left_join(lefts: KeyedStream<u8, Row>, rights: KeyedStream<u8, Row>, size: i64) -> DataStream<Row> {
    lefts.connect(rights).process_with_timers(
        move |row, windows: &mut Option<BTreeMap<i64, (Option<u32>, u32)>>, ctx| {
            let last = last_of_window(ctx.timestamp(), size);
            let (left, right) = windows.get_or_insert_default().entry(last).or_default();
            match row {
                Either::Left(row) => *left.get_or_insert(0) += row.value,
                Either::Right(row) => *right += row.value,
            }
            ctx.set_timer(last);
        },
        |time, windows, ctx| {
            if let Some((Some(left), right)) = windows.as_mut().and_then(|windows| windows.remove(&time)) {
                ctx.emit(Row { key: *ctx.key(), time, value: mix(left % 10_007, right % 10_007) });
            }
        },
    )
}

fn summary(rows: KeyedStream<u8, Row>, windows: WindowSpec, gaps: Option<i64>, uid: String) -> DataStream<Row> {
    type Measures = (u64, u64, Option<u32>, u64, Option<i64>);
    let row = |it: Windowed<u8, Measures>| {
        let (count, sum, least, different, last) = it.value;
        let parts = [count as u32, sum as u32, least.unwrap_or(1), different as u32, last.unwrap_or(1) as u32];
        Row { key: it.key, time: it.end - 1, value: parts.into_iter().fold(0, mix) }
    };
    let (windows, wide) = (rows.window(windows), |row: &Row| u64::from(row.value));
    let rows = match gaps {
        Some(limit) => stream! {
            windows.fill_gaps(ms(limit)) |> summarize(count(), sum(wide), min(.value), count_distinct(.value), last(.time))
        },
        None => stream! {
            windows |> summarize(
                count(),
                sum(wide),
                min(.value).only(|_| true),
                count_distinct(.value),
                last(.time).only(|_| true),
            )
        },
    };
    rows.uid(uid).map(row)
}

fn matched(rows: KeyedStream<u8, Row>, within: i64, skips: bool, uid: String) -> DataStream<Row> {
    const STUCK: OutputTag<Vec<Row>> = OutputTag::new("stuck");
    let pattern = stream! {
        rows
            |> pattern(|row| row.value % 2 == 0).times(2)
            |> not_followed_by(|row| row.value % 5 == 0)
            |> followed_by(|row| row.value % 2 == 1).given(|(evens,), row| row.value > evens[0].value)
            |> within(ms(within)).timeouts_to(STUCK)
    };
    let matches = if skips { pattern.skip_past_match() } else { pattern }.matches().uid(uid);
    let rows = matches.clone().map(|(evens, odd)| [evens, vec![odd]].concat()).union([matches.side_output(STUCK)]);
    rows.process(|rows, ctx| {
        ctx.emit(Row { key: rows[0].key, time: ctx.timestamp(), value: rows.iter().map(|row| row.value).fold(0, mix) });
    })
}

fn looped(rows: DataStream<Row>) -> DataStream<Row> {
    stream! {
        let head = rows |> map(|row| (row, row.value % 4)) |> iterate();
        let stepped = head |> filter(|it| it.1 > 0) |> shuffle() |> map(|(row, left)| (Row { value: row.value + 1, ..row }, left - 1));
        stepped |> close_with(head);
        head |> filter_map(|(row, left)| (left == 0).then_some(row))
    }
}
