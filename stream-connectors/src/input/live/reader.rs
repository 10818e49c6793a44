//! Reads the files that have had one name, oldest first.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::task::Waker;
use std::time::{Duration, Instant};

use stream_operators::log::warn;
use stream_operators::{BoxError, ReadStatus, SourceOutput, SplitReader};

use super::opened::{CHANGED, OpenFile};
use super::watching::Watching;
use crate::input::errors::{OtherText, Unreadable, cannot_read};
use crate::input::options::Options;
use crate::input::position::FilePosition;
use crate::input::records::{Parse, Records};
use crate::input::sighting::{Live, LiveFile, Sighting};
use crate::input::waiting::wake_later;
use crate::opaque_debug::opaque_debug;

/// How long to wait for news of a file that is not where it was said to be.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct LiveReader<F: Parse> {
    format: F,
    options: Options,
    watching: Watching,
    path: PathBuf,
    /// The progress and memory of a file are out of date while it has records.
    live: Live<F::Memory>,
    /// By their numbers, the files that are open, and those that have nothing until there is news of them.
    open: BTreeMap<u64, Opened<F>>,
    dry: BTreeSet<u64>,
    waiting_since: Option<Instant>,
    waker: Waker,
}

opaque_debug!(LiveReader<F: Parse>);

struct Opened<F> {
    file: OpenFile,
    /// What it was when it was opened or last updated. A file that has become a copy is first read to this end.
    seen: Sighting,
    /// With the start of the text, if that is plain.
    records: Option<(Records<F>, Option<u64>)>,
}

/// How far a poll of one file got.
enum Step {
    More,
    Dry,
    /// It has to be opened again.
    Again,
    /// It is not where it was said to be, or is shorter.
    Lacking,
}

impl<F: Parse> Opened<F> {
    fn new(seen: &Sighting) -> io::Result<Self> {
        Ok(Self { file: OpenFile::new(seen)?, seen: seen.clone(), records: None })
    }

    fn save_to(&self, file: &mut LiveFile<F::Memory>) {
        if let Some((records, _)) = &self.records {
            (file.progress, file.memory) = (records.lines.progress(), records.format.memory());
        }
    }

    fn poll(
        &mut self,
        file: &mut LiveFile<F::Memory>,
        (format, options): (&F, &Options),
        out: &mut SourceOutput<F::Record>,
    ) -> Result<ReadStatus, BoxError> {
        let (records, text_start) = match &mut self.records {
            Some(records) => records,
            None => match self.file.records(file, format, options) {
                Ok(records) => self.records.insert(records),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(ReadStatus::Pending),
                Err(error) => return Err(Unreadable { name: file.seen.path().display().to_string(), error }.into()),
            },
        };
        let status =
            crate::timestamp::reading_file(&options.times, || match records.poll(out, options.rejects.is_some())? {
                // A checkpoint that has the last line should know that it was the last, as the file may then be deleted.
                ReadStatus::More if records.lines.is_drained() => records.poll(out, options.rejects.is_some()),
                status => Ok(status),
            });
        let is_drained = matches!(status, Ok(ReadStatus::Pending | ReadStatus::Ended)) && records.lines.is_drained();
        let taken = file.start + records.lines.bytes_taken();
        file.read = file.read.max(match *text_start {
            Some(start) => start + taken,
            None if is_drained => self.seen.size(),
            None => 0,
        });
        // A format that would complain at the end, as of a header that has not come, must get there.
        file.awaits_end = status.is_ok() && records.format.finish().is_err();
        if !records.lines.is_skipping() {
            file.edition = self.seen.edition;
        }
        status
    }
}

impl<F: Parse> LiveReader<F> {
    pub(in crate::input) fn new(
        format: F,
        options: Options,
        watching: Watching,
        (path, live): (&Path, Live<F::Memory>),
        waker: Waker,
    ) -> Self {
        let (open, dry, waiting_since) = Default::default();
        let mut reader =
            Self { format, options, watching, path: path.to_owned(), live, open, dry, waiting_since, waker };
        reader.open_held_files();
        reader
    }

