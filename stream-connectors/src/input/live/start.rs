//! The splits with which a job that watches or follows files starts.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::PathBuf;

use stream_operators::{BoxError, Split};

use super::handover::Handover;
use super::lookout::Lookout;
use super::opened::OpenFile;
use super::upgrade;
use super::watching::Watching;
use crate::input::errors::cannot_read;
use crate::input::listing::{Listed, MayLack, list, name_of};
use crate::input::options::Options;
use crate::input::position::{FilePosition, FileSplit};
use crate::input::records::Parse;
use crate::input::sighting::LiveFile;

pub struct Start<'a, F> {
    pub paths: &'a [PathBuf],
    pub watching: Watching,
    pub format: &'a F,
    pub options: &'a Options,
    pub handover: &'a Handover,
}

type Splits<F> = Vec<FileSplit<<F as Parse>::Memory>>;

impl<F: Parse> Start<'_, F> {
    pub fn afresh(&self) -> Result<Splits<F>, BoxError> {
        let may_lack = if self.watching.interval.is_some() { MayLack::Matches } else { MayLack::Nothing };
        let (mut splits, files) = self.list(may_lack)?;
        splits.extend(Lookout::new(self.paths, self.watching, &splits).first_look(files, self.handover)?);
        let files = splits.iter_mut().filter_map(|split| split.position.live.as_mut()).flat_map(|live| &mut live.files);
        for file in files.filter(|file| self.watching.starts_at_end && !file.is_done()) {
            self.go_to_end(file).map_err(|error| cannot_read(file.seen.path().display(), error))?;
        }
        Ok(splits)
    }

    pub fn resume(&self, saved: Splits<F>) -> Result<Splits<F>, BoxError> {
        // A log may be between two files, and a watched file may come again. Any other missing path is a mistake.
        let logs: HashSet<_> = saved.iter().map(|split| split.position.path()).collect();
        let may_come =
            |path: &PathBuf| logs.contains(&**path) || (self.watching.interval.is_some() && path.extension().is_some());
        let absent: Vec<_> = self.paths.iter().filter(|path| !may_come(path) && !path.exists()).cloned().collect();
        list(&absent, MayLack::Matches)?;
        let (mut pipes, files) = self.list(MayLack::Anything)?;
        pipes.retain(|pipe| !logs.contains(pipe.position.path()));

        let (mut splits, passed_over) = upgrade::to_live(saved, self.format, self.options)?;
        splits.extend(pipes);
        let mut lookout = Lookout::resuming(self.paths, Watching { starts_at_end: false, ..self.watching }, &splits);
        for log in lookout.logs.values_mut() {
            log.passes_over_before = passed_over.get(&log.split).copied().unwrap_or(0);
        }
        let mut news: HashMap<_, _> = HashMap::new();
        let found = lookout.first_look(files, self.handover)?;
        let names: HashSet<_> = splits.iter().map(|split| split.name.clone()).collect();
        for split in found {
            if names.contains(&split.name) { _ = news.insert(split.name, split.position) } else { splits.push(split) }
        }
        splits.retain_mut(|split| {
            let Some(live) = &mut split.position.live else { return true };
            if let Some(FilePosition { path, live: Some(news), .. }) = news.remove(&split.name) {
                live.amend(news);
                split.position.path = path;
            }
            split.ended = live.is_done();
            !live.is_gone()
        });
        Ok(splits)
    }

    /// The splits of the pipes, and the files.
    fn list(&self, may_lack: MayLack) -> Result<(Splits<F>, Vec<Listed>), BoxError> {
        let listing = list(self.paths, may_lack)?;
        listing.tell_remarks();
        let pipes = listing.files.iter().filter(|file| !file.metadata.is_file());
        let pipes = pipes.map(|pipe| Split::new(name_of(&pipe.path), FilePosition::whole(&pipe.path, None))).collect();
        Ok((pipes, listing.files))
    }

    fn go_to_end(&self, file: &mut LiveFile<F::Memory>) -> io::Result<()> {
        if file.seen.is_packed {
            file.seen.is_passed_over = true;
            return Ok(());
        }
        OpenFile::new(&file.seen)?.skip_lines(file, self.format, self.options)
    }
}
