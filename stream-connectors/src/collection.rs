//! Records that the program already holds.

use std::sync::{Arc, Mutex};
use std::task::Waker;

use stream_operators::{BoxError, ReadStatus, Record, Source, SourceOutput, Split, SplitReader, StateMismatch};

use crate::lock;

/// A source of these records, in order. They are collected at once, so the iterator must end.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let out = Collected::new();
/// let job = stream_job! { source(elements(['a', 'b'])) |> collect_into(&out) };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), ['a', 'b']);
/// # Ok::<(), BoxError>(())
/// ```
pub fn elements<T>(records: impl IntoIterator<Item = T>) -> Elements<T> {
    Elements(Arc::new(Mutex::new(records.into_iter().collect())))
}

/// A source of the lines of a text, cut as [`text_files`](crate::text_files) cuts a file.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let out = Collected::new();
/// let job = stream_job! { source(text_lines("to be\nor not")) |> collect_into(&out) };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), ["to be", "or not"]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn text_lines(text: impl AsRef<str>) -> Elements<String> {
    let text = text.as_ref();
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    elements(text.replace("\r\n", "\n").split_terminator(['\n', '\r']).map(str::to_owned))
}

/// The source that [`elements`] and [`text_lines`] make.
// A record need not be `Sync`, but a source must.
#[derive(Clone, Debug)]
#[must_use]
pub struct Elements<T>(Arc<Mutex<Vec<T>>>);

impl<T: Record> Source for Elements<T> {
    type Record = T;
    type Position = usize;
    type Reader = ElementsReader<T>;

    fn name(&self) -> String {
        "Collection Source".to_owned()
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn is_parallel(&self) -> bool {
        false
    }

    fn splits(&self, _: usize) -> Result<Vec<Split<usize>>, BoxError> {
        Ok(vec![Split::new("the collection", 0)])
    }

    fn resume(&self, mut saved: Vec<Split<usize>>, _: usize) -> Result<Vec<Split<usize>>, BoxError> {
        let length = lock(&self.0).len();
        for split in &mut saved {
            let read = split.position;
            if read > length {
                let reason = format!("the checkpoint had read {read} elements, but there are now only {length}");
                return Err(StateMismatch::new(reason).into());
            }
            split.ended &= read == length;
        }
        Ok(saved)
    }

    fn remaining(&self, read: &usize) -> Option<u64> {
        Some(lock(&self.0).len().saturating_sub(*read) as u64)
    }

    fn open(&self, split: Split<usize>, _: Waker) -> Result<Self::Reader, BoxError> {
        Ok(ElementsReader { elements: self.clone(), next: split.position })
    }
}

pub struct ElementsReader<T> {
    elements: Elements<T>,
    next: usize,
}

impl<T: Record> SplitReader for ElementsReader<T> {
    type Record = T;
    type Position = usize;

    fn poll(&mut self, out: &mut SourceOutput<T>) -> Result<ReadStatus, BoxError> {
        let elements = lock(&self.elements.0);
        let rest = elements.get(self.next..).unwrap_or_default();
        let count = rest.len().min(out.room());
        out.extend(rest[..count].iter().cloned());
        self.next += count;
        Ok(if count == rest.len() { ReadStatus::Ended } else { ReadStatus::More })
    }

    fn position(&self) -> usize {
        self.next
    }
}
