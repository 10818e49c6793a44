//! The splits of files that are left alone while the job runs.

use std::io::{self, Read, Seek};
use std::path::PathBuf;

use stream_operators::{BoxError, Split};

use super::decode::{MARK, plain_text_start};
use super::found::{Found, find};
use super::lines::Lines;
use super::listing::{MayLack, name_of};
use super::matching::match_files;
use super::options::Options;
use super::position::{FilePosition, FileSplit, text_from};
use super::quotes::{Marks, QuotedRows};
use super::ranges::{Range, Stripe};
use super::records::{Cuts, Fault, Parse, line_end_of};
use super::text_progress::TextProgress;
use crate::storage::{Stamp, Stored, is_url};
use crate::timestamp::reading_file;

/// To share an object, the job must first fetch its start.
const LEAST_SHARED_OBJECT: u64 = 4 << 20;

pub(super) struct Fixed<'a, F> {
    pub paths: &'a [PathBuf],
    pub format: &'a F,
    pub options: &'a Options,
    /// Whether several subtasks may share a file.
    pub may_cut: bool,
}

type Splits<F> = Vec<FileSplit<<F as Parse>::Memory>>;

/// What the start of a file tells the readers of its later blocks.
struct Head<M> {
    memory: M,
    rows: Option<QuotedRows>,
}

impl<F: Parse> Fixed<'_, F> {
    pub fn resume(&self, saved: Splits<F>, parallelism: usize) -> Result<Splits<F>, BoxError> {
        let (mut marked, mut marks) = (PathBuf::new(), Marks::default());
        let check = |split: &mut FileSplit<F::Memory>, found: &Found| {
            let path = split.position.path();
            // The stripes of a file stand together.
            if path != marked {
                (marked, marks) = (path.to_owned(), Marks::keeping_all());
            }
            let is_same_object = is_url(path) && split.position.stamp.is_some_and(|stamp| found.may_have(stamp));
            split.ended &= is_same_object || !split.position.verify(self.options.encoding, &marks)?;
            Ok(())
        };
        match_files(saved, find(self.paths, MayLack::Nothing, true)?, check, |file| self.cut(file, parallelism))
    }

    pub fn cut(&self, found: &Found, readers: usize) -> io::Result<Splits<F>> {
        let path = found.path();
        let name = name_of(path);
        match found {
            Found::Local(file) if !file.metadata.is_file() => {
                return Ok(vec![Split::new(name, FilePosition::whole(path, None))]);
            }
            Found::Object(object) if object.length < LEAST_SHARED_OBJECT || !self.may_cut => {
                return Ok(vec![Split::new(name, FilePosition::whole(path, Some(Stamp::of_object(object))))]);
            }
            _ => {}
        }
        let mut file = Stored::open(path)?;
        let stamp = Stamp::of(&mut file)?;
        let stripes = match plain_text_start(&mut file, self.options.encoding)? {
            Some(text_start) if self.may_cut => {
                Stripe::deal(&mut file, text_start, stamp.length.saturating_sub(text_start), readers)?
            }
            _ => Vec::new(),
        };
        let whole = || FilePosition::whole(path, Some(stamp));
        let head = stripes.first().map(|first| reading_file(&self.options.times, || self.head(file.clone(), first)));
        let Some(Head { memory, rows }) = head.transpose()?.flatten() else {
            return Ok(vec![Split::new(name, whole())]);
        };
        let (mut splits, marks) = (Vec::new(), Marks::default());
        for mut stripe in stripes {
            (stripe.rows, stripe.line_end) = (rows, line_end_of::<F>().unwrap_or(stripe.line_end));
            let name = format!("{name} (part {} of {})", stripe.index + 1, stripe.count);
            let memory = if stripe.index == 0 { F::Memory::default() } else { memory.clone() };
            let position = |Range { start, end }| FilePosition { start, end, stripe: Some(stripe), memory, ..whole() };
            splits.extend(stripe.range_after(None, &mut file, &marks)?.map(|range| Split::new(name, position(range))));
        }
        Ok(splits)
    }

    /// Parses until the format knows where to cut. `None` if the first block does not show that, or is not plain to read.
    fn head(&self, mut file: Stored, first: &Stripe) -> io::Result<Option<Head<F::Memory>>> {
        let mut format = self.format.clone();
        format.recall(F::Memory::default());
        file.rewind()?;
        let text = text_from(file, self.options.encoding, 0)?.text.take(first.block_length);
        let progress = TextProgress::default().ending_lines_at(line_end_of::<F>());
        let mut lines = Lines::new(Box::new(text), 0, progress, self.options.max_record_size);
        while !lines.input_ended() {
            if let Some(cuts) = format.cuts() {
                let rows = match cuts {
                    Cuts::AtLines => None,
                    Cuts::OutsideQuotes { delimiter } => Some(QuotedRows { from: lines.bytes_taken(), delimiter }),
                };
                return Ok(Some(Head { memory: format.memory(), rows }));
            }
            let Some(frame) = lines.next(|line| format.ends_record(line)) else {
                lines.fill()?;
                continue;
            };
            let text = std::str::from_utf8(frame.bytes).ok().filter(|it| frame.flaw.is_none() && !it.contains('\0'));
            let parsed = text.map(|text| format.parse(text.strip_prefix(MARK).unwrap_or(text), drop));
            // The reader of the first block reports what is wrong.
            if matches!(parsed, None | Some(Err(Fault::File(_)))) {
                break;
            }
        }
        Ok(None)
    }
}