    /// One that cannot be opened now is tried again when it is its turn.
    fn open_held_files(&mut self) {
        for LiveFile { seen, .. } in self.live.files.iter().filter(|file| file.seen.is_held) {
            if !self.open.contains_key(&seen.number)
                && let Ok(opened) = Opened::new(seen)
            {
                self.open.insert(seen.number, opened);
            }
        }
    }

    fn close(&mut self, index: usize) {
        let file = &mut self.live.files[index];
        self.open.remove(&file.seen.number).into_iter().for_each(|opened| opened.save_to(file));
    }

    fn poll_file(&mut self, index: usize, out: &mut SourceOutput<F::Record>) -> Result<Step, BoxError> {
        let file = &mut self.live.files[index];
        let opened = match self.open.get_mut(&file.seen.number) {
            Some(opened) => opened,
            None if file.read >= file.seen.size() && file.owed() > 0 => return Ok(Step::Lacking),
            None => match Opened::new(&file.seen) {
                Ok(opened) => self.open.entry(file.seen.number).or_insert(opened),
                Err(error) if error.kind() == CHANGED => return Ok(Step::Lacking),
                Err(error) => return Err(cannot_read(file.seen.path().display(), error)),
            },
        };
        let is_outdated = (opened.seen.id, opened.seen.stored) != (file.seen.id, file.seen.stored);
        let had_records = opened.records.is_some();
        let error = match opened.poll(file, (&self.format, &self.options), out) {
            Ok(ReadStatus::More) => return Ok(Step::More),
            Ok(ReadStatus::Pending) if !is_outdated => return Ok(Step::Dry),
            Ok(_) => {
                let step = if is_outdated || file.owed() > 0 && file.read >= file.seen.size() {
                    Step::Again
                } else {
                    Step::Dry
                };
                self.close(index);
                return Ok(step);
            }
            Err(error) => error.downcast::<Unreadable>()?,
        };
        let is_complete = file.seen.is_complete;
        self.close(index);
        match error.error.kind() {
            CHANGED if had_records || is_outdated => Ok(Step::Again),
            CHANGED => Ok(Step::Lacking),
            // The rest of a compressed file may be on its way.
            io::ErrorKind::UnexpectedEof if is_outdated => Ok(Step::Again),
            io::ErrorKind::UnexpectedEof if !is_complete => Ok(Step::Dry),
            io::ErrorKind::UnexpectedEof if self.watching.goes_on() => {
                let file = &mut self.live.files[index];
                let (name, lines) = (&error.name, file.progress.lines);
                warn(&format!("`{name}` is cut short after {lines} lines; the rest is read if it comes"));
                (file.read, file.edition) = (file.seen.size(), file.seen.edition);
                Ok(Step::Dry)
            }
            _ if error.error.get_ref().is_some_and(|cause| cause.is::<OtherText>()) => {
                let file = &mut self.live.files[index];
                warn(&format!("`{}` no longer starts with what was read of it, so it is read anew", error.name));
                *file = LiveFile::unread(file.seen.clone());
                Ok(Step::Again)
            }
            _ => Err(error),
        }
    }

    /// What has not been read of a file cannot be had any more.
    fn lose(&mut self, index: usize) -> Result<(), BoxError> {
        let file = &mut self.live.files[index];
        let (path, lost, size) = (file.seen.path().display(), file.owed(), file.read + file.owed());
        let unit = if file.seen.content().is_some() { "bytes" } else { "compressed bytes" };
        let loss = match file.read {
            0 if file.progress.bytes > 0 => {
                format!("the end of its {size} {unit} is gone, after {} lines", file.progress.lines)
            }
            _ => format!("{lost} of its {size} {unit} are gone"),
        };
        let how = if file.seen.is_gone { "it was removed or truncated" } else { "only a shorter copy is left" };
        if lost > 0 && !self.watching.follows && file.read == 0 && file.progress.bytes == 0 {
            warn(&format!("`{path}` was removed or replaced before its turn, so its {size} {unit} are not read"));
        } else if lost > 0 && self.options.allows_gaps {
            warn(&format!("`{path}` was not read to its end: {how}, and {loss}"));
        } else if lost > 0 {
            let advice = "put the file back, or add `.allow_gaps()` to the source to go on without them";
            return Err(cannot_read(path, format!("{how} before it was read to its end, and {loss}; {advice}")));
        }
        (file.read, file.awaits_end, file.edition) = (size, false, file.seen.edition);
        Ok(())
    }

