//! The splits of files that are left alone while the job runs.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use encoding_rs::Encoding;
use stream_operators::{BoxError, Split};

use super::decode::plain_text_start;
use super::errors::{cannot_read, mismatch};
use super::listing::{Listed, MayLack, identity, list, name_of};
use super::position::{FilePosition, FileSplit, Stamp};
use super::ranges::{Range, Stripe};

pub(super) struct Fixed<'a> {
    pub paths: &'a [PathBuf],
    pub encoding: Option<&'static Encoding>,
    /// Whether several subtasks may share a file.
    pub may_cut: bool,
}

impl Fixed<'_> {
    pub fn splits<M: Default>(&self, parallelism: usize) -> Result<Vec<FileSplit<M>>, BoxError> {
        self.resume(Vec::new(), parallelism)
    }

    pub fn resume<M: Default>(
        &self,
        mut saved: Vec<FileSplit<M>>,
        parallelism: usize,
    ) -> Result<Vec<FileSplit<M>>, BoxError> {
        let listing = list(self.paths, MayLack::Nothing)?;
        listing.tell_remarks();
        let mut known = HashSet::new();
        let listed: HashSet<_> =
            listing.files.iter().filter(|_| !saved.is_empty()).map(|it| identity(&it.path)).collect();
        for split in &mut saved {
            let path = split.position.path();
            let file = identity(path);
            if listed.contains(&file) {
                split.ended &= !split.position.verify(self.encoding)?;
            } else if !split.ended {
                let reason = "the checkpoint had not finished it, and it is gone or no longer among the source's paths";
                return Err(mismatch(path.display(), reason));
            }
            known.insert(file);
        }
        for file in listing.files.iter().filter(|file| known.is_empty() || !known.contains(&identity(&file.path))) {
            saved.extend(self.cut(file, parallelism).map_err(|error| cannot_read(file.path.display(), error))?);
        }
        Ok(saved)
    }

    fn cut<M: Default>(&self, Listed { path, metadata, .. }: &Listed, readers: usize) -> io::Result<Vec<FileSplit<M>>> {
        let name = name_of(path);
        if !metadata.is_file() {
            return Ok(vec![Split::new(name, FilePosition::whole(path, None))]);
        }
        let mut file = File::open(path)?;
        let stamp = Stamp::of(&mut file)?;
        let stripes = match plain_text_start(&mut file, self.encoding)? {
            Some(text_start) if self.may_cut => {
                Stripe::deal(&mut file, text_start, stamp.length().saturating_sub(text_start), readers)?
            }
            _ => Vec::new(),
        };
        let whole = || FilePosition::whole(path, Some(stamp));
        if stripes.is_empty() {
            return Ok(vec![Split::new(name, whole())]);
        }
        let mut splits = Vec::new();
        for stripe in stripes {
            let name = format!("{name} (part {} of {})", stripe.index + 1, stripe.count);
            let split =
                |Range { start, end }| Split::new(name, FilePosition { start, end, stripe: Some(stripe), ..whole() });
            splits.extend(stripe.range_after(None, &mut file)?.map(split));
        }
        Ok(splits)
    }
}
