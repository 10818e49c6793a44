//! The queries that join bids with their auctions.

use std::cmp::Reverse;

use nexmark::event::Event;
use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;

use super::any_event::{AnyEvent, allowed_delay, split};
use super::rows::Offer;

/// A longer auction can fail query 6. The generator's stay below this at any rate.
const LONGEST_AUCTION: Millis = Millis::hours(1);

/// An auction without its texts.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Listing {
    pub id: usize,
    pub seller: usize,
    pub category: usize,
    pub opens: u64,
    pub expires: u64,
}

/// Gives each auction with its highest bid, the earliest of equals, once it has expired.
pub fn sales(events: DataStream<impl AnyEvent>) -> DataStream<(Offer, Listing)> {
    let (listings, offers) = split(stream! {
        events
            |> filter_map(|it| {
                let Event::Auction(it) = it.event() else { return Offer::of(it.event()).map(Either::Right) };
                let (opens, expires) = (it.date_time, it.expires);
                Some(Either::Left(Listing { id: it.id, seller: it.seller, category: it.category, opens, expires }))
            })
            |> watermarks(|it| match it {
                Either::Left(listing) => listing.opens,
                Either::Right(offer) => offer.time,
            }, allowed_delay())
    });
    stream! {
        offers
            |> key_by(.auction)
            |> join_unique(listings |> key_by(.id))
            |> filter(|(offer, listing)| (listing.opens..=listing.expires).contains(&offer.time))
            |> key_by(.1.id)
            |> process_with_timers(
                |(offer, listing), best: &mut Option<(Offer, Listing)>, ctx| {
                    let (best, _) = best.get_or_insert_with(|| {
                        ctx.set_timer(listing.expires as i64);
                        (offer, listing)
                    });
                    *best = std::cmp::max_by_key(offer, *best, |it| (it.price, Reverse(it.time)));
                },
                |_, best, ctx| best.take().into_iter().for_each(|sale| ctx.emit(sale)),
            )
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SellerPrice {
    pub seller: usize,
    /// Rounded down.
    pub mean: usize,
}

/// Query 6: for each sale, the mean of its price and of the seller's ten before it, in the order of the winning bids.
/// Of two in one millisecond, the older auction's comes first.
pub fn seller_prices(events: DataStream<impl AnyEvent>) -> DataStream<SellerPrice> {
    stream! {
        sales(events)
            |> map(|(offer, listing)| (listing.seller, offer.time, listing.id, offer.price))
            // An auction that is still open may yet be won by an earlier bid.
            |> watermarks(.1, bounded(LONGEST_AUCTION))
            |> key_by(0)
            // Unlike `sort_by_time`, this leaves no tie to the order of arrival.
            |> window(tumbling(1s))
            |> process(|mut sales, ctx| {
                sales.sort_unstable();
                sales.into_iter().for_each(|(seller, _, _, price)| ctx.emit((seller, price)));
            })
            |> key_by(0)
            |> count_window(11).slide(1)
            |> summarize(sum(.1), count())
            |> map(|(seller, (sum, count))| SellerPrice { seller, mean: sum / count as usize })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct BidWithAuction<B, A> {
    pub bid: B,
    pub auction: A,
}

type Joined<E> = BidWithAuction<<E as AnyEvent>::Bid, <E as AnyEvent>::Auction>;

/// Query 9: each auction's highest bid, the earliest of equals. Each bid that is made in time gives a row, which
/// replaces the auction's row before it.
pub fn winning_bids<E: AnyEvent>(events: DataStream<E>) -> DataStream<Joined<E>> {
    let (auctions, bids) = split(stream!(events |> filter_map(E::into_auction_or_bid)));
    stream! {
        bids
            |> key_by(.auction)
            |> join_unique(auctions |> key_by(.id))
            |> filter_map(|(bid, auction)| {
                let is_in_time = (auction.date_time..=auction.expires).contains(&bid.date_time);
                is_in_time.then_some(BidWithAuction { bid, auction })
            })
            |> key_by(.auction.id)
            |> reduce(|best, next| std::cmp::max_by_key(next, best, |it| (it.bid.price, Reverse(it.bid.date_time))))
    }
}

/// Query 20: each bid in category 10, with its auction.
pub fn expanded_bids<E: AnyEvent>(events: DataStream<E>) -> DataStream<Joined<E>> {
    let (auctions, bids) = split(stream!(events |> filter_map(E::into_auction_or_bid)));
    stream! {
        // Other auctions are not filtered out, or their bids would wait for ever.
        let auctions = auctions |> map(|auction| (auction.id, (auction.category == 10).then_some(auction)));
        bids
            |> key_by(.auction)
            |> join_unique(auctions |> key_by(0))
            |> filter_map(|(bid, (_, auction))| Some(BidWithAuction { bid, auction: auction? }))
    }
}
