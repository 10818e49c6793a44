//! A place in a file, and the proof that the file is still the same.

use std::ffi::OsString;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use stream_operators::{BoxError, Split};

use super::arrivals::{Arrival, Fate};
use super::bytes::Bytes;
use super::decode::{decode, plain_text_start};
use super::errors::{cannot_read, mismatch};
use super::lines::count_lines;
use super::pipe::PipeMark;
use super::quotes::Marks;
use super::ranges::{Range, Stripe};
use super::records::LinesBefore;
use super::sighting::Live;
use super::text_progress::{LineEnd, TextProgress};
use crate::storage::{Stamp, Stored, checksum, is_url};

/// The [`Range`] of a file's text that is being read, and how far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FilePosition<M> {
    // serde refuses a `PathBuf` that is not UTF-8.
    pub(super) path: OsString,
    pub(super) start: u64,
    pub(super) end: Option<u64>,
    /// Its checksum also covers the stripe's earlier ranges.
    pub(super) progress: TextProgress,
    /// `None` if the file is read whole.
    #[serde(default)]
    pub(super) stripe: Option<Stripe>,
    /// `None` for a pipe.
    pub(super) stamp: Option<Stamp>,
    pub(super) memory: M,
    /// The offset at which a stripe hands its file over to a watch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stop: Option<u64>,
    /// What has been read, if it is a pipe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) pipe: Option<PipeMark>,
    /// If the path is watched or followed, the files that have been there. The other fields are then unused.
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    pub(super) live: Option<Live<M>>,
    /// What has become of an object that is watched.
    #[serde(default, skip_serializing_if = "Fate::is_present")]
    pub(super) fate: Fate,
}

impl<M: Clone + Send + 'static> Arrival for FilePosition<M> {
    fn file(&self) -> (&Path, Option<Stamp>) {
        (self.path.as_ref(), self.stamp)
    }

    fn news(&mut self) -> (&mut OsString, &mut Fate) {
        (&mut self.path, &mut self.fate)
    }
}

pub(super) type FileSplit<M> = Split<FilePosition<M>>;

impl<M: Default> FilePosition<M> {
    pub(super) fn whole(path: &Path, stamp: Option<Stamp>) -> Self {
        let (Range { start, end }, progress) = (Range::WHOLE, TextProgress::default());
        let memory = M::default();
        Self {
            path: path.into(),
            start,
            end,
            progress,
            stripe: None,
            stamp,
            memory,
            stop: None,
            pipe: None,
            live: None,
            fate: Fate::Present,
        }
    }

    pub(super) fn of_live(path: &Path, live: Live<M>) -> Self {
        Self { live: Some(live), ..Self::whole(path, None) }
    }

    pub(super) fn range(&self) -> Range {
        Range { start: self.start, end: self.end }
    }

    pub(super) fn path(&self) -> &Path {
        self.path.as_ref()
    }

    /// About how many bytes are left. The length of a packed or recoded file does not say how much text it has.
    pub(super) fn remaining(&self, encoding: Option<&'static Encoding>) -> Option<u64> {
        /// A smaller file is read in a moment, so its length will do whatever it holds.
        const LARGE: u64 = 4 << 20;
        let length = self.stamp?.length;
        if length >= LARGE && self.stripe.is_none() {
            // It is not worth a request to find out.
            let path = Some(self.path()).filter(|path| !is_url(path))?;
            plain_text_start(&mut Stored::open(path).ok()?, encoding).ok()??;
        }
        Some(length.saturating_sub(self.start + self.progress.bytes) / self.stripe.map_or(1, |stripe| stripe.count))
    }

    /// Fails if the file has changed other than by growing. Returns whether this range may have more to read.
    pub(super) fn verify(&self, encoding: Option<&'static Encoding>, marks: &Marks) -> Result<bool, BoxError> {
        let path = self.path().display();
        match self.compare(encoding, marks).map_err(|error| cannot_read(&path, error))? {
            Since::Same => Ok(false),
            Since::Grown => Ok(true),
            Since::Changed(how) => {
                let advice = "put the old file back, or start over with a new checkpoint folder";
                Err(mismatch(path, format!("it has changed since the checkpoint: {how}; {advice}")))
            }
        }
    }

