//! Nexmark, the standard benchmark of stream engines: 23 queries over the people, auctions and bids of a site.
//!
//! ```sh
//! cargo run --release --example nexmark -- --query 5
//! cargo run --release --example nexmark -- --write events.jsonl --events 1000000
//! cargo run --release --example nexmark -- --query 11 --read events.jsonl
//! ```
//!
//! The queries are those of the project `nexmark/nexmark`. Apache Beam defines 0, 1, 4, 5, 7 and 8 otherwise, and its
//! forms run unless `--sql` is given.

mod aggregates;
#[cfg(test)]
mod answers;
mod any_event;
mod each_bid;
mod events;
mod generated;
mod queries;
mod reports;
mod rows;
mod sale;
mod sql_forms;
#[cfg(test)]
mod tests;
mod winners;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use generated::Generated;
use nexmark::event::Event;
use stream_dsl::Record;
use stream_dsl::prelude::*;

/// Runs a Nexmark query.
#[derive(Parser)]
struct Arguments {
    /// The query's number
    #[arg(long, default_value = "0")]
    query: Query,
    /// Run query 0, 1, 4, 5, 7 or 8 as the SQL of `nexmark/nexmark` has it, not as Apache Beam does
    #[arg(long)]
    sql: bool,
    /// How many events to generate
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    events: u64,
    /// How many to generate for each second of event time
    #[arg(long, value_name = "N", default_value_t = NonZeroUsize::new(events::STANDARD_RATE).unwrap())]
    rate: NonZeroUsize,
    /// Read the events from JSON Lines in order of time, as query 0 writes them
    #[arg(long, value_name = "FILE", conflicts_with_all = ["events", "rate"])]
    read: Option<PathBuf>,
    /// A new file for the results, as JSON Lines; for query 10, a folder of CSV [default: print]
    #[arg(long, value_name = "FILE")]
    write: Option<PathBuf>,
    #[command(flatten)]
    flags: stream_dsl::Flags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Query {
    /// Every event
    #[value(name = "0")]
    PassThrough,
    /// Bids in euros
    #[value(name = "1")]
    BidsInEuros,
    /// The bids for a few auctions
    #[value(name = "2")]
    SelectedBids,
    /// Sellers in three states
    #[value(name = "3")]
    LocalItems,
    /// The mean winning price in each category
    #[value(name = "4")]
    CategoryPrices,
    /// The auction with the most bids
    #[value(name = "5")]
    HotItems,
    /// The mean of each seller's last winning prices
    #[value(name = "6")]
    SellerPrices,
    /// The highest bids
    #[value(name = "7")]
    HighestBids,
    /// New users who sell
    #[value(name = "8")]
    NewSellers,
    /// Each auction's winning bid
    #[value(name = "9")]
    WinningBids,
    /// All bids, in a folder for each minute
    #[value(name = "10")]
    LogBids,
    /// Each bidder's sessions
    #[value(name = "11")]
    BidderSessions,
    /// Each bidder's bids in 10 seconds by the clock
    #[value(name = "12")]
    BidsByTheClock,
    /// Bids with a value from a table
    #[value(name = "13")]
    EnrichedBids,
    /// High bids, with their time of day
    #[value(name = "14")]
    Calculations,
    /// Each day's bids, bidders and auctions
    #[value(name = "15")]
    DayReports,
    /// The same for each channel
    #[value(name = "16")]
    ChannelReports,
    /// Each auction's bids and prices by day
    #[value(name = "17")]
    AuctionReports,
    /// Each bidder's last bid for each auction
    #[value(name = "18")]
    LastBids,
    /// Each auction's ten highest bids
    #[value(name = "19")]
    TopBids,
    /// The bids of one category, with their auctions
    #[value(name = "20")]
    ExpandedBids,
    /// Bids with their channel's id
    #[value(name = "21")]
    ChannelIds,
    /// Bids with their URL's directories
    #[value(name = "22")]
    UrlDirectories,
}

impl Arguments {
    fn events(&self) -> DataStream<Event> {
        match &self.read {
            Some(path) => source(json_lines(path)),
            None => source(Generated { count: self.events, rate: self.rate.get() }),
        }
    }

    fn output(&self, rows: DataStream<impl Record>) -> StreamSink {
        match &self.write {
            Some(path) => rows.write_json_lines(path),
            None => rows.print(),
        }
    }

    fn sink(&self) -> StreamSink {
        let events = self.events();
        match self.query {
            Query::PassThrough if self.sql => self.output(each_bid::short_bids(events)),
            Query::BidsInEuros if self.sql => self.output(sql_forms::bids_in_euros(events)),
            Query::CategoryPrices if self.sql => self.output(sql_forms::category_prices(events)),
            Query::HotItems if self.sql => self.output(sql_forms::hot_items(events)),
            Query::HighestBids if self.sql => self.output(sql_forms::highest_bids(events)),
            Query::NewSellers if self.sql => self.output(sql_forms::new_sellers(events)),
            Query::PassThrough => self.output(queries::pass_through(events)),
            Query::BidsInEuros => self.output(queries::bids_in_euros(events)),
            Query::SelectedBids => self.output(queries::selected_bids(events)),
            Query::LocalItems => self.output(queries::local_items(events)),
            Query::CategoryPrices => self.output(queries::category_prices(events)),
            Query::HotItems => self.output(queries::hot_items(events)),
            Query::SellerPrices => self.output(winners::seller_prices(events)),
            Query::HighestBids => self.output(queries::highest_bids(events)),
            Query::NewSellers => self.output(queries::new_sellers(events)),
            Query::WinningBids => self.output(winners::winning_bids(events)),
            Query::LogBids => match &self.write {
                Some(folder) => each_bid::log_bids(events, folder),
                None => each_bid::short_bids(events).print(),
            },
            Query::BidderSessions => self.output(queries::bidder_sessions(events)),
            Query::BidsByTheClock => self.output(reports::bids_by_the_clock(events)),
            Query::EnrichedBids => self.output(each_bid::enriched_bids(events)),
            Query::Calculations => self.output(each_bid::calculations(events)),
            Query::DayReports => self.output(reports::day_reports(events)),
            Query::ChannelReports => self.output(reports::channel_reports(events)),
            Query::AuctionReports => self.output(reports::auction_reports(events)),
            Query::LastBids => self.output(reports::last_bids(events)),
            Query::TopBids => self.output(reports::top_bids(events)),
            Query::ExpandedBids => self.output(winners::expanded_bids(events)),
            Query::ChannelIds => self.output(each_bid::channel_ids(events)),
            Query::UrlDirectories => self.output(each_bid::url_directories(events)),
        }
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let job = Job::new().name("Nexmark").add(arguments.sink());
    // More workers would mix up the order of time, which `--read` needs.
    let writes_events = matches!(arguments.query, Query::PassThrough) && arguments.write.is_some();
    if writes_events { job.parallelism(1) } else { job }.main_with(arguments.flags)
}
