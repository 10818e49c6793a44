//! Queries 1, 4, 5, 7 and 8 as the SQL of `nexmark/nexmark` has them, where `queries.rs` follows Apache Beam. Its
//! query 0 is `short_bids`.

use stream_dsl::prelude::*;

use super::aggregates::Highest;
use super::any_event::{AnyEvent, allowed_delay, offers};
use super::each_bid::{ShortBid, euros, short_bids};
use super::queries::people_and_auctions;
use super::rows::HotItem;
use super::winners::sales;

/// Query 1: each bid's auction, bidder, price in euros, time and text.
pub fn bids_in_euros<E: AnyEvent>(events: DataStream<E>) -> DataStream<(usize, usize, f64, u64, E::Text)> {
    stream!(short_bids(events) |> map(|bid| (bid.auction, bid.bidder, euros(bid.price), bid.time, bid.extra)))
}

/// Query 4: for each sale, its category and the mean winning price there so far.
pub fn category_prices(events: DataStream<impl AnyEvent>) -> DataStream<(usize, usize)> {
    stream! {
        sales(events)
            |> key_by(.1.category)
            |> summarize(sum(.0.price), count())
            |> map(|(category, (sum, count))| (category, sum / count as usize))
    }
}

/// Query 5: all auctions that have had the most bids in the last 10 seconds, every 2.
pub fn hot_items(events: DataStream<impl AnyEvent>) -> DataStream<HotItem> {
    stream! {
        offers(events)
            |> watermarks(.time, allowed_delay())
            |> key_by(.auction)
            |> window(sliding(10s, 2s))
            |> count()
            |> map(|row| HotItem { window_end: row.end, bids: row.value, auction: row.key })
            |> window_all(tumbling(2s))
            |> process(|items, ctx| {
                let most = items.iter().map(|item| item.bids).max();
                items.into_iter().filter(|item| Some(item.bids) == most).for_each(|item| ctx.emit(item));
            })
    }
}

/// Query 7: the bids with the highest price of each 10 seconds, also those at the very end of these.
pub fn highest_bids<E: AnyEvent>(events: DataStream<E>) -> DataStream<ShortBid<E::Text>> {
    stream! {
        let bids = short_bids(events) |> watermarks(.time, allowed_delay());
        let highest = bids |> window_all(tumbling(10s)) |> aggregate(Highest(|bid: &ShortBid<E::Text>| bid.price));
        // A window's result is dated 1 ms before its end.
        let at_the_end = bids
            |> filter(|bid| bid.time % 10_000 == 0)
            |> key_by(.price)
            |> interval_join(highest |> map(|row| row.value[0].price) |> key_by(|price| *price), -1ms..=-1ms)
            |> map(|(bid, _)| bid);
        highest |> flat_map(|row| row.value) |> union(at_the_end)
    }
}

/// Query 8: who opened any auction in the same 10 seconds in which they signed up, and when did these start?
pub fn new_sellers(events: DataStream<impl AnyEvent>) -> DataStream<(usize, String, i64)> {
    let (people, auctions) = people_and_auctions(events);
    stream! {
        people
            |> key_by(0)
            |> co_group(auctions |> key_by(0), tumbling(10s))
            |> filter_map(|Windowed { start, value: (mut people, auctions), .. }| {
                people.pop().filter(|_| !auctions.is_empty()).map(|(person, name)| (person, name, start))
            })
    }
}
