//! A cheap hash of each row that only we and Flink give. `flink/Digest.java` has the same arithmetic.

use std::ops::Deref;

use nexmark::event::{Auction, Bid};
use workloads::nexmark::mix;

use super::each_bid::{Calculation, ChannelBid, EnrichedBid, ShortBid, UrlBid};
use super::reports::{AuctionReport, Bidding, ChannelReport, DayReport};
use super::winners::{BidWithAuction, SellerPrice};

/// Below 2⁶³, so that the largest is the same in Java.
#[inline]
pub fn of(fields: [u64; 4]) -> u64 {
    mix(fields) >> 1
}

/// The length and the last letter. Java would keep a whole text's hash from one run to the next.
#[inline]
pub fn text(text: &str) -> u64 {
    text.bytes().last().map_or(0, |last| text.len() as u64 * 256 + u64::from(last))
}

#[inline]
fn offer(auction: usize, bidder: usize, price: u64, last: u64) -> u64 {
    of([auction as u64, bidder as u64, price, last])
}

pub fn bid(it: &Bid) -> u64 {
    of([offer(it.auction, it.bidder, it.price as u64, it.date_time), text(&it.channel), text(&it.url), text(&it.extra)])
}

pub fn short_bid(it: &ShortBid<impl Deref<Target = str>>) -> u64 {
    of([offer(it.auction, it.bidder, it.price as u64, it.time), text(&it.extra), 0, 0])
}

pub fn bid_in_euros(auction: usize, bidder: usize, euros: f64, time: u64, extra: &str) -> u64 {
    of([offer(auction, bidder, euros.to_bits(), time), text(extra), 0, 0])
}

pub fn seller_price(it: &SellerPrice) -> u64 {
    of([it.seller as u64, it.mean as u64, 0, 0])
}

pub fn bid_with_auction(it: &BidWithAuction<impl Deref<Target = Bid>, impl Deref<Target = Auction>>) -> u64 {
    let Auction { id, seller, reserve, expires, item_name, description, .. } = &*it.auction;
    of([bid(&it.bid), of([*id as u64, *seller as u64, *reserve as u64, *expires]), text(item_name), text(description)])
}

pub fn enriched_bid(EnrichedBid { bid, value }: &EnrichedBid) -> u64 {
    of([offer(bid.auction, bid.bidder, bid.price as u64, bid.time), text(value), 0, 0])
}

pub fn calculation(it: &Calculation<impl Deref<Target = str>>) -> u64 {
    of([bid_in_euros(it.auction, it.bidder, it.euros, it.time, &it.extra), it.time_of_day as u64, it.c_count as u64, 0])
}

fn bidding(day: i64, it: &Bidding) -> u64 {
    of([day as u64, of(it.bids), of(it.bidders), of(it.auctions)])
}

pub fn day_report(it: &DayReport) -> u64 {
    bidding(it.day.millis(), &it.counts)
}

pub fn channel_report(it: &ChannelReport<impl Deref<Target = str>>) -> u64 {
    of([bidding(it.day.millis(), &it.counts), text(&it.channel), it.minute.millis() as u64, 0])
}

pub fn auction_report(it: &AuctionReport) -> u64 {
    let prices = [it.least, it.greatest, it.mean, it.sum].map(|price| price as u64);
    of([it.auction as u64, it.day.millis() as u64, of(it.bids), of(prices)])
}

/// Only prices, as Nexmark leaves the order of equal ones open.
pub fn top_bids((auction, bids): &(usize, Vec<impl Deref<Target = Bid>>)) -> u64 {
    of([*auction as u64, bids.len() as u64, bids[0].price as u64, bids[bids.len() - 1].price as u64])
}

pub fn channel_bid(it: &ChannelBid<impl Deref<Target = str>>) -> u64 {
    of([offer(it.auction, it.bidder, it.price as u64, text(&it.channel)), text(&it.channel_id), 0, 0])
}

pub fn url_bid(it: &UrlBid<impl Deref<Target = str>>) -> u64 {
    let [first, second, third] = it.directories.each_ref().map(|directory| directory.as_deref().map_or(0, text));
    of([offer(it.auction, it.bidder, it.price as u64, text(&it.channel)), first, second, third])
}
