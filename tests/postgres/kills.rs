//! Real processes are killed at changing parallelism, and the server is restarted under them.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use fastrand::Rng;
use stream_dsl::connectors::ChangeKind;

use crate::child::Child;
use crate::database::{Database, tests};
use crate::jobs::{Entry, NUMBERS, WIDE_ROWS, command};
use crate::ports::hosts;
use crate::proxy::{Action, through};
use crate::running::{ITEMS, Item};
use crate::server::Server;

tests![
    the_sink_writes_each_row_once,
    changes_come_once_from_a_table_with_an_integer_key,
    changes_come_once_from_a_table_with_a_text_key,
    changes_come_once_from_a_table_with_equal_rows,
    a_truncate_in_the_middle_of_the_first_rows_takes_them_back,
    sigterm_ends_a_job_whose_server_hangs,
    memory_stays_flat_for_a_large_table_and_a_huge_transaction,
];

const HISTORY: &str = "CREATE TABLE history (number serial, kind text, before jsonb, after jsonb);";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

/// Runs of one job, each laid out in another way than the last.
struct Runs<'a> {
    job: &'a str,
    database: &'a Database,
    folder: tempfile::TempDir,
    count: usize,
}

impl<'a> Runs<'a> {
    fn new(job: &'a str, database: &'a Database) -> Self {
        Self { job, database, folder: tempfile::tempdir().unwrap(), count: 0 }
    }

    fn start(&mut self) -> Vec<Child> {
        let (parallelism, processes) = [(2, 1), (4, 1), (1, 1), (4, 2), (3, 1)][self.count % 5];
        self.count += 1;
        let hosts = hosts(processes).join(",");
        let start = |process| {
            let cluster = if processes > 1 { format!("--hosts {hosts} --process {process}") } else { String::new() };
            let flags =
                format!("--checkpoint-dir saved --checkpoint-interval 10ms --parallelism {parallelism} {cluster}");
            Child::spawn(&mut command(self.job, self.folder.path(), &flags, &self.database.url), process)
        };
        (0..processes).map(start).collect()
    }

    /// Waits until a table has more rows than now. Gives whether the job has finished instead.
    fn wait_for_growth(&self, children: &mut [Child], table: &str) -> bool {
        let rows = self.database.number(&format!("SELECT count(*) FROM {table}"));
        self.wait_until(children, &format!("count(*) > {rows} FROM {table}"))
    }

    fn wait_until(&self, children: &mut [Child], condition: &str) -> bool {
        let ended = children[0].wait_unless(|| self.database.sql(&format!("SELECT {condition}")) == "t");
        assert!(ended.is_none_or(|status| status.success()), "seed {}: {}", setting("SEED", 1), children[0].log());
        ended.is_some()
    }
}

fn kill(mut children: Vec<Child>) {
    children.iter_mut().for_each(Child::kill);
    for child in &mut children {
        let (status, log) = (child.wait(), child.log());
        assert!(status.success() || status.signal() == Some(9) || log.contains("process 0 (127.0.0.1"), "{log}");
    }
}

fn the_sink_writes_each_row_once() {
    let (server, mut random, mut kills) = (Server::started(""), Rng::with_seed(setting("SEED", 1)), 0);
    while kills < setting("KILLS", 8) {
        let database = server.database(
            "CREATE TABLE items (id bigint CHECK (id % 300 <> 7), name text); CREATE TABLE sums (key int PRIMARY KEY, sum int);
             CREATE TABLE refused (place text, text text, reason text)",
        );
        let mut runs = Runs::new("numbers", &database);
        loop {
            let mut children = runs.start();
            if kills >= setting("KILLS", 8) {
                runs.wait_until(&mut children, "false FROM pg_sleep(0.1)");
                break;
            }
            if runs.wait_for_growth(&mut children, ["items", "refused"][random.usize(..2)]) {
                break;
            }
            if runs.count % 3 == 2 && runs.count < 6 {
                server.restart(if runs.count == 2 { "immediate" } else { "fast" });
                runs.wait_for_growth(&mut children, "items");
            }
            kill(children);
            kills += 1;
        }
        let (good, bad, each) = (NUMBERS - NUMBERS / 300, NUMBERS / 300, NUMBERS / 100);
        assert_eq!(database.sql("SELECT count(*), count(DISTINCT id) FROM items"), format!("{good}|{good}"));
        assert_eq!(database.sql("SELECT count(*), count(DISTINCT text) FROM refused"), format!("{bad}|{bad}"));
        assert_eq!(database.sql("SELECT count(*), min(sum), max(sum) FROM sums"), format!("100|{each}|{each}"));
    }
}

