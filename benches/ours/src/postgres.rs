//! Appends a CSV file of orders to a table. A program of its own, as it needs the feature `connectors`.

use anyhow::{Context, Result};
use stream_dsl::prelude::*;
use workloads::Order;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [url, file, checkpoints] = arguments.first_chunk().context("expected a URL, a file and a checkpoint folder")?;
    let job = stream_job! { source(csv_files::<Order>(file)) |> sink(postgres_sink(url, "orders")) };
    job.parallelism(2).checkpoint_dir(checkpoints).execute()?;
    Ok(())
}
