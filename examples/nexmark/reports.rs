//! The queries that count and rank bids.
//!
//! All but query 12 keep a table up to date: each bid gives a row, which replaces the one before it with the same key.
//! With `--mode batch`, only each key's last row comes.

use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;
use stream_dsl::{Key, Record};

use super::any_event::{AnyEvent, bids, offers};
use super::rows::Offer;

const MINUTE: u64 = 60_000;
const DAY: u64 = 24 * 60 * MINUTE;

/// The start of the minute or day, in UTC.
fn start_of(period: u64, time: u64) -> Timestamp {
    Timestamp::from_millis((time - time % period) as i64)
}

fn is_low(offer: &Offer) -> bool {
    offer.price < 10_000
}

fn is_middle(offer: &Offer) -> bool {
    (10_000..1_000_000).contains(&offer.price)
}

fn is_high(offer: &Offer) -> bool {
    offer.price >= 1_000_000
}

/// A count of all bids, and then of those with a low, a middle and a high price.
pub type ByPrice = [u64; 4];

/// Query 12: how many bids does each bidder make in 10 seconds by the clock?
pub fn bids_by_the_clock(events: DataStream<impl AnyEvent>) -> DataStream<Windowed<usize, u64>> {
    stream! {
        events
            |> filter_map(|it| Some(it.bid()?.bidder))
            |> key_by(|bidder| *bidder)
            |> window(tumbling(10s).processing_time())
            |> count()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Bidding {
    pub bids: ByPrice,
    pub bidders: ByPrice,
    pub auctions: ByPrice,
}

/// Gives each key with the time of its latest bid, and its counts.
fn bidding<K: Key + Record>(offers: DataStream<(K, Offer)>) -> DataStream<(K, u64, Bidding)> {
    stream! {
        offers
            |> key_by(0)
            |> summarize(
                max(.1.time),
                count(),
                count().only(|it| is_low(&it.1)),
                count().only(|it| is_middle(&it.1)),
                count().only(|it| is_high(&it.1)),
                count_distinct(.1.bidder),
                count_distinct(.1.bidder).only(|it| is_low(&it.1)),
                count_distinct(.1.bidder).only(|it| is_middle(&it.1)),
                count_distinct(.1.bidder).only(|it| is_high(&it.1)),
                count_distinct(.1.auction),
                count_distinct(.1.auction).only(|it| is_low(&it.1)),
                count_distinct(.1.auction).only(|it| is_middle(&it.1)),
                count_distinct(.1.auction).only(|it| is_high(&it.1)),
            )
            |> map(|(key, it)| {
                let (bids, bidders) = ([it.1, it.2, it.3, it.4], [it.5, it.6, it.7, it.8]);
                (key, it.0, Bidding { bids, bidders, auctions: [it.9, it.10, it.11, it.12] })
            })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DayReport {
    pub day: Timestamp,
    pub counts: Bidding,
}

/// Query 15: how many bids, different bidders and different auctions has each day had?
pub fn day_reports(events: DataStream<impl AnyEvent>) -> DataStream<DayReport> {
    stream! {
        offers(events)
            |> map(|offer| (start_of(DAY, offer.time), offer))
            |> pipe(bidding)
            |> map(|(day, _, counts)| DayReport { day, counts })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ChannelReport<T> {
    pub channel: T,
    pub day: Timestamp,
    /// Of the latest bid.
    pub minute: Timestamp,
    pub counts: Bidding,
}

/// Query 16: the same for each channel.
pub fn channel_reports<E: AnyEvent>(events: DataStream<E>) -> DataStream<ChannelReport<E::Text>> {
    stream! {
        events
            |> filter_map(|it| {
                let (offer, texts) = it.into_offer_and_texts()?;
                Some(((texts.channel, start_of(DAY, offer.time)), offer))
            })
            |> pipe(bidding)
            |> map(|((channel, day), time, counts)| ChannelReport { channel, day, minute: start_of(MINUTE, time), counts })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AuctionReport {
    pub auction: usize,
    pub day: Timestamp,
    pub bids: ByPrice,
    pub least: usize,
    pub greatest: usize,
    /// Rounded down.
    pub mean: usize,
    pub sum: usize,
}

/// Query 17: how many bids has each auction had each day, and at what prices?
pub fn auction_reports(events: DataStream<impl AnyEvent>) -> DataStream<AuctionReport> {
    stream! {
        offers(events)
            |> key_by(|offer| (offer.auction, start_of(DAY, offer.time)))
            |> summarize(
                count(),
                count().only(is_low),
                count().only(is_middle),
                count().only(is_high),
                min(.price),
                max(.price),
                sum(.price),
            )
            |> map(|((auction, day), (all, low, middle, high, least, greatest, sum))| {
                let (bids, mean) = ([all, low, middle, high], sum / all as usize);
                AuctionReport { auction, day, bids, least, greatest, mean, sum }
            })
    }
}

/// Query 18: each bidder's last bid for each auction. Of two in one millisecond, it is the first to arrive.
pub fn last_bids<E: AnyEvent>(events: DataStream<E>) -> DataStream<E::Bid> {
    stream!(bids(events) |> key_by((.bidder, .auction)) |> max_by(.date_time))
}

/// Query 19: each auction with its ten highest bids, highest first.
pub fn top_bids<E: AnyEvent>(events: DataStream<E>) -> DataStream<(usize, Vec<E::Bid>)> {
    stream!(bids(events) |> key_by(.auction) |> top(10, .price))
}