fn changes_come_once_from_a_table_with_an_integer_key() {
    follow_through_kills("PRIMARY KEY (id)", "n");
}

/// Its collation's order is not that of its bytes.
fn changes_come_once_from_a_table_with_a_text_key() {
    follow_through_kills("PRIMARY KEY (name, id)", "n");
}

fn changes_come_once_from_a_table_with_equal_rows() {
    follow_through_kills("CHECK (true)", "n / 7");
}

fn follow_through_kills(constraint: &str, id: &str) {
    const ROWS: i64 = 8000;
    let (server, mut random) = (Server::started("wal_level = logical"), Rng::with_seed(setting("SEED", 1)));
    let [mut in_first_rows, mut in_transaction] = [0; 2];
    let wanted = setting("KILLS", 4).div_ceil(2);
    for pass in 0.. {
        if in_first_rows >= wanted && in_transaction >= wanted {
            break;
        }
        assert!(
            pass < 2 * wanted,
            "only {in_first_rows} kills were in the first rows, and {in_transaction} in the transaction"
        );
        let database = server.database(&format!(
            "{HISTORY} CREATE TABLE items (id bigint NOT NULL, name text COLLATE \"und-x-icu\", {constraint});
             ALTER TABLE items REPLICA IDENTITY FULL;
             INSERT INTO items SELECT id, (ARRAY['a', 'B', 'é''', ''])[id % 4 + 1] || id % 10
             FROM (SELECT {id} AS id FROM generate_series(1, {ROWS}) n) ids"
        ));
        let mut runs = Runs::new("slow history", &database);
        let has = |name: &str| format!("count(*) > 0 FROM history WHERE after ->> 'name' = '{name}'");
        let holds = |condition: &str| database.sql(&format!("SELECT {condition}")) == "t";
        while !holds("count(*) > 0 FROM history WHERE kind <> 'existing'") {
            let mut children = runs.start();
            let rows = database.number("SELECT count(*) FROM history");
            if rows > 0 {
                churn(&database, &mut random, runs.count);
            }
            runs.wait_until(&mut children, &format!("count(*) > {rows} FROM history"));
            churn(&database, &mut random, runs.count + 100);
            if runs.count == 3 {
                server.restart("immediate");
                runs.wait_for_growth(&mut children, "history");
            }
            kill(children);
            in_first_rows += u64::from(holds(&format!("count(*) < {} FROM history", ROWS * 8 / 10)));
        }
        database.sql("UPDATE items SET name = name || '!'; INSERT INTO items VALUES (0, 'last')");
        for round in 0..3 {
            const UPDATED: &str = "FROM history WHERE after ->> 'name' LIKE '%!'";
            let mut children = runs.start();
            let rows = database.number(&format!("SELECT count(*) {UPDATED}"));
            runs.wait_until(&mut children, &format!("count(*) > {rows} OR (SELECT {}) {UPDATED}", has("last")));
            if round == 2 {
                server.restart("fast");
                runs.wait_until(&mut children, &has("last"));
            }
            kill(children);
            in_transaction += u64::from(!holds(&has("last")));
        }
        assert_history_leads_to_table(&database);
        database.wait_until("NOT bool_or(active) FROM pg_replication_slots");
        assert_eq!(database.number("SELECT count(pg_drop_replication_slot(slot_name)) FROM pg_replication_slots"), 1);
    }
}

/// Changes rows all over the table, and moves some to its other end.
fn churn(database: &Database, random: &mut Rng, round: usize) {
    let [changed, moved, deleted] = [(); 3].map(|()| random.u8(..97));
    database.sql(&format!(
        "UPDATE items SET name = 'Z' || name WHERE id % 97 = {changed}; DELETE FROM items WHERE id % 197 = {deleted};
         UPDATE items SET id = -id WHERE abs(id) % 97 = {moved};
         INSERT INTO items SELECT {round} * 100000 + n, 'new' FROM generate_series(1, 20) n"
    ));
}

