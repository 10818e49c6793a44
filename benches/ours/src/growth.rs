//! Jobs whose cost could grow faster than their work.

use std::collections::HashMap;

use stream_dsl::prelude::*;
use workloads::growth::{Growth, scrambled};

use crate::counting::counting;

pub fn job(growth: Growth) -> Job {
    match growth {
        Growth::ShuffledSessions(records) => stream_job! {
            source(sequence(0..records))
                |> map(|number| (scrambled(number) >> 24) as i64)
                |> watermarks(|time| *time, bounded(Millis::new(1 << 40)))
                |> key_by(|_| 0u8)
                |> window(session(1ms))
                |> count()
                |> sink(counting(|row: &Windowed<u8, u64>| row.value))
        },
        Growth::SlidingCount { records, count } => stream_job! {
            source(sequence(0..records))
                |> map(|number| (number % 10, number % 7))
                |> key_by(0)
                |> count_window(count).slide(1)
                |> sum(1)
                |> sink(counting(|(_, sum): &(u64, u64)| *sum))
        },
        Growth::WideRows { rows, columns, output } => stream_job! {
            source(sequence(0..rows))
                |> map(move |row| HashMap::<_, _>::from_iter((0..columns).map(|column| (format!("c{column}"), row))))
                |> write_csv(output)
        },
        Growth::WindowSum { records, keys, is_skewed } => stream_job! {
            source(sequence(0..records))
                |> map(move |number| (key_of(number, keys, is_skewed), time_of(number, records), number % 7))
                |> watermarks(.1, bounded(0ms))
                |> key_by(0)
                |> window(tumbling(1s))
                |> sum(2)
                |> sink(counting(|(_, _, sum): &(u64, i64, u64)| *sum))
        },
    }
}

#[inline]
fn key_of(number: u64, keys: u64, is_skewed: bool) -> u64 {
    let random = scrambled(number);
    let is_hot = is_skewed & (random >> 63 == 1);
    (((random >> 20 & 0xffff_ffff) * keys) >> 32) * u64::from(!is_hot)
}

/// Each half of the numbers spans all of the time, so that both workers read at once.
#[inline]
fn time_of(number: u64, records: u64) -> i64 {
    (if number < records / 2 { number } else { number - records / 2 } / 500) as i64
}
