//! What we write is read back equal, by us and by others.

use std::collections::BTreeMap;
use std::fs;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stream_dsl::connectors::write_parquet;
use stream_dsl::prelude::*;

use crate::others::python;
use crate::support::{Folder, assert_fails, read, sorted, write};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Status {
    Open,
    Paid { cents: u32 },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Tree {
    branches: Vec<Tree>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Everything {
    #[serde(alias = "aaa", alias = "when")]
    at_time: Timestamp,
    small: i8,
    large: u64,
    wide: i128,
    share: f32,
    is_on: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    pair: (IpAddr, Option<Timestamp>),
    lists: Vec<Vec<u16>>,
    counts: BTreeMap<u32, Option<f64>>,
    status: Status,
    extra: Value,
    tree: Tree,
}

fn everything() -> Vec<Everything> {
    let first = Everything {
        at_time: Timestamp::from_millis(1_709_294_400_123),
        small: -128,
        large: u64::MAX,
        wide: -(10_i128.pow(30)),
        share: 0.5,
        is_on: true,
        note: None,
        pair: ("::1".parse().unwrap(), None),
        lists: vec![vec![], vec![1, 65535]],
        counts: BTreeMap::from([(1, None), (2, Some(f64::INFINITY))]),
        status: Status::Open,
        extra: json!({"a": [1]}),
        tree: Tree { branches: vec![Tree::default()] },
    };
    let (note, status, extra) = (Some("é\0".to_owned()), Status::Paid { cents: 5 }, Value::Null);
    vec![first.clone(), Everything { note, status, extra, lists: Vec::new(), ..first }]
}

#[test]
fn every_kind_of_field_is_read_back_equal() {
    let folder = Folder::new();
    write(everything(), write_parquet(folder.path("out.parquet"))).unwrap();
    assert_eq!(read(parquet_files::<Everything>(folder.path("out.parquet"))), everything());
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
    let code = r#"
        first = {'atTime': dt.datetime(2024, 3, 1, 12, 0, 0, 123000, dt.timezone.utc), 'small': -128, 'large': 2**64 - 1,
            'wide': -10**30, 'share': 0.5, 'isOn': True, 'note': None, 'pair': {'field_0': '::1', 'field_1': None},
            'lists': [[], [1, 65535]], 'counts': [(1, None), (2, float('inf'))], 'status': 'Open', 'extra': '{"a":[1]}',
            'tree': {'branches': ['{"branches":[]}']}}
        rows = [first, first | {'note': 'é\0', 'status': '{"Paid":{"cents":5}}', 'extra': None, 'lists': []}]
        duck = db.read_parquet('out.parquet')
        for table in [pq.read_table('out.parquet'), pa.table(duck)]:
            assert table.to_pylist() == rows, table.to_pylist()
        types = dict(zip(duck.columns, map(str, duck.types)))
        assert (types['atTime'], types['extra'], types['large']) == ('TIMESTAMP WITH TIME ZONE', 'JSON', 'UBIGINT'), types"#;
    let _ = python(&folder, code);
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Trip {
    zone: Option<String>,
    shop: u32,
    at: Timestamp,
}

#[test]
fn partitioned_parts_are_one_table_to_others() {
    let folder = Folder::new();
    let zones = [Some("a/b c=%"), Some("Zürich"), Some("NULL"), None];
    let trip = |number: u32| Trip {
        zone: zones[number as usize % 4].map(str::to_owned),
        shop: number,
        at: Timestamp::from_millis(i64::from(number) * 60_000),
    };
    let trips = Vec::from_iter((0..120).map(trip));
    let parts = part_files(folder.path("out")).partition_by_time(Millis::hours(1)).partition_by("zone").gzip();
    stream_job! { source(elements(trips.clone())) |> watermarks(.at, bounded(0s)) |> write_parquet(parts) }
        .execute()
        .unwrap();
    assert_eq!(sorted(read(parquet_files::<Trip>(folder.path("out")))), sorted(trips));
    let code = "
        expected = [(shop, ['a/b c=%', 'Zürich', 'NULL', None][shop % 4], shop // 60) for shop in range(120)]
        for table in [pq.read_table('out'), pa.table(db.sql(\"FROM 'out/**/*.parquet'\"))]:
            found = sorted((row['shop'], row['zone'], int(row['hour'])) for row in table.to_pylist())
            assert found == expected, found
        assert db.sql(\"SELECT DISTINCT compression FROM parquet_metadata('out/**/*.parquet')\").fetchall() == [('GZIP',)]";
    let _ = python(&folder, code);
}

#[test]
fn a_flat_row_has_a_column_for_each_part_of_its_key_and_value() {
    let folder = Folder::new();
    let job = stream_job! {
        source(elements([(5i64, 'a', None::<f64>)]))
            |> watermarks(.0, bounded(0s))
            |> key_by(|row| (row.1, 7u8))
            |> window(tumbling(1s)).flat_rows()
            |> summarize(count(), mean(.2), max(.2))
            |> write_parquet(folder.path("out"))
    };
    job.execute().unwrap();
    let row = json!({"key_0": "a", "key_1": 7, "start": "1970-01-01T00:00:00Z", "end": "1970-01-01T00:00:01Z", "firing": "on_time",
        "value_0": 1, "value_1": null, "value_2": null});
    assert_eq!(read(parquet_files::<Value>(folder.path("out"))), [row]);
}

#[test]
fn no_records_make_a_file_with_columns_and_no_rows() {
    let folder = Folder::new();
    write(Vec::<Trip>::new(), write_parquet(folder.path("out"))).unwrap();
    assert_eq!(read(parquet_files::<Trip>(folder.path("out"))), []);
    let _ = python(&folder, "assert pq.read_table('out').column_names == ['zone', 'shop', 'at']");
}

#[test]
fn what_parquet_cannot_hold_is_refused_and_leaves_nothing_behind() {
    let folder = Folder::new();
    let out = || write_parquet(folder.path("out"));
    assert_fails(write([json!({"a": 1})], out()), &["fixed columns", "plain struct"]);
    assert_fails(write([(1, 1), (1, u128::MAX)], out()), &["column `field_1`", "too large"]);
    assert_fails(write([(Some(None::<u8>),)], out()), &["`Some(None)`"]);
    assert_fails(write([1], write_parquet("/dev/null")), &["a pipe or a device"]);
    assert_fails(write([1], write_parquet(folder.path("no/out"))), &["there is no folder"]);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 0);
    write([1], out()).unwrap();
    assert_fails(write([2], out()), &["already exists"]);
    write([3], write_parquet(file(folder.path("out")).overwrite())).unwrap();
    assert_eq!(read(parquet_files::<u8>(folder.path("out"))), [3]);
}
