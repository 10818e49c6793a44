//! Each usual type of column: written by the sink, shown by `psql`, and read back as a first row and as a change.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stream_dsl::prelude::*;

use crate::database::{Database, tests};
use crate::running::{BAD, Follower, Item, item, stop, writing};

tests![usual_types_go_both_ways, decimals_keep_every_digit];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mood {
    Glad,
    Sad,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Everything {
    small: i8,
    usual: u32,
    large: i64,
    huge: u128,
    single: f32,
    double: f64,
    price: f64,
    exact: String,
    flag: bool,
    text: String,
    uuid: String,
    loose: Value,
    typed: Item,
    raw: String,
    absent: Option<Item>,
    zoned: Timestamp,
    local: Timestamp,
    micros: String,
    millis: i64,
    never: Timestamp,
    day: Timestamp,
    bytes: Vec<u8>,
    mood: Mood,
    positive: u16,
    texts: Vec<Option<String>>,
    moods: Vec<Mood>,
    counts: [i32; 2],
    times: Vec<Timestamp>,
    empty: Vec<f64>,
    missing: Option<i32>,
}

/// A type whose binary form the sink does not know, so that its rows go by INSERT.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Others {
    address: std::net::IpAddr,
    length: String,
}

const SCHEMA: &str = "
    CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE DOMAIN positive AS int CHECK (VALUE > 0);
    CREATE TABLE everything (
        small int2 PRIMARY KEY, usual int4, large int8, huge numeric, single real, double float8, price numeric(8, 2),
        exact numeric, flag bool, text text, uuid uuid, loose jsonb, typed json, raw jsonb, absent jsonb, zoned timestamptz,
        local timestamp, micros timestamptz, millis timestamptz, never timestamptz, day date, bytes bytea, mood mood,
        positive positive, texts text[], moods mood[], counts positive[], times timestamptz[], empty float8[], missing int);
    CREATE TABLE others (address inet, length interval);
    ALTER TABLE everything REPLICA IDENTITY FULL; ALTER TABLE others REPLICA IDENTITY FULL;
    DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET bytea_output = escape', current_database());
        EXECUTE format('ALTER DATABASE %I SET TimeZone = ''Asia/Tokyo''', current_database()); END $$";

fn everything(small: i8) -> Everything {
    let time = |text: &str| text.parse().unwrap();
    Everything {
        small,
        usual: 2_000_000_000,
        large: i64::MIN,
        huge: u128::MAX,
        single: 0.1,
        double: f64::NEG_INFINITY,
        price: 19.99,
        exact: "-0.000012300".to_owned(),
        flag: true,
        text: "é 😀".to_owned(),
        uuid: "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11".to_owned(),
        loose: json!("text"),
        typed: item(1, "a"),
        raw: r#"{"a": [1]}"#.to_owned(),
        absent: None,
        zoned: time("2024-02-29T12:00:00.123Z"),
        local: time("1969-12-31T23:59:59.999Z"),
        micros: "2024-03-01T00:00:00.000001Z".to_owned(),
        millis: 1500,
        never: Timestamp::from_millis(i64::MAX),
        day: time("1999-12-31"),
        bytes: vec![65, 66],
        mood: Mood::Sad,
        positive: 3,
        texts: vec![Some("a,\"b\\".to_owned()), None, Some("NULL".to_owned()), Some(String::new())],
        moods: vec![Mood::Glad, Mood::Sad],
        counts: [1, 2],
        times: vec![time("2000-01-01")],
        empty: Vec::new(),
        missing: None,
    }
}

fn usual_types_go_both_ways() {
    let database = Database::new(SCHEMA);
    let table = || postgres_sink(&database.url, "everything");
    writing([everything(-1)], table()).execute().unwrap();
    assert_eq!(
        database.sql("SELECT * FROM everything"),
        concat!(
            "-1|2000000000|-9223372036854775808|340282366920938463463374607431768211455|0.1|-Infinity|19.99|-0.000012300|t|",
            r#"é 😀|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|"text"|{"id":1,"name":"a"}|{"a": [1]}||2024-02-29 12:00:00.123+00|"#,
            "1969-12-31 23:59:59.999|2024-03-01 00:00:00.000001+00|1970-01-01 00:00:01.5+00|infinity|1999-12-31|AB|sad|3|",
            r#"{"a,\"b\\",NULL,"NULL",""}|{glad,sad}|{1,2}|{"2000-01-01 00:00:00+00"}|{}|"#
        )
    );
    let follower = Follower::<Everything>::new(postgres_changes(&database.url, "everything"));
    let mut running = Some(follower.start());
    assert_eq!(follower.next(&mut running, 1)[0].2, Some(everything(-1)));
    writing([everything(2)], table().upsert_on(["small"])).execute().unwrap();
    assert_eq!(follower.next(&mut running, 1)[0].2, Some(everything(2)));
    stop(running);

    let bad = Collected::new();
    let job = stream_job! { source(elements([everything(2)])) |> sink(table().rejects_to(BAD)) |> side_output(BAD) |> collect_into(&bad) };
    job.execute().unwrap();
    let shown: Value = serde_json::from_str(&bad.take()[0].text).unwrap();
    let record = serde_json::to_value(Everything { huge: 0, ..everything(2) }).unwrap();
    for name in
        ["large", "exact", "flag", "uuid", "typed", "zoned", "day", "bytes", "texts", "counts", "empty", "missing"]
    {
        assert_eq!(shown[name], record[name], "{name}");
    }

    let others = Others { address: [10, 0, 0, 1].into(), length: "1 day 02:00:00".to_owned() };
    writing([others.clone()], postgres_sink(&database.url, "others")).execute().unwrap();
    let follower = Follower::new(postgres_changes(&database.url, "others"));
    let mut running = Some(follower.start());
    assert_eq!(follower.next(&mut running, 1)[0].2, Some(others));
    stop(running);
}

fn decimals_keep_every_digit() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut texts = Vec::from(["0", "-0.00", "10000", ".5", "5.", "1e9", "1.5E-7", "NaN", "0001"].map(str::to_owned));
    texts.extend((0..300).map(|_| {
        let [whole, fraction] = [0; 2].map(|_| random.u64(..) >> random.u8(..64));
        format!("{}{whole}.{fraction:0width$}", ["", "-"][random.usize(..2)], width = random.usize(..24))
    }));
    let database = Database::new("CREATE TABLE items (id int, name numeric); CREATE TABLE texts (id int, name text)");
    for table in ["items", "texts"] {
        writing(texts.iter().zip(0..).map(|(text, id)| item(id, text)), postgres_sink(&database.url, table))
            .execute()
            .unwrap();
    }
    let equal = "SELECT count(*) FROM items i JOIN texts t USING (id) WHERE i.name::text = t.name::numeric::text";
    assert_eq!(database.number(equal), texts.len() as i64);
}
