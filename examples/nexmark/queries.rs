//! Nine queries as Apache Beam has them, with its window sizes. No result depends on the order in which parallel records
//! meet.

use nexmark::event::Event;
use stream_dsl::prelude::*;

use super::aggregates::{Highest, MeanPrice};
use super::any_event::{AnyEvent, allowed_delay, offers};
use super::rows::{AuctionPrice, CategoryPrice, HotItem, LocalItem, NewSeller, Offer, Seller, Session};
use super::sale::{Sale, Step, Verdict};

/// Query 0: every event, unchanged.
pub fn pass_through<E: AnyEvent>(events: DataStream<E>) -> DataStream<E> {
    events
}

/// Query 1: each bid, with its dollars as euros.
pub fn bids_in_euros(events: DataStream<impl AnyEvent>) -> DataStream<Offer> {
    stream!(offers(events) |> map(|offer| Offer { price: offer.price * 89 / 100, ..offer }))
}

/// Query 2: the bids for one auction in 123.
pub fn selected_bids(events: DataStream<impl AnyEvent>) -> DataStream<AuctionPrice> {
    stream! {
        offers(events)
            |> filter(|offer| offer.auction.is_multiple_of(123))
            |> map(|Offer { auction, price, .. }| AuctionPrice { auction, price })
    }
}

/// Query 3: who in Oregon, Idaho or California sells something in category 10?
pub fn local_items(events: DataStream<impl AnyEvent>) -> DataStream<LocalItem> {
    stream! {
        let listings = events |> filter(|it| match it.event() {
            Event::Person(person) => matches!(&*person.state, "or" | "id" | "ca"),
            Event::Auction(auction) => auction.category == 10,
            Event::Bid(_) => false,
        });
        let sellers = listings |> filter_map(|it| {
            let Event::Person(person) = it.event() else { return None };
            let seller = Seller { name: person.name.clone(), city: person.city.clone(), state: person.state.clone() };
            Some((person.id, seller))
        });
        let auctions = listings |> filter_map(|it| {
            let Event::Auction(auction) = it.event() else { return None };
            Some((auction.seller, auction.id))
        });

        auctions
            |> key_by(0)
            |> join_unique(sellers |> key_by(0))
            |> map(|((_, auction), (_, seller))| LocalItem { seller, auction })
    }
}

/// Query 4: each category's mean winning price over the last 10 seconds, every 5.
pub fn category_prices(events: DataStream<impl AnyEvent>) -> DataStream<CategoryPrice> {
    stream! {
        events
            |> filter_map(|it| Step::of(it.event()))
            |> watermarks(.time, allowed_delay())
            |> key_by(.auction)
            |> process_with_timers(
                |step, sale: &mut Option<Sale>, ctx| {
                    if let Some(time) = sale.get_or_insert_default().add(step) {
                        ctx.set_timer(time);
                    }
                },
                |now, sale, ctx| match sale.as_mut().map(|sale| sale.verdict(now)) {
                    Some(Verdict::Open) => {}
                    Some(Verdict::AskAgainAt(time)) => ctx.set_timer(time),
                    Some(Verdict::Sold { category, price }) => {
                        ctx.emit((category, price));
                        *sale = None;
                    }
                    Some(Verdict::Unsold) | None => *sale = None,
                },
            )
            |> key_by(0)
            |> window(sliding(10s, 5s))
            |> aggregate(MeanPrice)
            |> map(|row| CategoryPrice { window_end: row.end, category: row.key, mean: row.value })
    }
}

/// Query 5: the auction with the most bids in the last 10 seconds, every 5.
pub fn hot_items(events: DataStream<impl AnyEvent>) -> DataStream<HotItem> {
    stream! {
        offers(events)
            |> watermarks(.time, allowed_delay())
            |> map(|offer| offer.auction)
            |> key_by(|auction| *auction)
            |> window(sliding(10s, 5s))
            |> count()
            |> map(|row| HotItem { window_end: row.end, bids: row.value, auction: row.key })
            |> window_all(tumbling(5s))
            |> max_by(|item| item)
    }
}

/// Query 7: the highest bids of each 10 seconds.
pub fn highest_bids(events: DataStream<impl AnyEvent>) -> DataStream<Offer> {
    stream! {
        offers(events)
            |> watermarks(.time, allowed_delay())
            |> window_all(tumbling(10s))
            |> aggregate(Highest(|offer: &Offer| offer.price))
            |> flat_map(|row| row.value)
    }
}

/// Each person's id and name, and each auction's seller and reserve.
pub fn people_and_auctions(events: DataStream<impl AnyEvent>) -> (DataStream<Name>, DataStream<(usize, usize)>) {
    let listings = stream! {
        events
            |> filter(|it| !matches!(it.event(), Event::Bid(_)))
            |> watermarks(|it| it.event().timestamp(), allowed_delay())
    };
    let people = stream!(listings |> filter_map(|it| {
        let Event::Person(person) = it.event() else { return None };
        Some((person.id, person.name.clone()))
    }));
    let auctions = stream!(listings |> filter_map(|it| {
        let Event::Auction(auction) = it.event() else { return None };
        Some((auction.seller, auction.reserve))
    }));
    (people, auctions)
}

type Name = (usize, String);

/// Query 8: who opened an auction in the same 10 seconds in which they signed up?
pub fn new_sellers(events: DataStream<impl AnyEvent>) -> DataStream<NewSeller> {
    let (people, auctions) = people_and_auctions(events);
    stream! {
        people
            |> key_by(0)
            |> join(auctions |> key_by(0), tumbling(10s))
            |> map(|((person, name), (_, reserve))| NewSeller { person, name, reserve })
    }
}

/// Query 11: how many bids did each bidder make before a pause of more than 10 seconds?
pub fn bidder_sessions(events: DataStream<impl AnyEvent>) -> DataStream<Session> {
    stream! {
        offers(events)
            |> watermarks(.time, allowed_delay())
            |> map(|offer| offer.bidder)
            |> key_by(|bidder| *bidder)
            |> window(session(10s))
            |> count()
            |> map(|row| Session { bidder: row.key, start: row.start, end: row.end, bids: row.value })
    }
}
