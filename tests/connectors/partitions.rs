//! Parts in folders by time and by field, and compressed ones.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use stream_dsl::connectors::{PartFiles, write_csv, write_json_lines, write_text};
use stream_dsl::prelude::*;
use stream_dsl::{ResumedFrom, Sink, SinkWriter, Subtask};

use crate::file_sinks::{begin, open, promise, recover};
use crate::support::{Folder, Said, assert_fails, read, sorted, write};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Trip {
    zone: Option<String>,
    at: i64,
}

fn trip(zone: &str, at: i64) -> Trip {
    Trip { zone: Some(zone.to_owned()), at }
}

/// The paths of the files in and below a folder, hidden or not.
fn files_in(folder: &Path) -> Vec<String> {
    let below = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().unwrap();
        match entry.path().is_dir() {
            true => files_in(&entry.path()).into_iter().map(|file| format!("{name}/{file}")).collect(),
            false => vec![name],
        }
    };
    sorted(fs::read_dir(folder).unwrap().flat_map(|entry| below(entry.unwrap())).collect())
}

fn partitions_in(folder: &Path) -> Vec<String> {
    files_in(folder).iter().filter_map(|file| Some(file.rsplit_once('/')?.0.to_owned())).collect()
}

fn write_timed(trips: Vec<Trip>, parts: PartFiles) -> Result<(), String> {
    let job = stream_job! { source(elements(trips)) |> watermarks(.at, bounded(0s)) |> write_json_lines(parts) };
    job.parallelism(1).execute().map(drop).map_err(|error| error.to_string())
}

#[test]
fn records_go_to_the_folders_of_their_time_and_their_field() {
    let trips = vec![trip("north", -1), trip("north", 1_740_834_000_000), trip("south", 1_740_836_700_000)];
    for (period, expected) in [
        (Millis::days(1), ["date=1969-12-31", "date=2025-03-01", "date=2025-03-01"]),
        (Millis::hours(6), ["date=1969-12-31/hour=18", "date=2025-03-01/hour=12", "date=2025-03-01/hour=12"]),
        (
            Millis::minutes(30),
            [
                "date=1969-12-31/hour=23/minute=30",
                "date=2025-03-01/hour=13/minute=00",
                "date=2025-03-01/hour=13/minute=30",
            ],
        ),
    ] {
        let folder = Folder::new();
        write_timed(trips.clone(), part_files(folder.path("")).partition_by("zone").partition_by_time(period)).unwrap();
        let expected =
            expected.iter().zip(["north", "north", "south"]).map(|(time, zone)| format!("{time}/zone={zone}"));
        assert_eq!(partitions_in(&folder.path("")), Vec::from_iter(expected));
        assert_eq!(sorted(read(json_lines::<Trip>(folder.path("")))), trips);
    }
}

#[test]
fn a_windows_row_goes_to_the_hour_of_its_window() {
    let folder = Folder::new();
    let job = stream_job! {
        source(elements([trip("a/b", 0), trip("a/b", 3_599_999)]))
            |> watermarks(.at, bounded(0s))
            |> key_by(.zone)
            |> window(tumbling(1h)).flat_rows()
            |> count()
            |> write_csv(part_files(folder.path("")).partition_by_time(1h).partition_by("key"))
    };
    job.execute().unwrap();
    assert_eq!(partitions_in(&folder.path("")), ["date=1970-01-01/hour=00/key=a%2Fb"]);
}

