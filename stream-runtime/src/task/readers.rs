//! The splits of one source subtask, and the readers that are open for them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Wake;

use stream_operators::codec::Bytes;
use stream_operators::note::SplitId;
use stream_operators::operator::Outcome;
use stream_operators::source::{AnyReader, AnySource, Polled, StoredSplit};
use stream_operators::{BoxError, ReadStatus};

use super::protocol::{News, Report, SplitState, Turn};
use super::shared::{Shared, Uplink};
use crate::layout::TaskId;

pub(super) struct Readers {
    source: Arc<dyn AnySource>,
    id: TaskId,
    uplink: Uplink,
    splits: BTreeMap<SplitId, Split>,
    /// Those whose readers are open and could be opened again, by when they were last read.
    reopenable: VecDeque<SplitId>,
    most_reopenable: usize,
    /// Those that have been read since the last snapshot, and since progress was last measured.
    unsaved: BTreeSet<SplitId>,
    unmeasured: BTreeSet<SplitId>,
    /// The readers of splits that have ended, which want to hear that their last position is committed.
    ended: Vec<(Box<dyn AnyReader>, Bytes)>,
    /// What the last snapshot had of those, and of the others.
    ended_in_snapshot: usize,
    in_snapshot: Vec<(SplitId, Bytes)>,
    /// How much there was to read and how much is left, if the source knows.
    progress: Option<(f64, f64)>,
    /// How many records each split has yet to give, for those whose readers know.
    lags: BTreeMap<SplitId, u64>,
}

struct Split {
    /// Out of date while the reader is open.
    stored: StoredSplit,
    open: Option<(Box<dyn AnyReader>, Arc<Woken>)>,
    /// Its reader had nothing, and is polled again only once it has woken us.
    is_waiting: bool,
    remaining: u64,
}

/// Tells control itself, so that a split which has records is not taken for silent while its task is held up.
struct Woken {
    flag: AtomicBool,
    split: SplitId,
    task: TaskId,
    uplink: Uplink,
}

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        if !self.flag.swap(true, SeqCst) {
            (self.uplink)(self.task, Report::News(vec![News::Woken(self.split)]));
        }
    }
}

impl Split {
    fn position(&self) -> Result<Bytes, BoxError> {
        self.open.as_ref().map_or_else(|| Ok(self.stored.position.clone()), |(reader, _)| reader.position())
    }
}

impl Readers {
    pub(super) fn new(source: Arc<dyn AnySource>, shared: &Shared, id: TaskId) -> Self {
        Self {
            progress: source.is_bounded().then_some((0.0, 0.0)),
            source,
            id,
            uplink: shared.uplink.clone(),
            splits: BTreeMap::new(),
            reopenable: VecDeque::new(),
            most_reopenable: shared.environment.limits.open_readers,
            unsaved: BTreeSet::new(),
            unmeasured: BTreeSet::new(),
            ended: Vec::new(),
            ended_in_snapshot: 0,
            in_snapshot: Vec::new(),
            lags: BTreeMap::new(),
        }
    }

    pub(super) fn assign(&mut self, id: SplitId, stored: StoredSplit) {
        let remaining = self.progress.and_then(|_| self.source.remaining(&stored.position));
        self.progress =
            self.progress.zip(remaining).map(|((size, left), more)| (size + more as f64, left + more as f64));
        let split = Split { stored, open: None, is_waiting: false, remaining: remaining.unwrap_or(0) };
        self.splits.insert(id, split);
    }

    pub(super) fn amend(&mut self, id: SplitId, news: &Bytes) -> Outcome {
        let split = self.splits.get_mut(&id).ok_or("it was given news of a split that it does not have")?;
        split.is_waiting = false;
        self.unsaved.insert(id);
        match &mut split.open {
            Some((reader, _)) => reader.amend(news),
            None => self.source.amend(&mut split.stored.position, news).map(drop),
        }
    }

    pub(super) fn has(&self, split: SplitId) -> bool {
        self.splits.contains_key(&split)
    }

