//! The lines of standard input.

use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::task::Waker;

use serde::{Deserialize, Serialize};
use stream_operators::log::warn;
use stream_operators::{BoxError, OutputTag, ReadStatus, Rejected, Source, SourceOutput, Split, SplitReader};

use super::decode::decode;
use super::errors::cannot_read;
use super::lines::DEFAULT_MAX_RECORD_SIZE;
use super::pipe::{Pipe, PipeMark};
use super::records::Records;
use super::text::live_lines;
use super::waiting::read_on_thread;
use crate::opaque_debug::opaque_debug;
use crate::{Text, lock};

const NAME: &str = "standard input";

/// What was read ahead belongs to the process, so that a job which stops leaves it to the next.
static INPUT: Mutex<Option<ProcessInput>> = Mutex::new(None);
static READERS: Mutex<Vec<Weak<Waker>>> = Mutex::new(Vec::new());

/// A source of the lines of standard input, each as soon as it is complete. It ends when the input does.
///
/// It unpacks and decodes its input as a [`FileSource`](crate::FileSource) does, and reads less than 1 MB ahead. When a
/// job stops, what it has read ahead goes to the next job of the process, and other code does not see it.
///
/// A restored job takes its input for the same as before if the first 4 KiB agree; one short line is not enough. It
/// fails if such an input then differs or ends within what had been read. After a restart within the process, it reads
/// on and warns of how many lines are lost.
///
/// ```
/// # use stream_dsl::prelude::*;
/// let job = stream_job! { source(stdin_lines()) |> map(|line| line.to_uppercase()) |> print() };
/// assert_eq!(job.stream_graph()?[1].name(), "Source: Standard Input");
/// # Ok::<(), BoxError>(())
/// ```
pub fn stdin_lines() -> StdinLines {
    StdinLines { rejects: None }
}

/// The source that [`stdin_lines`] makes.
#[derive(Clone, Debug)]
#[must_use]
pub struct StdinLines {
    rejects: Option<OutputTag<Rejected>>,
}

impl StdinLines {
    /// Sends lines that are not UTF-8 or are longer than 64 MiB to a side output, and does not fail the job.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// const BAD: OutputTag<Rejected> = OutputTag::new("bad");
    /// let job = stream_job! {
    ///     let lines = source(stdin_lines().rejects_to(BAD));
    ///     lines |> print();
    ///     lines |> side_output(BAD) |> for_each(|bad| eprintln!("{bad}"));
    /// };
    /// assert!(job.stream_graph()?.edges().any(|edge| edge.output_tag() == Some("bad")));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn rejects_to(self, tag: OutputTag<Rejected>) -> Self {
        Self { rejects: Some(tag) }
    }
}

impl Source for StdinLines {
    type Record = String;
    type Position = StdinPosition;
    type Reader = StdinReader;

    fn name(&self) -> String {
        "Standard Input".to_owned()
    }

    fn is_bounded(&self) -> bool {
        false
    }

    fn is_parallel(&self) -> bool {
        false
    }

    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        self.rejects
    }

    fn splits(&self, _: usize) -> Result<Vec<Split<StdinPosition>>, BoxError> {
        Ok(vec![Split::new(NAME, StdinPosition::Unknown)])
    }

    // This process may have more input, even if the last one's had ended.
    fn resume(&self, saved: Vec<Split<StdinPosition>>, _: usize) -> Result<Vec<Split<StdinPosition>>, BoxError> {
        let position = saved.into_iter().next().map_or(StdinPosition::Unknown, |split| split.position);
        Ok(vec![Split::new(NAME, position)])
    }

    fn open(&self, split: Split<StdinPosition>, waker: Waker) -> Result<StdinReader, BoxError> {
        let waker = Arc::new(waker);
        let mut readers = lock(&READERS);
        readers.retain(|reader| reader.strong_count() > 0);
        readers.push(Arc::downgrade(&waker));
        drop(readers);
        match (&mut *lock(&INPUT), split.position) {
            (Some(input), StdinPosition::Read(saved)) => input.warn_of_lines_since(&saved),
            (Some(_), StdinPosition::Unknown) => {}
            (input, position) => {
                *input = Some(ProcessInput::start(position).map_err(|error| cannot_read(NAME, error))?)
            }
        }
        Ok(StdinReader { waker, keeps_rejects: self.rejects.is_some() })
    }
}

/// What has been read of standard input.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum StdinPosition {
    Read(PipeMark),
    /// Before the first read, and in a checkpoint of 0.1.0.
    Unknown,
}

struct ProcessInput {
    pipe: Pipe,
    /// `None` while the input is compared with the checkpoint's.
    records: Option<Records<Text>>,
}

impl ProcessInput {
    fn start(position: StdinPosition) -> io::Result<Self> {
        let wake = || lock(&READERS).iter().filter_map(Weak::upgrade).for_each(|waker| waker.wake_by_ref());
        let text = read_on_thread(|| decode(Box::new(io::stdin()), None), wake)?;
        let earlier = if let StdinPosition::Read(mark) = position { mark } else { PipeMark::default() };
        Ok(Self { pipe: Pipe::new(NAME.to_owned(), text, earlier, None), records: None })
    }

    fn mark(&self) -> PipeMark {
        self.pipe.mark(self.records.as_ref().map(|records| &records.lines))
    }

    fn warn_of_lines_since(&self, saved: &PipeMark) {
        let now = self.mark();
        let lost = now.progress.lines.saturating_sub(saved.progress.lines);
        if lost > 0 && now.head.0.starts_with(&saved.head.0) {
            warn(&format!("{lost} lines of {NAME} were read after the checkpoint, and cannot be read again"));
        }
    }
}

pub struct StdinReader {
    /// Also keeps its entry in `READERS` alive.
    waker: Arc<Waker>,
    keeps_rejects: bool,
}

opaque_debug!(StdinReader);

impl SplitReader for StdinReader {
    type Record = String;
    type Position = StdinPosition;

    fn poll(&mut self, out: &mut SourceOutput<String>) -> Result<ReadStatus, BoxError> {
        let Some(ProcessInput { pipe, records }) = &mut *lock(&INPUT) else { return Ok(ReadStatus::Ended) };
        let records = match records {
            Some(records) => records,
            None => match pipe.unread_lines(DEFAULT_MAX_RECORD_SIZE, &self.waker) {
                Ok(lines) => records.insert(live_lines(NAME, lines)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(ReadStatus::Pending),
                Err(error) => return Err(cannot_read(NAME, error)),
            },
        };
        records.poll(out, self.keeps_rejects)
    }

    fn position(&self) -> StdinPosition {
        lock(&INPUT).as_ref().map_or(StdinPosition::Unknown, |input| StdinPosition::Read(input.mark()))
    }
}
