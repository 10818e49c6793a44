//! One subtask's writer of parts. It has one part open for each partition, and holds no file open.

use std::collections::HashMap;
use std::mem::take;
use std::time::Instant;

use stream_operators::{BoxError, Millis, Promise, Subtask};

use super::progress::{Part, Progress, part_name};
use super::recovery::Folder;
use crate::lock;
use crate::output::ledger::{InUse, Ledger};
use crate::output::outlet::{Outlet, Partition};
use crate::output::promised::absolute;
use crate::output::store::{Draft, Store};
use crate::output::{BUFFER, cannot_write};
use crate::storage::side_by_side;

/// The most bytes that all open parts gather together.
const MOST_GATHERED: usize = 16 << 20;
const MOST_OPEN: usize = 200_000;

impl Folder {
    pub fn open(self, subtask: Subtask) -> Result<PartWriter, BoxError> {
        let (in_use, ledger) = (InUse::show(&self.to.folder), self.ledger()?);
        if ledger.attempt == 0 {
            let problem = "it is not the folder that the job has set up; all hosts of a cluster must share it";
            return Err(cannot_write(&self.to.folder, problem));
        }
        let mut progress = Progress::default();
        (progress.folder, progress.extension) = (absolute(&self.to.folder)?.into(), self.to.finish.extension());
        (progress.owner, progress.subtask) = (ledger.owner, subtask.index() as u64);
        progress.attempt = lock(&self.to.begun).unwrap_or(ledger.attempt);
        let (open, closed) = Default::default();
        let writer = PartWriter {
            folder: self,
            progress,
            open,
            closed,
            gathered: 0,
            latest: None,
            has_replaced: false,
            _in_use: in_use,
        };
        writer.own_ledger().map(|_| writer)
    }
}

pub(in crate::output) struct PartWriter {
    folder: Folder,
    progress: Progress,
    /// By the path of the partition.
    open: HashMap<String, OpenPart>,
    /// Since the last promise.
    closed: Vec<OpenPart>,
    /// The memory that the open parts take for what is not in their drafts yet.
    gathered: usize,
    /// The start of the latest period that had a record.
    latest: Option<i64>,
    has_replaced: bool,
    _in_use: Option<InUse>,
}

struct OpenPart {
    /// Its length includes `unwritten`.
    part: Part,
    draft: Box<dyn Draft>,
    unwritten: Vec<u8>,
    since: Instant,
    period: Option<i64>,
    /// Its length in the last promise.
    promised: u64,
}

impl OpenPart {
    fn write_out(&mut self) -> Result<(), BoxError> {
        if self.unwritten.is_empty() { Ok(()) } else { self.draft.append(&take(&mut self.unwritten)) }
    }

    fn is_older_than(&self, age: Option<Millis>) -> bool {
        age.is_some_and(|age| self.since.elapsed() >= age.into())
    }
}

impl PartWriter {
    fn store(&self) -> &dyn Store {
        &*self.folder.store
    }

    fn own_ledger(&self) -> Result<Ledger, BoxError> {
        let ledger = self.folder.ledger()?;
        if (ledger.owner, ledger.attempt) == (self.progress.owner, self.progress.attempt) {
            return Ok(ledger);
        }
        let problem = "it was emptied, or taken over by another job, while this one was writing";
        Err(cannot_write(&self.folder.to.folder, format!("{problem}; give each job a folder of its own")))
    }

    fn start_part(&mut self, partition: &Partition, header: &[u8]) -> Result<(), BoxError> {
        if self.open.is_empty() {
            self.own_ledger()?;
        } else if self.open.len() == MOST_OPEN {
            let problem = format!("a subtask has records for over {MOST_OPEN} partitions at once");
            let advice = "partition by a field with fewer values, or by a longer time";
            return Err(cannot_write(&self.folder.to.folder, format!("{problem}; {advice}")));
        }
        let Progress { attempt, subtask, count, ref extension, .. } = self.progress;
        let name = partition.path.clone() + &part_name(attempt, subtask, count + self.open.len() as u64, extension);
        let (part, unwritten) = (Part { name, length: header.len() as u64 }, header.to_vec());
        let draft = self.store().begin_draft(&self.folder.draft_of(&part))?;
        (self.gathered, self.latest) = (self.gathered + unwritten.capacity(), self.latest.max(partition.start));
        let part = OpenPart { part, draft, unwritten, since: Instant::now(), period: partition.start, promised: 0 };
        self.open.insert(partition.path.clone(), part);
        Ok(())
    }

