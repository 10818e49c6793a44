//! `.time_format`, `.time_zone` and `Timestamp::parse_as`.

use stream_dsl::prelude::*;

use crate::support::{Folder, assert_fails, read, read_at};

/// 2024-03-01T12:00:00Z
const NOON: i64 = 1_709_294_400_000;
const HOUR: i64 = 3_600_000;

fn in_zone(zone: &str, text: &str) -> Result<String, String> {
    let folder = Folder::new();
    let times = read_at(1, json_lines::<Timestamp>(folder.file("in", format!("{text:?}"))).time_zone(zone))?;
    Ok(times[0].to_string())
}

#[test]
fn the_format_that_an_error_names_reads_the_number() {
    let cases = [
        ("1709294400", "%s", NOON),
        ("1709294400123456", "%s%6f", NOON + 123),
        ("1709294400123456789", "%s%9f", NOON + 123),
        ("-1000000001", "%s", -1_000_000_001_000),
        ("240301", "%y%m%d", NOON - 12 * HOUR),
        ("\"081109\"", "%y%m%d", 1_226_188_800_000),
        ("20240301", "%Y%m%d", NOON - 12 * HOUR),
        ("20240301.0", "%Y%m%d", NOON - 12 * HOUR),
        ("2024030112", "%Y%m%d%H", NOON),
        ("202403011200", "%Y%m%d%H%M", NOON),
        ("240301120000", "%y%m%d%H%M%S", NOON),
        ("20240301120000", "%Y%m%d%H%M%S", NOON),
        ("20240301120000123", "%Y%m%d%H%M%S%3f", NOON + 123),
        ("\"007\"", "%s%3f", 7),
    ];
    for (text, format, millis) in cases {
        let folder = Folder::new();
        let path = folder.file("in", text);
        let parts = ["in:1:", text.trim_matches('"'), &format!(".time_format({format:?})")];
        assert_fails(read_at(1, csv_files::<Timestamp>(&path)), &parts);
        assert_fails(read_at(1, json_lines::<Timestamp>(&path)), &parts);
        assert_eq!(read(csv_files::<Timestamp>(&path).time_format(format)), [millis], "{text}");
        assert_eq!(read(json_lines::<Timestamp>(&path).time_format(format)), [millis], "{text}");
    }
}

#[test]
fn formats_read_what_they_describe() {
    let cases = [
        ("%y%m%d %H%M%S", "240301 120000", NOON),
        ("%d.%m.%Y %H.%M", " 1.3.2024 12.00 ", NOON),
        ("%m/%d/%y %I:%M %p", "3/1/24 1:00 PM", NOON + HOUR),
        ("%Y-%m-%d-%H.%M.%S%.f", "2024-03-01-12.00.00.123456", NOON + 123),
        ("%Y-%m-%d-%H.%M.%S%.f", "2024-03-01-12.00.00", NOON),
        ("%Y年%m月%d日 %H時", "2024年3月1日 12時", NOON),
        ("%Y%m%d %T%z", "20240301 13:00:00+01:00", NOON),
        ("%Y%m%d %T%z", "20240301 13:00:00+0100", NOON),
        ("%Y%m%d %T%z", "20240301 12:00:00Z", NOON),
        ("%T %Z, %F", "12:00:00 UTC, 2024-03-01", NOON),
        ("%F %T %z %Z", "2024-03-01 13:00:00 +0100 CET", NOON),
        ("%Y %b %e %T", "2024 Mar  1 12:00:00", NOON),
        ("%s", "1709294400.5", NOON + 500),
        ("%s", "-0.0005", -1),
        ("%s.%N", "1709294400.123456789", NOON + 123),
        ("%s%3N", "1709294400123", NOON + 123),
        ("%s%6N", "1709294400123456", NOON + 123),
        ("%s%N", "1709294400123456789", NOON + 123),
        ("/Date(%s%3f)/", "/Date(1709294400000)/", NOON),
    ];
    for (format, text, millis) in cases {
        assert_eq!(Timestamp::parse_as(format, text), Ok(Timestamp::from_millis(millis)), "{format}");
    }
}

#[test]
fn a_text_that_fits_a_format_only_loosely_is_refused() {
    for (format, text) in
        [("%y%m%d", "81109"), ("%d/%m/%Y", "01/03/24"), ("%s", "1709294400000"), ("%F", "2024-03-01 x")]
    {
        assert_fails(Timestamp::parse_as(format, text), &[text, "does not fit", format]);
    }
    assert_fails(Timestamp::parse_as("%y%m%d", "230229"), &["no such date"]);
    assert_fails(Timestamp::parse_as("%a %F", "Sat 2024-03-01"), &["another day of the week"]);
}

#[test]
fn formats_are_alternatives_and_of_the_other_spellings_only_rfc_3339_stays() {
    let folder = Folder::new();
    let files =
        |text: &str| csv_files::<Timestamp>(folder.file("in", text)).time_format("%y%m%d %H%M").time_format("%s");
    assert_eq!(read(files("240301 1200\n1709294400\n2024-03-01T13:00:00+01:00")), [NOON; 3]);
    assert_fails(read_at(1, files("240301 1200\n2024-03-01 12:00")), &["in:2:1", "\"%y%m%d %H%M\" or \"%s\""]);
}

