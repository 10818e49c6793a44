//! Nexmark's events and results. The parts of the example that need no engine are shared from there.

#[path = "../../../../examples/nexmark/events.rs"]
mod events;
mod held;
mod row_hashes;
#[path = "../../../../examples/nexmark/rows.rs"]
pub mod rows;
#[path = "../../../../examples/nexmark/sale.rs"]
pub mod sale;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
pub use events::STANDARD_RATE;
pub use held::{BLOCK, Held, hold};
pub use nexmark::event::Event;
pub use row_hashes::{Row, mix};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Nexmark {
    pub query: u8,
    /// Whether to take the query's form in SQL, where Apache Beam has another.
    pub sql: bool,
    /// Events as JSON Lines, in order of time.
    pub file: PathBuf,
    /// Load so many before the clock starts, and run on those. With none, the job reads the whole file itself.
    pub held: Option<usize>,
    /// The folder that query 10 writes.
    pub output: Option<PathBuf>,
}

impl Nexmark {
    pub fn new(query: u8, file: PathBuf, held: Option<usize>) -> Self {
        Self { query, sql: false, file, held, output: (query == 10).then(|| "bids".into()) }
    }

    /// Whether it is one of the nine that Renoir and the last release run.
    pub fn is_from_beam(&self) -> bool {
        matches!(self.query, 2 | 3 | 11) || (!self.sql && matches!(self.query, 0 | 1 | 4 | 5 | 7 | 8))
    }
}

/// Writes so many events as JSON Lines, at `rate` for each second of event time.
pub fn write_events(out: &mut impl Write, count: usize, rate: usize) -> Result<()> {
    for event in events::generator(rate).take(count) {
        serde_json::to_writer(&mut *out, &event)?;
        out.write_all(b"\n")?;
    }
    Ok(out.flush()?)
}