#[test]
fn no_value_leads_out_of_the_folder_or_into_anothers() {
    let named = BTreeMap::from([
        ("../../up", "..%2F..%2Fup"),
        ("..", ".."),
        ("/etc", "%2Fetc"),
        ("a\\b\0\n", "a%5Cb%00%0A"),
        ("a%2Fb", "a%252Fb"),
        ("", ""),
        ("Zürich *", "Zürich%20%2A"),
        ("NULL", "%4EULL"),
        ("__HIVE_DEFAULT_PARTITION__", "%5F_HIVE_DEFAULT_PARTITION__"),
    ]);
    let folder = Folder::new();
    let trips = sorted(named.keys().map(|zone| trip(zone, 0)).chain([Trip { zone: None, at: 0 }]).collect());
    write_timed(trips.clone(), part_files(folder.path("a/out")).partition_by("zone")).unwrap();
    let expected = named.values().chain(&["__HIVE_DEFAULT_PARTITION__"]).map(|name| format!("a/out/zone={name}"));
    assert_eq!(sorted(partitions_in(&folder.path(""))), sorted(expected.chain(["a/out".to_owned()]).collect()));
    assert_eq!(sorted(read(json_lines::<Trip>(folder.path("a/out")))), trips);
}

#[test]
fn what_cannot_name_a_folder_is_refused() {
    let folder = Folder::new();
    let parts = || part_files(folder.path("out")).overwrite();
    let trips = || vec![trip("north", 0)];
    assert_fails(write_timed(trips(), parts().partition_by("zoen")), &["\"zoen\"", "[\"zone\", \"at\"]"]);
    assert_fails(write_timed(trips(), parts().partition_by("zone").partition_by("zone")), &["two levels"]);
    for period in [Millis::new(0), Millis::seconds(30), Millis::minutes(90), Millis::hours(5), Millis::days(7)] {
        assert_fails(write_timed(trips(), parts().partition_by_time(period)), &["hours that divide a day"]);
    }
    assert_fails(write([(1, 2)], write_csv(parts().partition_by("zone"))), &["named fields", "(i32, i32)"]);
    assert!(!folder.path("out").exists());
    assert_fails(write(trips(), write_csv(parts().partition_by_time(Millis::hours(1)))), &["add `watermarks"]);
    assert_fails(write_timed(vec![trip(&"é/".repeat(60), 0)], parts().partition_by("zone")), &["`zone`", "255 bytes"]);
    assert_fails(write_timed(vec![trip("", i64::MAX / 2)], parts().partition_by_time(Millis::days(1))), &["no year"]);
    assert_fails(write([BTreeMap::from([('a', 1)])], write_json_lines(parts().partition_by("b"))), &["a record lacks"]);
}

#[test]
fn a_field_that_a_folder_of_time_would_hide_is_warned_of() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Takings {
        hour: Timestamp,
    }

    let (folder, said) = (Folder::new(), Said::listen());
    write(Vec::<Takings>::new(), write_csv(part_files(folder.path("")).partition_by_time(Millis::hours(1)))).unwrap();
    said.wait_for(&["a field `hour`", "rename"]);
}

#[test]
fn thousands_of_partitions_get_a_file_each_and_hold_none_open() {
    let folder = Folder::new();
    let sink = write_csv(part_files(folder.path("")).partition_by("at"));
    Sink::<Trip>::recover(&sink, &Vec::from_iter(Sink::<Trip>::begin(&sink).unwrap())).unwrap();
    let mut writer = Sink::<Trip>::open(&sink, Subtask::new(0, 1)).unwrap();
    // More than may be gathered in memory.
    let trips = Vec::from_iter((0..20_000).map(|number| trip(&"x".repeat(1000), number % 2000)));
    writer.write(trips.clone()).unwrap();
    let drafted: u64 = files_in(&folder.path("")).iter().map(|file| folder.path(file).metadata().unwrap().len()).sum();
    assert!(drafted > 4 << 20, "{drafted}");
    #[cfg(target_os = "linux")]
    assert!(crate::support::open_files_in(&folder.path("")) <= 1);
    let promised = SinkWriter::<Trip>::prepare(&mut writer).unwrap().unwrap();
    assert!(partitions_in(&folder.path("")).is_empty());
    SinkWriter::<Trip>::commit(&mut writer, promised).unwrap();
    assert_eq!(partitions_in(&folder.path("")).len(), 2000);
    assert!(sorted(read(csv_files::<Trip>(folder.path("")))) == sorted(trips));
}

