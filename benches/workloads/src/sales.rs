//! The tutorial's job: each shop's takings by the hour.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sales {
    pub file: PathBuf,
    pub format: Format,
    /// Whether it adds up with `sum`, and not with the tutorial's `fold`.
    pub sums: bool,
    /// The CSV file that it writes.
    pub output: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Format {
    Csv,
    JsonLines,
    Parquet,
}
