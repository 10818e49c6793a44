//! Decides when to look at which files, and sends the news.
//!
//! A *sweep* asks each known file whether it has changed, and costs one `stat` each. A [`Survey`] reads the folders. It
//! comes at the watch's interval, and whenever a sweep finds something other than growth.

use std::collections::HashSet;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::time::SystemTime;

use stream_operators::source::{Changes, Tracker};
use stream_operators::{BoxError, Millis};

use super::adopt::{Intake, Newcomers};
use super::below::Below;
use super::folders::note_namesakes;
use super::handover::Handover;
use super::key::{Key, Keys};
use super::log::{Log, Logs};
use super::sight::Sight;
use super::survey::{Doubts, Survey};
use super::tracked::Tracked;
use super::watching::{QUIET_AFTER, Watching};
use crate::input::file_id::nanoseconds;
use crate::input::listing::{Listed, would_list};
use crate::input::position::FileSplit;
use crate::input::sighting::LiveFile;

/// Milliseconds between looks at a few followed files, and at watched ones.
const FOLLOW_PERIOD: i64 = 20;
const WATCH_PERIOD: i64 = 1000;
/// With many files the looks come less often, so that they take under 1% of a core.
const SWEPT_IN_A_MILLISECOND: usize = 1;
const MILLISECONDS_FOR_A_SURVEYED_NAME: i64 = 5;
/// A watch with a short interval on a large folder leaves most of a core to the job.
const LISTED_IN_A_MILLISECOND: usize = 40;
/// The most files that are held open, by the lookout and again by their readers.
const MOST_HELD: usize = 64;
/// How often a look is repeated because of a doubt.
const MOST_RETRIES: u32 = 5;
/// How often the new files of a log may wait for its rotation to end.
const MOST_DEFERRALS: u32 = 100;

pub struct Lookout<M> {
    paths: Vec<PathBuf>,
    watching: Watching,
    pub(super) logs: Logs,
    intake: Intake,
    below: Below,
    next_sweep: i64,
    next_survey: i64,
    next_look_below: i64,
    deferrals: u32,
    /// How many looks in a row had a doubt although no file moved. Such a doubt may last.
    doubts_at_rest: u32,
    failing_since: Option<i64>,
    /// Whether it has yet to see which logs the paths still lead to.
    is_new: bool,
    memory: PhantomData<fn() -> M>,
}

impl<M: Default> Lookout<M> {
    /// For a job that runs. A reader forgets a file that is gone, so further news would make it a new one.
    pub fn new(paths: &[PathBuf], watching: Watching, splits: &[FileSplit<M>]) -> Self {
        Self::of_files(paths, watching, splits, |file| !file.seen.is_gone)
    }

    /// Goes on with the files that the [`first_look`](Self::first_look) has left open.
    pub fn taking_over(mut self, handover: &Handover) -> Self {
        handover.give_to(&mut self.logs);
        self
    }

    /// For the [`first_look`](Self::first_look) of a job that resumes. What was lost may have been put back.
    pub(super) fn resuming(paths: &[PathBuf], watching: Watching, splits: &[FileSplit<M>]) -> Self {
        Self::of_files(paths, watching, splits, |file| !file.is_gone())
    }

