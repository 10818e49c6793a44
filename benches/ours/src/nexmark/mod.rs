//! Runs the queries of `examples/nexmark`.

#[path = "../../../../examples/nexmark/aggregates.rs"]
mod aggregates;
#[path = "../../../../examples/nexmark/any_event.rs"]
mod any_event;
mod digests;
#[path = "../../../../examples/nexmark/each_bid.rs"]
mod each_bid;
mod held_events;
#[path = "../../../../examples/nexmark/queries.rs"]
mod queries;
#[path = "../../../../examples/nexmark/reports.rs"]
mod reports;
#[path = "../../../../examples/nexmark/sql_forms.rs"]
mod sql_forms;
#[path = "../../../../examples/nexmark/winners.rs"]
mod winners;

use any_event::AnyEvent;
use anyhow::{Context, Result, bail};
use held_events::HeldEvents;
use stream_dsl::Record;
use stream_dsl::prelude::*;
use workloads::Counter;
use workloads::nexmark::{Event, Nexmark, Row, hold, rows, sale};

use crate::counting::{Counting, counting};

pub fn job(nexmark: Nexmark) -> Result<Job> {
    let sink = match nexmark.held {
        Some(count) => run(&nexmark, source(HeldEvents(hold(&nexmark.file, count)?))),
        None => run(&nexmark, source(json_lines::<Event>(&nexmark.file))),
    };
    Ok(Job::new().add(sink?))
}

fn run<E: AnyEvent + Row>(Nexmark { query, sql, output, .. }: &Nexmark, events: DataStream<E>) -> Result<StreamSink> {
    Ok(match query {
        0 if *sql => each_bid::short_bids(events).sink(counting(digests::short_bid)),
        1 if *sql => sql_forms::bids_in_euros(events)
            .sink(counting(|it: &(_, _, _, _, E::Text)| digests::bid_in_euros(it.0, it.1, it.2, it.3, &it.4))),
        4 if *sql => count_last_means(sql_forms::category_prices(events)),
        5 if *sql => count(sql_forms::hot_items(events)),
        7 if *sql => sql_forms::highest_bids(events).sink(counting(digests::short_bid)),
        8 if *sql => sql_forms::new_sellers(events).sink(counting(|(person, name, start): &(usize, String, i64)| {
            digests::of([*person as u64, digests::text(name), *start as u64, 0])
        })),
        0 => count(queries::pass_through(events)),
        1 => count(queries::bids_in_euros(events)),
        2 => count(queries::selected_bids(events)),
        3 => count(queries::local_items(events)),
        4 => count(queries::category_prices(events)),
        5 => count(queries::hot_items(events)),
        6 => winners::seller_prices(events).sink(counting(digests::seller_price)),
        7 => count(queries::highest_bids(events)),
        8 => count(queries::new_sellers(events)),
        9 => winners::winning_bids(events).sink(counting(digests::bid_with_auction)),
        10 => each_bid::log_bids(events, output.as_deref().context("query 10 needs a folder")?),
        11 => count(queries::bidder_sessions(events)),
        // The clock decides what the windows are, so each bid in them is counted.
        12 => reports::bids_by_the_clock(events).sink(Counting(|counter: &mut Counter, row: &Windowed<usize, u64>| {
            (0..row.value).for_each(|_| counter.count(row.key as u64));
        })),
        13 => each_bid::enriched_bids(events).sink(counting(digests::enriched_bid)),
        14 => each_bid::calculations(events).sink(counting(digests::calculation)),
        15 => reports::day_reports(events).sink(counting(digests::day_report)),
        16 => reports::channel_reports(events).sink(counting(digests::channel_report)),
        17 => reports::auction_reports(events).sink(counting(digests::auction_report)),
        18 => reports::last_bids(events).sink(counting(|bid: &E::Bid| digests::bid(bid))),
        19 => reports::top_bids(events).sink(counting(digests::top_bids)),
        20 => winners::expanded_bids(events).sink(counting(digests::bid_with_auction)),
        21 => each_bid::channel_ids(events).sink(counting(digests::channel_bid)),
        22 => each_bid::url_directories(events).sink(counting(digests::url_bid)),
        _ => bail!("there is no query {query}"),
    })
}

fn count<R: Record + Row>(rows: DataStream<R>) -> StreamSink {
    rows.sink(Counting(|counter: &mut Counter, row: &R| counter.count_row(row)))
}

/// Counts each category's last mean, as the earlier ones depend on the order of arrival.
fn count_last_means(means: DataStream<(usize, usize)>) -> StreamSink {
    stream! {
        means
            |> key_by(0)
            |> window(tumbling(1000d))
            |> reduce(|_, later| later)
            |> sink(counting(|&(category, mean): &(usize, usize)| digests::of([category as u64, mean as u64, 0, 0])))
    }
}
