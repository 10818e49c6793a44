//! Jobs that read and write files in any format and storage. FROM and TO name a format and a path, as in `csv:out`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use stream_dsl::connectors::Destination;
use stream_dsl::prelude::*;

#[derive(Clone, Serialize, Deserialize)]
struct Row {
    number: u64,
    zone: String,
    padding: String,
}

fn row(number: u64) -> Row {
    let mut random = fastrand::Rng::with_seed(number);
    let width = std::env::var("WIDTH").map_or(0, |width| width.parse().unwrap());
    Row { number, zone: format!("z/{}", number % 3), padding: (0..width).map(|_| random.alphanumeric()).collect() }
}

fn place(name: &str) -> (String, String) {
    let place = std::env::var(name).unwrap();
    let (format, path) = place.split_once(':').unwrap();
    (format.to_owned(), path.to_owned())
}

/// The job's name lists the options of its source and its destination.
pub fn named(options: &str) -> Job {
    let has = |option| options.split(' ').any(|given| given == option);
    macro_rules! files {
        ($files:expr) => {
            source(if has("watch") { $files.watch(Millis::new(20)) } else { $files })
        };
    }
    let (format, path) = place("FROM");
    let rows = match &*format {
        "numbers" => {
            let (from, to) = path.split_once("..").unwrap();
            source(sequence(from.parse::<u64>().unwrap()..to.parse().unwrap())).map(row)
        }
        "csv" if has("follow") => source(csv_files::<Row>(path).follow()),
        "csv" => files!(csv_files::<Row>(path)),
        "jsonl" => files!(json_lines::<Row>(path)),
        "txt" => files!(text_files(path)).map(|line| serde_json::from_str(&line).unwrap()),
        #[cfg(feature = "parquet")]
        "parquet" => files!(parquet_files::<Row>(path)),
        _ => panic!("there is no format {format}"),
    };
    let is_slow = has("slow");
    let rows = rows.watermarks(|row| row.number * 1000, bounded(Millis::days(100))).inspect(move |row| {
        assert_eq!(row.zone, format!("z/{}", row.number % 3));
        if is_slow && row.number % 100 == 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
    });
    let (format, path) = place("TO");
    let mut parts = part_files(&path);
    for option in options.split(' ') {
        parts = match option {
            "partitions" => parts.partition_by_time(Millis::hours(4)).partition_by("zone"),
            "open" => parts.keep_open(),
            "gzip" => parts.gzip(),
            "overwrite" => parts.overwrite(),
            _ => parts,
        };
    }
    let to: Destination = match (has("one"), has("overwrite")) {
        (true, true) => file(path).overwrite().into(),
        (true, false) => path.into(),
        (false, _) => parts.into(),
    };
    Job::new().add(match &*format {
        "numbers" => rows.map(|row| row.number).write_text(to),
        "log" => rows.for_each(|row| eprintln!("row {}.", row.number)),
        "csv" => rows.write_csv(to),
        "jsonl" => rows.write_json_lines(to),
        "txt" => rows.write_text(to),
        #[cfg(feature = "parquet")]
        "parquet" => rows.write_parquet(to),
        _ => panic!("there is no format {format}"),
    })
}

/// Reads one column.
#[cfg(feature = "parquet")]
pub fn greatest() -> Job {
    #[derive(Clone, Serialize, Deserialize)]
    struct Narrow {
        number: u64,
    }

    stream_job! {
        source(parquet_files::<Narrow>(place("FROM").1)) |> filter(|row| row.number >= 1999) |> for_each(|row| eprintln!("{}", row.number))
    }
}
