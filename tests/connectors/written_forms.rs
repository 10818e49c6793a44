use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stream_dsl::Record;
use stream_dsl::connectors::{write_csv, write_json_lines, write_text};
use stream_dsl::prelude::*;

use crate::support::{Folder, assert_fails, read, read_at, text_of, write};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Point {
    x: i8,
    label: String,
}

fn point(x: i8, label: &str) -> Point {
    Point { x, label: label.to_owned() }
}

fn as_text(record: impl Record) -> String {
    let folder = Folder::new();
    write([record], write_text(folder.path("out"))).unwrap();
    text_of(folder.path("out"))
}

#[test]
fn text_is_bare_a_tuple_is_flinks_and_a_struct_is_json() {
    assert_eq!(as_text("say \"hi\"".to_owned()), "say \"hi\"\n");
    assert_eq!(as_text(("to".to_owned(), 1u64)), "(to,1)\n");
    assert_eq!(as_text(((i128::MIN, 'c'), 1.0, f32::NAN, true)), format!("(({},c),1.0,NaN,true)\n", i128::MIN));
    assert_eq!(as_text((Some(1), None::<u8>, vec![1, 2], ())), "(1,null,[1,2],())\n");
    assert_eq!(as_text((1, point(-2, "a"))), "(1,{\"x\":-2,\"label\":\"a\"})\n");
    assert_eq!(as_text(Timestamp::from_millis(0)), "1970-01-01T00:00:00.000Z\n");
}

#[test]
fn csv_keeps_text_from_running_as_a_formula_and_leaves_numbers_alone() {
    let folder = Folder::new();
    let points = ["=1+1", "+1", "-1", "@a", "'=b", "\t=c", "a=b", "=a,\"b\""].map(|label| point(-1, label));
    write(points.clone(), write_csv(folder.path("safe"))).unwrap();
    let safe = "x,label\n-1,'=1+1\n-1,'+1\n-1,\"-1\"\n-1,'@a\n-1,''=b\n-1,\"'\t=c\"\n-1,a=b\n-1,\"'=a,\"\"b\"\"\"\n";
    assert_eq!(text_of(folder.path("safe")), safe);
    assert_eq!(read(csv_files::<Point>(folder.path("safe"))), points);

    write(points.clone(), write_csv(folder.path("raw")).raw_text()).unwrap();
    assert!(text_of(folder.path("raw")).starts_with("x,label\n-1,=1+1\n-1,+1\n"));
    assert_eq!(read(csv_files::<Point>(folder.path("raw")).raw_text()), points);
}

#[test]
fn csv_holds_flattened_and_skipped_fields() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Row {
        #[serde(flatten)]
        point: Point,
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<u8>,
    }
    let folder = Folder::new();
    let rows = [Row { point: point(1, "12"), note: Some(3) }, Row { point: point(2, "true"), note: None }];
    write(rows.clone(), write_csv(folder.path("out"))).unwrap();
    assert_eq!(text_of(folder.path("out")), "x,label,note\n1,\"12\",3\n2,\"true\",\n");
    assert_eq!(read(csv_files::<Row>(folder.path("out"))), rows);
}

#[test]
fn csv_refuses_a_record_with_other_columns() {
    let folder = Folder::new();
    let maps = ['a', 'b'].map(|key| BTreeMap::from([(key, 1)]));
    assert_fails(write(maps, write_csv(folder.path("out"))), &["[\"a\"]", "\"b\"", "write_json_lines"]);
}

#[test]
fn a_value_that_would_read_back_as_another_is_an_error() {
    let folder = Folder::new();
    let to = || file(folder.path("out")).overwrite();
    assert_fails(write([(1, vec![Some(f64::NAN)])], write_json_lines(to())), &["JSON has no NaN"]);
    assert_fails(write([Some(None::<u8>)], write_json_lines(to())), &["Some(None)"]);
    assert_fails(write([(1, Some(None::<u8>))], write_csv(to())), &["`Some` of nothing"]);
    write([(None::<f64>, "null".to_owned(), u128::MAX)], write_json_lines(to())).unwrap();
    assert_eq!(text_of(folder.path("out")), format!("[null,\"null\",{}]\n", u128::MAX));
}

#[test]
fn csv_with_numbers_for_names_keeps_text_apart_from_numbers() {
    let folder = Folder::new();
    let rows = [serde_json::json!({"2023": "12", "2024": ""})];
    write(rows.clone(), write_csv(folder.path("out"))).unwrap();
    assert_eq!(text_of(folder.path("out")), "2023,2024\n\"12\",\"\"\n");
    assert_eq!(read(csv_files::<serde_json::Value>(folder.path("out"))), rows);
}

#[test]
fn csv_writes_a_decimal_that_is_text_as_a_number() {
    let folder = Folder::new();
    let points = ["-12.50", "12.50", "-12.5", "-1+2", "-1e", "-inf"].map(|label| point(0, label));
    write(points.clone(), write_csv(folder.path("out"))).unwrap();
    assert_eq!(text_of(folder.path("out")), "x,label\n0,-12.50\n0,12.50\n0,\"-12.5\"\n0,'-1+2\n0,'-1e\n0,'-inf\n");
    assert_eq!(read(csv_files::<Point>(folder.path("out"))), points);
}

#[test]
fn csv_keeps_the_apostrophes_of_a_quotation_and_takes_off_its_own() {
    let folder = Folder::new();
    let speech = "'-5 degrees' she said";
    assert_eq!(read(csv_files::<String>(folder.file("other", speech))), [speech]);

    let texts = [speech, "-5 degrees' she said", "''=a'", "='A 1'!B2", "'-5", "''", "-'"].map(str::to_owned);
    write(texts.clone(), write_csv(folder.path("out"))).unwrap();
    let written = text_of(folder.path("out"));
    assert!(written.starts_with(speech) && written.lines().all(|line| line.starts_with('\'')), "{written}");
    assert_eq!(read(csv_files::<String>(folder.path("out"))), texts);
}

#[test]
fn csv_writes_cells_of_no_fixed_type_back_unchanged() {
    let folder = Folder::new();
    let cells = "4521e03 -4521e03 1.10 -0 -0.0 1e5 5. 0.00000001 0.0001 0.1234567890123456789 18446744073709551616 TRUE \
                 true 007 12 -3 2.5 3.0 NA";
    let text = format!("cell\n{}\n", cells.replace(' ', "\n"));
    let rows = read(csv_files::<serde_json::Value>(folder.file("in", &text)));
    let numbers = Vec::from_iter(rows.iter().filter_map(|row| row["cell"].as_f64()));
    assert_eq!(numbers, [-0.0, 0.0001, 12.0, -3.0, 2.5, 3.0]);
    write(rows, write_csv(folder.path("out"))).unwrap();
    assert_eq!(text_of(folder.path("out")), text);
}

#[test]
fn csv_puts_the_entries_of_wide_maps_in_the_order_of_the_header() {
    let folder = Folder::new();
    let map = |first| std::collections::HashMap::<_, _>::from_iter((first..90_000).map(|n| (format!("c{n}"), Some(n))));
    write([map(0), map(0), map(1)], write_csv(folder.path("out"))).unwrap();
    let mut last = map(1);
    last.insert("c0".to_owned(), None);
    assert!(read_at(1, csv_files(folder.path("out"))) == Ok(vec![map(0), map(0), last]));
}
