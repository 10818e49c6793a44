//! Watches for files that are whole when they come, and never grow: objects in S3, and Parquet files.
//!
//! A file is known by its path and its content. One with new content is a new file, and one that turns up under
//! another path just as it goes from its own has been renamed.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stream_operators::log::{tell, warn};
use stream_operators::source::{Changes, Tracker};
use stream_operators::{BoxError, Millis, Split};

use super::found::{Found, find};
use super::listing::{MayLack, absent_folder};
use crate::storage::{Stamp, Stored, is_url, side_by_side};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Fate {
    #[default]
    Present,
    /// It was not there when its turn came, but may have been renamed.
    Missed,
    Gone,
}

impl Fate {
    pub fn is_present(&self) -> bool {
        *self == Self::Present
    }
}

/// A position in such a file.
pub(crate) trait Arrival: Clone + Send + 'static {
    fn file(&self) -> (&Path, Option<Stamp>);

    /// What can change of the file: its path and its fate.
    fn news(&mut self) -> (&mut OsString, &mut Fate);

    /// Returns whether it can now be read after all.
    fn take_news(&mut self, mut news: Self) -> bool {
        let ((path, fate), (new_path, new_fate)) = (self.news(), news.news());
        let is_back = *fate == Fate::Missed && *new_fate == Fate::Present;
        (*path, *fate) = (std::mem::take(new_path), *new_fate);
        is_back
    }

    /// For a reader that could not open the file, and had read none of it: whether it has gone or been replaced.
    fn note_if_missed(&mut self) -> bool {
        let (path, stamp) = self.file();
        let is_missed = match Stored::open(path).and_then(|mut file| Stamp::of(&mut file)) {
            Ok(now) => stamp.is_some_and(|then| then.content() != now.content()),
            Err(error) => error.kind() == ErrorKind::NotFound,
        };
        if is_missed {
            warn(&format!("`{}` was removed, renamed or replaced before its turn to be read", path.display()));
            let (_, fate) = self.news();
            *fate = if fate.is_present() { Fate::Missed } else { *fate };
        }
        is_missed
    }
}

/// Gives a file's splits, or `None` if it is not whole yet.
type Cut<P> = Box<dyn Fn(&Found) -> Result<Option<Vec<Split<P>>>, BoxError> + Send + Sync>;

pub(crate) struct Arrivals<P> {
    paths: Vec<PathBuf>,
    interval: Millis,
    known: HashMap<PathBuf, Known<P>>,
    names: HashSet<String>,
    cut: Cut<P>,
}

struct Known<P> {
    stamp: Stamp,
    splits: Vec<Split<P>>,
}

impl<P: Arrival> Arrivals<P> {
    pub fn new(
        paths: &[PathBuf],
        interval: Millis,
        splits: &[Split<P>],
        cut: impl Fn(&Found) -> Result<Option<Vec<Split<P>>>, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let names = splits.iter().map(|split| split.name.clone()).collect();
        let mut arrivals = Self { paths: paths.to_vec(), interval, known: HashMap::new(), names, cut: Box::new(cut) };
        for mut split in splits.iter().cloned() {
            if *split.position.news().1 != Fate::Gone {
                arrivals.remember(split);
            }
        }
        arrivals
    }

    /// The splits of a job that starts from nothing.
    pub fn first(mut self, are_passed_over: bool) -> Result<Vec<Split<P>>, BoxError> {
        let mut splits = self.survey(find(&self.paths, MayLack::Matches, true)?)?;
        // S3 has no empty folders, so a slip in the name is no error.
        if let Some(url) = self.paths.iter().find(|path| is_url(path) && splits.is_empty()) {
            tell(&format!("there is nothing in `{}` yet; the job waits for objects there", url.display()));
        }
        splits.iter_mut().for_each(|split| split.ended |= are_passed_over);
        Ok(splits)
    }