    fn wait_for_news(&mut self, index: usize) -> Result<ReadStatus, BoxError> {
        if self.waiting_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            let reason = "it is not the file that the job has found; put its folder back, and give all hosts of a cluster the same";
            return Err(cannot_read(self.live.files[index].seen.path().display(), reason));
        }
        // A network file system may show this host later what the lookout has seen.
        wake_later(&self.waker)?;
        Ok(ReadStatus::Pending)
    }

    fn tidy_up(&mut self, index: usize) {
        let file = &self.live.files[index];
        if !file.seen.is_held && (file.is_done() || self.dry.contains(&file.seen.number)) {
            self.close(index);
        }
    }
}

impl<F: Parse> SplitReader for LiveReader<F> {
    type Record = F::Record;
    type Position = FilePosition<F::Memory>;

    fn poll(&mut self, out: &mut SourceOutput<F::Record>) -> Result<ReadStatus, BoxError> {
        self.live.files.retain(|file| !file.is_gone() || self.open.contains_key(&file.seen.number));
        for index in 0..self.live.files.len() {
            let number = self.live.files[index].seen.number;
            while !self.live.files[index].is_done() && !self.dry.contains(&number) {
                let step = self.poll_file(index, out)?;
                let file = &self.live.files[index];
                match step {
                    Step::More => {
                        self.waiting_since = None;
                        return Ok(ReadStatus::More);
                    }
                    Step::Dry => _ = self.dry.insert(number),
                    Step::Again => {}
                    Step::Lacking if file.seen.is_gone || file.seen.size() <= file.read && file.owed() > 0 => {
                        self.lose(index)?
                    }
                    Step::Lacking => return self.wait_for_news(index),
                }
            }
            self.tidy_up(index);
        }
        self.waiting_since = None;
        self.live.files.retain(|file| !file.is_gone());
        self.dry.retain(|number| self.live.files.binary_search_by_key(number, |file| file.seen.number).is_ok());
        Ok(if self.live.is_done() { ReadStatus::Ended } else { ReadStatus::Pending })
    }

    fn amend(&mut self, news: Self::Position) {
        let Some(news) = news.live else { return };
        for LiveFile { seen, .. } in &news.files {
            self.dry.remove(&seen.number);
            let Ok(index) = self.live.files.binary_search_by_key(&seen.number, |file| file.seen.number) else {
                continue;
            };
            match self.open.get_mut(&seen.number) {
                Some(opened) if opened.seen.edition != seen.edition => self.close(index),
                // A decompressor that has met the end does not go on.
                Some(opened) if opened.seen.id == seen.id && (!seen.is_packed || opened.seen.stored == seen.stored) => {
                    opened.file.update(seen);
                    opened
                        .records
                        .iter_mut()
                        .for_each(|(records, _)| records.input.name = seen.path().display().to_string());
                    opened.seen = seen.clone();
                }
                _ => {}
            }
        }
        self.live.amend(news);
        self.open_held_files();
    }

    fn position(&self) -> Self::Position {
        let mut live = self.live.clone();
        for file in &mut live.files {
            self.open.get(&file.seen.number).into_iter().for_each(|opened| opened.save_to(file));
        }
        FilePosition::of_live(&self.path, live)
    }

    fn is_caught_up(&self) -> bool {
        self.waiting_since.is_none()
    }

    fn can_reopen(&self) -> bool {
        let is_cheap = |(records, start): &(Records<F>, Option<u64>)| records.lines.is_cheap_to_reopen(start.is_some());
        self.open.values().all(|opened| !opened.seen.is_held && opened.records.as_ref().is_none_or(is_cheap))
    }
}