    /// Polls a turn's split once. Returns its state if the turn can go no further.
    pub(super) fn poll(
        &mut self,
        turn: &Turn,
        room: usize,
        polled: &mut Vec<Polled>,
    ) -> Result<Option<SplitState>, BoxError> {
        let Some(split) = self.splits.get_mut(&turn.split) else { return Ok(Some(SplitState::Gone)) };
        let (reader, woken) = match &mut split.open {
            Some(open) => open,
            closed => {
                let uplink = self.uplink.clone();
                let woken = Arc::new(Woken { flag: false.into(), split: turn.split, task: self.id, uplink });
                closed.insert((self.source.open(&split.stored, woken.clone().into())?, woken))
            }
        };
        if turn.block.is_some_and(|block| reader.block() > block.in_file) {
            return Ok(Some(SplitState::HasMore));
        }
        if woken.flag.swap(false, SeqCst) || !split.is_waiting {
            let status = reader.poll(room, polled)?;
            split.is_waiting = status == ReadStatus::Pending;
            self.lags.extend(reader.lag().map(|lag| (turn.split, lag)));
            self.unsaved.insert(turn.split);
            self.unmeasured.insert(turn.split);
            if status == ReadStatus::Ended {
                return self.end(turn.split).map(Some);
            }
        }
        Ok(split.is_waiting.then(|| if reader.is_caught_up() { SplitState::Dry } else { SplitState::Fetching }))
    }

    fn end(&mut self, id: SplitId) -> Result<SplitState, BoxError> {
        let Some(split) = self.splits.remove(&id) else { return Ok(SplitState::Gone) };
        let position = split.position()?;
        self.unsaved.remove(&id);
        self.unmeasured.remove(&id);
        self.lags.remove(&id);
        if let Some((_, left)) = &mut self.progress {
            *left -= split.remaining as f64;
        }
        self.ended
            .extend(split.open.filter(|(reader, _)| reader.awaits_commit()).map(|(it, _)| (it, position.clone())));
        Ok(SplitState::Ended(position))
    }

    /// After a turn, closes the reader that has rested longest if too many are open. Returns whether this split's own
    /// has to stay open.
    pub(super) fn rest(&mut self, id: SplitId) -> Result<bool, BoxError> {
        self.reopenable.retain(|other| *other != id);
        let Some(Split { open: Some((reader, _)), is_waiting, .. }) = self.splits.get(&id) else { return Ok(false) };
        if *is_waiting || !reader.can_reopen() {
            return Ok(!reader.can_reopen());
        }
        self.reopenable.push_back(id);
        if self.reopenable.len() > self.most_reopenable
            && let Some(split) = self.reopenable.pop_front().and_then(|oldest| self.splits.get_mut(&oldest))
        {
            split.stored.position = split.position()?;
            split.open = None;
        }
        Ok(false)
    }

    /// How much has been read, and of how much.
    pub(super) fn measure(&mut self) -> Option<(f64, f64)> {
        let (size, left) = self.progress.as_mut()?;
        while let Some(split) = self.unmeasured.pop_first().and_then(|id| self.splits.get_mut(&id)) {
            let remaining = split.position().ok().and_then(|position| self.source.remaining(&position));
            let remaining = remaining.unwrap_or(split.remaining);
            *left += remaining as f64 - std::mem::replace(&mut split.remaining, remaining) as f64;
        }
        Some((*size - *left, *size))
    }

    pub(super) fn lag(&self) -> Option<u64> {
        self.lags.values().copied().reduce(u64::saturating_add)
    }

    /// The input of a split grows while it waits for its turn.
    pub(super) fn refresh_lags(&mut self) {
        let lag_of = |(&id, split): (&SplitId, &Split)| Some((id, split.open.as_ref()?.0.lag()?));
        self.lags.extend(self.splits.iter().filter_map(lag_of));
    }

    /// The positions that have changed since the last call.
    pub(super) fn snapshot(&mut self) -> Result<Vec<(SplitId, Bytes)>, BoxError> {
        let unsaved = std::mem::take(&mut self.unsaved).into_iter();
        let positions =
            unsaved.map(|id| Ok((id, self.splits[&id].position()?))).collect::<Result<Vec<_>, BoxError>>()?;
        // A snapshot that could not be written was never committed, and this one stands for it too.
        self.in_snapshot.retain(|(id, _)| positions.binary_search_by_key(id, |(changed, _)| *changed).is_err());
        self.in_snapshot.extend_from_slice(&positions);
        self.ended_in_snapshot = self.ended.len();
        Ok(positions)
    }

    /// What was read before the last snapshot is safe, and will not be read again.
    pub(super) fn commit(&mut self) -> Outcome {
        for (id, position) in self.in_snapshot.drain(..) {
            if let Some(Split { open: Some((reader, _)), .. }) = self.splits.get_mut(&id) {
                reader.committed(&position)?;
            }
        }
        let mut ended = self.ended.drain(..std::mem::take(&mut self.ended_in_snapshot));
        ended.try_for_each(|(mut reader, position)| reader.committed(&position))
    }
}
