//! CSV as databases, statistics programs and people write it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stream_dsl::prelude::*;

use crate::support::{Folder, assert_fails, read, read_at, sift};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Region {
    #[serde(rename = "NA")]
    NorthAmerica,
}

#[test]
fn a_word_for_no_value_is_none_where_the_type_cannot_read_it() {
    type Row = (Option<f64>, Option<u8>, Option<bool>, Option<Timestamp>, Option<Region>, Option<String>, String);
    let folder = Folder::new();
    let words = ["NULL", "null", "\\N", "NA", "N/A", "#N/A", "None", "NULL", "NA"];
    let text: String = words.map(|word| [word; 7].join(",") + "\n").concat();
    let expected = words.map(|word| {
        let region = (word == "NA").then_some(Region::NorthAmerica);
        (None, None, None, None, region, Some(word.to_owned()), word.to_owned())
    });
    assert_eq!(read(csv_files::<Row>(folder.file("in", text))), expected);

    let (rows, rejects) = sift(1, csv_files::<(Option<u8>, u8)>(folder.file("in", "NA,NA\nmany,1\nNA,1"))).unwrap();
    assert_eq!(rows, [(None, 1)]);
    assert!(rejects[0].reason.contains("column 2 holds \"NA\"") && rejects[1].reason.contains("\"many\""));

    let others = folder.file("in", "Null,(null),na,n/a,<NA>,none,nil,NaN,nan,NaT");
    assert_eq!(read(csv_files::<Vec<Option<u8>>>(others)), [[None; 10]]);

    let wide = folder.file("in", ["NA"; 90_000].join(","));
    assert!(read(csv_files::<Vec<Option<f64>>>(wide)) == [vec![None; 90_000]]);
}

#[test]
fn stated_words_are_none_in_every_option_and_the_usual_ones_are_not() {
    let folder = Folder::new();
    let files = csv_files::<(Option<u8>, Option<String>, String)>(folder.file("in", "-,-,-\n1,\"-\",a\nNA,a,a"));
    let (rows, rejects) = sift(1, files.null_words(["-"])).unwrap();
    assert_eq!((rows, rejects.len()), (vec![(None, None, "-".into()), (Some(1), Some("-".into()), "a".into())], 1));
    assert_eq!(read(csv_files::<Value>(folder.file("in", "a\n-")).null_words(["-"])), [json!({"a": null})]);
}

#[test]
fn each_field_under_flatten_gets_its_cell_in_the_way_that_it_can_read() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Inner {
        price: Option<f64>,
        sold: bool,
        code: Option<String>,
        any: Value,
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Outer<T> {
        #[serde(flatten)]
        inner: T,
    }
    let folder = Folder::new();
    let text = "price,sold,code,any\n1.10,TRUE,1.10,1.10\nNA,false,NA,NA\n1e3,False,4521e03,4521e03\nx,true,,";
    let row =
        |price, sold, code: &str| Outer { inner: Inner { price, sold, code: Some(code.into()), any: code.into() } };
    let (rows, rejects) = sift(1, csv_files::<Outer<Inner>>(folder.file("in", text))).unwrap();
    assert_eq!(rows, [row(Some(1.1), true, "1.10"), row(None, false, "NA"), row(Some(1e3), false, "4521e03")]);
    assert!(rejects[0].reason.contains("\"x\""), "{rejects:?}");

    let names = Vec::from_iter((0..20_000).map(|column| format!("c{column:05}")));
    let wide = folder.file("in", format!("{}\n{}", names.join(","), ["1.10,NA"; 10_000].join(",")));
    let rows = read(csv_files::<Outer<BTreeMap<String, Option<f64>>>>(wide));
    assert!(rows[0].inner.values().eq([Some(1.1), None].iter().cycle().take(20_000)));
}

#[test]
fn an_untagged_enum_reads_a_number_that_is_not_written_as_we_would() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Amount {
        Whole(u8),
        Real(f64),
    }
    let folder = Folder::new();
    assert_eq!(
        read(csv_files::<(Amount, Amount)>(folder.file("in", "1,1.10"))),
        [(Amount::Whole(1), Amount::Real(1.1))]
    );
    assert_eq!(read(csv_files::<Value>(folder.file("in", "a\n1.10")).decimal_point()), [json!({"a": 1.1})]);
}

