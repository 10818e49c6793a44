//! The tutorial's job as a user builds it: a program of its own, with `String` and the system's allocator.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;
use workloads::sales::{Format, Sales};
use workloads::{Recovery, Work};

#[derive(Clone, Serialize, Deserialize)]
struct Sale {
    time: Timestamp,
    shop: String,
    cents: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Takings {
    hour: Timestamp,
    shop: String,
    cents: u64,
}

const HOUR: i64 = 3_600_000;

fn main() -> Result<()> {
    workloads::compete(|task| {
        let job = match task.work {
            Work::Sales(sales) => job(sales)?,
            Work::Convert { from, to } => stream_job! { source(text_files(from)) |> write_text(to) },
            work => bail!("{work:?} is a job of `ours`"),
        };
        job.parallelism(task.workers).execute()?;
        Ok(Recovery::default())
    })
}

fn job(Sales { file, format, sums, output }: Sales) -> Result<Job> {
    let sales = match format {
        Format::Csv => source(csv_files::<Sale>(file)),
        Format::JsonLines => source(json_lines::<Sale>(file)),
        #[cfg(feature = "connectors")]
        Format::Parquet => source(parquet_files::<Sale>(file)),
        #[cfg(not(feature = "connectors"))]
        Format::Parquet => bail!("Parquet needs the feature `connectors`"),
    };
    let hours = stream!(sales |> watermarks(.time, bounded(1min)) |> key_by(.shop) |> window(tumbling(1h)));
    if sums {
        let hour_of = |time: Timestamp| Timestamp::from_millis(time.millis() / HOUR * HOUR);
        return Ok(stream_job! {
            hours
                |> sum(.cents)
                |> map(move |sale| Takings { hour: hour_of(sale.time), shop: sale.shop, cents: sale.cents })
                |> write_csv(output)
        });
    }
    Ok(stream_job! {
        hours
            |> fold(0, |total, sale| total + sale.cents)
            |> map(|row| Takings { hour: Timestamp::from_millis(row.start), shop: row.key, cents: row.value })
            |> write_csv(output)
    })
}
