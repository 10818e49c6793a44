//! Nine of Nexmark's queries in Renoir.
//!
//! Renoir's event-time windows start at each key's first record, its sessions go by the clock, and it has no timers, so
//! they cannot give Nexmark's results. Those parts are written by hand, for its `rich_map_custom`.

mod event_time;
mod queries;
mod sales;
mod sessions;
mod windows;

use std::borrow::Borrow;

use anyhow::{Result, bail};
use renoir::Stream;
use renoir::operator::{Data, Operator};
use renoir::prelude::*;
use workloads::Counter;
use workloads::nexmark::{BLOCK, Event, Held, Nexmark, Row, hold};

/// The fastest of the sizes from 256 up to this one.
const BATCH_SIZE: usize = 16_384;

pub fn add_job(context: &StreamContext, Nexmark { query, file, held, .. }: Nexmark) -> Result<()> {
    let Some(count) = held else {
        let parse = |line: String| serde_json::from_str::<Event>(&line).expect("the benchmark wrote this file");
        return run(query, context.stream_file(file).map(parse));
    };
    let events = hold(&file, count)?;
    let blocks = move |part, parts| events.chunks(BLOCK).skip(part as usize).step_by(parts as usize);
    run(query, context.stream_par_iter(move |part: u64, parts: u64| blocks(part, parts).flatten().map(Held)))
}

fn run<E: Data + Borrow<Event> + Row>(query: u8, events: Stream<impl Operator<Out = E> + 'static>) -> Result<()> {
    let events = events.batch_mode(BatchMode::fixed(BATCH_SIZE));
    match query {
        0 => count(events),
        1 => count(queries::bids_in_euros(events)),
        2 => count(queries::selected_bids(events)),
        3 => count(queries::local_items(events)),
        4 => count(queries::category_prices(events)),
        5 => count(queries::hot_items(events)),
        7 => count(queries::highest_bids(events)),
        8 => count(queries::new_sellers(events)),
        11 => count(queries::bidder_sessions(events)),
        _ => bail!("there is no query {query}"),
    }
    Ok(())
}

fn count(rows: Stream<impl Operator<Out: Row> + 'static>) {
    let mut counter = Counter::default();
    rows.for_each(move |row| counter.count_row(&row));
}
