//! What the source gives.

use std::io::Write;
use std::process::Stdio;

use serde::{Deserialize, Serialize};
use stream_dsl::connectors::ChangeKind::{Delete, Existing, Insert, Truncate, Update};
use stream_dsl::prelude::*;

use crate::database::{Database, tests};
use crate::running::{BAD, Follower, ITEMS, Item, assert_ends_with, assert_fails, assert_has, collect, item, stop};
use crate::server::Server;

tests![
    rows_come_first_and_then_each_committed_change,
    long_values_that_an_update_leaves_alone_are_there,
    a_table_must_log_its_old_rows,
    a_record_that_does_not_fit_is_an_error_at_the_start,
    a_transaction_that_is_open_at_the_start_counts_once,
    changes_keep_their_order_at_any_parallelism,
    a_table_may_gain_columns_but_not_lose_those_that_are_read,
    a_column_is_missed_while_its_removal_still_waits_for_a_standby,
    a_value_of_a_new_type_is_not_bent_to_fit_while_its_commit_waits_for_a_standby,
    a_change_from_before_a_rename_does_not_lose_its_value,
    a_table_that_is_dropped_fails_the_job,
    rows_that_are_no_record_can_be_set_aside,
    partitions_and_odd_names_are_followed,
    first_rows_in_any_order_of_time_are_not_late,
];

fn some(id: i64, name: &str) -> Option<Item> {
    Some(item(id, name))
}

fn rows_come_first_and_then_each_committed_change() {
    let database =
        Database::new(&format!("{ITEMS} INSERT INTO items VALUES (2, 'b'), (1, 'a'); CREATE TABLE other (id int)"));
    let follower = Follower::of_items(&database);
    let mut running = Some(follower.start());
    assert_eq!(follower.next(&mut running, 2), [(Existing, None, some(1, "a")), (Existing, None, some(2, "b"))]);
    database.sql("BEGIN; INSERT INTO items VALUES (9, 'never'); ROLLBACK");
    database
        .sql("INSERT INTO items VALUES (3, 'c'); INSERT INTO other VALUES (1); UPDATE items SET id = 4 WHERE id = 1");
    database.sql("DELETE FROM items WHERE id = 2; TRUNCATE items, other; INSERT INTO items VALUES (5, 'e')");
    let expected = [
        (Insert, None, some(3, "c")),
        (Update, some(1, "a"), some(4, "a")),
        (Delete, some(2, "b"), None),
        (Truncate, None, None),
        (Insert, None, some(5, "e")),
    ];
    assert_eq!(follower.next(&mut running, 5), expected);
    stop(running);
}

fn long_values_that_an_update_leaves_alone_are_there() {
    let long = "x".repeat(200_000);
    let database = Database::new(&format!(
        "{ITEMS} ALTER TABLE items ALTER name SET STORAGE EXTERNAL; INSERT INTO items VALUES (1, repeat('x', 200000))"
    ));
    let follower = Follower::of_items(&database);
    let mut running = Some(follower.start());
    follower.next(&mut running, 1);
    database.sql("UPDATE items SET id = 2");
    assert!(follower.next(&mut running, 1) == [(Update, some(1, &long), some(2, &long))]);
    stop(running);
}

fn a_table_must_log_its_old_rows() {
    let database = Database::new("CREATE TABLE items (id bigint, name text); INSERT INTO items VALUES (1, 'a')");
    let follower = Follower::of_items(&database);
    assert_fails(&follower.job, &["ALTER TABLE items REPLICA IDENTITY FULL"]);
    // With a publication, the server would refuse this.
    database.sql("UPDATE items SET id = 2; ALTER TABLE items REPLICA IDENTITY FULL, ADD PRIMARY KEY (id)");
    let mut running = Some(follower.start());
    follower.next(&mut running, 1);
    database
        .sql("ALTER TABLE items REPLICA IDENTITY DEFAULT; DELETE FROM items; ALTER TABLE items REPLICA IDENTITY FULL");
    assert_ends_with(running.unwrap(), &["REPLICA IDENTITY of its table or partition was not FULL"]);
}

fn a_record_that_does_not_fit_is_an_error_at_the_start() {
    let database = Database::new("CREATE TABLE items (id text); CREATE VIEW seen AS SELECT 1 AS id, '' AS name");
    assert_fails(&Follower::of_items(&database).job, &["`id` is i64, and its column is text", "`name` has no column"]);
    assert_fails(&Follower::<Item>::new(postgres_changes(&database.url, "seen")).job, &["not a plain table"]);
    assert_fails(&Follower::<u32>::new(postgres_changes(&database.url, "items")).job, &["named fields"]);
    assert_fails(&Follower::<Item>::new(postgres_changes(&database.url, "items").slot("A b")).job, &["small letters"]);
}

