//! The jobs whose state does not fit in memory. They are a program of their own, as they need the feature `disk-state`.

mod configure;
mod counting;

use anyhow::{Result, bail};
use configure::{configure, recovery};
use counting::counting;
use stream_dsl::prelude::*;
use workloads::Work;
use workloads::spill::{DAY, Input, Item, Kind, Spill, combine};

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    workloads::compete(|task| {
        let Work::Spill(Spill { input, budget, folder }) = &task.work else {
            bail!("{:?} is a job of `ours`", task.work)
        };
        let mode = if input.kind == Kind::Sort { Mode::Batch } else { Mode::Streaming };
        let job = Job::new().add(pipeline(*input)).mode(mode).state_memory(*budget).state_dir(folder);
        Ok(recovery(configure(job, &task).execute()?))
    })
}

fn pipeline(input: Input) -> StreamSink {
    let numbers =
        source(sequence(0..input.records())).watermarks(move |number| input.time(*number), bounded(Millis::new(0)));
    let by_key = |numbers: DataStream<u64>| stream!(numbers |> map(move |number| input.item(number)) |> key_by(.key));
    let side = |is_right| by_key(numbers.clone().filter(move |number| input.is_right(*number) == is_right));
    let (items, day, slide) = (by_key(numbers.clone()), Millis::new(DAY), input.slide());
    match input.kind {
        Kind::Aggregation => tally_items(items.reduce(Item::greater)),
        Kind::Process => tally_items(items.process(|item, last: &mut Option<String>, ctx| {
            if let Some(text) = last.replace(item.text) {
                ctx.emit(Item { key: item.key, text });
            }
        })),
        Kind::Timers => timers(items).sink(counting(|(time, item): &(i64, Item)| combine(*time as u64, item.digest()))),
        Kind::Tumbling => tally_items(items.window(tumbling(day)).reduce(Item::greater)),
        Kind::Sliding => {
            tally_items(items.window(sliding(Millis::new(2 * slide), Millis::new(slide))).reduce(Item::greater))
        }
        Kind::Session => tally_items(items.window(session(day)).reduce(Item::greater)),
        Kind::Records => tally_digests(items.window(tumbling(day)).process(|all, ctx| {
            ctx.emit(all.iter().map(Item::digest).fold(0, combine));
        })),
        Kind::Sort => tally_digests(items.process(|item, so_far: &mut Option<u64>, ctx| {
            ctx.emit(*so_far.insert(combine(so_far.unwrap_or(0), item.digest())));
        })),
        Kind::IntervalJoin | Kind::HotIntervalJoin => {
            tally_pairs(side(false).interval_join(side(true), Millis::new(-DAY)..=day))
        }
        Kind::HotWindowJoin => tally_pairs(side(false).join(side(true), tumbling(day))),
    }
}

/// Gives each key's last item, a day after it came.
fn timers(items: KeyedStream<u64, Item>) -> DataStream<(i64, Item)> {
    items.process_with_timers(
        |item, last: &mut Option<(i64, String)>, ctx| {
            let due = ctx.timestamp() + DAY;
            if let Some((earlier, _)) = last.replace((due, item.text)) {
                ctx.cancel_timer(earlier);
            }
            ctx.set_timer(due);
        },
        |time, last, ctx| {
            if let Some((_, text)) = last.take() {
                ctx.emit((time, Item { key: *ctx.key(), text }));
            }
        },
    )
}

fn tally_items(items: DataStream<Item>) -> StreamSink {
    items.sink(counting(Item::digest))
}

fn tally_digests(digests: DataStream<u64>) -> StreamSink {
    digests.sink(counting(|digest: &u64| *digest))
}

fn tally_pairs(pairs: DataStream<(Item, Item)>) -> StreamSink {
    pairs.sink(counting(|(left, right): &(Item, Item)| combine(left.digest(), right.digest())))
}
