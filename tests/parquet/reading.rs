//! What other programs have written.

use std::collections::BTreeMap;
use std::fs;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stream_dsl::connectors::write_parquet;
use stream_dsl::prelude::*;

use crate::others::python;
use crate::support::{BAD, Folder, assert_fails, read, read_at, sorted, write};

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Address {
    city: String,
    zip: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    id: u8,
    zone: Option<String>,
    at: Timestamp,
    day: Option<Timestamp>,
    price: Option<f64>,
    tags: Option<Vec<Option<String>>>,
    address: Option<Address>,
    scores: Option<BTreeMap<String, f32>>,
}

fn rows() -> Vec<Row> {
    let address = |city: &str, zip| Some(Address { city: city.to_owned(), zip });
    vec![
        Row {
            id: 1,
            zone: Some("north".to_owned()),
            at: time("2024-03-01T12:00:00.123Z"),
            day: Some(time("2024-03-01")),
            price: Some(12.5),
            tags: Some(vec![Some("a".to_owned()), None]),
            address: address("Oslo", Some(150)),
            scores: Some(BTreeMap::from([("k".to_owned(), 1.5)])),
        },
        Row {
            id: 2,
            zone: Some("a/b c".to_owned()),
            at: time("9999-12-30T00:00:00Z"),
            day: None,
            price: Some(-0.05),
            tags: Some(Vec::new()),
            address: None,
            scores: Some(BTreeMap::new()),
        },
        Row {
            id: 3,
            zone: None,
            at: Timestamp::from_millis(-1),
            day: None,
            price: None,
            tags: None,
            address: address("Rome", None),
            scores: None,
        },
    ]
}

#[track_caller]
fn assert_has_rows(path: std::path::PathBuf) {
    let mut found = read(parquet_files::<Row>(&path));
    found.sort_by_key(|row| row.id);
    assert_eq!(found, rows(), "{}", path.display());
}

#[test]
fn sparks_partitioned_output_is_read_with_its_int96_times() {
    let spark = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/parquet/spark");
    assert_has_rows(spark.join("*"));
    assert_has_rows(spark);
}