/// Its rows are either among the first or among the changes, which only the slot's own snapshot makes sure of.
fn a_transaction_that_is_open_at_the_start_counts_once() {
    let server = crate::server::Server::started("wal_level = logical");
    let database = server.database(ITEMS);
    let mut writer = database.psql().stdin(Stdio::piped()).spawn().unwrap();
    let mut input = writer.stdin.take().unwrap();
    writeln!(input, "BEGIN; INSERT INTO items VALUES (0, 'open');").unwrap();
    database.wait_until(
        "count(*) = 1 FROM pg_stat_activity WHERE state = 'idle in transaction' AND backend_xid IS NOT NULL",
    );
    let follower = Follower::of_items(&database);
    let mut running = Some(follower.start());
    database.wait_until("count(*) = 1 FROM pg_replication_slots");
    writeln!(input, "COMMIT; SET synchronous_commit = off;").unwrap();
    writeln!(input, "DO $$ BEGIN FOR id IN 1..20000 LOOP INSERT INTO items VALUES (id, ''); COMMIT; END LOOP; END $$;")
        .unwrap();
    drop(input);
    assert!(writer.wait().unwrap().success());
    let ids = follower.next(&mut running, 20_001).into_iter().map(|change| change.2.unwrap().id);
    assert!(ids.eq(0..=20_000));
    stop(running);
}

fn changes_keep_their_order_at_any_parallelism() {
    let database = Database::new(&format!("{ITEMS} INSERT INTO items VALUES (0, '')"));
    let mut follower = Follower::of_items(&database);
    follower.job = follower.job.parallelism(4);
    let mut running = Some(follower.start());
    follower.next(&mut running, 1);
    database.sql("INSERT INTO items SELECT generate_series(1, 20000), ''");
    assert!(follower.next(&mut running, 20_000).into_iter().map(|change| change.2.unwrap().id).eq(1..=20_000));
    stop(running);
}

fn a_table_may_gain_columns_but_not_lose_those_that_are_read() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Named {
        name: Option<String>,
    }
    let database = Database::new(&format!("{ITEMS} INSERT INTO items VALUES (1, 'a')"));
    let follower = Follower::<Named>::new(postgres_changes(&database.url, "items"));
    let mut running = Some(follower.start());
    follower.next(&mut running, 1);
    database.sql("ALTER TABLE items ADD more int, DROP id, ALTER name TYPE varchar; INSERT INTO items VALUES ('b', 2)");
    assert_eq!(follower.next(&mut running, 1), [(Insert, None, Some(Named { name: Some("b".to_owned()) }))]);
    database.sql("ALTER TABLE items RENAME name TO title; INSERT INTO items VALUES ('c', 3)");
    assert_ends_with(running.unwrap(), &["`name` has no column"]);
    assert_eq!(follower.changes.take(), []);
}

const ABSENT_STANDBY: &str = "wal_level = logical\nsynchronous_standby_names = absent\nsynchronous_commit = local";

fn a_column_is_missed_while_its_removal_still_waits_for_a_standby() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Named {
        name: Option<String>,
    }
    for (removal, row) in [("DROP name", "2"), ("RENAME name TO title", "2, 'b'")] {
        let server = Server::started(ABSENT_STANDBY);
        let database = server.database(&format!("{ITEMS} INSERT INTO items VALUES (1, 'a')"));
        let follower = Follower::<Named>::new(postgres_changes(&database.url, "items"));
        let mut running = Some(follower.start());
        follower.next(&mut running, 1);
        let change =
            format!("SET synchronous_commit = on; ALTER TABLE items {removal}; INSERT INTO items VALUES ({row})");
        let mut waiting = database.psql().args(["--command", &change]).spawn().unwrap();
        assert_ends_with(running.unwrap(), &["`name` has no column"]);
        assert_eq!(follower.changes.take(), []);
        waiting.kill().and_then(|()| waiting.wait()).unwrap();
    }
}

fn a_value_of_a_new_type_is_not_bent_to_fit_while_its_commit_waits_for_a_standby() {
    let server = Server::started(ABSENT_STANDBY);
    let database = server.database(&format!("{ITEMS} INSERT INTO items VALUES (1, 'a')"));
    let follower = Follower::<Item>::new(postgres_changes(&database.url, "items"));
    let mut running = Some(follower.start());
    follower.next(&mut running, 1);
    let change =
        "SET synchronous_commit = on; ALTER TABLE items ALTER id TYPE float8; INSERT INTO items VALUES (2.5, 'b')";
    let mut waiting = database.psql().args(["--command", change]).spawn().unwrap();
    assert_ends_with(running.unwrap(), &["`id`"]);
    assert_eq!(follower.changes.take(), []);
    waiting.kill().and_then(|()| waiting.wait()).unwrap();
}