    pub fn resume(mut self, mut saved: Vec<Split<P>>) -> Result<Vec<Split<P>>, BoxError> {
        let places: HashMap<_, _> = saved.iter().enumerate().map(|(at, split)| (split.name.clone(), at)).collect();
        for split in self.survey(find(&self.paths, MayLack::Matches, true)?)? {
            match places.get(&split.name).map(|&at| &mut saved[at]) {
                Some(known) => known.ended &= !known.position.take_news(split.position),
                None => saved.push(split),
            }
        }
        saved.retain_mut(|split| !split.ended || *split.position.news().1 != Fate::Gone);
        Ok(saved)
    }

    fn remember(&mut self, split: Split<P>) {
        if let (path, Some(stamp)) = split.position.file() {
            self.known.entry(path.to_owned()).or_insert(Known { stamp, splits: Vec::new() }).splits.push(split);
        }
    }

    /// New splits, and news of the others.
    fn survey(&mut self, mut files: Vec<Found>) -> Result<Vec<Split<P>>, BoxError> {
        let mut staying = HashSet::new();
        files.retain(|file| {
            let is_known = self.known.get(file.path()).is_some_and(|known| file.may_have(known.stamp));
            !(is_known && staying.insert(file.path().to_owned()))
        });
        // A disk that is away for a while must not make all its files new.
        let is_away = |path: &Path| !is_url(path) && absent_folder(&self.paths, path).is_some();
        let mut left = HashMap::<_, Vec<_>>::new();
        for (path, known) in self.known.extract_if(|path, _| !staying.contains(path) && !is_away(path)) {
            left.entry(rows_of(&path, known.stamp)).or_default().push((path, known.splits));
        }
        let cut = &self.cut;
        let cut = |file: Found| match cut(&file) {
            Err(_) if !is_url(file.path()) && !file.path().exists() => Ok(None),
            splits => splits,
        };
        let mut changes = Vec::new();
        for splits in side_by_side(files, cut)?.into_iter().flatten() {
            let Some((path, Some(stamp))) = splits.first().map(|split| split.position.file()) else { continue };
            let (path, earlier) = (path.to_owned(), left.entry(rows_of(path, stamp)).or_default());
            // One that was only touched comes first.
            earlier.sort_by_key(|(old_path, _)| *old_path == path);
            let splits = match earlier.pop() {
                Some((_, earlier)) => with_news(earlier, Some(&path), Fate::Present),
                None => splits.into_iter().map(|split| self.with_own_name(split, stamp)).collect(),
            };
            changes.extend_from_slice(&splits);
            self.known.insert(path, Known { stamp, splits });
        }
        for (_, splits) in left.into_values().flatten() {
            splits.iter().for_each(|split| _ = self.names.remove(&split.name));
            changes.extend(with_news(splits, None, Fate::Gone));
        }
        Ok(changes)
    }

    fn with_own_name(&mut self, mut split: Split<P>, stamp: Stamp) -> Split<P> {
        split.name += &format!(" (version {:08x})", stamp.sample);
        while !self.names.insert(split.name.clone()) {
            split.name.push('+');
        }
        split
    }
}

/// What two files with the same records share. Folders such as `zone=north` are a part of those.
fn rows_of(path: &Path, stamp: Stamp) -> (PathBuf, (u64, u32)) {
    (path.iter().rev().skip(1).filter(|step| step.as_encoded_bytes().contains(&b'=')).collect(), stamp.content())
}

fn with_news<P: Arrival>(mut splits: Vec<Split<P>>, new_path: Option<&Path>, new_fate: Fate) -> Vec<Split<P>> {
    for (path, fate) in splits.iter_mut().map(|split| split.position.news()) {
        new_path.inspect(|new_path| *path = new_path.into());
        *fate = new_fate;
    }
    splits
}

impl<P: Arrival> Tracker<Split<P>> for Arrivals<P> {
    fn look(&mut self, _: i64) -> Result<Changes<Split<P>>, BoxError> {
        let splits = match find(&self.paths, MayLack::Anything, false) {
            Ok(files) => self.survey(files)?,
            // Nothing is lost while a store is away.
            Err(error) if self.paths.iter().any(|path| is_url(path)) => {
                warn(&format!("{error}; the job will look again"));
                Vec::new()
            }
            Err(error) => return Err(error),
        };
        Ok(Changes { splits, next_look_in: self.interval })
    }
}