#[test]
fn pyarrow_and_duckdb_are_read_with_each_compression() {
    let folder = Folder::new();
    let code = "
        address = pa.struct([('unread', pa.list_(pa.int8())), ('city', pa.string()), ('zip', pa.int64())])
        table = pa.table({
            'unread': [[1], [2], [3]], 'ID': [1, 2, 3], 'zone': ['north', 'a/b c', None],
            'at': [dt.datetime(2024, 3, 1, 12, 0, 0, 123456), dt.datetime(9999, 12, 30), dt.datetime(1969, 12, 31, 23, 59, 59, 999500)],
            'day': [dt.date(2024, 3, 1), None, None], 'price': [Decimal('12.50'), Decimal('-0.05'), None],
            'tags': [['a', None], [], None],
            'address': pa.array([{'city': 'Oslo', 'zip': 150}, None, {'city': 'Rome'}], address),
            'scores': pa.array([[('k', 1.5)], [], None], pa.map_(pa.string(), pa.float64())),
        })
        for codec in ['none', 'snappy', 'gzip', 'brotli', 'lz4', 'zstd']:
            pq.write_table(table, f'arrow-{codec}', compression=codec)
            db.from_arrow(table).write_parquet(f'duck-{codec}', compression=codec.replace('none', 'uncompressed'))
        pq.write_table(table, 'arrow-v2', data_page_version='2.0', use_dictionary=False, row_group_size=1, write_page_index=True)
        pq.write_table(table, 'arrow-old', use_deprecated_int96_timestamps=True, use_compliant_nested_type=False, store_schema=False)
        held = table.set_column(2, 'zone', table['zone'].dictionary_encode())
        pq.write_table(held.set_column(6, 'tags', table['tags'].cast(pa.large_list(pa.large_string()))), 'arrow-hints')
        pq.write_to_dataset(table, 'arrow-folders', partition_cols=['zone', 'ID'])
        db.from_arrow(table).write_parquet('duck-folders', partition_by=['zone'])
        db.sql(\"COPY (FROM read_parquet('arrow-none')) TO 'duck-v2' (FORMAT parquet, PARQUET_VERSION v2)\")";
    if python(&folder, code) {
        let written = Vec::from_iter(fs::read_dir(folder.path("")).unwrap().map(|entry| entry.unwrap().path()));
        assert_eq!(written.len(), 18);
        written.into_iter().for_each(assert_has_rows);
    }
}

#[test]
fn every_unit_of_time_gives_milliseconds_or_exact_text() {
    let folder = Folder::new();
    let code = "
        units = {'s': 1, 'ms': 1000, 'us': 1000_000, 'ns': 1000_000_000}
        write('times', {unit: pa.array([1709294400 * each], pa.timestamp(unit, 'Asia/Tokyo')) for unit, each in units.items()})
        write('lengths', {unit: pa.array([90 * each], pa.duration(unit)) for unit, each in units.items()})
        write('clocks', {unit: pa.array([90 * each], (pa.time32 if each <= 1000 else pa.time64)(unit)) for unit, each in units.items()})
        write('exact', {'at': pa.array([1709294400123456789], pa.timestamp('ns')), 'day': [dt.date(2024, 3, 1)], 'clock': [dt.time(13, 5)],
            'price': pa.array([Decimal('12345678901234567890.10')], pa.decimal256(50, 2)), 'id': pa.array([uuid.UUID(int=255).bytes], pa.uuid())})
        write('text', {'at': ['2024-03-01 12:00:00']})";
    if python(&folder, code) {
        let noon = time("2024-03-01T12:00:00Z");
        assert_eq!(read(parquet_files::<[Timestamp; 4]>(folder.path("times"))), [[noon; 4]]);
        assert_eq!(read(parquet_files::<[i64; 4]>(folder.path("times"))), [[noon.millis(); 4]]);
        assert_eq!(
            read(parquet_files::<[Millis; 4]>([folder.path("lengths"), folder.path("clocks")])),
            [[Millis::seconds(90); 4]; 2]
        );
        let exact = [
            "2024-03-01T12:00:00.123456789Z",
            "2024-03-01",
            "13:05:00",
            "12345678901234567890.10",
            "00000000-0000-0000-0000-0000000000ff",
        ];
        assert_eq!(read(parquet_files::<[String; 5]>(folder.path("exact"))), [exact]);
        assert_eq!(read(parquet_files::<Timestamp>(folder.path("text"))), [noon]);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sale {
    shop: String,
    cents: u32,
    discount: Option<f64>,
    #[serde(default)]
    count: u8,
}

#[test]
fn a_column_that_does_not_fit_is_an_error_before_any_record() {
    let folder = Folder::new();
    let code = "
        write('good', {'shop': ['a'], 'cents': [1]})
        write('empty', pa.table({'shop': ['a'], 'cents': [1]}).slice(0, 0))
        write('text', {'shop': ['a'], 'cents': ['1']})
        write('float', {'shop': ['a'], 'cents': [1.0]})
        write('list', {'shop': [['a']], 'cents': [1]})
        write('lacking', {'shop': ['a']})
        write('misspelt', {'shop': ['a'], 'cents': [1], 'discont': [0.5]})
        write('other', {'a': [1]})
        write('nested', {'address': [{'city': 1}], 'at': [1709294400]})";
    if !python(&folder, code) {
        return;
    }
    let sale = Sale { shop: "a".to_owned(), cents: 1, discount: None, count: 0 };
    assert_eq!(read(parquet_files::<Sale>([folder.path("good"), folder.path("empty")])), [sale]);
    folder.file("csv", "shop,cents\na,1\n");
    for (name, parts) in [
        ("text", &["column `cents`", "type string", "type u32"][..]),
        ("float", &["column `cents`", "type double", "type u32"]),
        ("list", &["column `shop`", "type list<string>", "type String"]),
        ("lacking", &["column `cents`", "no such column"]),
        ("misspelt", &["`discount`", "\"discont\""]),
        ("other", &["no field", "[\"a\"]"]),
        ("csv", &["not a Parquet file"]),
    ] {
        let (seen, paths) = (Collected::new(), [folder.path("good"), folder.path(name)]);
        let outcome = stream_job! { source(parquet_files::<Sale>(paths)) |> collect_into(&seen) }.execute();
        assert_fails(outcome, &[parts, &[folder.path(name).to_str().unwrap()]].concat());
        assert!(seen.take().is_empty());
    }
    assert_fails(
        read_at(1, parquet_files::<(Address, i64)>(folder.path("nested"))),
        &["`address.city`", "int64", "String"],
    );
    assert_fails(
        read_at(1, parquet_files::<(Value, Timestamp)>(folder.path("nested"))),
        &["`at`", "int64", "Timestamp"],
    );
    assert_fails(read_at(1, parquet_files::<u64>(folder.path("nested"))), &["[\"address\", \"at\"]", "room for 1"]);
    assert_eq!(
        read(parquet_files::<Value>(folder.path("nested"))),
        [json!({"address": {"city": 1}, "at": 1_709_294_400})]
    );
}

#[test]
fn a_value_that_does_not_fit_is_a_bad_record_with_its_row() {
    let folder = Folder::new();
    if !python(&folder, "write('in', {'shop': ['a', None, 'c', 'd'], 'cents': [1, 2, -3, 4]})") {
        return;
    }
    let sales = parquet_files::<Sale>(folder.path("in"));
    assert_fails(read_at(1, sales.clone()), &["in, row 2", "column `shop`", "`Option`"]);
    let (good, bad) = (Collected::new(), Collected::new());
    let job = stream_job! {
        let sales = source(sales.rejects_to(BAD));
        sales |> map(|sale| sale.cents) |> collect_into(&good);
        sales |> side_output(BAD) |> map(|bad| bad.text) |> collect_into(&bad);
    };
    job.parallelism(1).execute().unwrap();
    assert_eq!(good.take(), [1, 4]);
    assert_eq!(bad.take(), [r#"{"cents":2,"shop":null}"#, r#"{"cents":-3,"shop":"c"}"#]);
}

#[test]
fn a_number_or_a_time_is_not_changed_in_silence() {
    let folder = Folder::new();
    write([1e300], write_parquet(folder.path("large"))).unwrap();
    assert_fails(read_at(1, parquet_files::<f32>(folder.path("large"))), &["1e300 is too large for an f32"]);
    write([1u64 << 53, (1 << 53) + 1], write_parquet(folder.path("ids"))).unwrap();
    assert_fails(read_at(1, parquet_files::<f64>(folder.path("ids"))), &["row 2", "9007199254740993 exactly"]);
    write(["01/02/2024".to_owned()], write_parquet(folder.path("date"))).unwrap();
    assert_fails(read_at(1, parquet_files::<Timestamp>(folder.path("date"))), &["01/02/2024", "Timestamp::parse_as"]);
}

#[test]
fn damage_is_noticed_in_the_columns_of_the_type_and_the_others_are_not_read() {
    let folder = Folder::new();
    let code = "write('in', {'shop': ['the shop'], 'cents': [1], 'note': ['the note']}, compression='none', write_statistics=False, write_page_checksum=True)";
    if !python(&folder, code) {
        return;
    }
    let damaged = |text: &[u8]| {
        let mut bytes = fs::read(folder.path("in")).unwrap();
        let at = bytes.windows(text.len()).position(|found| found == text).unwrap();
        bytes[at] = b'T';
        folder.file("damaged", bytes)
    };
    assert_eq!(read(parquet_files::<Sale>(damaged(b"the note")))[0].shop, "the shop");
    assert_fails(read_at(1, parquet_files::<Sale>(damaged(b"the shop"))), &["damaged`", "checksum"]);
}

#[test]
fn any_damage_gives_records_or_an_error_that_names_the_file() {
    let folder = Folder::new();
    write(rows(), write_parquet(folder.path("in"))).unwrap();
    let (whole, mut random) = (fs::read(folder.path("in")).unwrap(), fastrand::Rng::with_seed(1));
    let mut refused = 0;
    for _ in 0..400 {
        let mut bytes = whole.clone();
        bytes[random.usize(..whole.len())] = random.u8(..);
        if let Err(error) = read_at(1, parquet_files::<Row>(folder.file("damaged", bytes))) {
            assert!(error.contains("/damaged") && !error.contains("panicked"), "{error}");
            refused += 1;
        }
    }
    assert!(refused > 50, "{refused}");
}

#[test]
fn subtasks_share_a_file_and_each_key_keeps_its_order() {
    let folder = Folder::new();
    write((0..300_000u64).map(|number| (number % 7, number)), write_parquet(folder.path("in"))).unwrap();
    for parallelism in [1, 2, 5] {
        let (threads, steps) = (Collected::new(), Collected::new());
        let job = stream_job! {
            let rows = source(parquet_files::<(u64, u64)>(folder.path("in")));
            rows |> filter(|row| row.1 % 1000 == 0) |> map(|_| format!("{:?}", std::thread::current().id())) |> collect_into(&threads);
            rows |> key_by(0) |> process(|row, last: &mut Option<u64>, ctx| ctx.emit(last.replace(row.1).map_or(7, |last| row.1 as i64 - last as i64))) |> collect_into(&steps);
        };
        job.parallelism(parallelism).execute().unwrap();
        assert!(steps.take() == [7; 300_000]);
        let mut threads = sorted(threads.take());
        threads.dedup();
        assert_eq!(threads.len(), parallelism);
    }
}
