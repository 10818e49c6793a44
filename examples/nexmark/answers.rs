//! Compares each query with DuckDB's answer over the same events, which `answers.sql` asks for.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use clap::Parser;
use nexmark::event::Event;
use serde_json::{Value, json};
use stream_dsl::prelude::*;

use crate::Arguments;
use crate::events::generator;

const COUNT: usize = 4000;
const ASK: &str =
    "import duckdb, sys; duckdb.connect(config={'autoinstall_known_extensions': False}).execute(sys.argv[1])";

/// Writes DuckDB's answers into the folder, or says that there is no DuckDB.
fn ask_duckdb(folder: &Path) -> bool {
    let output = Command::new("python3").current_dir(folder).args(["-c", ASK, include_str!("answers.sql")]).output();
    let errors = output.as_ref().map_or("No module named".into(), |output| String::from_utf8_lossy(&output.stderr));
    let is_skipped = errors.contains("No module named") && std::env::var_os("STREAM_DSL_NEEDS_TOOLS").is_none();
    if is_skipped {
        // Past the test runner, which would hide it.
        std::io::stderr().write_all(b"skipped: there is no python3 with duckdb\n").unwrap();
    }
    assert!(is_skipped || output.as_ref().is_ok_and(|output| output.status.success()), "{errors}");
    !is_skipped
}

fn read_json_lines(path: &Path) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each line under a folder, with the folders that it is in.
fn read_parts(folder: &Path, partition: &str) -> Vec<Value> {
    let mut rows = Vec::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        if path.is_dir() {
            rows.extend(read_parts(&path, &format!("{partition}{name}/")));
        } else if !name.starts_with('.') {
            let text = fs::read_to_string(&path).unwrap();
            rows.extend(text.lines().map(|line| json!({ "folder": partition, "line": line })));
        }
    }
    rows
}

/// Of a query that keeps a table up to date, the earlier rows depend on the order of arrival. What is compared is the
/// table at the end: each key's last row.
fn last_rows(path: &Path, key: &[&str]) -> Vec<Value> {
    let key_of = |row: &Value| Vec::from_iter(key.iter().map(|field| row.pointer(field).unwrap().to_string()));
    BTreeMap::from_iter(read_json_lines(path).into_iter().map(|row| (key_of(&row), row))).into_values().collect()
}

/// The clock decides which window a bid of query 12 is in. What is compared is each bidder's sum over all windows.
fn sums_of_windows(path: &Path) -> Vec<Value> {
    let mut sums = BTreeMap::<i64, i64>::new();
    for row in read_json_lines(path) {
        let field = |name| row[name].as_i64().unwrap();
        assert_eq!((field("start") % 10_000, field("end") - field("start")), (0, 10_000));
        *sums.entry(field("key")).or_default() += field("value");
    }
    sums.into_iter().map(|(bidder, bids)| json!([bidder, bids])).collect()
}

fn results(query: u8, path: &Path) -> Vec<Value> {
    match query {
        4 | 19 => last_rows(path, &["/0"]),
        9 => last_rows(path, &["/auction/id"]),
        10 => read_parts(path, ""),
        12 => sums_of_windows(path),
        15 => last_rows(path, &["/day"]),
        16 => last_rows(path, &["/channel", "/day"]),
        17 => last_rows(path, &["/auction", "/day"]),
        18 => last_rows(path, &["/bidder", "/auction"]),
        _ => read_json_lines(path),
    }
}

fn sorted(rows: Vec<Value>) -> Vec<String> {
    let mut rows = Vec::from_iter(rows.into_iter().map(|mut row| {
        row.sort_all_objects();
        row.to_string()
    }));
    rows.sort();
    rows
}

/// `change` gets each event's time, and the bid's price if it is one.
fn check(queries: impl IntoIterator<Item = u8>, change: impl Fn(&mut u64, Option<&mut usize>)) {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("events.jsonl");
    let lines = generator(100).take(COUNT).map(|mut event| {
        match &mut event {
            Event::Person(person) => change(&mut person.date_time, None),
            Event::Auction(it) => [&mut it.date_time, &mut it.expires].into_iter().for_each(|time| change(time, None)),
            Event::Bid(bid) => change(&mut bid.date_time, Some(&mut bid.price)),
        }
        serde_json::to_string(&event).unwrap() + "\n"
    });
    fs::write(&input, String::from_iter(lines)).unwrap();
    if !ask_duckdb(folder.path()) {
        return;
    }
    for query in queries {
        let answer = read_json_lines(&folder.path().join(format!("{query}.jsonl")));
        let expected = sorted(answer.into_iter().map(|mut row| row["row"].take()).collect());
        assert!(!expected.is_empty(), "query {query} has nothing to compare");
        for (parallelism, mode) in [(1, Mode::Streaming), (3, Mode::Streaming), (2, Mode::Batch)] {
            let (number, output) = (query.to_string(), folder.path().join(format!("{query}-at-{parallelism}")));
            let [read, write] = [&input, &output].map(|path| path.to_str().unwrap());
            let arguments = Arguments::parse_from(["", "--sql", "--query", &number, "--read", read, "--write", write]);
            Job::new().add(arguments.sink()).parallelism(parallelism).mode(mode).execute().unwrap();
            let rows = sorted(results(query, &output));
            let run = format!("query {query} at parallelism {parallelism}");
            rows.iter().zip(&expected).for_each(|(row, expected)| assert_eq!(row, expected, "{run}"));
            assert_eq!(rows.len(), expected.len(), "{run}");
        }
    }
}

/// No two events have one time, so the order of arrival has no tie of query 18 to decide.
#[test]
fn all_queries_give_what_duckdb_gives() {
    check(0..=22, |_, _| {});
}

#[test]
fn reports_and_times_of_day_hold_over_several_days() {
    let start = generator(100).next().unwrap().timestamp();
    check(14..=17, |time, _| *time = start + (*time - start) * 5000);
}

/// Many bids then have the highest price, and many are at the very end of a window or an auction.
#[test]
fn ties_and_ends_are_as_in_sql() {
    check([4, 5, 6, 7, 8, 11], |time, price| {
        *time -= *time % 500;
        price.into_iter().for_each(|price| *price = 100 + *price % 7);
    });
}
