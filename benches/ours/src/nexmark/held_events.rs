//! A source of events that are in memory already.

use std::ops::Deref;
use std::task::Waker;

use nexmark::event::{Auction, Bid};
use serde::{Deserialize, Deserializer, Serialize};
use stream_dsl::prelude::Either;
use stream_dsl::{BoxError, ReadStatus, Source, SourceOutput, Split, SplitReader};
use workloads::nexmark::{BLOCK, Event, Held};

use super::any_event::{AnyEvent, Texts};
use super::rows::Offer;

pub struct HeldEvents(pub &'static [Event]);

pub struct Reader {
    events: &'static [Event],
    next: usize,
    parts: usize,
}

impl Source for HeldEvents {
    type Record = Held;
    /// The next event, and how many splits there are.
    type Position = (usize, usize);
    type Reader = Reader;

    fn name(&self) -> String {
        "Held events".to_owned()
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn splits(&self, parts: usize) -> Result<Vec<Split<(usize, usize)>>, BoxError> {
        Ok((0..parts).map(|part| Split::new(format!("part {part}"), (part * BLOCK, parts))).collect())
    }

    fn open(&self, split: Split<(usize, usize)>, _: Waker) -> Result<Reader, BoxError> {
        let (next, parts) = split.position;
        Ok(Reader { events: self.0, next, parts })
    }
}

impl SplitReader for Reader {
    type Record = Held;
    type Position = (usize, usize);

    fn poll(&mut self, out: &mut SourceOutput<Held>) -> Result<ReadStatus, BoxError> {
        while out.room() > 0 && self.next < self.events.len() {
            let block_end = (self.next + 1).next_multiple_of(BLOCK);
            let end = block_end.min(self.next + out.room()).min(self.events.len());
            out.extend(self.events[self.next..end].iter().map(Held));
            self.next = if end == block_end { end + (self.parts - 1) * BLOCK } else { end };
        }
        Ok(if self.next < self.events.len() { ReadStatus::More } else { ReadStatus::Ended })
    }

    fn position(&self) -> (usize, usize) {
        (self.next, self.parts)
    }
}

impl AnyEvent for Held {
    type Auction = Pointer<Auction>;
    type Bid = Pointer<Bid>;
    type Text = Pointer<str>;

    #[inline]
    fn into_offer_and_texts(self) -> Option<(Offer, Texts<Pointer<str>>)> {
        let Event::Bid(Bid { channel, url, extra, .. }) = self.0 else { return None };
        let [channel, url, extra] = [channel, url, extra].map(|text| Pointer(text.as_str()));
        Some((Offer::of(self.0)?, Texts { channel, url, extra }))
    }

    #[inline]
    fn into_auction_or_bid(self) -> Option<Either<Self::Auction, Self::Bid>> {
        match self.0 {
            Event::Auction(auction) => Some(Either::Left(Pointer(auction))),
            Event::Bid(bid) => Some(Either::Right(Pointer(bid))),
            Event::Person(_) => None,
        }
    }
}

/// What [`Held`] is for an event, for a part of it.
#[derive(PartialEq, Eq, Hash, Serialize)]
pub struct Pointer<T: ?Sized + 'static>(&'static T);

impl<T: ?Sized> Clone for Pointer<T> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

impl<T: ?Sized> Deref for Pointer<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0
    }
}

impl<'de, T: ?Sized> Deserialize<'de> for Pointer<T>
where
    Box<T>: Deserialize<'de>,
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<T>::deserialize(deserializer).map(|value| Self(Box::leak(value)))
    }
}
