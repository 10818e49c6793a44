//! Matches a checkpoint's splits to today's files, for a source that neither watches nor follows.

use std::collections::{HashMap, HashSet};
use std::io;

use stream_operators::{BoxError, Split};

use super::arrivals::Arrival;
use super::errors::{cannot_read, mismatch};
use super::found::Found;
use super::listing::identity;
use crate::storage::side_by_side;

/// Calls `check` for each saved split whose file is still there, and adds the splits that `cut` makes of each new file.
pub(crate) fn match_files<P: Arrival>(
    mut saved: Vec<Split<P>>,
    mut files: Vec<Found>,
    mut check: impl FnMut(&mut Split<P>, &Found) -> Result<(), BoxError>,
    cut: impl Fn(&Found) -> io::Result<Vec<Split<P>>> + Sync,
) -> Result<Vec<Split<P>>, BoxError> {
    if !saved.is_empty() {
        let listed: HashMap<_, _> = files.iter().map(|file| (identity(file.path()), file)).collect();
        let mut known = HashSet::new();
        for split in &mut saved {
            let file = identity(split.position.file().0);
            if let Some(found) = listed.get(&file) {
                check(split, found)?;
            } else if !split.ended {
                let reason = "the checkpoint had not finished it, and it is gone or no longer among the source's paths";
                return Err(mismatch(split.position.file().0.display(), reason));
            }
            known.insert(file);
        }
        files.retain(|file| !known.contains(&identity(file.path())));
    }
    let cut = |file: Found| cut(&file).map_err(|error| cannot_read(file.path().display(), error));
    saved.extend(side_by_side(files, cut)?.into_iter().flatten());
    Ok(saved)
}
