//! Records that the program already holds.

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use serde::{Deserialize, Serialize};
use stream_operators::{BoxError, ReadStatus, Record, Source, SourceOutput, Split, SplitReader, StateMismatch};

use crate::digest::digest;
use crate::lock;
use crate::opaque_debug::opaque_debug;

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

/// A source of the lines of a text. They may end in LF, CRLF or CR.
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

/// How many elements have been read, and which.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ElementsRead {
    /// The count and the sum of their digests. In whatever order those were read, the rest are still to be read.
    Known(usize, u64),
    /// 0.1.0 kept only the count.
    Counted(usize),
}

impl ElementsRead {
    fn count(self) -> usize {
        let (Self::Known(count, _) | Self::Counted(count)) = self;
        count
    }
}

fn sum_of_digests<T: Record>(elements: &[T]) -> u64 {
    elements.iter().map(digest).fold(0, u64::wrapping_add)
}

impl<T: Record> Source for Elements<T> {
    type Record = T;
    type Position = ElementsRead;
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

    fn splits(&self, _: usize) -> Result<Vec<Split<ElementsRead>>, BoxError> {
        Ok(vec![Split::new("the collection", ElementsRead::Known(0, 0))])
    }

    fn resume(&self, mut saved: Vec<Split<ElementsRead>>, _: usize) -> Result<Vec<Split<ElementsRead>>, BoxError> {
        let elements = lock(&self.0);
        for split in &mut saved {
            let (count, length) = (split.position.count(), elements.len());
            let refuse = |but: &str| StateMismatch::new(format!("the checkpoint had read {count} elements, but {but}"));
            let read = elements.get(..count).ok_or_else(|| refuse(&format!("there are now only {length}")))?;
            if matches!(split.position, ElementsRead::Known(_, sum) if sum != sum_of_digests(read)) {
                let advice = "give the same elements in the same order, which a `HashSet` or `HashMap` does not keep";
                return Err(refuse(&format!("others now come first; {advice}")).into());
            }
            split.ended &= count == length;
        }
        Ok(saved)
    }

    fn remaining(&self, read: &ElementsRead) -> Option<u64> {
        Some(lock(&self.0).len().saturating_sub(read.count()) as u64)
    }

    fn open(&self, split: Split<ElementsRead>, _: Waker) -> Result<Self::Reader, BoxError> {
        let digested = match split.position {
            ElementsRead::Known(count, sum) => (count, sum),
            ElementsRead::Counted(_) => (0, 0),
        };
        Ok(ElementsReader { elements: self.clone(), next: split.position.count(), digested: Cell::new(digested) })
    }
}

pub struct ElementsReader<T> {
    elements: Elements<T>,
    next: usize,
    /// The count and sum of the last position that was asked for.
    digested: Cell<(usize, u64)>,
}

opaque_debug!(ElementsReader<T>);

impl<T: Record> SplitReader for ElementsReader<T> {
    type Record = T;
    type Position = ElementsRead;

    fn poll(&mut self, out: &mut SourceOutput<T>) -> Result<ReadStatus, BoxError> {
        let elements = lock(&self.elements.0);
        let rest = elements.get(self.next..).unwrap_or_default();
        let count = rest.len().min(out.room());
        out.extend(rest[..count].iter().cloned());
        self.next += count;
        Ok(if count == rest.len() { ReadStatus::Ended } else { ReadStatus::More })
    }

    fn position(&self) -> ElementsRead {
        let (count, sum) = self.digested.get();
        let sum = sum.wrapping_add(sum_of_digests(lock(&self.elements.0).get(count..self.next).unwrap_or_default()));
        self.digested.set((self.next, sum));
        ElementsRead::Known(self.next, sum)
    }
}