    fn close(&mut self, partition: &str) -> Result<(), BoxError> {
        let Some(mut part) = self.open.remove(partition) else { return Ok(()) };
        self.gathered -= part.unwritten.capacity();
        part.write_out()?;
        self.progress.count += 1;
        self.closed.push(part);
        Ok(())
    }

    /// Frees half of the memory, where that takes the fewest appends.
    fn write_out_largest(&mut self) -> Result<(), BoxError> {
        let mut parts: Vec<_> = self.open.values_mut().collect();
        parts.sort_unstable_by_key(|part| std::cmp::Reverse(part.unwritten.capacity()));
        parts.retain(|part| {
            let must_go = self.gathered > MOST_GATHERED / 2;
            self.gathered -= if must_go { part.unwritten.capacity() } else { 0 };
            must_go
        });
        side_by_side(parts, OpenPart::write_out).map(drop)
    }
}

impl Outlet for PartWriter {
    fn wanted(&self) -> usize {
        let written = self.open.get("").map_or(0, |open| open.part.length);
        // The first record goes out alone, since only then is the header's length known.
        if written == 0 { 1 } else { self.folder.to.size.saturating_sub(written).min(BUFFER as u64) as usize }
    }

    fn write(&mut self, partition: &Partition, header: &[u8], lines: &[u8]) -> Result<(), BoxError> {
        let (size, age, path) = (self.folder.to.size, self.folder.to.age, &partition.path);
        if self.open.get(path).is_none_or(|open| open.is_older_than(age)) {
            self.close(path)?;
            self.start_part(partition, header)?;
        }
        // Without partitions the lines have been gathered already.
        let piece_size = Some(self.store().piece_size()).filter(|size| *size > BUFFER || !path.is_empty());
        let Some(open) = self.open.get_mut(path) else { return Ok(()) };
        self.gathered -= open.unwritten.capacity();
        open.unwritten.extend_from_slice(lines);
        open.part.length += lines.len() as u64;
        if open.unwritten.len() >= piece_size.unwrap_or(0) {
            open.write_out()?;
        }
        self.gathered += open.unwritten.capacity();
        if open.part.length >= size {
            self.close(path)?;
        }
        if self.gathered > MOST_GATHERED { self.write_out_largest() } else { Ok(()) }
    }

    fn input_ended(&mut self) {
        self.progress.input_ended = true;
    }

    fn prepare(&mut self, _: &[u8]) -> Result<Option<Promise>, BoxError> {
        self.own_ledger()?;
        let (to, latest) = (&self.folder.to, self.latest);
        let closes_all = !to.keeps_open || self.progress.input_ended;
        let is_over = |open: &OpenPart| open.period < latest && open.promised == open.part.length;
        let due = self.open.extract_if(|_, open| closes_all || open.is_older_than(to.age) || is_over(open));
        let closed_before = self.closed.len();
        self.closed.extend(due.map(|(_, part)| part));
        self.progress.count += (self.closed.len() - closed_before) as u64;

        // A restore would take a part that is gone for one that its reader has had.
        let (changed, resting): (Vec<_>, Vec<_>) =
            self.closed.iter_mut().chain(self.open.values_mut()).partition(|open| open.promised < open.part.length);
        resting.iter().try_for_each(|open| open.draft.check_in_place())?;
        let has_new_part = changed.iter().any(|open| open.promised == 0);
        side_by_side(changed, |open| {
            open.promised = open.part.length;
            open.write_out().and_then(|()| open.draft.sync())
        })?;
        self.gathered = 0;
        if has_new_part {
            self.store().sync_folder(&self.folder.to.folder)?;
        }
        self.progress.closed = self.closed.drain(..).map(|closed| closed.part).collect();
        self.progress.open = self.open.values().map(|open| open.part.clone()).collect();
        Promise::new(&self.progress).map(Some)
    }

    fn commit(&mut self, promise: &Promise) -> Result<(), BoxError> {
        let (progress, ledger) = (promise.read::<Progress>()?, self.own_ledger()?);
        if progress.has_output() && !std::mem::replace(&mut self.has_replaced, true) {
            self.folder.remove_replaced(&ledger)?;
        }
        for part in self.folder.publish(progress.closed.iter().collect())? {
            if !self.store().exists(&self.folder.to.folder.join(&part.name))? {
                let problem = "it was deleted or moved before it was published; leave hidden parts alone";
                return Err(cannot_write(&self.folder.draft_of(part), problem));
            }
        }
        Ok(())
    }
}