#[test]
fn a_comma_between_digits_is_not_suggested_as_the_delimiter() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Payment {
        shop: String,
        amount: f64,
    }
    let folder = Folder::new();
    let path = folder.file("in", "18.09.2024;shop;-12,50;EUR\n");
    let tuple = csv_files::<(String, String, f64, String)>(&path);
    assert_fails(read_at(1, tuple.clone()), &[".decimal_comma()"]);
    assert_eq!(read(tuple.decimal_comma())[0].2, -12.5);
    for columns in [["date", "shop", "amount", "currency"], ["", "shop", "amount", ""]] {
        let payments = csv_files::<Payment>(&path).columns(columns).decimal_comma();
        assert_eq!(read(payments), [Payment { shop: "shop".into(), amount: -12.5 }]);
    }
    assert_fails(read_at(1, csv_files::<Payment>(&path)), &[".columns("]);
    let two_rows = folder.file("two", "18.09.2024;shop;-12,50;EUR\n19.09.2024;bar;-3,00;EUR\n");
    assert_fails(read_at(1, csv_files::<Payment>(two_rows)), &[".columns("]);
    assert_fails(read_at(1, csv_files::<Vec<String>>(&path)), &[".delimiter(';')"]);
    assert_fails(read_at(1, csv_files::<Value>(&path)), &[".delimiter(';')"]);
    assert_fails(read_at(1, csv_files::<(String, String)>(&path)), &[".delimiter(';')"]);
    assert_fails(read_at(1, csv_files::<Vec<f64>>(folder.file("in", "1,5\t2,5"))), &[".delimiter('\\t')"]);
    assert_fails(read_at(1, csv_files::<Vec<String>>(folder.file("in", "1,a;b,2"))), &[".delimiter(',')"]);
}

#[test]
fn a_quote_that_joins_whole_rows_needs_an_option() {
    let folder = Folder::new();
    for delimiter in ["\t", "|"] {
        let file = |text: &str| folder.file("in", text.replace(',', delimiter));
        let path = file("1,nail,a\n2,\"Big one,b\n3,bolt,c\n4,pipe 12\",d\n5,nut,e\n");
        let files = csv_files::<(u8, String, String)>(&path);
        assert_fails(sift(1, files.clone()), &["in:2:1", ".quoting(false)", ".quoting(true)"]);
        assert_fails(sift(1, csv_files::<Vec<String>>(&path)), &["in:2:1", ".quoting(false)"]);
        assert_eq!(read(files.clone().quoting(true)).len(), 3);
        let texts = Vec::from_iter(read(files.quoting(false)).into_iter().map(|row| row.1));
        assert_eq!(texts, ["nail", "\"Big one", "bolt", "pipe 12\"", "nut"]);

        let other_column = csv_files::<Value>(file("a,b,c\n1,\"x,y\n2,z,12\"\n"));
        assert_fails(sift(1, other_column.clone()), &["in:2:1", ".quoting(false)"]);
        assert_eq!(read(other_column.quoting(false))[1], json!({"a": 2, "b": "z", "c": "12\""}));

        assert_eq!(read(csv_files::<Value>(file("a,b,c\n1,\"x\ny\",z\n2,z,\"x\ny\"\n"))).len(), 2);
        for broken in ["a,b\n1,\"Hi\" she said", "a,b\n1,\"open\n2,x", "a,b\n\"x,12\"", "\"a,b\n1,2"] {
            assert_fails(read_at(1, csv_files::<Value>(file(broken))), &[".quoting(false)"]);
            assert!(!read(csv_files::<Value>(file(broken)).quoting(false)).is_empty());
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Order {
    item: String,
    name: String,
    discount: Option<f64>,
    unit_price: f64,
    address1: Option<String>,
    created_at: Option<String>,
    user_id: Option<u8>,
    height: Option<u8>,
    pos_x: Option<u8>,
}

#[test]
fn a_near_miss_in_the_header_names_both_spellings() {
    let folder = Folder::new();
    let sifted = |columns: &str| {
        let row = ",1".repeat(columns.split(',').count());
        sift(1, csv_files::<Order>(folder.file("in", format!("item,{columns}\nmug{row}\n"))))
            .map(|(rows, _)| rows.len())
    };
    for (column, field) in [
        ("discont", "discount"),
        ("Discounts", "discount"),
        ("dicsount", "discount"),
        ("Unit Prise", "unit_price"),
        ("unitprce", "unit_price"),
        ("adress1", "address1"),
        ("nmae", "name"),
    ] {
        assert_fails(sifted(column), &[&format!("{column:?}"), &format!("`{field}`"), "alias"]);
    }
    assert_eq!(sifted("address2,address,created_by,updated_at,user_ip,weight,pos_y,unit_price_b,game"), Ok(1));
    assert_eq!(sifted("discount,discounts"), Ok(1));
}

#[test]
fn a_header_with_too_many_columns_names_the_limit() {
    let folder = Folder::new();
    let path = folder.file("in", format!("item{}\nmug\n", ",c".repeat(200_000)));
    assert_fails(sift(1, csv_files::<Order>(&path)), &["in:1:", "more than 100,000 cells"]);
    assert_fails(sift(1, csv_files::<Value>(&path)), &["in:1:", "more than 100,000 cells"]);
}
