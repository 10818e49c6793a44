//! The queries that make a row of each bid, and keep no state.

use std::path::Path;

use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;

use super::any_event::{AnyEvent, allowed_delay, offers};
use super::rows::Offer;

const HOUR: u64 = 3_600_000;
const SIDE_ROWS: usize = 10_000;
const KNOWN_CHANNELS: [(&str, &str); 4] = [("apple", "0"), ("google", "1"), ("facebook", "2"), ("baidu", "3")];

/// A bid without its channel and URL.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShortBid {
    pub auction: usize,
    pub bidder: usize,
    pub price: usize,
    pub time: u64,
    pub extra: String,
}

pub fn short_bids(events: DataStream<impl AnyEvent>) -> DataStream<ShortBid> {
    stream! {
        events |> filter_map(|it| {
            let bid = it.bid()?;
            let extra = bid.extra.clone();
            Some(ShortBid { auction: bid.auction, bidder: bid.bidder, price: bid.price, time: bid.date_time, extra })
        })
    }
}

/// Query 10: all bids as CSV, in a folder for each minute. Tuples are written without a header.
pub fn log_bids(events: DataStream<impl AnyEvent>, folder: &Path) -> StreamSink {
    stream! {
        short_bids(events)
            |> watermarks(.time, allowed_delay())
            |> map(|bid| (bid.auction, bid.bidder, bid.price, bid.time, bid.extra))
            |> write_csv(part_files(folder).partition_by_time(1min).roll_at_age(1min))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct EnrichedBid {
    pub bid: Offer,
    pub value: String,
}

/// Query 13: each bid with a value from a table. Nexmark's table has each number below 10,000, and its digits.
pub fn enriched_bids(events: DataStream<impl AnyEvent>) -> DataStream<EnrichedBid> {
    let table = elements((0..SIDE_ROWS).map(|key| (key, key.to_string())));
    stream! {
        offers(events)
            |> lookup(|offer| offer.auction % SIDE_ROWS, table, .0)
            |> filter_map(|(bid, row)| Some(EnrichedBid { bid, value: row?.1 }))
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(clippy::enum_variant_names, reason = "these are Nexmark's words")]
pub enum TimeOfDay {
    DayTime,
    NightTime,
    OtherTime,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Calculation {
    pub auction: usize,
    pub bidder: usize,
    pub euros: f64,
    pub time_of_day: TimeOfDay,
    pub time: u64,
    pub extra: String,
    pub c_count: usize,
}

/// At 0.908 to the dollar. Dividing last gives the float that is nearest to the exact price.
pub fn euros(dollars: usize) -> f64 {
    (dollars * 908) as f64 / 1000.0
}

/// Query 14: the bids of between 1 and 50 million euros, with the time of day in UTC and how often `c` is in the text.
pub fn calculations(events: DataStream<impl AnyEvent>) -> DataStream<Calculation> {
    stream! {
        events |> filter_map(|it| {
            let bid = it.bid()?;
            let euros = euros(bid.price);
            (euros > 1e6 && euros < 50e6).then(|| Calculation {
                auction: bid.auction,
                bidder: bid.bidder,
                euros,
                time_of_day: match bid.date_time / HOUR % 24 {
                    8..=18 => TimeOfDay::DayTime,
                    7 | 19 => TimeOfDay::OtherTime,
                    _ => TimeOfDay::NightTime,
                },
                time: bid.date_time,
                extra: bid.extra.clone(),
                c_count: bid.extra.bytes().filter(|letter| *letter == b'c').count(),
            })
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ChannelBid {
    pub auction: usize,
    pub bidder: usize,
    pub price: usize,
    pub channel: String,
    pub channel_id: String,
}

/// Query 21: each bid whose channel has an id, which is well known or else in the URL.
pub fn channel_ids(events: DataStream<impl AnyEvent>) -> DataStream<ChannelBid> {
    stream! {
        events |> filter_map(|it| {
            let bid = it.bid()?;
            let channel_id = match KNOWN_CHANNELS.iter().find(|(name, _)| bid.channel.eq_ignore_ascii_case(name)) {
                Some((_, id)) => id,
                None => bid.url.split('&').find_map(|part| part.strip_prefix("channel_id="))?,
            };
            let (channel, channel_id) = (bid.channel.clone(), channel_id.to_owned());
            Some(ChannelBid { auction: bid.auction, bidder: bid.bidder, price: bid.price, channel, channel_id })
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct UrlBid {
    pub auction: usize,
    pub bidder: usize,
    pub price: usize,
    pub channel: String,
    pub directories: [Option<String>; 3],
}

/// Query 22: each bid with the first three directories of its URL.
pub fn url_directories(events: DataStream<impl AnyEvent>) -> DataStream<UrlBid> {
    stream! {
        events |> filter_map(|it| {
            let bid = it.bid()?;
            let mut path = bid.url.split(['/']).skip(3);
            let (channel, directories) = (bid.channel.clone(), [(); 3].map(|()| path.next().map(String::from)));
            Some(UrlBid { auction: bid.auction, bidder: bid.bidder, price: bid.price, channel, directories })
        })
    }
}
