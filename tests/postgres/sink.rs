//! What the sink writes, and what it refuses.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;

use crate::database::{Database, tests};
use crate::running::{BAD, ITEMS, Item, assert_fails, assert_has, item, saving, writing};

tests![
    fields_go_to_the_columns_of_their_names,
    a_table_that_does_not_fit_is_an_error_at_the_start,
    upserts_may_touch_a_key_many_times,
    keys_that_only_the_server_finds_equal_are_upserted,
    names_and_values_never_become_sql,
    window_rows_are_upserted,
    flattened_records_and_maps_are_rows,
    refused_rows_go_to_a_side_output,
    a_job_without_checkpoints_writes_as_it_goes,
    a_user_with_few_rights_is_told_what_is_missing,
];

fn fields_go_to_the_columns_of_their_names() {
    let database =
        Database::new("CREATE TABLE items (serial serial, name varchar(9), note text DEFAULT 'new', id int)");
    writing([item(1, "a"), item(2, "")], postgres_sink(&database.url, "public.items")).execute().unwrap();
    assert_eq!(database.sql("SELECT * FROM items ORDER BY id"), "1|a|new|1\n2||new|2");
    assert_eq!(database.number("SELECT count(*) FROM stream_dsl_commits"), 0);
}

fn a_table_that_does_not_fit_is_an_error_at_the_start() {
    let database = Database::new(
        "CREATE TABLE wrong (id bool, title text NOT NULL); CREATE TABLE plain (id int, name text, other int);
         CREATE TABLE made (id int, name text GENERATED ALWAYS AS ('x') STORED)",
    );
    let table = |name| postgres_sink(&database.url, name);
    let fails = |table, parts: &[&str]| assert_fails(&writing(Vec::<Item>::new(), table), parts);
    fails(table("wrong"), &["`id` is i64, and its column is boolean", "`name` has no column", "`title` is NOT NULL"]);
    fails(table("made"), &["`name` is generated"]);
    fails(table("Plain"), &["no table \"Plain\""]);
    fails(table(""), &["no table \"\""]);
    fails(table("plain").upsert_on(["id"]), &[r#"CREATE UNIQUE INDEX ON "public"."plain" ("id")"#]);
    fails(table("plain").upsert_on(["other"]), &["`other`, which is not a field"]);
    fails(table("plain").upsert_on([""; 0]), &["at least one column"]);
    assert_fails(&writing([(1, 2)], table("plain")), &["named fields", "(i32, i32)"]);
    assert_eq!(database.sql("SELECT to_regclass('stream_dsl_commits')"), "");
}

fn upserts_may_touch_a_key_many_times() {
    let (database, folder) =
        (Database::new("CREATE TABLE sums (key int PRIMARY KEY, sum int)"), tempfile::tempdir().unwrap());
    #[derive(Clone, Serialize, Deserialize)]
    struct Sum {
        key: u64,
        sum: u64,
    }
    let sums = postgres_sink(&database.url, "sums").upsert_on(["key"]);
    let job = stream_job! {
        source(sequence(0..50_000u64)) |> map(|n| Sum { key: n % 1000, sum: 1 }) |> key_by(.key) |> sum(.sum) |> sink(sums)
    };
    saving(job, folder.path()).parallelism(3).execute().unwrap();
    assert_eq!(database.sql("SELECT count(*), min(sum), max(sum) FROM sums"), "1000|50|50");
}

fn keys_that_only_the_server_finds_equal_are_upserted() {
    let database = Database::new("CREATE TABLE items (id int, name numeric PRIMARY KEY)");
    let rows = [item(1, "1.0"), item(2, "1.00"), item(3, "1.0"), item(4, "1")];
    writing(rows, postgres_sink(&database.url, "items").upsert_on(["name"])).execute().unwrap();
    assert_eq!(database.sql("SELECT id FROM items"), "4");
}

fn names_and_values_never_become_sql() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Odd {
        #[serde(rename = "Key\"; --")]
        key: String,
        select: String,
    }
    const TABLE: &str = r#""My 'schema"."a""; DROP TABLE items; --""#;
    let database = Database::new(&format!(
        r#"{ITEMS} CREATE SCHEMA "My 'schema"; CREATE TABLE {TABLE} ("Key""; --" text PRIMARY KEY, "select" text)"#
    ));
    let text = "'); DROP TABLE items; --\\.\n$1\t\\N";
    let odd = |key: &str| [Odd { key: key.to_owned(), select: text.to_owned() }];
    let table = || postgres_sink(&database.url, "My 'schema.a\"; DROP TABLE items; --");
    writing(odd("'a"), table()).execute().unwrap();
    writing(odd("'b"), table().upsert_on(["Key\"; --"])).execute().unwrap();
    assert_eq!(database.sql(&format!("SELECT * FROM {TABLE} ORDER BY 1")), format!("'a|{text}\n'b|{text}"));
    assert_eq!(database.number("SELECT count(*) FROM items"), 0);
}

fn window_rows_are_upserted() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Takings {
        sales: u64,
        mean_id: f64,
    }
    let database = Database::new(
        r#"CREATE TABLE hourly (key text, start timestamptz, "end" timestamp, firing text, sales int, mean_id numeric,
           PRIMARY KEY (key, start))"#,
    );
    let hourly = postgres_sink(&database.url, "hourly").upsert_on(["key", "start"]);
    let job = stream_job! {
        source(elements([item(1, "a"), item(2, "a"), item(3_600_000, "b")]))
            |> watermarks(.id, bounded(0s)) |> key_by(.name) |> window(tumbling(1h)).flat_rows()
            |> summarize(Takings { sales: count(), mean_id: mean(.id) }) |> sink(hourly)
    };
    job.execute().unwrap();
    assert_eq!(
        database.sql("SELECT * FROM hourly ORDER BY key"),
        "a|1970-01-01 00:00:00+00|1970-01-01 01:00:00|on_time|2|1.5\n\
         b|1970-01-01 01:00:00+00|1970-01-01 02:00:00|on_time|1|3600000"
    );
}

