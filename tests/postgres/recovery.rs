//! The sink through failures, restores and second runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use stream_dsl::connectors::PostgresSink;
use stream_dsl::prelude::*;

use crate::database::{Database, tests};
use crate::proxy::{Action, has, through};
use crate::running::{BAD, Item, assert_ends_with, assert_fails, item, saving, writing};

tests![
    a_commit_that_is_lost_on_its_way_there_or_back_counts_once,
    a_transaction_that_fails_at_its_end_is_not_taken_for_written,
    a_refused_row_leaves_three_ways_out,
    going_back_is_refused_for_appends_and_works_for_upserts,
    a_newer_run_fences_an_older_one,
    a_database_that_has_lost_commits_is_noticed,
    a_silent_server_fails_the_job_after_the_timeout,
];

const LOG: &str = "CREATE TABLE items (id bigint, name text);";
const COUNTS: &str = "SELECT count(*), count(DISTINCT id) FROM items";

fn hundred() -> impl Iterator<Item = Item> {
    (0..100).map(|id| item(id, "a"))
}

fn a_commit_that_is_lost_on_its_way_there_or_back_counts_once() {
    for action in [Action::LoseAnswer, Action::LoseRequest] {
        let (database, folder, commits) =
            (Database::new(LOG), tempfile::tempdir().unwrap(), Arc::new(AtomicUsize::new(0)));
        let seen = commits.clone();
        // The first is the start's own.
        let is_hit = move |request: &[u8]| has(request, "COMMIT\0") && seen.fetch_add(1, SeqCst) == 1;
        let url = through(&database, move |request| if is_hit(request) { action } else { Action::Pass });
        writing(hundred(), postgres_sink(url, "items")).checkpoint_dir(folder.path()).execute().unwrap();
        assert_eq!((database.sql(COUNTS), commits.load(SeqCst)), ("100|100".to_owned(), 3));
    }
}

/// A driver's `commit` succeeds for a transaction that an error has aborted, and a deferred check fails only then.
fn a_transaction_that_fails_at_its_end_is_not_taken_for_written() {
    let database = Database::new(
        "CREATE TABLE known (id bigint PRIMARY KEY);
         CREATE TABLE items (id bigint REFERENCES known DEFERRABLE INITIALLY DEFERRED, name text)",
    );
    let folder = tempfile::tempdir().unwrap();
    let job = saving(writing(hundred(), postgres_sink(&database.url, "items")), folder.path());
    assert_fails(&job, &["items_id_fkey"]);
    assert_eq!(database.sql("SELECT count(*), (SELECT parcel FROM stream_dsl_commits) FROM items"), "0|0");
    database.sql("INSERT INTO known SELECT generate_series(0, 99)");
    job.execute().unwrap();
    assert_eq!(database.sql(COUNTS), "100|100");
}