fn a_change_from_before_a_rename_does_not_lose_its_value() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Renamed {
        title: Option<String>,
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Aliased {
        #[serde(alias = "name")]
        title: Option<String>,
    }
    let (database, folder) =
        (Database::new(&format!("{ITEMS} INSERT INTO items VALUES (1, 'a')")), tempfile::tempdir().unwrap());
    let follower = Follower::of_items(&database).saving(folder.path());
    let mut running = Some(follower.start());
    follower.next(&mut running, 1);
    stop(running);
    database.sql("INSERT INTO items VALUES (2, 'b')");
    database.sql("ALTER TABLE items RENAME name TO title");
    let follower = Follower::<Renamed>::new(postgres_changes(&database.url, "items")).saving(folder.path());
    assert_fails(&follower.job, &["no column `title`", "alias = \"name\""]);
    let follower = Follower::<Aliased>::new(postgres_changes(&database.url, "items")).saving(folder.path());
    let mut running = Some(follower.start());
    assert_eq!(follower.next(&mut running, 1), [(Insert, None, Some(Aliased { title: Some("b".to_owned()) }))]);
    stop(running);
}

fn a_table_that_is_dropped_fails_the_job() {
    let database = Database::new(&format!("{ITEMS} INSERT INTO items VALUES (1, 'a')"));
    let follower = Follower::of_items(&database);
    let mut running = Some(follower.start());
    follower.next(&mut running, 1);
    database.sql(&format!("DROP TABLE items; {ITEMS} INSERT INTO items VALUES (2, 'b')"));
    assert_ends_with(running.unwrap(), &["not the table that the job has read"]);
}

fn rows_that_are_no_record_can_be_set_aside() {
    let database = Database::new(&format!(
        "{ITEMS} ALTER TABLE items ALTER name DROP NOT NULL; INSERT INTO items VALUES (1, NULL)"
    ));
    assert_fails(&Follower::of_items(&database).job, &["`name` is NULL", r#""id":"1""#, "rejects_to"]);
    let (items, bad) = (postgres_changes::<Item>(&database.url, "items").rejects_to(BAD), Collected::new());
    let mut running = stream_job! { source(items) |> side_output(BAD) |> collect_into(&bad) }.spawn().ok();
    assert_has(&collect(&bad, &mut running, 1)[0].text, &["existing"]);
    database.sql("UPDATE items SET name = 'now'");
    assert_has(&collect(&bad, &mut running, 1)[0].text, &["update", "now"]);
    stop(running);
}

fn partitions_and_odd_names_are_followed() {
    const TABLE: &str = r#""It's ""; --""#;
    let database = Database::new(&format!(
        "CREATE TABLE {TABLE} (id bigint, name text) PARTITION BY RANGE (id); ALTER TABLE {TABLE} REPLICA IDENTITY FULL;
         CREATE TABLE low (name text, id bigint); ALTER TABLE {TABLE} ATTACH PARTITION low FOR VALUES FROM (0) TO (10);
         INSERT INTO low VALUES ('a', 1)"
    ));
    let follower = Follower::<Item>::new(postgres_changes(&database.url, "It's \"; --"));
    assert_fails(&follower.job, &["ALTER TABLE low REPLICA IDENTITY FULL"]);
    database.sql("ALTER TABLE low REPLICA IDENTITY FULL");
    let mut running = Some(follower.start());
    assert_eq!(follower.next(&mut running, 1), [(Existing, None, some(1, "a"))]);
    database.sql("UPDATE low SET name = 'b'");
    assert_eq!(follower.next(&mut running, 1), [(Update, some(1, "a"), some(1, "b"))]);
    stop(running);
}

fn first_rows_in_any_order_of_time_are_not_late() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Sale {
        at: Timestamp,
    }
    let database = Database::new(
        "CREATE TABLE sales (id int PRIMARY KEY, at timestamptz); ALTER TABLE sales REPLICA IDENTITY FULL;
         INSERT INTO sales SELECT id, to_timestamp(3600 * (59999 - id) / 20000) FROM generate_series(0, 59999) id",
    );
    let (sales, counts) = (postgres_changes::<Sale>(&database.url, "sales"), Collected::new());
    let job = stream_job! {
        source(sales) |> flat_map(|change| change.after) |> watermarks(.at, bounded(1s).idle_after(1ms).advance_by_clock(1s))
            |> window_all(tumbling(1h)) |> count() |> map(|row| (row.start, row.value)) |> collect_into(&counts)
    };
    // The last window fires only by the clock, though the server keeps telling of other tables' progress.
    let mut running = job.parallelism(3).spawn().ok();
    let mut counts = collect(&counts, &mut running, 3);
    counts.sort_unstable();
    assert_eq!(counts, [(0, 20_000), (3_600_000, 20_000), (7_200_000, 20_000)]);
    stop(running);
}