#[test]
fn a_format_that_cannot_work_fails_before_anything_is_read() {
    let cases = [
        ("yyyy-MM-dd", "strftime's codes"),
        ("", "strftime's codes"),
        ("%b %e %T", "needs a year"),
        ("%Y-%m-%d %H:%m", "`%M` the minute"),
        ("%F %I:%M", "`%p`"),
        ("%F %H:%M:%s", "`%S`"),
        ("%s%f", "`%s%6f`"),
        ("%F %J", "%J"),
        ("%F %", "%F %"),
        ("%F %T %Q", ".time_zone("),
    ];
    let folder = Folder::new();
    for (format, cause) in cases {
        let files = json_lines::<Timestamp>(folder.file("empty", "")).time_format(format);
        assert_fails(read_at(1, files), &["cannot be used", cause]);
        assert_fails(Timestamp::parse_as(format, "2024-03-01T12:00:00Z"), &["cannot be used", cause]);
    }
}

#[test]
fn mangled_formats_and_texts_give_a_time_that_reads_back_or_an_error() {
    let texts = ["[01/Mar/2024:12:00:00 +0000]", "Fri Mar  1 1:00:00.5 PM CET 2024", "9999-12-31T23:00-05:00", "-17.5"];
    let formats = ["[%d/%b/%Y:%T %z]", "%a %b %e %I:%M:%S%.f %p %Z %Y", "%FT%R%:z", "%s%3f"];
    let (mut random, marks) = (fastrand::Rng::with_seed(1), Vec::from_iter("%0919 .:-+_^#é()=TZzsfjUCGV".chars()));
    let mut mangle = |text: &str| {
        let mut text: Vec<_> = text.chars().collect();
        for _ in 0..random.usize(..3) {
            let at = random.usize(..text.len());
            text.splice(at..at + random.usize(..2), random.choice(&marks).copied().filter(|_| random.bool()));
        }
        String::from_iter(text)
    };
    let mut times = Vec::new();
    for round in 0..20_000 {
        let (text, format) = (mangle(texts[round % 4]), mangle(formats[round % 4]));
        times.extend([text.parse(), Timestamp::parse_as(&format, &text)].into_iter().flatten());
    }
    assert!(times.len() > 5000 && times.iter().all(|time| time.to_string().parse() == Ok(*time)));
}

#[test]
fn a_zone_is_for_the_times_that_have_none() {
    for text in ["2024-03-01 13:00", "Fri Mar  1 13:00:00 2024", "2024-03-01 12:00 UTC", "1709294400000"] {
        assert_eq!(in_zone("+01:00", text).unwrap(), "2024-03-01T12:00:00.000Z");
    }
    assert_eq!(in_zone("UTC", "2024-03-01 12:00").unwrap(), "2024-03-01T12:00:00.000Z");
    let folder = Folder::new();
    let files = csv_files::<Timestamp>(folder.file("in", "240301 0700")).time_format("%y%m%d %H%M");
    assert_eq!(read(files.time_zone("-0500")), [NOON]);
}

#[test]
#[cfg(not(feature = "time-zones"))]
fn a_named_zone_asks_for_its_feature() {
    assert_fails(in_zone("Europe/Berlin", "2024-03-01T12:00:00Z"), &["Europe/Berlin", "feature `time-zones`"]);
}

#[test]
#[cfg(feature = "time-zones")]
fn a_named_zone_follows_its_clocks() {
    let berlin = |text| in_zone("Europe/Berlin", text);
    let cases = [
        ("2024-03-01 13:00", "2024-03-01T12:00:00.000Z"),
        ("2024-07-01 14:00", "2024-07-01T12:00:00.000Z"),
        ("Mon Jul  1 14:00:00 CEST 2024", "2024-07-01T12:00:00.000Z"),
        ("2024-10-27 02:30 CEST", "2024-10-27T00:30:00.000Z"),
        ("2024-10-27 02:30 CET", "2024-10-27T01:30:00.000Z"),
        ("2024-03-31 02:30 CET", "2024-03-31T01:30:00.000Z"),
        ("9999-12-31 23:00", "9999-12-31T22:00:00.000Z"),
    ];
    for (text, utc) in cases {
        assert_eq!(berlin(text).unwrap(), utc);
    }
    assert_fails(berlin("2024-03-31 02:30"), &["in:1:", "Europe/Berlin skipped 2024-03-31T02:30"]);
    assert_fails(berlin("2024-10-27 02:30"), &["in:1:", "twice", "abbreviation"]);
    assert_fails(berlin("2024-07-01 12:00 EDT"), &["is CEST then, not EDT"]);
    assert_fails(in_zone("Europe/Moscow", "2014-10-26 01:30 MSK"), &["MSK before and after"]);
    assert_eq!(in_zone("America/Sao_Paulo", "2018-11-04").unwrap(), "2018-11-04T03:00:00.000Z");
    assert_fails(in_zone("Europe/Bonn", "2024-03-01"), &["no time zone \"Europe/Bonn\""]);
}
