//! Rules from bounded sources are all applied before the first record.

use std::collections::HashSet;

use stream_dsl::prelude::*;

use crate::support::*;

const ROWS: i64 = 100_000;

/// Whether each record is among the rules.
fn looked_up(records: DataStream<i64>, rules: DataStream<i64>) -> DataStream<bool> {
    records
        .with_broadcast(rules, |rule, table: &mut HashSet<i64>| _ = table.insert(rule))
        .process(|record, table, ctx| ctx.emit(table.contains(&record)))
}

#[track_caller]
fn assert_all_found(found: &[bool], records: usize) {
    assert_eq!((found.len(), found.iter().filter(|found| !**found).count()), (records, 0));
}

#[test]
fn a_table_beside_timed_records_makes_none_late() {
    let folder = Folder::new();
    let (seconds, table) = (folder.file("seconds", 0..=180), folder.file("table", 0..3));
    for parallelism in PARALLELISMS.repeat(5) {
        let passed = in_order(source(json_lines(&seconds)))
            .with_broadcast(source(json_lines(&table)), |rule, table: &mut Vec<i64>| table.push(rule))
            .process(|second, _, ctx| ctx.emit(second));
        assert_eq!(results(parallelism, by_minute(passed)), [(0, 60), (1, 60), (2, 60), (3, 1)]);
    }
}

#[test]
fn no_record_misses_a_large_table() {
    let folder = Folder::new();
    let table = folder.file("table", 0..ROWS);
    for parallelism in PARALLELISMS {
        let found = looked_up(source(elements(ROWS - 5000..ROWS)), source(json_lines(&table)));
        assert_all_found(&results(parallelism, found), 5000);
    }
}

#[test]
fn one_source_may_give_the_records_and_after_them_the_rules() {
    let folder = Folder::new();
    let path = folder.file("rows", 0..ROWS + 100);
    for parallelism in PARALLELISMS {
        let rows = source(json_lines::<i64>(&path));
        let records = rows.clone().filter(|row| *row < ROWS).map(|row| ROWS + row % 100);
        assert_all_found(&results(parallelism, looked_up(records, rows.filter(|row| *row >= ROWS))), ROWS as usize);
    }
}

#[test]
fn the_history_of_rules_comes_first_and_records_do_not_wait_for_live_ones() {
    let folder = Folder::new();
    let history = folder.file("history", 0..ROWS);
    for parallelism in PARALLELISMS {
        let (_silent, live) = channel_source();
        let found = looked_up(source(elements(ROWS - 5000..ROWS)), source(json_lines(&history).then(live)));
        let job = Live::start(at(parallelism), found);
        assert_all_found(&job.next(5000), 5000);
        job.stop();
    }
}

#[test]
fn a_job_with_an_end_does_not_resume_with_more_rules_than_its_first_records_saw() {
    let folder = Folder::new();
    let table = folder.file("table", 0..3);
    let found = || looked_up(source(sequence(0..i64::MAX)), source(json_lines(&table))).filter(|found| *found);
    let job = Live::start(folder.job(1), found());
    job.next(3);
    job.stop();

    append(&table, [3]);
    let error = execute(folder.job(1).add(found().discard())).unwrap_err().to_string();
    assert!(error.contains("table has new rules"), "{error}");
}
