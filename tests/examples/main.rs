//! Every example runs as a program, and gives the same at parallelism 1 and 4.

#[cfg(unix)]
mod access_log;
#[cfg(feature = "ui")]
mod dashboard;
mod example;
#[cfg(feature = "kafka")]
mod kafka;
mod recipes;
#[cfg(unix)]
mod tools;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::path::PathBuf;

use example::{Example, same_at_1_and_4};
use serde_json::Value;

#[test]
fn every_example_has_a_test_here() {
    let paths = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_program = |path: &PathBuf| path.extension().is_some_and(|it| it == "rs") || path.join("main.rs").exists();
    let tests: String = paths("tests/examples").map(|path| fs::read_to_string(path).unwrap()).collect();
    for path in paths("examples").filter(is_program) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        assert!(tests.contains(&format!("Example({name:?})")), "no test in tests/examples runs {}", path.display());
    }
}

/// `tests/postgres` runs its job against a server.
#[cfg(all(feature = "parquet", feature = "postgres"))]
#[test]
fn hourly_orders_has_a_plan_from_postgres_to_parquet_with_no_password() {
    let arguments = ["postgres://ada:sesame@127.0.0.1/shop", "takings", "--plan", "text"];
    let plan = Example("hourly_orders").start(&arguments).finish().concat();
    assert!(plan.contains("Postgres orders") && plan.contains("Write Parquet") && !plan.contains("sesame"), "{plan}");
}

#[test]
fn card_fraud_raises_an_alert_every_ten_minutes() {
    let alert = |turn| format!(r#"{{"card":7,"cents":89900,"tried_at":{}}}"#, 7_000 + turn * 600_000);
    assert_eq!(Example("card_fraud").sorted_lines(&[]), example::sorted((0..6).map(alert).collect()));
}

#[test]
fn custom_sink_holds_the_count_of_each_letter() {
    let mut counts = BTreeMap::<char, u32>::new();
    for letter in "a stream is a table that is still being written".replace(' ', "").chars() {
        *counts.entry(letter).or_default() += 1;
    }
    assert_eq!(Example("custom_sink").sorted_lines(&[]), [format!("{counts:?}")]);
}

#[test]
fn custom_source_gives_each_sensors_highest_reading() {
    assert_eq!(Example("custom_source").sorted_lines(&[]), ["(0,24)", "(1,25)", "(2,26)"]);
}

#[test]
fn dynamic_rules_raises_one_alarm_for_each_limit() {
    let exchange =
        |limit| [format!("the limit is now {limit}"), format!("the cellar has 20 degrees, above its limit of {limit}")];
    let lines = same_at_1_and_4(|parallelism| Example("dynamic_rules").start_at(parallelism, &[]).finish());
    assert_eq!(lines, [18, 15, 12].map(exchange).concat());
}

#[test]
fn nexmark_answers_each_query_alike_from_its_generator_and_from_a_file() {
    let (nexmark, folder) = (Example("nexmark"), tempfile::tempdir().unwrap());
    let file = folder.path().join("events.jsonl");
    // 50 seconds, which are several of each query's windows.
    let (file, events) = (file.to_str().unwrap(), ["--events=10000", "--rate=200"]);
    nexmark.start(&[events[0], events[1], "--write", file]).finish();
    for query in ["0", "1", "2", "3", "4", "5", "7", "8", "11"] {
        println!("query {query}");
        let rows = nexmark.sorted_lines(&[events[0], events[1], "--query", query]);
        assert!(!rows.is_empty());
        assert_eq!(nexmark.sorted_lines(&["--read", file, "--query", query]), rows);
    }
}

#[test]
fn order_payments_gives_each_hours_takings() {
    let hour = |(hour, (paid, unpaid)): (usize, (u64, u64))| {
        format!("(1970-01-01T0{hour}:00:00.000Z,{},{unpaid})", paid * 2_500)
    };
    let takings = Vec::from_iter([(47, 9), (48, 12), (48, 12), (1, 3)].into_iter().enumerate().map(hour));
    assert_eq!(Example("order_payments").sorted_lines(&[]), takings);
}

#[test]
fn orders_ends_with_each_customers_total() {
    let folder = tempfile::tempdir().unwrap();
    let more = folder.path().join("more.csv");
    let rows = "2024-03-15T10:00:00Z,Bo Chen,lid,2,0.25,true\n".repeat(5_000);
    fs::write(&more, format!("time,customer,item,quantity,unit_price,paid\n{rows}")).unwrap();
    let totals = same_at_1_and_4(|parallelism| {
        let lines = Example("orders").start_at(parallelism, &["examples/data/orders.csv", more.to_str().unwrap()]);
        let totals = lines.finish().into_iter().map(|line| line.parse::<Value>().unwrap());
        let mut last = BTreeMap::new();
        last.extend(totals.map(|it| (it["customer"].as_str().unwrap().to_owned(), it["spent"].as_f64().unwrap())));
        last
    });
    let expected = [("Ana Ruiz", 1249.5), ("Bo Chen", 2800.0), ("Zoë Adams", 7.0)];
    assert_eq!(totals, expected.map(|(customer, spent)| (customer.to_owned(), spent)).into());
}

#[test]
fn socket_wordcount_counts_what_its_server_sends() {
    let counts = same_at_1_and_4(|parallelism| {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let job = Example("socket_wordcount").start_at(parallelism, &[&server.local_addr().unwrap().to_string()]);
        std::thread::spawn(move || server.accept()?.0.write_all(b"To be or\nnot to be\n"));
        let mut counts = BTreeMap::<String, u64>::new();
        // A window may end between two words.
        for line in job.finish() {
            let (word, count) = line.trim_matches(['(', ')']).split_once(',').unwrap();
            *counts.entry(word.to_owned()).or_default() += count.parse::<u64>().unwrap();
        }
        counts
    });
    assert_eq!(counts, [("be", 2), ("not", 1), ("or", 1), ("to", 2)].map(|(word, n)| (word.to_owned(), n)).into());
}

#[test]
fn web_sessions_corrects_one_visit_and_sets_one_click_aside() {
    let visit =
        |user, start, end, clicks| format!(r#"{{"key":"{user}","start":{start},"end":{end},"value":{clicks}}}"#);
    let expected = [
        r#"too late: Click { user: "bo", time: 8000 }"#.to_owned(),
        visit("ana", 0, 50_000, 3),
        visit("ana", 0, 50_000, 4),
        visit("ana", 200_000, 230_000, 1),
        visit("bo", 4_000, 40_000, 2),
        visit("cy", 70_000, 120_000, 2),
    ];
    assert_eq!(Example("web_sessions").sorted_lines(&[]), expected);
}

#[test]
fn wordcount_counts_up_for_each_word() {
    let lines = Example("wordcount").sorted_lines(&[]);
    assert_eq!(lines.len(), 33);
    assert_eq!(
        Vec::from_iter(lines.iter().filter(|line| line.contains("river"))),
        ["(river,1)", "(river,2)", "(river,3)"]
    );
}
