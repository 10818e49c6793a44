use stream_dsl::prelude::*;

use crate::support::{Folder, assert_fails, read, read_at};

/// 2024-03-01T12:00:00Z
const NOON: i64 = 1_709_294_400_000;

#[test]
fn the_usual_spellings_are_read() {
    let cases = [
        ("2024-03-01T12:00:00Z", NOON),
        ("2024-03-01t12:00:00.1239z", NOON + 123),
        ("2024-03-01 12:00:00", NOON),
        ("2024-03-01 12:00:00,5 UTC", NOON + 500),
        ("2024-03-01T17:30:00+05:30", NOON),
        ("2024-03-01 07:00:00 -0500", NOON),
        ("2024-03-01 13:00+01", NOON),
        ("2024/3/1 12:00 AM", NOON - 12 * 3_600_000),
        ("2024-02-29", NOON - 36 * 3_600_000),
        ("1969-12-31T23:59:60.999Z", -1),
        ("1709294400000", NOON),
        ("1709294400000.0", NOON),
        ("1 Mar 2024 12:00", NOON),
        ("01-MAR-2024 12:00", NOON),
        ("March 1, 2024 12:00 PM", NOON),
        ("2024.03.01 12:00:00.123456789012", NOON + 123),
        ("Mar 1 2024 1:00pm +01", NOON),
        ("0001-01-01 0:00", -62_135_596_800_000),
        ("9999-12-31 23:59:59.999", 253_402_300_799_999),
        ("1969-12-31 23:59:59.9995", -1),
        ("2024-03-01T13:00:00+01:00[Europe/Berlin]", NOON),
        ("01/Mar/2024:12:00:00 +0000", NOON),
        ("[01/Mar/2024:05:00:00 -0700]", NOON),
        ("[Fri Mar 01 12:00:00.123456 2024]", NOON + 123),
        ("2024/03/01 12:00:00", NOON),
        ("Fri, 1 Mar 2024 13:00:00 +0100 (CET)", NOON),
        ("1 Mar 2024 12:00 UT", NOON),
        ("Fri, 01 Mar 2024 12:00:00 GMT", NOON),
        ("Friday, 01-Mar-24 12:00:00 GMT", NOON),
        ("Fri Mar  1 12:00:00 2024", NOON),
        ("Fri Mar  1 12:00:00 UTC 2024", NOON),
        ("Fri Mar  1 01:00:00 PM +01 2024", NOON),
        ("Fri 01 Mar 2024 12:00:00 PM UTC", NOON),
        ("Fri  1 Mar 12:00:00 GMT 2024", NOON),
        ("Fri Mar 1 13:00:00 2024 +0100", NOON),
        ("Fri Mar 01 2024 13:00:00 GMT+0100 (Central European Standard Time)", NOON),
        ("2024-03-01 12:00:00.123 +0000 UTC", NOON + 123),
        ("2024-03-01 13:00:00.123 +0100 CET m=+0.1", NOON + 123),
        ("2024-03-01 16:00:00 +0400 +04", NOON),
        ("20240301T120000Z", NOON),
        ("20240301T130000.5+0100", NOON + 500),
        ("1709294400.123", NOON + 123),
        ("1709294400.000", NOON),
    ];
    // The spelling that fitted last is tried first, and must not change what the next text means.
    for (earlier, _) in cases {
        for (text, millis) in cases {
            earlier.parse::<Timestamp>().unwrap();
            assert_eq!(text.parse(), Ok(Timestamp::from_millis(millis)), "{text} after {earlier}");
        }
    }
}

#[test]
fn a_text_that_leaves_doubt_is_refused_with_the_cause() {
    let cases = [
        ("Mar  1 12:00:00", "has no year"),
        ("Feb 29 12:00:00.123", "has no year"),
        ("Sat, 01 Mar 2024 12:00:00 GMT", "another day of the week"),
        ("Fri Mar  1 12:00:00 CST 2024", ".time_zone("),
        ("30/Feb/2024:12:00:00 +0000", "no such date"),
        ("24-03-01", "two digits"),
        ("1 Mar 24", ".time_format("),
        ("2024-03-01T12-05", ".time_format("),
        ("2024-03-01 12:3", ".time_format("),
        ("2024-03-01 13:00 PM", ".time_format("),
        ("2024-03-01 12:00 (CET)", ".time_format("),
        ("2024-03-01 12:00 +0100 +0200", ".time_format("),
        ("2024-03-01T12:00[Europe/Berlin]", ".time_format("),
    ];
    for (text, cause) in cases {
        assert_fails(text.parse::<Timestamp>(), &[cause]);
    }
}