    fn of_files(
        paths: &[PathBuf],
        watching: Watching,
        splits: &[FileSplit<M>],
        is_kept: fn(&&LiveFile<M>) -> bool,
    ) -> Self {
        let (mut logs, mut intake, mut keys) = (Logs::new(), Intake::default(), Keys::default());
        let saved_since = splits.iter().filter_map(|split| Some(split.position.live.as_ref()?.since)).min();
        (intake.since, intake.knows_nothing) =
            (saved_since.unwrap_or(nanoseconds(SystemTime::now())), saved_since.is_none());
        for split in splits {
            intake.split_names.insert(split.name.clone());
            let (path, Some(live)) = (split.position.path(), &split.position.live) else { continue };
            let numbers = live.files.iter().map(|file| file.seen.number + 1);
            intake.next_number = numbers.fold(intake.next_number, u64::max);
            let mut log = Log::new(split.name.clone(), path.to_owned());
            let files = live.files.iter().filter(is_kept);
            (log.files, log.is_followed) = (Vec::with_capacity(live.files.len()), live.is_followed);
            (log.forgotten_before, log.namesakes_in) = (live.forgotten_before, live.namesakes_in.clone());
            log.files.extend(files.map(|file| Tracked::new(file.seen.clone())));
            let mut key = keys.of(path);
            // Two names may have come to mean the same. One of them is then no longer followed.
            while logs.contains_key(&key) {
                key = key.set_apart();
            }
            logs.insert(key, log);
        }
        let ([next_sweep, next_survey, next_look_below], paths) = ([i64::MIN; 3], paths.to_owned());
        let (deferrals, doubts_at_rest, failing_since, memory) = Default::default();
        let below = Below::new(intake.since);
        Self {
            paths,
            watching,
            logs,
            intake,
            below,
            next_sweep,
            next_survey,
            next_look_below,
            deferrals,
            doubts_at_rest,
            failing_since,
            is_new: true,
            memory,
        }
    }

    /// What there is before the job starts.
    pub(super) fn first_look(
        mut self,
        listed: Vec<Listed>,
        handover: &Handover,
    ) -> Result<Vec<FileSplit<M>>, BoxError> {
        let mut listed = Some(listed);
        for retries in 0.. {
            match self.survey(0, true, listed.take())? {
                _ if self.deferrals > 0 => {}
                Doubts { is_unsettled: true, .. } if retries < MOST_RETRIES => {}
                Doubts { error: Some(error), .. } => return Err(error),
                _ => break,
            }
        }
        let news = self.news(0);
        handover.take_from(&mut self.logs);
        Ok(news)
    }

    fn survey(&mut self, now: i64, is_start: bool, listed: Option<Vec<Listed>>) -> Result<Doubts, BoxError> {
        let (watching, follows) = (self.watching, self.watching.follows);
        let mut sight = match listed {
            Some(listed) => Sight::of(listed, &self.logs, follows, &mut self.below),
            None => Sight::take(&self.paths, &self.logs, follows, &mut self.below)?,
        };
        if std::mem::take(&mut self.is_new) && !self.logs.keys().all(|key| sight.named.contains_key(key)) {
            for (key, log) in &mut self.logs {
                log.is_wanted = sight.named.contains_key(key) || would_list(&self.paths, &log.path);
            }
            sight = Sight::take(&self.paths, &self.logs, follows, &mut self.below)?;
        }
        let mut survey = Survey {
            paths: &self.paths,
            logs: &mut self.logs,
            sight,
            watching,
            now,
            is_start,
            taken: Vec::new(),
            doubts: Doubts::default(),
        };
        survey.find_known_files();
        let newcomers = survey.newcomers(&mut self.intake);
        // A file that was missed in the middle of a rotation would be read after a newer one.
        let rotated = if follows { rotated_logs(&newcomers, survey.logs) } else { HashSet::new() };
        let may_wait = !rotated.is_empty() && self.deferrals < MOST_DEFERRALS;
        let has_moved = may_wait
            && Sight::take(&self.paths, survey.logs, follows, &mut self.below)?.outline(&rotated)
                != survey.sight.outline(&rotated);
        self.doubts_at_rest = if has_moved || !survey.doubts.is_unsettled { 0 } else { self.doubts_at_rest + 1 };
        if has_moved || (may_wait && (1..=MOST_RETRIES).contains(&self.doubts_at_rest)) {
            (self.deferrals, survey.doubts.is_unsettled) = (self.deferrals + 1, true);
        } else {
            (self.deferrals, self.doubts_at_rest) = (0, 0);
            survey.adopt(newcomers, &mut self.intake);
        }
        let Survey { sight, doubts, taken, .. } = survey;
        if is_start || self.next_look_below <= now {
            let effort = note_namesakes(&mut self.logs, &sight.subfolders);
            self.next_look_below = now + MILLISECONDS_FOR_A_SURVEYED_NAME * effort as i64;
        }
        for (key, log) in &mut self.logs {
            log.current = sight.named.get(key).copied();
            log.is_current_known = log.current.and_then(|id| sight.find(id)).is_some_and(|at| taken[at]);
        }

        let lacks_files = self.logs.values().flat_map(|log| &log.files).any(|file| file.missing_since.is_some());
        let periods = [
            watching.interval.map(|_| self.watch_period(sight.effort)),
            follows.then(|| WATCH_PERIOD.max(MILLISECONDS_FOR_A_SURVEYED_NAME * sight.effort as i64)),
            lacks_files.then_some(WATCH_PERIOD / 2),
            doubts.is_unsettled.then_some(FOLLOW_PERIOD.max(sight.effort as i64 / 20)),
        ];
        self.next_survey = now.saturating_add(periods.into_iter().flatten().min().unwrap_or(0));
        self.next_sweep = now + self.sweep_period(self.logs.len());
        Ok(doubts)
    }

