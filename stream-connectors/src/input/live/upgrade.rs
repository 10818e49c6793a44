//! Takes over files whose positions name only a path: those of format 1, and of a job that had no `follow` or `watch`.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use stream_operators::log::warn;
use stream_operators::{BoxError, Split, StateMismatch};

use super::key::folder_of;
use super::names::logs_of;
use super::opened::OpenFile;
use super::probe::probe;
use crate::input::errors::cannot_read;
use crate::input::file_id::nanoseconds;
use crate::input::listing::{entries_of, name_of};
use crate::input::options::Options;
use crate::input::position::{FilePosition, FileSplit, text_from};
use crate::input::quotes::Marks;
use crate::input::records::Parse;
use crate::input::sighting::{Live, LiveFile, Sighting};
use crate::storage::{Stored, checksum};

type Splits<F> = Vec<FileSplit<<F as Parse>::Memory>>;

/// Also gives the modification time of the file that each changed split was reading, by the split's name. Older files
/// beside that one were read before, or were never asked for.
pub(super) fn to_live<F: Parse>(
    saved: Splits<F>,
    format: &F,
    options: &Options,
) -> Result<(Splits<F>, HashMap<String, u64>), BoxError> {
    let numbers = saved.iter().filter_map(|split| split.position.live.as_ref()).flat_map(|live| &live.files);
    let mut number = numbers.map(|file| file.seen.number).max().unwrap_or(0);
    let (mut splits, mut files, mut stripes) = (Vec::new(), Vec::new(), BTreeMap::<PathBuf, Vec<_>>::new());
    for split in saved {
        let (position, path) = (&split.position, split.position.path());
        let is_pipe = position.pipe.is_some() || path.metadata().is_ok_and(|found| !found.is_file());
        if position.live.is_some() || position.stop.is_some() || is_pipe {
            splits.push(split);
        } else if position.stripe.is_some() {
            stripes.entry(path.to_owned()).or_default().push(split);
        } else {
            files.push((split.name.clone(), path.to_owned(), whole_file(split, options)?));
        }
    }
    for (path, mut stripes) in stripes {
        files.push((name_of(&path), path.clone(), rest_after(&path, &mut stripes, format, options)?));
        splits.extend(stripes);
    }
    let mut times = HashMap::new();
    for (name, path, mut file) in files {
        number += 1;
        file.iter_mut().for_each(|file| file.seen.number = number);
        times.insert(name.clone(), file.as_ref().map_or(u64::MAX, |file| file.seen.modified));
        let (since, files) = (nanoseconds(SystemTime::now()), Vec::from_iter(file));
        let live = Live { is_followed: false, since, forgotten_before: 0, namesakes_in: Default::default(), files };
        splits.push(Split::new(name, FilePosition::of_live(&path, live)));
    }
    Ok((splits, times))
}

fn look_at(path: &Path) -> Result<Sighting, BoxError> {
    File::open(path).and_then(|file| probe(&file, path)).map_err(|error| cannot_read(path.display(), error))
}

/// Whether the file has gone or another has its name. After any other error it may be the same, and must not be read twice.
fn is_replaced(path: &Path, error: &BoxError) -> bool {
    error.is::<StateMismatch>() || matches!(path.try_exists(), Ok(false))
}

fn whole_file<M: Default>(split: FileSplit<M>, options: &Options) -> Result<Option<LiveFile<M>>, BoxError> {
    let Split { position, ended, .. } = split;
    if position.progress.bytes == 0 {
        return Ok(None);
    }
    let (path, is_read) = match position.verify(options.encoding, &Marks::default()) {
        Ok(has_grown) => (position.path().to_owned(), ended && !has_grown),
        Err(error) => match rotated(&position, options) {
            Some(path) => (path, false),
            None if ended && is_replaced(position.path(), &error) => return Ok(None),
            None if ended => return Err(error),
            None if position.remaining(options.encoding).is_some_and(|left| left > 0) => return Err(error),
            None => {
                let (path, bytes) = (position.path().display(), position.progress.bytes);
                warn(&format!(
                    "`{path}` is gone or another file now, so anything that it had beyond {bytes} bytes is not read"
                ));
                return Ok(None);
            }
        },
    };
    let seen = look_at(&path)?;
    let read = if is_read { seen.size() } else { 0 };
    Ok(Some(LiveFile { progress: position.progress, memory: position.memory, read, ..LiveFile::unread(seen) }))
}

/// The latest older file of the log that starts with the text that was read.
fn rotated<M: Default>(position: &FilePosition<M>, options: &Options) -> Option<PathBuf> {
    let has_text = |path: &Path| {
        let text = text_from(Stored::open(path)?, options.encoding, 0)?.text;
        Ok::<_, io::Error>(checksum(text.take(position.progress.bytes), 0)? == position.progress.checksum)
    };
    let folder = folder_of(position.path());
    let beside = entries_of(folder).ok()?.into_iter().map(|(name, _)| folder.join(name));
    let older = beside.filter(|path| logs_of(path).iter().any(|log| log == position.path()));
    older
        .filter(|path| has_text(path).unwrap_or(false))
        .max_by_key(|path| path.metadata().and_then(|it| it.modified()).ok())
}

/// The stripes go on to the last line that the file has now, or in CSV to its last block. What comes after that is read whole.
fn rest_after<F: Parse>(
    path: &Path,
    stripes: &mut Splits<F>,
    format: &F,
    options: &Options,
) -> Result<Option<LiveFile<F::Memory>>, BoxError> {
    let marks = Marks::keeping_all();
    let have_grown: Result<Vec<_>, _> = stripes.iter().map(|it| it.position.verify(options.encoding, &marks)).collect();
    if have_grown.as_ref().is_err_and(|error| is_replaced(path, error)) && stripes.iter().all(|stripe| stripe.ended) {
        stripes.clear();
        return Ok(None);
    }
    let (have_grown, mut file) = (have_grown?, LiveFile::unread(look_at(path)?));
    let skipped = OpenFile::new(&file.seen).and_then(|open| open.skip_lines(&mut file, format, options));
    skipped.map_err(|error| cannot_read(path.display(), error))?;
    if let Some(later) = stripes.iter().find(|it| it.position.stripe.is_some_and(|stripe| stripe.index > 0)) {
        file.memory = later.position.memory.clone();
    }
    // The last line end may be inside quotes.
    if let Some(stripe) = stripes.iter().find_map(|it| it.position.stripe.filter(|stripe| stripe.rows.is_some())) {
        let cut = Stored::open(path).and_then(|mut text| stripe.last_cut(&mut text, &marks));
        (file.start, file.read) = (cut.map_err(|error| cannot_read(path.display(), error))?, 0);
    }
    // One of them may have read a last line that has no end.
    let reached = stripes.iter().map(|stripe| stripe.position.start + stripe.position.progress.bytes);
    file.start = reached.fold(file.start, u64::max);
    for (stripe, has_grown) in stripes.iter_mut().zip(have_grown) {
        stripe.ended &= !has_grown;
        stripe.position.stop = Some(file.start);
    }
    Ok(Some(file))
}