/// Plays the history through. A change that was lost or repeated leaves another table, or takes a row that is not there.
fn assert_history_leads_to_table(database: &Database) {
    let (mut rows, mut has_changes) = (HashMap::<(i64, String), usize>::new(), false);
    for line in database.sql("SELECT to_json(history) FROM history ORDER BY number").lines() {
        let Entry { kind, before, after } = serde_json::from_str(line).unwrap();
        assert!(kind != ChangeKind::Existing || !has_changes, "a first row comes after a change: {line}");
        has_changes |= kind != ChangeKind::Existing;
        if kind == ChangeKind::Truncate {
            rows.clear();
        }
        if let Some(Item { id, name }) = before {
            let count = rows.entry((id, name)).or_default();
            *count = count.checked_sub(1).unwrap_or_else(|| panic!("this row is not there: {line}"));
        }
        after.into_iter().for_each(|Item { id, name }| *rows.entry((id, name)).or_default() += 1);
    }
    let lines = rows.iter().filter(|(_, count)| **count > 0).map(|((id, name), count)| format!("{id}|{name}|{count}"));
    let (mut played, table) =
        (Vec::from_iter(lines), database.sql("SELECT id, name, count(*) FROM items GROUP BY 1, 2"));
    let mut table = Vec::from_iter(table.lines());
    played.sort_unstable();
    table.sort_unstable();
    assert!(played == table, "seed {}: {} rows, and the table has {}", setting("SEED", 1), played.len(), table.len());
}

fn a_truncate_in_the_middle_of_the_first_rows_takes_them_back() {
    let fill = |name| format!("INSERT INTO items SELECT generate_series(1, 12000), '{name}'");
    let database = Database::new(&format!("{HISTORY} {ITEMS} {}", fill("old")));
    let mut runs = Runs::new("history", &database);
    let mut children = runs.start();
    runs.wait_until(&mut children, "count(*) > 0 FROM history");
    kill(children);
    assert!(database.number("SELECT count(*) FROM history") < 12_000);
    database.sql(&format!("TRUNCATE items; {}", fill("new")));
    let mut children = runs.start();
    runs.wait_until(&mut children, "count(*) = 12000 FROM history WHERE kind = 'insert'");
    kill(children);
    assert_history_leads_to_table(&database);
}

fn sigterm_ends_a_job_whose_server_hangs() {
    let database = Database::new(&format!("{HISTORY} {ITEMS} INSERT INTO items SELECT generate_series(1, 8000), ''"));
    let (hangs, folder) = (Arc::new(AtomicBool::new(false)), tempfile::tempdir().unwrap());
    let flag = hangs.clone();
    let url = through(&database, move |_| if flag.load(SeqCst) { Action::Hang } else { Action::Pass });
    let start = || {
        Child::spawn(
            &mut command("history", folder.path(), "--checkpoint-dir saved --checkpoint-interval 10ms", &url),
            0,
        )
    };
    let mut child = start();
    database.wait_until("count(*) > 0 FROM history");
    hangs.store(true, SeqCst);
    child.signal("TERM");
    assert!(child.wait().success() || child.log().contains("the job is ending"), "{}", child.log());
    hangs.store(false, SeqCst);
    let _child = start();
    database.wait_until("count(*) >= 8000 FROM history");
    assert_history_leads_to_table(&database);
}

/// Each of the two is 210 MB, so a job that held either would pass the limit. No checkpoint is due.
fn memory_stays_flat_for_a_large_table_and_a_huge_transaction() {
    let fill =
        |first: i64| format!("INSERT INTO items SELECT {first} + generate_series(1, {WIDE_ROWS}), repeat('x', 2100)");
    for flags in ["--checkpoint-dir saved --checkpoint-interval 1h", ""] {
        let database = Database::new(&format!("{ITEMS} CREATE TABLE copy (id bigint, name text); {}", fill(0)));
        let folder = tempfile::tempdir().unwrap();
        let mut job = command("copy", folder.path(), &format!("--parallelism 1 {flags}"), &database.url);
        let child = Killed(job.spawn().unwrap());
        database.wait_until("count(*) > 0 FROM (SELECT FROM copy LIMIT 1) first");
        database.sql(&fill(WIDE_ROWS));
        database.wait_until(&format!("count(*) > {} FROM copy, pg_sleep(0.2)", 2 * WIDE_ROWS - 10_000));
        let status = std::fs::read_to_string(Path::new("/proc").join(child.0.id().to_string()).join("status")).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")).unwrap();
        println!("the peak is {peak} kB with `{flags}`");
        assert!(peak.parse::<u64>().unwrap() < 200_000, "{peak} kB with `{flags}`");
    }
}

struct Killed(std::process::Child);

impl Drop for Killed {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}
