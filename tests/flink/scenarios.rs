//! Builds the stage of an event-time scenario, as `oracle/Events.java` does with Flink.

use std::ops::Bound::{Excluded, Included};

use serde::Deserialize;
use stream_dsl::WindowedStream;
use stream_dsl::prelude::*;
use stream_dsl::windows::{Aggregate, WindowSpec};

const LATE: OutputTag<Pair> = OutputTag::new("late");

/// A key and a value.
pub type Pair = (i64, i64);
/// A timestamp, then the fields that `README.md` lists.
pub type Row = Vec<i64>;
/// A row of `output` on the left, or of `late` on the right.
pub type Tagged = Either<Row, Row>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub name: String,
    op: String,
    window: Option<Windows>,
    allowed_lateness: Option<i64>,
    trigger: Option<TriggerSpec>,
    keep_last: Option<usize>,
    after: Option<i64>,
    lower: Option<i64>,
    upper: Option<i64>,
    #[serde(default)]
    lower_exclusive: bool,
    #[serde(default)]
    upper_exclusive: bool,
    pub input: Vec<Item>,
    pub right: Option<Vec<Item>>,
    pub flink: Answer,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
pub enum Item {
    Record(i64, i64, i64),
    Watermark([i64; 1]),
}

#[derive(Deserialize)]
pub struct Answer {
    pub output: Vec<Row>,
    pub late: Vec<Row>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
enum Windows {
    Tumbling { size: i64, offset: Option<i64> },
    Sliding { size: i64, slide: i64, offset: Option<i64> },
    Session { gap: i64 },
    Count { size: usize, slide: Option<usize> },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
enum TriggerSpec {
    Count {
        count: usize,
        #[serde(default)]
        purging: bool,
    },
    EventTime {
        #[serde(default)]
        purging: bool,
    },
}

/// How a window comes by its count and sum. The two run on different operators, and must agree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Process,
    Aggregate,
}

impl Scenario {
    pub fn styles(&self) -> &'static [Style] {
        if self.op == "window" { &[Style::Process, Style::Aggregate] } else { &[Style::Process] }
    }

    /// The watermark that does here what `flinks` does in Flink. A session waits one millisecond longer, for a record
    /// at its very end.
    pub fn our_watermark(&self, flinks: i64) -> i64 {
        flinks + i64::from(matches!(self.window, Some(Windows::Session { .. })))
    }

    /// Whether the result can depend on which input comes first. `README.md` says why.
    pub fn is_a_race(&self) -> bool {
        let grazes_a_watermark = |script: &Vec<Item>| {
            let mut watermark = i64::MIN;
            script.iter().any(|item| match *item {
                Item::Record(time, ..) => time == watermark + 1,
                Item::Watermark([time]) => {
                    watermark = time;
                    false
                }
            })
        };
        matches!(self.window, Some(Windows::Session { .. }))
            && self.right.as_ref().is_some_and(|right| grazes_a_watermark(&self.input) || grazes_a_watermark(right))
    }

    pub fn build(&self, style: Style, left: DataStream<Pair>, right: Option<DataStream<Pair>>) -> DataStream<Tagged> {
        let (left, right) = (left.key_by(|pair| pair.0), right.map(|right| right.key_by(|pair| pair.0)));
        let matched = |(left, right): (Pair, Pair)| vec![left.0, left.1, right.1];
        let rows = match (self.op.as_str(), right, self.window) {
            ("window", None, Some(Windows::Count { size, slide })) => count_windows(left, size, slide, style),
            ("window", None, Some(windows)) => return self.time_windows(left.window(windows.spec()), style),
            ("timeout", None, _) => timeout(left, self.after.expect("`after`")),
            ("interval_join", Some(right), _) => {
                let ends = [(self.lower, self.lower_exclusive), (self.upper, self.upper_exclusive)];
                let [lower, upper] = ends.map(|(end, exclusive)| {
                    let end = Millis::new(end.expect("`lower` and `upper`"));
                    if exclusive { Excluded(end) } else { Included(end) }
                });
                left.interval_join(right, (lower, upper)).map(matched)
            }
            ("window_join", Some(right), Some(windows)) => left.join(right, windows.spec()).map(matched),
            ("co_group", Some(right), Some(windows)) => left
                .co_group(right, windows.spec())
                .map(|group| vec![group.key, total(&group.value.0), total(&group.value.1)]),
            (op, ..) => panic!("cannot build {op} from this scenario"),
        };
        stamped(rows, Either::Left)
    }

