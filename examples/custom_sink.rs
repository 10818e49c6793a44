//! A sink of your own: a table of the latest value for each key, which the rest of the program can read.
//!
//! ```sh
//! cargo run --example custom_sink
//! ```

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use clap::Parser;
use stream_dsl::prelude::*;
use stream_dsl::{Sink, SinkWriter, Subtask};

#[derive(Clone, Default)]
struct Table(Arc<Mutex<BTreeMap<char, u32>>>);

/// Gathers updates, so that it takes the table's lock only now and then.
struct TableWriter {
    table: Table,
    updates: BTreeMap<char, u32>,
}

impl Sink<(char, u32)> for Table {
    type Writer = TableWriter;

    fn name(&self) -> String {
        "Table".to_owned()
    }

    fn open(&self, _subtask: Subtask) -> Result<TableWriter, BoxError> {
        Ok(TableWriter { table: self.clone(), updates: BTreeMap::new() })
    }
}

impl SinkWriter<(char, u32)> for TableWriter {
    fn write(&mut self, records: Vec<(char, u32)>) -> Result<(), BoxError> {
        self.updates.extend(records);
        Ok(())
    }

    // It is called within the buffer timeout of a write, before each checkpoint, and at the end.
    fn flush(&mut self) -> Result<(), BoxError> {
        self.table.0.lock().map_err(|_| "another thread panicked with the table locked")?.append(&mut self.updates);
        Ok(())
    }
}

fn count_letters(text: &'static str, parallelism: usize) -> Result<BTreeMap<char, u32>, BoxError> {
    let table = Table::default();
    let job = stream_job! {
        source(text_lines(text))
            |> flat_map(|line| line.chars().filter(char::is_ascii_alphabetic).map(|letter| (letter, 1u32)))
            |> key_by(0)
            |> sum(1)
            |> sink(table.clone())
    };
    job.parallelism(parallelism).execute()?;
    let counts = table.0.lock().map_err(|_| "a writer panicked with the table locked")?;
    Ok(counts.clone())
}

#[derive(Parser)]
struct Arguments {
    /// How many subtasks run each stage
    #[arg(long, value_name = "N", default_value_t = 2)]
    parallelism: usize,
}

fn main() -> Result<(), BoxError> {
    let Arguments { parallelism } = Arguments::parse();
    println!("{:?}", count_letters("a stream is a table\nthat is still being written", parallelism)?);
    Ok(())
}

#[test]
fn the_table_has_the_last_count_of_each_letter() {
    assert_eq!(count_letters("abba\nb c", 2).unwrap(), [('a', 2), ('b', 3), ('c', 1)].into());
}
