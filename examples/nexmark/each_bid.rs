//! The queries that make a row of each bid, and keep no state.

use std::path::Path;

use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;

use super::any_event::{AnyEvent, Texts, allowed_delay, offers};
use super::rows::Offer;

const HOUR: u64 = 3_600_000;
const SIDE_ROWS: usize = 10_000;
const KNOWN_CHANNELS: [(&str, &str); 4] = [("apple", "0"), ("google", "1"), ("facebook", "2"), ("baidu", "3")];

/// A bid without its channel and URL.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShortBid<T> {
    pub auction: usize,
    pub bidder: usize,
    pub price: usize,
    pub time: u64,
    pub extra: T,
}

pub fn short_bids<E: AnyEvent>(events: DataStream<E>) -> DataStream<ShortBid<E::Text>> {
    stream! {
        events |> filter_map(|it| {
            let (Offer { auction, bidder, price, time }, Texts { extra, .. }) = it.into_offer_and_texts()?;
            Some(ShortBid { auction, bidder, price, time, extra })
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
pub struct Calculation<T> {
    pub auction: usize,
    pub bidder: usize,
    pub euros: f64,
    pub time_of_day: TimeOfDay,
    pub time: u64,
    pub extra: T,
    pub c_count: usize,
}

/// At 0.908 to the dollar. Dividing last gives the float that is nearest to the exact price.
pub fn euros(dollars: usize) -> f64 {
    (dollars * 908) as f64 / 1000.0
}

/// Query 14: the bids of between 1 and 50 million euros, with the time of day in UTC and how often `c` is in the text.
pub fn calculations<E: AnyEvent>(events: DataStream<E>) -> DataStream<Calculation<E::Text>> {
    stream! {
        events |> filter_map(|it| {
            let (bid, Texts { extra, .. }) = it.into_offer_and_texts()?;
            let euros = euros(bid.price);
            (euros > 1e6 && euros < 50e6).then(|| Calculation {
                auction: bid.auction,
                bidder: bid.bidder,
                euros,
                time_of_day: match bid.time / HOUR % 24 {
                    8..=18 => TimeOfDay::DayTime,
                    7 | 19 => TimeOfDay::OtherTime,
                    _ => TimeOfDay::NightTime,
                },
                time: bid.time,
                c_count: extra.bytes().filter(|letter| *letter == b'c').count(),
                extra,
            })
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ChannelBid<T> {
    pub auction: usize,
    pub bidder: usize,
    pub price: usize,
    pub channel: T,
    pub channel_id: String,
}

/// Query 21: each bid whose channel has an id, which is well known or else in the URL.
pub fn channel_ids<E: AnyEvent>(events: DataStream<E>) -> DataStream<ChannelBid<E::Text>> {
    stream! {
        events |> filter_map(|it| {
            let (bid, Texts { channel, url, .. }) = it.into_offer_and_texts()?;
            let channel_id = match KNOWN_CHANNELS.iter().find(|(name, _)| channel.eq_ignore_ascii_case(name)) {
                Some((_, id)) => id,
                None => url.split('&').find_map(|part| part.strip_prefix("channel_id="))?,
            };
            let channel_id = channel_id.to_owned();
            Some(ChannelBid { auction: bid.auction, bidder: bid.bidder, price: bid.price, channel, channel_id })
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct UrlBid<T> {
    pub auction: usize,
    pub bidder: usize,
    pub price: usize,
    pub channel: T,
    pub directories: [Option<String>; 3],
}

/// Query 22: each bid with the first three directories of its URL.
pub fn url_directories<E: AnyEvent>(events: DataStream<E>) -> DataStream<UrlBid<E::Text>> {
    stream! {
        events |> filter_map(|it| {
            let (bid, Texts { channel, url, .. }) = it.into_offer_and_texts()?;
            let mut path = url.split(['/']).skip(3);
            let directories = [(); 3].map(|()| path.next().map(String::from));
            Some(UrlBid { auction: bid.auction, bidder: bid.bidder, price: bid.price, channel, directories })
        })
    }
}
