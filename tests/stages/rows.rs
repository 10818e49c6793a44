//! `.flat_rows()`: window results in files.

use std::fs;

use serde::{Deserialize, Serialize};
use stream_dsl::Record;
use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;
use stream_dsl::windows::Firing::{self, Corrected, Early, OnTime};

use crate::refusal;
use crate::rig::{Pair, Rig, assert_mentions};

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Service {
    host: String,
    port: u16,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stats {
    hits: u64,
    mean: f64,
    slowest: Option<u32>,
}

fn hits() -> DataStream<(Service, i64, u32)> {
    let service = Service { host: "=web, 1".to_owned(), port: 80 };
    let hits = [(service.clone(), 1_740_830_400_000, 30), (service, 1_740_830_401_000, 45)];
    stream! { source(elements(hits)) |> watermarks(.1, bounded(0s)) }
}

/// As CSV and as JSON Lines.
fn written<T: Record>(rows: DataStream<T>) -> Result<[String; 2], String> {
    let folder = tempfile::tempdir().unwrap();
    let [csv, json] = ["rows.csv", "rows.jsonl"].map(|name| folder.path().join(name));
    let job = stream_job! { rows |> write_csv(&csv); rows |> write_json_lines(&json) };
    job.parallelism(1).execute().map_err(|error| error.to_string())?;
    Ok([csv, json].map(|path| fs::read_to_string(path).unwrap()))
}

#[test]
fn each_field_has_a_column_and_times_are_readable() {
    let [csv, json] = written(stream! {
        hits()
            |> key_by(0)
            |> window(tumbling(1min)).flat_rows().fill_gaps(1min)
            |> summarize(Stats { hits: count(), mean: mean(.2), slowest: max(.2) })
    })
    .unwrap();
    assert_eq!(
        Vec::from_iter(csv.lines()),
        [
            "host,port,start,end,firing,hits,mean,slowest",
            "\"'=web, 1\",80,2025-03-01T12:00:00.000Z,2025-03-01T12:01:00.000Z,on_time,2,37.5,45",
            "\"'=web, 1\",80,2025-03-01T12:01:00.000Z,2025-03-01T12:02:00.000Z,on_time,0,,",
        ]
    );
    assert_eq!(
        json.lines().nth(1).unwrap(),
        r#"{"host":"=web, 1","port":80,"start":"2025-03-01T12:01:00.000Z","end":"2025-03-01T12:02:00.000Z","firing":"on_time","hits":0,"mean":null,"slowest":null}"#
    );
}

#[test]
fn tuples_are_numbered_and_no_key_has_no_column() {
    let header = |[csv, _]: [String; 2]| csv.lines().next().unwrap().to_owned();
    let tuples =
        stream! { hits() |> key_by((.0.port, .2)) |> window(tumbling(1d)).flat_rows() |> summarize(count(), max(.2)) };
    assert_eq!(header(written(tuples).unwrap()), "key_0,key_1,start,end,firing,value_0,value_1");
    let plain = stream! { hits() |> window_all(tumbling(1d)).flat_rows() |> top(1, .2) };
    assert_eq!(header(written(plain).unwrap()), "start,end,firing,value");
}

#[test]
fn a_field_with_the_name_of_another_column_is_an_error() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Span {
        start: i64,
    }

    let rows = stream! { hits() |> window_all(tumbling(1d)).flat_rows() |> summarize(Span { start: min(.1) }) };
    assert_mentions(&written(rows).unwrap_err(), &["two columns called \"start\"", "rename"]);
}

#[test]
fn rows_are_kept_in_state_as_they_are() {
    let mut rig = Rig::keyed(|pairs| {
        stream! {
            pairs
                |> window(tumbling(10ms)).flat_rows()
                |> summarize(mean(.1).only(|_| false), first(|it| (it.1 as u128, Timestamp::from_millis(3))))
                |> window_all(tumbling(1s))
                |> process(|rows, ctx| ctx.emit(format!("{:?}", rows[0].value)))
        }
    });
    rig.at(1, ('a', 7));
    rig.watermark(9);
    rig.restart();
    assert_eq!(rig.end(), ["(NaN, (7, 1970-01-01T00:00:00.003Z))"]);
}

#[test]
fn early_on_time_and_corrected_rows_can_be_told_apart() {
    type Piece = fn(KeyedStream<char, Pair>) -> DataStream<(Firing, u64)>;
    let with_trigger: Piece = |pairs| {
        stream! {
            pairs
                |> window(tumbling(10ms)).allowed_lateness(1s).trigger(end_of_window().early_every(5ms)).flat_rows()
                |> count()
                |> map(|row| (row.firing, row.value))
        }
    };
    let plain: Piece = |pairs| {
        stream! {
            pairs |> window(tumbling(10ms)).allowed_lateness(1s) |> process(|all, ctx| ctx.emit((ctx.firing(), all.len() as u64)))
        }
    };
    for (piece, early) in [(with_trigger, &[(Early, 1)][..]), (plain, &[])] {
        let mut rig = Rig::keyed(piece);
        rig.at(1, ('a', 0));
        assert_eq!(rig.watermark(5), early);
        assert_eq!(rig.watermark(9), [(OnTime, 1)]);
        assert_eq!(rig.at(2, ('a', 0)), [(Corrected, 2)]);
    }
}

#[test]
fn the_harness_shows_the_watermark_that_a_stage_holds_back() {
    let mut harness = Harness::new();
    let (input, pairs) = harness.input::<Pair>();
    let output = harness.output(stream! { pairs |> key_by(0) |> window(session(10ms)) |> count() });
    assert_eq!(output.watermark(), None);
    harness.send_at(&input, 0, ('a', 0)).unwrap();
    for time in [9, 10] {
        harness.watermark(&input, time).unwrap();
    }
    harness.end().unwrap();
    assert_eq!((output.take_watermarks(), output.watermark()), (vec![8, 10, i64::MAX], Some(i64::MAX)));
}

#[test]
fn a_stage_that_gives_records_has_no_rows_to_shape() {
    assert_mentions(
        &refusal(|pairs| stream! { pairs |> window(tumbling(1s)).flat_rows() |> sum(1) }),
        &["`sum` gives no rows"],
    );
}