#[test]
fn a_part_that_is_kept_open_closes_once_its_hour_is_over() {
    let folder = Folder::new();
    let sink = write_text(part_files(folder.path("")).partition_by_time(Millis::hours(1)).keep_open());
    begin(&sink);
    let mut writer = open(&sink, 0);
    for (time, published) in [(0, 0), (1, 0), (3_600_000, 1), (3_600_001, 1)] {
        writer.write_at(vec![time], &[time.into()]).unwrap();
        let promised = promise(&mut writer, []);
        writer.commit(promised).unwrap();
        assert_eq!(partitions_in(&folder.path("")).len(), published);
    }
    assert_eq!(read(text_files(folder.path(""))), ["0", "1"]);
}

#[test]
fn overwriting_leaves_no_partition_of_the_earlier_job() {
    let folder = Folder::new();
    let parts = || part_files(folder.path("")).partition_by_time(Millis::days(1)).partition_by("zone");
    write_timed(vec![trip("north", 0)], parts()).unwrap();
    assert_fails(write_timed(vec![trip("south", 0)], parts()), &["already holds parts"]);
    write_timed(vec![trip("south", 86_400_000)], parts().overwrite()).unwrap();
    assert_eq!(partitions_in(&folder.path("")), ["date=1970-01-02/zone=south"]);
    assert!(!folder.path("date=1970-01-01").exists());
}

#[test]
fn another_jobs_output_is_never_taken_for_a_partition() {
    let folder = Folder::new();
    let put = |zone, parts| write_timed(vec![trip(zone, 0)], parts);
    put("inner", part_files(folder.path("plain/zone=a")).partition_by("zone")).unwrap();
    put("first", part_files(folder.path("plain"))).unwrap();
    fs::create_dir(folder.path("plain/moved=1")).unwrap();
    fs::rename(folder.path("plain/part-001-000-000000.jsonl"), folder.path("plain/moved=1/part-001-000-000000.jsonl"))
        .unwrap();
    put("second", part_files(folder.path("plain")).overwrite()).unwrap();
    assert_fails(
        put("third", part_files(folder.path("plain")).overwrite().partition_by("zone")),
        &["zone=a` is another"],
    );
    assert_eq!(
        sorted(read(json_lines::<Trip>(folder.path("plain")))),
        [trip("first", 0), trip("inner", 0), trip("second", 0)]
    );
    put("a", part_files(folder.path("parted")).partition_by("zone")).unwrap();
    assert_fails(put("b", part_files(folder.path("parted/zone=b/at=1"))), &["it is a partition of"]);
}

#[test]
fn a_compressed_part_stays_open_and_a_restore_publishes_what_was_promised() {
    let folder = Folder::new();
    let sink = write_text(part_files(folder.path("")).gzip().keep_open());
    begin(&sink);
    let mut writer = open(&sink, 0);
    let [older, promised, _] = [1, 2, 3].map(|number| [promise(&mut writer, [number])]);
    drop(writer);
    for _ in 0..2 {
        Sink::<u32>::check_promises(&sink, &promised, ResumedFrom::Latest).unwrap();
        recover(&sink, &promised).unwrap();
        assert_eq!(files_in(&folder.path("")), [".attempt", "part-001-000-000000.txt.gz"]);
        assert!(fs::read(folder.path("part-001-000-000000.txt.gz")).unwrap().starts_with(b"\x1f\x8b"));
        assert_eq!(read(text_files(folder.path(""))), ["1", "2"]);
    }
    assert_fails(Sink::<u32>::check_promises(&sink, &older, ResumedFrom::Named), &["cannot be cut back"]);
    let plain = write_text(part_files(folder.path("")));
    assert_fails(Sink::<u32>::check_promises(&plain, &promised, ResumedFrom::Latest), &["format so far is txt.gz"]);
}

#[test]
fn a_url_that_is_not_of_s3_is_no_path() {
    assert_fails(write([1], write_text("gs://bucket/out.txt")), &["gs://bucket/out.txt", "s3://bucket/key"]);
    assert_fails(crate::support::read_at(1, text_files("https://host/in.txt")), &["s3://bucket/key"]);
}
