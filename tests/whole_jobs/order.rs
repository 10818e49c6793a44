//! Records of one file with one key keep their order up to the first keyed stage.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;

use crate::support::*;

const METERS: u32 = 50;
const READINGS: u32 = 2000;

#[derive(Clone, Serialize, Deserialize)]
struct Reading {
    meter: u32,
    value: u32,
}

/// About 6 MB, in which each meter counts up from 1.
fn readings_file(folder: &Folder, name: &str, first_meter: u32) -> PathBuf {
    let line = |n| {
        let (meter, value) = (first_meter + n % METERS, n / METERS + 1);
        format!(r#"{{"meter":{meter},"value":{value},"place":"the cellar, on the left"}}"#)
    };
    folder.file(name, (0..METERS * READINGS).map(line))
}

/// Whether each reading is the one after its meter's last.
fn follows_on(readings: DataStream<Reading>) -> DataStream<bool> {
    stream! {
        readings |> key_by(.meter) |> process(|reading, last: &mut Option<u32>, ctx| {
            ctx.emit(last.replace(reading.value).unwrap_or(0) + 1 == reading.value);
        }).uid("last")
    }
}

#[track_caller]
fn assert_in_order(verdicts: &[bool], files: u32) {
    let out_of_order = verdicts.iter().filter(|follows| !**follows).count();
    assert_eq!((verdicts.len(), out_of_order), ((files * METERS * READINGS) as usize, 0));
}

#[test]
fn a_large_file_keeps_the_order_of_each_key() {
    let folder = Folder::new();
    let path = readings_file(&folder, "readings", 0);
    for parallelism in PARALLELISMS {
        assert_in_order(&results(parallelism, follows_on(source(json_lines(&path)))), 1);
    }
}

#[test]
fn the_order_outlasts_a_union_and_a_map() {
    let folder = Folder::new();
    let (north, south) = (readings_file(&folder, "north", 0), readings_file(&folder, "south", METERS));
    for parallelism in [2, 4] {
        let readings = stream! {
            source(json_lines::<Reading>(&north)) |> union(source(json_lines(&south))) |> map(|reading| reading)
        };
        assert_in_order(&results(parallelism, follows_on(readings)), 2);
    }
}

#[test]
fn the_order_outlasts_resuming_at_another_parallelism() {
    let folder = Folder::new();
    let path = readings_file(&folder, "readings", 0);
    let runs = in_several_runs(5000, |share| follows_on(source(json_lines(&path)).uid("file").inspect(share.count())));
    assert_in_order(&runs.concat(), 1);
}

#[test]
fn a_large_file_whose_first_blocks_are_filtered_out_is_read() {
    let folder = Folder::new();
    let path = folder.file("seconds.txt", (-40_000..120).map(|second| format!("{second:>40}")));
    for parallelism in PARALLELISMS {
        let seconds = source(text_files(&path)).map(|line| line.trim().parse::<i64>().unwrap());
        assert_eq!(results(parallelism, by_minute(in_order(seconds.filter(|second| *second >= 0)))), full_minutes(2));
    }
}

#[cfg(feature = "async")]
#[test]
fn requests_that_are_answered_out_of_order_make_nothing_late() {
    let (answered, last_is_answered) = std::sync::mpsc::channel();
    let last_is_answered = std::sync::Arc::new(std::sync::Mutex::new(last_is_answered));
    let seconds = stream! {
        source(elements(0..120i64)) |> map_async(in_flight(200).unordered(), async move |second| {
            while second == 0 && last_is_answered.lock().unwrap().try_recv().is_err() {
                futures_lite::future::yield_now().await;
            }
            if second == 119 {
                answered.send(())?;
            }
            Ok(second)
        })
    };
    assert_eq!(results(1, by_minute(in_order(seconds))), full_minutes(2));
}