fn flattened_records_and_maps_are_rows() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Wide {
        #[serde(flatten)]
        item: Item,
        at: Timestamp,
    }
    let database = Database::new("CREATE TABLE items (id int, name text, at timestamptz)");
    let table = || postgres_sink(&database.url, "items");
    writing([Wide { item: item(1, "a"), at: Timestamp::from_millis(1500) }], table()).execute().unwrap();
    let map = |key: &str| HashMap::from([(key.to_owned(), 2)]);
    writing([map("id")], table()).execute().unwrap();
    assert_eq!(database.sql("SELECT * FROM items ORDER BY id"), "1|a|1970-01-01 00:00:01.5+00\n2||");
    assert_fails(&writing([map("id"), map("other")], table()), &["the field `other`"]);
}

fn refused_rows_go_to_a_side_output() {
    for keys in [None, Some(["id"])] {
        let database =
            Database::new("CREATE TABLE items (id smallint PRIMARY KEY CHECK (id % 100 <> 7), name varchar(3))");
        let (folder, bad) = (tempfile::tempdir().unwrap(), Collected::new());
        let table = keys.into_iter().fold(postgres_sink(&database.url, "items"), |table, keys| table.upsert_on(keys));
        let rows = (0..1000).map(|id| item(id, "a")).chain([item(5, "long"), item(40_000, "a"), item(6, "\0")]);
        let job = stream_job! { source(elements(rows)) |> sink(table.rejects_to(BAD)) |> side_output(BAD) |> collect_into(&bad) };
        saving(job, folder.path()).execute().unwrap();
        assert_eq!(database.sql("SELECT count(*), min(name), max(name) FROM items"), "990|a|a");
        let bad = bad.take();
        assert_eq!(bad.len(), 13);
        let reason = |text: &str| &bad.iter().find(|it| it.text == text).unwrap_or_else(|| panic!("{bad:?}")).reason;
        assert_has(reason(r#"{"id":907,"name":"a"}"#), &["items_id_check"]);
        assert_has(reason(r#"{"id":5,"name":"long"}"#), &["too long"]);
        assert_has(reason(r#"{"id":40000,"name":"a"}"#), &["`id` of type smallint", "40000 is out of range"]);
        assert_has(reason(r#"{"id":6,"name":"\u0000"}"#), &["zero byte"]);
    }
}

fn a_job_without_checkpoints_writes_as_it_goes() {
    let (database, (sender, items)) = (Database::new(ITEMS), channel_source());
    let running = stream_job! { source(items) |> sink(postgres_sink(&database.url, "items")) }.spawn().unwrap();
    sender.send(item(1, "a")).unwrap();
    database.wait_until("count(*) = 1 FROM items");
    // The server would take the eight bytes of an integer for those of a float.
    database.sql("ALTER TABLE items ALTER id TYPE float8");
    sender.send(item(2, "b")).unwrap();
    crate::running::assert_ends_with(running, &["`id`", "another type"]);
    assert_eq!(database.sql("SELECT * FROM items"), "1|a");
}

fn a_user_with_few_rights_is_told_what_is_missing() {
    let user = format!("user_{}", fastrand::u32(..));
    let database = Database::new(&format!("{ITEMS} CREATE USER {user}; REVOKE CREATE ON SCHEMA public FROM PUBLIC"));
    let job = writing([item(1, "a")], postgres_sink(database.url.replace("postgres@", &format!("{user}@")), "items"));
    assert_fails(&job, &["permission denied for table items"]);
    // COPY does not work under row security.
    database.sql(&format!(
        "GRANT INSERT ON items TO {user}; ALTER TABLE items ENABLE ROW LEVEL SECURITY; CREATE POLICY any_row ON items USING (true)"
    ));
    let error = job.execute().unwrap_err().to_string();
    let definition =
        error.split('`').find(|part| part.starts_with("CREATE TABLE")).unwrap_or_else(|| panic!("{error}"));
    database.sql(&format!("{definition}; GRANT SELECT, INSERT, UPDATE, DELETE ON stream_dsl_commits TO {user}"));
    job.execute().unwrap();
    assert_eq!(database.sql("SELECT * FROM items"), "1|a");
}