    fn time_windows(&self, windows: WindowedStream<i64, Pair>, style: Style) -> DataStream<Tagged> {
        let windows = match self.trigger {
            None => windows,
            Some(TriggerSpec::Count { count, purging: false }) => windows.trigger(every_records(count)),
            Some(TriggerSpec::Count { count, purging: true }) => windows.trigger(purging(every_records(count))),
            Some(TriggerSpec::EventTime { purging: false }) => windows.trigger(end_of_window()),
            Some(TriggerSpec::EventTime { purging: true }) => windows.trigger(purging(end_of_window())),
        };
        let windows = self.keep_last.map(keep_last).into_iter().fold(windows, WindowedStream::evictor);
        let lateness = self.allowed_lateness.map(Millis::new);
        let windows = lateness.into_iter().fold(windows, WindowedStream::allowed_lateness).late_to(LATE);
        let (rows, late) = if style == Style::Process {
            let rows = windows.process(|records, ctx| {
                let (key, window) = (*ctx.key(), ctx.window());
                ctx.emit(vec![key, window.start, window.end, records.len() as i64, total(&records)]);
            });
            (rows.clone(), rows.side_output(LATE))
        } else {
            let rows = windows.aggregate(CountAndSum);
            (
                rows.clone().map(|row| vec![row.key, row.start, row.end, row.value.0, row.value.1]),
                rows.side_output(LATE),
            )
        };
        stamped(rows, Either::Left).union([stamped(late.map(|(key, value)| vec![key, value]), Either::Right)])
    }
}

impl Windows {
    fn spec(self) -> WindowSpec {
        let ms = Millis::new;
        match self {
            Self::Tumbling { size, offset } => tumbling(ms(size)).offset(ms(offset.unwrap_or(0))),
            Self::Sliding { size, slide, offset } => sliding(ms(size), ms(slide)).offset(ms(offset.unwrap_or(0))),
            Self::Session { gap } => session(ms(gap)),
            Self::Count { .. } => panic!("joins have no count windows"),
        }
    }
}

fn count_windows(keyed: KeyedStream<i64, Pair>, size: usize, slide: Option<usize>, style: Style) -> DataStream<Row> {
    let windows = slide.into_iter().fold(keyed.count_window(size), WindowedStream::slide);
    match style {
        Style::Process => {
            windows.process(|records, ctx| ctx.emit(vec![*ctx.key(), records.len() as i64, total(&records)]))
        }
        Style::Aggregate => windows.aggregate(CountAndSum).map(|(key, (count, sum))| vec![key, count, sum]),
    }
}

/// Emits a key's sum, and forgets it, when the timer of its most recent record fires.
fn timeout(keyed: KeyedStream<i64, Pair>, after: i64) -> DataStream<Row> {
    keyed.process_with_timers(
        move |(_, value), sum_and_timer: &mut Option<(i64, i64)>, ctx| {
            let due = ctx.timestamp() + after;
            let (sum, timer) = sum_and_timer.get_or_insert((0, due));
            ctx.cancel_timer(*timer);
            ctx.set_timer(due);
            (*sum, *timer) = (*sum + value, due);
        },
        |_, sum_and_timer, ctx| ctx.emit(vec![*ctx.key(), sum_and_timer.take().expect("a timer has a sum").0]),
    )
}

fn stamped(rows: DataStream<Row>, tag: fn(Row) -> Tagged) -> DataStream<Tagged> {
    rows.process(move |mut row, ctx| {
        row.insert(0, ctx.timestamp());
        ctx.emit(tag(row));
    })
}

fn total(records: &[Pair]) -> i64 {
    records.iter().map(|pair| pair.1).sum()
}

struct CountAndSum;

impl Aggregate<Pair> for CountAndSum {
    type Accumulator = (i64, i64);
    type Output = (i64, i64);

    fn add(&self, so_far: &mut (i64, i64), (_, value): Pair) {
        self.merge(so_far, (1, value));
    }

    fn merge(&self, so_far: &mut (i64, i64), (count, sum): (i64, i64)) {
        *so_far = (so_far.0 + count, so_far.1 + sum);
    }

    fn result(&self, so_far: (i64, i64)) -> (i64, i64) {
        so_far
    }
}
