//! Standard output.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::Serialize;
use stream_operators::{BoxError, Sink, Subtask};

use super::outlet::{Outlet, Partition};
use super::parts::Partitions;
use super::writer::LineWriter;
use super::{STANDARD_OUTPUT, Writing};
use crate::Text;

/// A sink that prints each record as a line of standard output. Subtasks never mix their lines.
///
/// Strings and numbers are bare, a tuple is `(to,1)`, and a struct, a list or a map is JSON.
#[derive(Clone, Copy, Debug, Default)]
#[doc(hidden)]
pub struct Print;

impl<T: Serialize> Sink<T> for Print {
    type Writer = LineWriter<Text>;

    fn name(&self) -> String {
        "Print to Std. Out".to_owned()
    }

    fn stream_path(&self) -> Option<PathBuf> {
        Some(STANDARD_OUTPUT.into())
    }

    fn open(&self, _: Subtask) -> Result<Self::Writer, BoxError> {
        Ok(LineWriter::new(Text, Box::new(io::stdout()), Partitions::default()))
    }
}

impl Outlet for io::Stdout {
    fn write(&mut self, _: &Partition, _: &[u8], lines: &[u8]) -> Result<(), BoxError> {
        let mut locked = self.lock();
        locked.write_all(lines).and_then(|()| locked.flush()).writing("standard output".as_ref())
    }
}
