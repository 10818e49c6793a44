//! Parquet, with pyarrow and DuckDB as the other side: `pip install pyarrow duckdb`, and have that `python3` first on
//! the `PATH`. Kills are tested in `tests/s3`.

mod others;
mod reading;
mod resuming;
#[allow(dead_code, reason = "it is shared with other tests")]
#[path = "../connectors/support.rs"]
mod support;
mod writing;