#[test]
fn seconds_with_a_fraction_are_read_as_text_and_as_json_numbers() {
    let folder = Folder::new();
    let lines: String = (0..1000).map(|millis| format!("1709294400.{millis:03}\n")).collect();
    let path = folder.file("in", lines + "\"1709294401.000\"");
    let times = Vec::from_iter((NOON..=NOON + 1000).map(Timestamp::from_millis));
    assert_eq!(read(csv_files::<Timestamp>(&path)), times);
    assert_eq!(read(json_lines::<Timestamp>(&path)), times);
}

#[test]
fn written_times_sort_as_text_and_read_back() {
    let times = [-62_167_219_200_000, -1, 0, NOON, NOON + 1, NOON + 1000, 253_402_300_799_999];
    assert!(times.map(|millis| Timestamp::from_millis(millis).to_string()).is_sorted());
    assert_eq!(Timestamp::from_millis(253_402_300_800_000).to_string(), "253402300800000ms");
    for time in times.into_iter().chain([i64::MIN, -62_167_219_200_001, i64::MAX]).map(Timestamp::from_millis) {
        assert_eq!(time.to_string().parse(), Ok(time));
        assert_eq!(Timestamp::parse_as("%s", &time.to_string()), Ok(time));
    }
}

#[test]
fn times_are_added_to_subtracted_and_compared() {
    let (noon, second) = (Timestamp::from_millis(NOON), std::time::Duration::from_secs(1));
    let mut time = noon + Millis::seconds(3) - second;
    assert_eq!((time - noon, time - NOON, NOON - time), (Millis::new(2000), Millis::new(2000), Millis::new(-2000)));
    time += second;
    time -= Millis::seconds(3);
    assert_eq!(i64::from(time), NOON);
    assert_eq!([time == NOON, time < NOON + 1, time > NOON - 1], [true; 3]);
    assert_eq!([time != NOON, time > i64::MAX, time <= i64::MIN], [false; 3]);

    assert_eq!(noon + std::time::Duration::MAX, i64::MAX);
    assert_eq!(Timestamp::from_millis(-2) - Millis::new(i64::MAX), i64::MIN);
    assert_eq!((noon - i64::MIN, i64::MIN - noon), (Millis::new(i64::MAX), Millis::new(i64::MIN)));
}

#[test]
fn times_that_do_not_exist_are_refused() {
    for text in ["2023-02-29", "1900-02-29", "2024-13-01", "2024-03-01 24:00", "2024-03-01 12:00 CET", "1/2/24", ""] {
        assert!(text.parse::<Timestamp>().is_err(), "{text}");
    }
}

#[test]
fn a_timestamp_is_shown_as_rfc_3339() {
    assert_eq!(Timestamp::from_millis(NOON).to_string(), "2024-03-01T12:00:00.000Z");
    assert_eq!(Timestamp::from_millis(-1).to_string(), "1969-12-31T23:59:59.999Z");
}

#[test]
fn day_or_month_first_takes_an_option() {
    let folder = Folder::new();
    let csv = csv_files::<(u8, Timestamp)>(folder.file("in.csv", "1,01.03.2024 12:00"));
    assert_fails(read_at(1, csv.clone()), &["in.csv:1:3", "01.03.2024", ".day_first()", ".month_first()"]);
    assert_eq!(read(csv.day_first()), [(1, Timestamp::from_millis(NOON))]);

    let json = json_lines::<Timestamp>(folder.file("in.jsonl", "\"3/1/2024 12:00:00 PM\"\n1709294400000"));
    assert_eq!(read(json.month_first()), [Timestamp::from_millis(NOON); 2]);
}

