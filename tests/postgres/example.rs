//! The example that goes from a table to Parquet.

use stream_dsl::prelude::*;

use crate::database::{Database, tests, wait_until};
use crate::hourly_orders::{Takings, job};
use crate::running::saving;

tests![the_example_writes_each_hour_once_across_a_stop];

fn the_example_writes_each_hour_once_across_a_stop() {
    let database = Database::new(
        "CREATE TABLE orders (id bigserial PRIMARY KEY, shop text NOT NULL, cents bigint NOT NULL, placed timestamptz NOT NULL);
        ALTER TABLE orders REPLICA IDENTITY FULL;
        INSERT INTO orders (shop, cents, placed) VALUES ('a', 1, '2025-03-01 14:30Z'), ('a', 2, '2025-03-01 13:10Z'), ('b', 4, '2025-03-01 13:20Z')",
    );
    let (saved, output) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let orders =
        "INSERT INTO orders (shop, cents, placed) VALUES ('a', 8, '2025-03-01 14:40Z'), ('b', 16, '2025-03-01 15:05Z')";
    for (hour, parallelism) in [(13, 2), (14, 1)] {
        let running = saving(job(&database.url, output.path().to_str().unwrap()), saved.path())
            .parallelism(parallelism)
            .spawn()
            .unwrap();
        wait_until("the hour is written", || output.path().join(format!("date=2025-03-01/hour={hour}")).exists());
        running.stop().unwrap();
        database.sql(&format!("UPDATE orders SET cents = 0; {orders}"));
    }
    let rows = Collected::new();
    stream_job! {
        source(parquet_files::<Takings>(output.path()))
            |> map(|row| format!("{} {} {}", row.start, row.shop, row.cents))
            |> collect_into(&rows)
    }
    .execute()
    .unwrap();
    let mut rows = rows.take();
    rows.sort();
    assert_eq!(rows, ["2025-03-01T13:00:00.000Z a 2", "2025-03-01T13:00:00.000Z b 4", "2025-03-01T14:00:00.000Z a 9"]);
}
