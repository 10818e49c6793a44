//! The source's replication slot: what it keeps, and when it lets go.

use stream_dsl::connectors::ChangeKind::{Existing, Insert};
use stream_dsl::prelude::*;

use crate::child::Child;
use crate::database::{Database, tests};
use crate::jobs::command;
use crate::running::{Follower, ITEMS, Item, assert_ends_with, assert_fails, item, stop};
use crate::server::Server;

tests![
    a_position_is_acknowledged_only_after_its_checkpoint,
    the_log_is_freed_while_only_other_tables_change,
    a_job_without_checkpoints_leaves_no_slot,
    a_job_that_starts_anew_replaces_its_slot_and_warns_of_forgotten_ones,
    a_slot_that_is_gone_or_has_moved_on_is_an_error,
    a_server_that_logs_too_little_is_an_error,
];

const OWN_SLOTS: &str = "FROM pg_replication_slots WHERE database = current_database()";

fn one_item() -> Database {
    Database::new(&format!("{ITEMS} INSERT INTO items VALUES (1, 'a'); CREATE TABLE other (id int)"))
}

fn a_position_is_acknowledged_only_after_its_checkpoint() {
    let (database, folder) = (one_item(), tempfile::tempdir().unwrap());
    let mut follower = Follower::of_items(&database).saving(folder.path());
    follower.job = follower.job.checkpoint_interval(Millis::hours(1));
    let mut running = Some(follower.start());
    follower.next(&mut running, 1);
    let written = database.sql("INSERT INTO items VALUES (2, 'b') RETURNING pg_current_wal_insert_lsn()");
    follower.next(&mut running, 1);
    let reader = "FROM pg_stat_replication r JOIN pg_replication_slots ON active_pid = r.pid WHERE database = current_database()";
    database.wait_until(&format!("write_lsn > '{written}' {reader}"));
    let is_confirmed = format!("confirmed_flush_lsn > '{written}' {OWN_SLOTS}");
    assert_eq!(database.sql(&format!("SELECT {is_confirmed}")), "f");
    stop(running);
    database.wait_until(&is_confirmed);

    database.sql("INSERT INTO items VALUES (3, 'c')");
    let mut running = Some(follower.start());
    assert_eq!(follower.next(&mut running, 1), [(Insert, None, Some(item(3, "c")))]);
    stop(running);
}

fn the_log_is_freed_while_only_other_tables_change() {
    for has_checkpoints in [true, false] {
        let (database, folder) = (one_item(), tempfile::tempdir().unwrap());
        let follower = Follower::of_items(&database);
        let follower = if has_checkpoints { follower.saving(folder.path()) } else { follower };
        let mut running = Some(follower.start());
        follower.next(&mut running, 1);
        let written = database.sql("INSERT INTO other VALUES (1) RETURNING pg_current_wal_insert_lsn()");
        database.wait_until(&format!("confirmed_flush_lsn > '{written}' {OWN_SLOTS}"));
        stop(running);
    }
}

fn a_job_without_checkpoints_leaves_no_slot() {
    let (database, folder) = (one_item(), tempfile::tempdir().unwrap());
    let mut child = Child::spawn(&mut command("print", folder.path(), "", &database.url), 0);
    child.wait_for_output();
    assert_eq!(database.number(&format!("SELECT count(*) {OWN_SLOTS}")), 1);
    child.kill();
    database.wait_until(&format!("count(*) = 0 {OWN_SLOTS}"));

    let follower = Follower::of_items(&database);
    let mut running = Some(follower.start());
    follower.next(&mut running, 1);
    database.sql(&format!("SELECT pg_terminate_backend(active_pid) {OWN_SLOTS}"));
    assert_ends_with(running.unwrap(), &["only a job with `--checkpoint-dir`"]);
}

fn a_job_that_starts_anew_replaces_its_slot_and_warns_of_forgotten_ones() {
    let (database, folder) = (one_item(), tempfile::tempdir().unwrap());
    let run_in = |name: &str| {
        let mut child =
            Child::spawn(&mut command("print", folder.path(), &format!("--checkpoint-dir {name}"), &database.url), 0);
        child.wait_for_output();
        child.signal("TERM");
        assert!(child.wait().success(), "{}", child.log());
        database.wait_until(&format!("NOT bool_or(active) {OWN_SLOTS}"));
        std::fs::remove_dir_all(folder.path().join(name)).unwrap();
        child.log()
    };
    run_in("first");
    let slot = database.sql(&format!("SELECT slot_name {OWN_SLOTS}"));
    assert!(!run_in("first").contains("no job is reading"));
    assert_eq!(database.sql(&format!("SELECT slot_name {OWN_SLOTS}")), slot);
    let log = run_in("second");
    assert!(log.contains(&format!("no job is reading the replication slot {slot}")), "{log}");
}

fn a_slot_that_is_gone_or_has_moved_on_is_an_error() {
    let (database, folder, slot) = (one_item(), tempfile::tempdir().unwrap(), format!("slot_{}", fastrand::u32(..)));
    let follower = Follower::<Item>::new(postgres_changes(&database.url, "items").slot(&slot)).saving(folder.path());
    let mut running = Some(follower.start());
    follower.next(&mut running, 1);
    stop(running);
    database.sql("INSERT INTO items VALUES (2, 'b')");
    database.wait_until(&format!("NOT active {OWN_SLOTS}"));
    database.sql(&format!("SELECT pg_replication_slot_advance('{slot}', pg_current_wal_lsn())"));
    assert_fails(&follower.job, &[&slot, "has moved past this checkpoint", "an empty checkpoint folder"]);
    database.sql(&format!("SELECT pg_drop_replication_slot('{slot}')"));
    // Later stages would count the rows a second time.
    assert_fails(&follower.job.clone().drop_state("Source: Postgres items"), &[&slot, "is gone"]);
    let mut running = follower.job.clone().checkpoint_dir(folder.path().join("new")).spawn().ok();
    assert_eq!(
        follower.next(&mut running, 2),
        [1, 2].map(|id| (Existing, None, Some(item(id, ["a", "b"][id as usize - 1]))))
    );
    stop(running);
}

fn a_server_that_logs_too_little_is_an_error() {
    let server = Server::started("");
    assert_fails(&Follower::of_items(&server.database(ITEMS)).job, &["wal_level = logical"]);
}