#[test]
fn epoch_milliseconds_that_a_spreadsheet_has_rounded_are_refused() {
    let folder = Folder::new();
    let path = folder.file("in.csv", "1709294400000\n1.70929E+12");
    assert_fails(read_at(1, csv_files::<Timestamp>(&path)), &["in.csv:2:1", "spreadsheet"]);
    assert_fails(read_at(1, csv_files::<i64>(&path)), &["in.csv:2:1", "spreadsheet"]);
}

#[test]
fn a_timestamp_survives_a_checkpoint() {
    let times = [NOON, -1, i64::MAX].map(Timestamp::from_millis);
    assert_eq!(stream_dsl::Promise::new(&times).unwrap().read::<[Timestamp; 3]>().unwrap(), times);
}

#[test]
fn monthly_files_in_any_order_drive_windows_and_nothing_is_late() {
    let folder = Folder::new();
    let file_of = |month| {
        let rows: String = (1..=28).map(|day| format!("2024-{month:02}-{day:02} 12:00:00,1\n")).collect();
        folder.file(&format!("{month}.csv"), rows)
    };
    let paths = [12, 3, 7, 1, 9, 5, 11, 2, 8, 4, 10, 6].map(file_of);
    for parallelism in [1, 5] {
        let days = Collected::new();
        let job = stream_job! {
            source(csv_files::<(Timestamp, u32)>(&paths))
                |> watermarks(.0, bounded(0s))
                |> key_by(1)
                |> window(tumbling(1d))
                |> count()
                |> map(|day| day.value)
                |> collect_into(&days)
        };
        job.parallelism(parallelism).execute().unwrap();
        assert_eq!(days.take(), [1; 12 * 28]);
    }
}

#[test]
fn numbers_that_are_likely_not_milliseconds_are_refused_in_files_alone() {
    use stream_dsl::connectors::{write_csv, write_json_lines};
    let cases = [
        (20_240_301, "yyyymmdd,"),
        (31_122_024, "%d%m%Y"),
        (12_312_024, "%m%d%Y"),
        (45_352, "spreadsheet"),
        (1_709_294_400, "seconds since"),
        (20_240_301_120_000, "yyyymmddhhmmss"),
        (1_709_294_400_000_000, "microseconds"),
    ];
    for (number, meaning) in cases {
        let folder = Folder::new();
        // With a fraction, seconds are known for what they are.
        let as_float = (meaning != "seconds since").then(|| format!("{number}.0"));
        for text in [format!("{number}"), format!("\"{number}\"")].into_iter().chain(as_float) {
            let path = folder.file("in", text);
            let parts = ["in:1:", &number.to_string(), meaning, ".time_format(\"%s%3f\")"];
            assert_fails(read_at(1, csv_files::<Timestamp>(&path)), &parts);
            assert_fails(read_at(1, json_lines::<Timestamp>(&path)), &parts);
            assert_eq!(read(json_lines::<Timestamp>(&path).time_format("%s%3f")), [number]);
        }
        let time = Timestamp::from_millis(number);
        assert_eq!(stream_dsl::Promise::new(&time).unwrap().read::<Timestamp>().unwrap(), time);
        crate::support::write([time], write_csv(folder.path("csv"))).unwrap();
        assert_eq!(read(csv_files::<Timestamp>(folder.path("csv"))), [time]);
        crate::support::write([time], write_json_lines(folder.path("json"))).unwrap();
        assert_eq!(read(json_lines::<Timestamp>(folder.path("json"))), [time]);
    }
    let folder = Folder::new();
    let plain = read(csv_files::<Timestamp>(folder.file("in", "0\n5000\n120000\n1709294400000")));
    assert_eq!(plain, [0, 5000, 120_000, NOON].map(Timestamp::from_millis));
}

#[test]
fn a_date_that_fits_one_order_names_that_option() {
    assert_fails("13/02/2024".parse::<Timestamp>(), &["has its day first", ".day_first()"]);
    assert_fails("02/13/2024".parse::<Timestamp>(), &["has its month first", ".month_first()"]);
    assert_fails("13/13/2024".parse::<Timestamp>(), &["no such date"]);
}
