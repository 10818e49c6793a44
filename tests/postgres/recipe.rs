//! The recipe "Postgres to Parquet" of `docs/recipes.md`.

#[allow(dead_code, reason = "it is shared with other tests")]
#[path = "../examples/example.rs"]
mod example;

use std::fs;
use std::path::Path;

use example::{Running, recipe, sorted};
use serde_json::Value;
use stream_dsl::prelude::*;

use crate::database::{Database, tests};

tests![the_recipe_writes_each_change_once_across_a_kill];

fn the_recipe_writes_each_change_once_across_a_kill() {
    let database = Database::new(
        "CREATE TABLE orders (id bigint PRIMARY KEY, cents bigint NOT NULL, note text);
        ALTER TABLE orders REPLICA IDENTITY FULL;
        INSERT INTO orders VALUES (1, 100), (2, 200)",
    );
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("changes");
    // Dropping the job kills it.
    let run_until = |parallelism, count| {
        let mut command = recipe("postgres_to_parquet", folder.path(), parallelism);
        let mut job = Running::start(command.env("DATABASE_URL", &database.url).arg("--checkpoint-interval=50ms"));
        job.wait_until(|| changes(&output).len() >= count);
    };
    run_until(2, 2);
    database.sql("INSERT INTO orders VALUES (3, 300); UPDATE orders SET cents = 150 WHERE id = 1");
    database.sql("DELETE FROM orders WHERE id = 2");
    run_until(1, 5);
    let expected = [
        r#""delete" 200 null"#,
        r#""existing" null 100"#,
        r#""existing" null 200"#,
        r#""insert" null 300"#,
        r#""update" 100 150"#,
    ];
    assert_eq!(changes(&output), expected);
}

/// The kind of each change in the folders of days, with the cents before and after it.
fn changes(output: &Path) -> Vec<String> {
    let starting = |prefix: &'static str, folder: &Path| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path())
    };
    let rows = Collected::new();
    for part in starting("date=", output).flat_map(|day| starting("part-", &day)) {
        let job = stream_job! {
            source(parquet_files::<Value>(part))
                |> map(|row| format!("{} {} {}", row["kind"], row["before"]["cents"], row["after"]["cents"]))
                |> collect_into(&rows)
        };
        job.parallelism(1).execute().unwrap();
    }
    sorted(rows.take())
}
