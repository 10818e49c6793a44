//! What a writer needs of its destination.

use stream_operators::sink::JobView;
use stream_operators::{BoxError, Promise};

use super::BUFFER;

/// Where one subtask's lines go.
pub(super) trait Outlet {
    /// Takes whole lines. Each file starts with `header`.
    fn write(&mut self, partition: &Partition, header: &[u8], lines: &[u8]) -> Result<(), BoxError>;

    /// How many bytes to gather before the next write.
    fn wanted(&self) -> usize {
        BUFFER
    }

    fn attach(&mut self, _job: JobView) {}

    fn input_ended(&mut self) {}

    fn prepare(&mut self, _header: &[u8]) -> Result<Option<Promise>, BoxError> {
        Ok(None)
    }

    fn commit(&mut self, _promise: &Promise) -> Result<(), BoxError> {
        Ok(())
    }
}

/// A record's folder.
#[derive(Default)]
pub(super) struct Partition {
    /// Each step ends in `/`.
    pub path: String,
    /// Where its period starts.
    pub start: Option<i64>,
    /// How much of the path the period takes.
    pub time_length: usize,
}