    fn watch_period(&self, names: usize) -> i64 {
        self.watching.interval.map_or(0, Millis::get).max((names / LISTED_IN_A_MILLISECOND) as i64)
    }

    fn sweep_period(&self, logs: usize) -> i64 {
        ((logs / SWEPT_IN_A_MILLISECOND) as i64).max(if self.watching.follows { FOLLOW_PERIOD } else { WATCH_PERIOD })
    }

    /// Returns whether all is where it was. Logs that are being written are asked more often than the others.
    fn sweep(&mut self, now: i64) -> bool {
        let (watching, takes_all) = (self.watching, self.next_sweep <= now);
        if takes_all {
            self.next_sweep = now + self.sweep_period(self.logs.len());
        }
        self.logs.values_mut().filter(|log| takes_all || log.is_busy(now)).all(|log| log.sweep(watching, now))
    }

    fn news(&mut self, now: i64) -> Vec<FileSplit<M>> {
        let (watching, holds_all) = (self.watching, self.logs.len() <= MOST_HELD / 2);
        let held = self.logs.values().flat_map(|log| &log.files).filter(|file| file.held.is_some()).count();
        let (mut room, mut news) = (MOST_HELD.saturating_sub(held), Vec::new());
        self.logs.retain(|_, log| {
            log.is_named = log.current.is_none() && self.paths.contains(&log.path);
            log.keep_up(watching, now);
            log.hold_files(watching.follows && holds_all, watching.follows.then_some(&mut room), now);
            news.extend(log.take_news(self.intake.since));
            // Without a watch nothing would find the name again.
            let is_kept = log.is_followed || !log.files.is_empty() || watching.interval.is_none();
            if !is_kept {
                self.intake.split_names.remove(&log.split);
            }
            is_kept
        });
        news
    }
}

/// Those that will have more than one file.
fn rotated_logs<'a>(newcomers: &'a Newcomers, logs: &Logs) -> HashSet<&'a Key> {
    let rotated = newcomers.iter().filter(|(key, (_, files))| files.len() + usize::from(logs.contains_key(key)) > 1);
    rotated.map(|(key, _)| key).collect()
}

impl<M: Default> Tracker<FileSplit<M>> for Lookout<M> {
    fn look(&mut self, now: i64) -> Result<Changes<FileSplit<M>>, BoxError> {
        // A watch has just had its first look. Followed files have yet to be opened.
        if self.next_survey == i64::MIN && !self.watching.follows {
            let logs = self.logs.len();
            (self.next_survey, self.next_sweep) = (now + self.watch_period(logs), now + self.sweep_period(logs));
        }
        if self.next_survey <= now || !self.sweep(now) {
            match self.survey(now, false, None)?.error {
                Some(error) if now - *self.failing_since.get_or_insert(now) >= QUIET_AFTER => return Err(error),
                Some(_) => {}
                None => self.failing_since = None,
            }
        }
        let splits = self.news(now);
        let busy = self.logs.values().filter(|log| log.is_busy(now)).count();
        let soonest = if busy > 0 { self.sweep_period(busy) } else { WATCH_PERIOD };
        let next_look_in = soonest.min(self.next_sweep.min(self.next_survey) - now);
        Ok(Changes { splits, next_look_in: Millis::new(next_look_in.max(1)) })
    }
}