fn a_refused_row_leaves_three_ways_out() {
    for (way, expected) in [("mend", "100|100"), ("reject", "99|99"), ("drop", "0|0")] {
        let (database, folder) =
            (Database::new(&format!("{LOG} ALTER TABLE items ADD CHECK (id <> 7)")), tempfile::tempdir().unwrap());
        let (table, bad) = (|| postgres_sink(&database.url, "items"), Collected::new());
        // The source has not ended, as in a job that runs for good.
        let job_of = |items, table: PostgresSink| stream_job! { source(items) |> sink(table).uid("out") };
        let (sender, items) = channel_source();
        hundred().for_each(|item| sender.send(item).unwrap());
        let running =
            job_of(items, table()).checkpoint_dir(folder.path()).checkpoint_interval(Millis::hours(1)).spawn().unwrap();
        let error = running.stop().unwrap_err().to_string();
        crate::running::assert_has(&error, &[r#"{"id":7,"name":"a"}"#, "items_id_check", "rejects_to"]);
        assert_fails(&saving(job_of(channel_source().1, table()), folder.path()), &["items_id_check", "--drop-state"]);
        let items = channel_source::<Item>().1;
        let job = match way {
            "mend" => {
                database.sql("ALTER TABLE items DROP CONSTRAINT items_id_check");
                job_of(items, table())
            }
            "reject" => stream_job! {
                source(items) |> sink(table().rejects_to(BAD)).uid("out") |> side_output(BAD) |> collect_into(&bad)
            },
            _ => job_of(items, table()).drop_state("out"),
        };
        saving(job, folder.path()).execute().unwrap();
        assert_eq!((database.sql(COUNTS), bad.take().len()), (expected.to_owned(), usize::from(way == "reject")));
    }
}

fn going_back_is_refused_for_appends_and_works_for_upserts() {
    for upserts in [false, true] {
        let database = Database::new(&format!("{LOG} CREATE UNIQUE INDEX ON items (id)"));
        let folder = tempfile::tempdir().unwrap();
        let start = |name: &str| {
            let ((sender, items), table) = (channel_source(), postgres_sink(&database.url, "items"));
            let table = if upserts { table.upsert_on(["id"]) } else { table };
            (sender, saving(stream_job! { source(items) |> sink(table) }, &folder.path().join(name)))
        };
        let ((sender, job), savepoint) = (start("first"), folder.path().join("savepoint"));
        let running = job.spawn().unwrap();
        sender.send(item(1, "a")).unwrap();
        database.wait_until("count(*) = 1 FROM items");
        running.savepoint(&savepoint).unwrap();
        sender.send(item(2, "a")).unwrap();
        running.stop().unwrap();
        let (sender, job) = start("second");
        sender.send(item(2, "again")).unwrap();
        drop(sender);
        if upserts {
            job.restore(&savepoint).execute().unwrap();
        } else {
            assert_fails(&job.restore(&savepoint), &["would append them again"]);
        }
        assert_eq!(database.sql("SELECT name FROM items ORDER BY id"), if upserts { "a\nagain" } else { "a\na" });
    }
}

fn a_newer_run_fences_an_older_one() {
    let (database, folder) = (Database::new(LOG), tempfile::tempdir().unwrap());
    let job_in = |name: &str| {
        let (sender, items) = channel_source();
        (
            sender,
            saving(
                stream_job! { source(items) |> sink(postgres_sink(&database.url, "items")) },
                &folder.path().join(name),
            ),
        )
    };
    let ((to_older, older), (to_newer, newer)) = (job_in("older"), job_in("newer"));
    let older = older.spawn().unwrap();
    older.savepoint(folder.path().join("savepoint")).unwrap();
    let newer = newer.restore(folder.path().join("savepoint")).spawn().unwrap();
    to_newer.send(item(1, "newer")).unwrap();
    database.wait_until("count(*) = 1 FROM items");
    to_older.send(item(1, "older")).unwrap();
    assert_ends_with(older, &["a newer run"]);
    newer.stop().unwrap();
    assert_eq!(database.sql("SELECT name FROM items"), "newer");
}

fn a_database_that_has_lost_commits_is_noticed() {
    let (database, folder) = (Database::new(LOG), tempfile::tempdir().unwrap());
    let job_of =
        |items| saving(stream_job! { source(items) |> sink(postgres_sink(&database.url, "items")) }, folder.path());
    let (sender, items) = channel_source();
    let running = job_of(items).spawn().unwrap();
    sender.send(item(1, "a")).unwrap();
    database.wait_until("count(*) = 1 FROM items");
    running.stop().unwrap();
    database.sql("TRUNCATE items; UPDATE stream_dsl_commits SET parcel = 0");
    assert_fails(&job_of(channel_source().1), &["restored from a backup", "--drop-state"]);
}

fn a_silent_server_fails_the_job_after_the_timeout() {
    let database = Database::new(LOG);
    let url = through(&database, |request| if has(request, "COPY") { Action::Hang } else { Action::Pass });
    assert_fails(
        &writing(hundred(), postgres_sink(url, "items").timeout(Millis::seconds(2))),
        &["has not answered for 2"],
    );
}
