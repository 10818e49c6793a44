//! CSV and its relatives.
//!
//! The `csv` crate does not say whether a cell was quoted, and passes over broken quotes. The first decides what is
//! trimmed and what is `None`, and the second must be an error, so the cells are cut here.

mod attempts;
mod cells;
mod delimiter;
mod faults;
mod formula;
mod header;
mod header_search;
mod landmarks;
mod layout;
mod no_value;
mod numbers;
mod plain_rows;
mod read;
mod read_cell;
mod read_row;
mod row_shape;
mod sink;
mod source;
mod table;
mod untyped;
mod write;
mod write_cell;

pub use self::read::Csv;
pub use self::sink::write_csv;
pub use self::source::{IsCsv, csv_files};
pub use self::write::CsvOutput;
