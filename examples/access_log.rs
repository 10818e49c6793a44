//! Follows an nginx access log through its rotations, and writes each minute's requests and share of errors by path.
//!
//! ```sh
//! cargo run --release --example access_log -- /var/log/nginx/access.log minutes.csv --checkpoint-dir checkpoints
//! ```
//!
//! Stop it or kill it at any moment, and run the same command again: each request counts exactly once.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;

const BAD: OutputTag<Rejected> = OutputTag::new("bad lines");
const LATE: OutputTag<Request> = OutputTag::new("late requests");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Request {
    time: Timestamp,
    path: String,
    status: u16,
}

#[derive(Clone, Serialize, Deserialize)]
struct Traffic {
    requests: u64,
    /// Of answers with a status of 400 or more.
    error_share: f64,
}

/// Reads nginx's `combined` format: `::1 - ana [01/Mar/2024:12:00:00 +0000] "GET /cart?id=7 HTTP/1.1" 200 ..`.
fn parse(line: &str) -> Result<Request, BoxError> {
    // The client chooses the user name and the request, but nginx escapes the quotes in them.
    let (before, rest) = line.split_once("] \"").ok_or("there is no request in quotes")?;
    let (_, time) = before.rsplit_once('[').ok_or("there is no time in brackets")?;
    let (request, after) = rest.split_once("\" ").ok_or("there is no status after the request")?;
    // A scanner's rubbish has no path.
    let path = request.split([' ', '?']).nth(1).unwrap_or("-");
    let status = after.split(' ').next().unwrap_or_default();
    Ok(Request { time: time.parse()?, path: path.to_owned(), status: status.parse()? })
}

/// Writes the requests and the share of errors of each minute and path in an nginx access log.
#[derive(Parser)]
struct Arguments {
    /// The access log
    log: PathBuf,
    /// The CSV file to write
    output: PathBuf,
    /// The time that one row covers
    #[arg(long, default_value = "1min")]
    every: Millis,
    /// How long to wait for lines that are out of order; more than the `flush` of nginx's `access_log`, if it has one
    #[arg(long, default_value = "10s")]
    patience: Millis,
    #[command(flatten)]
    flags: stream_dsl::Flags,
}

fn main() -> ExitCode {
    let Arguments { log, output, every, patience, flags } = Arguments::parse();
    let job = stream_job! {
        let lines = source(text_files(log).follow().rejects_to(BAD)).uid("log");
        let requests = lines |> try_map_to(BAD, |line| {
            parse(&line).map_err(|error| Rejected::new("the log", line, error.to_string()))
        });
        let counts = requests
            // The clock ends the last minute of a site that has fallen silent.
            |> watermarks(.time, bounded(patience).advance_by_clock(patience))
            |> key_by(.path)
            |> window(tumbling(every)).late_to(LATE).flat_rows()
            |> summarize(Traffic { requests: count(), error_share: mean(|request| request.status >= 400) }).uid("traffic");
        counts |> write_csv(output).uid("output");

        lines |> side_output(BAD) |> union(requests |> side_output(BAD)) |> for_each(|bad| eprintln!("skipped {bad}"));
        counts |> side_output(LATE) |> for_each(|late| eprintln!("too late: {late:?}"));
    };
    job.name("Access Log").main_with(flags)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_client_sends_cannot_move_the_fields() {
        let parsed = |user: &str, request: &str| {
            let line = format!(r#"::1 - {user} [01/Mar/2024:13:00:00 +0100] "{request}" 404 153 "-" "a] \x22b""#);
            parse(&line).map(|request| (request.time.millis(), request.path, request.status)).unwrap()
        };
        assert_eq!(parsed("-", "GET /cart?id=7 HTTP/1.1"), (1_709_294_400_000, "/cart".to_owned(), 404));
        assert_eq!(parsed("a [b] c", r"\x16\x03\x01"), (1_709_294_400_000, "-".to_owned(), 404));
        assert!(parse("nginx: started").is_err());
    }
}