    /// Fails if `file` is not the one that was listed, as on a host of a cluster that has another at this path.
    pub(super) fn verify_listed(&self, file: &Stored, encoding: Option<&'static Encoding>) -> io::Result<()> {
        if self.stamp.map_or(Ok(true), |then| then.may_be_of(file))? {
            return Ok(());
        }
        let Since::Changed(how) = self.compare(encoding, &Marks::default())? else { return Ok(()) };
        let advice = "leave it alone while the job runs, and give all hosts of a cluster the same file";
        Err(io::Error::other(format!("it is not the file that the job found when it started: {how}; {advice}")))
    }

    fn compare(&self, encoding: Option<&'static Encoding>, marks: &Marks) -> io::Result<Since> {
        if self.pipe.as_ref().is_some_and(|pipe| pipe.progress.bytes > 0) && self.path().is_file() {
            return Ok(Since::Changed("it was a pipe, and is a file now".to_owned()));
        }
        let Some(then) = self.stamp else { return Ok(Since::Same) };
        let mut file = Stored::open(self.path())?;
        if let Some(how) = then.change_in(&mut file)? {
            return Ok(Since::Changed(how));
        }
        // Only now, since archives and build tools give different files the same time.
        if then.may_be_of(&file)? {
            return Ok(Since::Same);
        }
        let earlier = self.checksum_of_earlier_ranges(&mut file, marks)?;
        let mut text = text_from(file, encoding, self.start)?.skipped()?;
        if checksum(text.by_ref().take(self.progress.bytes), earlier)? != self.progress.checksum {
            return Ok(Since::Changed("the part that was already read is different".to_owned()));
        }
        Ok(if self.end.or(self.stop).is_none() && text.read(&mut [0])? > 0 { Since::Grown } else { Since::Same })
    }

    fn checksum_of_earlier_ranges(&self, file: &mut Stored, marks: &Marks) -> io::Result<u32> {
        let (mut sum, mut previous) = (0, None);
        while let Some(stripe) = self.stripe
            && let Some(range @ Range { start, end: Some(end) }) = stripe.range_after(previous, file, marks)?
            && start < self.start
        {
            stripe.seek(file, start)?;
            (sum, previous) = (checksum(Read::by_ref(file).take(end - start), sum)?, Some(range));
        }
        file.rewind()?;
        Ok(sum)
    }
}

/// What has become of a range since the checkpoint.
enum Since {
    Same,
    Grown,
    Changed(String),
}

/// A file's text, from an offset once `to_skip` bytes have been dropped.
pub(super) struct TextFrom {
    pub text: Bytes,
    pub to_skip: u64,
}

impl TextFrom {
    pub fn skipped(mut self) -> io::Result<Bytes> {
        io::copy(&mut self.text.by_ref().take(self.to_skip), &mut io::sink())?;
        Ok(self.text)
    }
}

/// Seeks where the file allows it.
pub(super) fn text_from(mut file: Stored, encoding: Option<&'static Encoding>, offset: u64) -> io::Result<TextFrom> {
    let Some(start) = plain_text_start(&mut file, encoding)? else {
        return Ok(TextFrom { text: decode(Box::new(file), encoding)?, to_skip: offset });
    };
    file.seek(SeekFrom::Start(start + offset))?;
    Ok(TextFrom { text: Box::new(file), to_skip: 0 })
}

/// Counts lines as far as it is asked, in the text that `text_from` opens at an offset.
pub(super) fn line_counter(
    line_end: Option<LineEnd>,
    text_from: impl Fn(u64) -> io::Result<TextFrom> + Send + 'static,
) -> LinesBefore {
    let (mut counted_to, mut counted) = (0, 0);
    Box::new(move |start| {
        if start > counted_to {
            counted += count_lines(Box::new(text_from(counted_to)?.skipped()?.take(start - counted_to)), line_end)?;
            counted_to = start;
        }
        Ok(counted)
    })
}
