//! What the queries read: owned events here, and pointers to events in the benchmark.

use std::borrow::Borrow;
use std::ops::Deref;
use std::sync::Arc;

use nexmark::event::{Auction, Bid, Event};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use stream_dsl::prelude::*;
use stream_dsl::{Key, Record, WatermarkStrategy};

use super::rows::Offer;

/// An event, or a pointer to one.
pub trait AnyEvent: Record + Borrow<Event> {
    /// A whole auction that is cheap to clone.
    type Auction: Record + Deref<Target = Auction>;
    /// A whole bid that is cheap to clone.
    type Bid: Record + Deref<Target = Bid>;
    /// A text that is taken out of an event, and not copied.
    type Text: Record + Key + Deref<Target = str>;

    fn into_auction_or_bid(self) -> Option<Either<Self::Auction, Self::Bid>>;

    fn into_offer_and_texts(self) -> Option<(Offer, Texts<Self::Text>)>;

    fn event(&self) -> &Event {
        self.borrow()
    }

    fn bid(&self) -> Option<&Bid> {
        if let Event::Bid(bid) = self.event() { Some(bid) } else { None }
    }
}

/// What a bid has besides its numbers.
pub struct Texts<T> {
    pub channel: T,
    pub url: T,
    pub extra: T,
}

impl AnyEvent for Event {
    type Auction = Shared<Auction>;
    type Bid = Shared<Bid>;
    type Text = String;

    fn into_offer_and_texts(self) -> Option<(Offer, Texts<String>)> {
        let offer = Offer::of(&self)?;
        let Self::Bid(Bid { channel, url, extra, .. }) = self else { return None };
        Some((offer, Texts { channel, url, extra }))
    }

    fn into_auction_or_bid(self) -> Option<Either<Shared<Auction>, Shared<Bid>>> {
        match self {
            Self::Auction(auction) => Some(Either::Left(Shared(Arc::new(auction)))),
            Self::Bid(bid) => Some(Either::Right(Shared(Arc::new(bid)))),
            Self::Person(_) => None,
        }
    }
}

/// An `Arc` that is a record. With serde's feature `rc`, `Arc` itself is one.
#[derive(Clone)]
pub struct Shared<T>(Arc<T>);

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Serialize> Serialize for Shared<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        T::serialize(self, serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(|value| Self(Arc::new(value)))
    }
}

/// An event that is later than this fails the job, unless `--drop-late` is given.
pub fn allowed_delay() -> WatermarkStrategy {
    bounded(Millis::seconds(4))
}

/// The bids without their texts.
pub fn offers(events: DataStream<impl AnyEvent>) -> DataStream<Offer> {
    stream!(events |> filter_map(|it| Offer::of(it.event())))
}

pub fn bids<E: AnyEvent>(events: DataStream<E>) -> DataStream<E::Bid> {
    stream!(events |> filter_map(|it| right(it.into_auction_or_bid()?)))
}

/// Each kind as a stream of its own.
pub fn split<L: Record, R: Record>(records: DataStream<Either<L, R>>) -> (DataStream<L>, DataStream<R>) {
    (stream!(records |> filter_map(left)), stream!(records |> filter_map(right)))
}

fn left<L, R>(record: Either<L, R>) -> Option<L> {
    if let Either::Left(left) = record { Some(left) } else { None }
}

fn right<L, R>(record: Either<L, R>) -> Option<R> {
    if let Either::Right(right) = record { Some(right) } else { None }
}
