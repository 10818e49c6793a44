//! A cheap hash of each kind of result. `flink/Tally.java` has the same arithmetic.

use super::rows::{AuctionPrice, CategoryPrice, HotItem, LocalItem, NewSeller, Offer, Session};
use super::{Event, Held};

pub trait Row {
    fn digest(&self) -> u64;
}

#[inline]
pub fn mix<const N: usize>(fields: [u64; N]) -> u64 {
    fields.into_iter().fold(0, |hash, field| (hash ^ field).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29))
}

/// Java's `String.hashCode`, for ASCII.
#[inline]
fn text(text: &str) -> u64 {
    text.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())).into()
}

impl Row for Event {
    #[inline]
    fn digest(&self) -> u64 {
        match self {
            Self::Person(person) => mix([1, person.id as u64, person.date_time]),
            Self::Auction(auction) => mix([2, auction.id as u64, auction.date_time]),
            Self::Bid(bid) => mix([3, bid.price as u64, bid.date_time]),
        }
    }
}

macro_rules! digests {
    ($($row:ty => |$it:ident| $digest:expr;)*) => {$(
        impl Row for $row {
            #[inline]
            fn digest(&self) -> u64 {
                let $it = self;
                $digest
            }
        }
    )*};
}

digests! {
    Held => |it| it.0.digest();
    Offer => |it| mix([it.auction as u64, it.bidder as u64, it.price as u64, it.time]);
    AuctionPrice => |it| mix([it.auction as u64, it.price as u64]);
    LocalItem => |it| mix([text(&it.seller.name), text(&it.seller.city), text(&it.seller.state), it.auction as u64]);
    CategoryPrice => |it| mix([it.window_end as u64, it.category as u64, it.mean as u64]);
    HotItem => |it| mix([it.window_end as u64, it.bids, it.auction as u64]);
    NewSeller => |it| mix([it.person as u64, text(&it.name), it.reserve as u64]);
    Session => |it| mix([it.bidder as u64, it.start as u64, it.end as u64, it.bids]);
}
