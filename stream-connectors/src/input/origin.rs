//! Records together with the place that they come from.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::records::{Fault, Parse};

/// Where a record stands in its file. It is shown as `logs/app.log:12`. See [`with_origin`](crate::FileSource::with_origin).
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// The name that the file had when the record was read. Bytes of it that are not UTF-8 are replaced.
    pub path: PathBuf,
    /// The line on which the record starts, from 1.
    pub line: u64,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path.display(), self.line)
    }
}

/// The format `F`, with each record's [`Origin`].
#[derive(Clone, Debug)]
pub struct WithOrigin<F> {
    pub(crate) format: F,
    next: Origin,
}

impl<F> WithOrigin<F> {
    pub(super) fn new(format: F) -> Self {
        Self { format, next: Origin::default() }
    }
}

impl<F: Parse> Parse for WithOrigin<F> {
    type Record = (Origin, F::Record);
    type Memory = F::Memory;

    const NAME: &str = F::NAME;
    const ENDS_AT_ANY_RETURN: bool = F::ENDS_AT_ANY_RETURN;
    const NEEDS_PLACE: bool = true;

    fn place(&mut self, file: &str, line: u64) {
        self.next = Origin { path: file.into(), line };
    }

    fn parse(&mut self, text: &str, emit: impl FnOnce(Self::Record)) -> Result<(), Fault> {
        self.format.parse(text, |record| emit((std::mem::take(&mut self.next), record)))
    }

    fn allows_nul(&self, text: &str) -> bool {
        self.format.allows_nul(text)
    }

    fn check(&self) -> Result<(), String> {
        self.format.check()
    }

    fn ends_record(&mut self, line: &[u8]) -> bool {
        self.format.ends_record(line)
    }

    fn skip_unreadable(&mut self, start: &[u8]) -> Result<(), &'static str> {
        self.format.skip_unreadable(start)
    }

    fn skip_rest(&mut self, rest: &[u8], ends_line: bool) -> Result<(), &'static str> {
        self.format.skip_rest(rest, ends_line)
    }

    fn finish(&self) -> Result<(), String> {
        self.format.finish()
    }

    fn memory(&self) -> F::Memory {
        self.format.memory()
    }

    fn recall(&mut self, memory: F::Memory) {
        self.format.recall(memory);
    }
}
