//! Whose turn it is to be read.
//!
//! Each source subtask reads its split that is furthest behind in event time. It reads only so many records ahead of
//! the slowest split that its own meet downstream, counting only splits that have records at hand. So the slowest can
//! always be read, and a silent one stalls nobody.

use std::collections::{BTreeMap, BTreeSet};

use stream_graph_core::NodeId;
use stream_operators::note::SplitId;

use super::enumerator::Dealt;
use crate::environment::Limits;
use crate::least::Least;
use crate::task::{Block, SplitState, Turn, TurnResult};

/// How many records show where an unread split stands. It doubles for as long as none has had a timestamp.
const FIRST_PEEK: usize = 4;
/// A subtask has its next turn in hand while it reads one.
const TURNS_AHEAD: usize = 2;
/// So many turns make one for a split that ends and has no event time, which spares asking control.
const UNTIMED_TURNS: usize = 16;
/// Stripes take blocks in turn, so one that is held up for a moment would soon hold up the others.
const BLOCKS_AHEAD: usize = 4;
/// Among more splits than this, one gets a short turn unless it had the last too, so that they stay abreast.
const MANY_SPLITS: usize = 16;
/// How many readers of a source may be open that cannot be closed, before finishing those comes first.
const MOST_PINNED: usize = 128;

/// The turns of one source.
pub(super) struct Turns {
    limits: Limits,
    /// Whether event time matters to it.
    is_paced: bool,
    splits: BTreeMap<SplitId, Live>,
    subtasks: Vec<Subtask>,
    granted: u64,
    blocks_granted: u64,
    blocks_out: usize,
    /// With slow receivers only one block is out at a time. A second would gain nothing, and a boundary would have to
    /// wait for the first.
    has_slow_receivers: bool,
}

struct Live {
    dealt: Dealt,
    /// Its watermark.
    standing: i64,
    peeks: u32,
    last_granted: u64,
    turns_out: usize,
    has_more: bool,
    is_woken: bool,
    /// Whether it has records, here or on their way.
    is_at_hand: bool,
    /// Where it is in line.
    place: Option<(usize, Rank)>,
}

/// The least goes first: by standing, then by whose turn it is among equals.
type Rank = (i64, u64, SplitId);

#[derive(Default)]
struct Subtask {
    line: BTreeSet<Rank>,
    turns_out: usize,
    is_slow: bool,
    last: Option<SplitId>,
    /// How many records it has read ahead, by where their split then stood, and in all.
    lead: BTreeMap<i64, usize>,
    whole_lead: usize,
    pinned: BTreeSet<SplitId>,
}

impl Live {
    /// The next block that a stripe still has, and that stripe.
    fn next_stripe(&self) -> Option<(u64, SplitId, usize)> {
        let (first, stripes) = (self.dealt.next_block.unwrap_or(0), &self.dealt.stripes);
        let stripe_of = |block: u64| stripes[block as usize % stripes.len()].map(|(id, subtask)| (block, id, subtask));
        (first..first + stripes.len() as u64).find_map(stripe_of)
    }
}

impl Turns {
    pub(super) fn new(parallelism: usize, is_paced: bool, limits: Limits) -> Self {
        Self {
            limits,
            is_paced,
            splits: BTreeMap::new(),
            subtasks: (0..parallelism).map(|_| Subtask::default()).collect(),
            granted: 0,
            blocks_granted: 0,
            blocks_out: 0,
            has_slow_receivers: true,
        }
    }

    pub(super) fn add(&mut self, dealt: Dealt, standing: i64) {
        let (id, standing) = (dealt.id, if self.is_paced { standing } else { i64::MIN });
        let live = Live {
            dealt,
            standing,
            peeks: 0,
            last_granted: 0,
            turns_out: 0,
            has_more: true,
            is_woken: false,
            is_at_hand: true,
            place: None,
        };
        self.splits.insert(id, live);
        self.line_up(id);
    }

    pub(super) fn remove(&mut self, id: SplitId) {
        self.splits.remove(&id);
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = SplitId> {
        self.splits.keys().copied()
    }

    /// The splits that count as this one and have not ended.
    pub(super) fn stripes_of(&self, id: SplitId) -> impl Iterator<Item = SplitId> {
        self.splits.get(&id).into_iter().flat_map(|live| live.dealt.stripes.iter().flatten().map(|(id, _)| *id))
    }

    pub(super) fn is_sure_to_end(&self, id: SplitId) -> bool {
        self.splits.get(&id).is_some_and(|live| live.dealt.ends)
    }

    /// Whether it was asked for records, had none, and has said nothing since.
    pub(super) fn is_dry(&self, id: SplitId) -> bool {
        let live = self.splits.get(&id).filter(|live| !live.dealt.is_hold);
        live.is_some_and(|live| !live.is_at_hand && !live.is_woken && live.turns_out == 0)
    }

    /// Whether it has no turn, and has not ended.
    pub(super) fn is_at_rest(&self, id: SplitId) -> bool {
        self.splits.get(&id).is_some_and(|live| live.turns_out == 0 && live.next_stripe().is_some())
    }

    /// Where a split stands, if others must wait for it.
    pub(super) fn pace_of(&self, id: SplitId) -> Option<i64> {
        self.splits.get(&id).filter(|live| live.is_at_hand && live.next_stripe().is_some()).map(|live| live.standing)
    }

    pub(super) fn is_reading(&self, subtask: usize) -> bool {
        self.subtasks[subtask].turns_out > 0
    }

    pub(super) fn has_nothing_to_read(&self) -> bool {
        self.subtasks.iter().all(|subtask| subtask.turns_out == 0 && subtask.line.is_empty())
            && self.ids().all(|id| self.pace_of(id).is_none())
    }

    /// Whether a subtask has no turn although it has a split that is ahead of nothing.
    pub(super) fn neglects(&self, slowest: Option<i64>) -> bool {
        let is_behind = |&(standing, ..): &Rank| slowest.is_none_or(|slowest| standing <= slowest);
        self.blocks_out == 0
            && self.subtasks.iter().any(|it| it.turns_out == 0 && it.line.first().is_some_and(is_behind))
    }

    /// The place in order of the last block that was granted.
    pub(super) fn last_block(&self) -> u64 {
        self.blocks_granted.saturating_sub(1)
    }

    fn peek_size(&self, live: &Live) -> Option<usize> {
        Some(FIRST_PEEK << live.peeks)
            .filter(|&size| self.is_paced && live.standing == i64::MIN && size < self.limits.turn)
    }

    /// Puts a split where it now belongs in line, if it wants a turn.
    fn line_up(&mut self, id: SplitId) {
        let Some(live) = self.splits.get(&id) else { return };
        let is_peeking = self.peek_size(live).is_some();
        let wants_turn = (live.has_more || live.is_woken) && !(is_peeking && live.turns_out > 0);
        // Splits that end are read one after another, which keeps few of them open. Others take turns.
        let among_equals = if live.dealt.ends && !is_peeking { u64::from(live.peeks) } else { live.last_granted };
        let place = live.next_stripe().filter(|_| wants_turn).map(|(.., at)| (at, (live.standing, among_equals, id)));
        if let Some((at, rank)) = live.place {
            self.subtasks[at].line.remove(&rank);
        }
        if let Some((at, rank)) = place {
            self.subtasks[at].line.insert(rank);
        }
        self.splits.entry(id).and_modify(|live| live.place = place);
    }

    pub(super) fn wake(&mut self, id: SplitId) {
        self.splits.entry(id).and_modify(|live| live.is_woken = true);
        self.line_up(id);
    }

    pub(super) fn advance(&mut self, id: SplitId, watermark: i64) {
        if let Some(live) = self.splits.get_mut(&id).filter(|live| self.is_paced && live.standing < watermark) {
            live.standing = watermark;
            self.line_up(id);
        }
    }

    /// The next turn of a subtask, if it should have one. `slowest` is where the slowest split stands that it meets.
    pub(super) fn grant(&mut self, at: usize, slowest: Option<i64>, is_alone: bool) -> Option<Turn> {
        let id = self.choose(at, slowest)?;
        let (live, subtask) = (&self.splits[&id], &self.subtasks[at]);
        let (in_file, split, _) = live.next_stripe()?;
        let (peek, is_striped) = (self.peek_size(live), live.dealt.next_block.is_some());
        if is_striped && self.has_slow_receivers && self.blocks_out > 0 {
            return None;
        }
        let is_one_of_many = self.is_paced && subtask.line.len() > MANY_SPLITS && subtask.last != Some(id);
        let usual = if is_one_of_many {
            self.limits.turn.div_ceil(8)
        } else if !self.is_paced && live.dealt.ends {
            self.limits.turn * UNTIMED_TURNS
        } else {
            self.limits.turn
        };
        let most_records = peek.unwrap_or(if is_striped { usize::MAX } else { usual });
        let block = is_striped.then_some(Block { in_file, in_order: self.blocks_granted });

        let (live, subtask) = (self.splits.get_mut(&id)?, &mut self.subtasks[at]);
        self.granted += 1;
        self.blocks_granted += u64::from(is_striped);
        self.blocks_out += usize::from(is_striped);
        (subtask.turns_out, subtask.last) = (subtask.turns_out + 1, Some(id));
        (live.turns_out, live.is_woken, live.last_granted) = (live.turns_out + 1, false, self.granted);
        if is_striped && peek.is_none() {
            live.dealt.next_block = Some(in_file + 1);
        }
        self.line_up(id);
        Some(Turn { split, counts_as: id, is_alone, most_records, block, is_peek: peek.is_some() })
    }

    fn choose(&mut self, at: usize, slowest: Option<i64>) -> Option<SplitId> {
        let most_pinned = MOST_PINNED.div_ceil(self.subtasks.len());
        let subtask = &mut self.subtasks[at];
        let &(standing, _, first) = subtask.line.first()?;
        let is_striped = self.splits[&first].dealt.next_block.is_some();
        let ahead = if is_striped { BLOCKS_AHEAD } else { TURNS_AHEAD };
        if subtask.turns_out >= if subtask.is_slow { 1 } else { ahead } {
            return None;
        }
        if subtask.pinned.len() >= most_pinned && !subtask.pinned.contains(&first) {
            let in_line = subtask.pinned.iter().filter_map(|id| self.splits.get(id)?.place);
            if let Some((_, (.., id))) = in_line.min() {
                return Some(id);
            }
        }
        let slowest = slowest.unwrap_or(i64::MAX);
        while let Some(entry) = subtask.lead.first_entry().filter(|entry| *entry.key() <= slowest) {
            subtask.whole_lead -= entry.remove();
        }
        // One block can hold more records than the lead allows.
        (standing <= slowest || (!is_striped && subtask.whole_lead < self.limits.lead)).then_some(first)
    }

    pub(super) fn end_turn(&mut self, at: usize, turn: &Turn, done: &TurnResult) {
        let (id, subtask) = (turn.counts_as, &mut self.subtasks[at]);
        subtask.turns_out -= 1;
        subtask.is_slow = done.was_slow && turn.block.is_some();
        self.blocks_out -= usize::from(turn.block.is_some());
        if turn.block.is_some() && !turn.is_peek && done.records > 0 {
            self.has_slow_receivers = done.was_held_up;
        }
        subtask.pinned.remove(&id);
        let Some(live) = self.splits.get_mut(&id) else { return };
        subtask.pinned.extend(Some(id).filter(|_| done.is_pinned && live.dealt.is_costly_to_keep_open));
        live.turns_out -= 1;
        // A silent split has shown nothing yet, but a stripe with no record has used its block up.
        live.peeks += u32::from(turn.is_peek && (done.records > 0 || turn.block.is_some()));
        if self.is_paced && !turn.is_peek && done.records > 0 {
            *subtask.lead.entry(live.standing).or_default() += done.records;
            subtask.whole_lead += done.records;
        }
        match done.state {
            SplitState::HasMore => (live.has_more, live.is_at_hand) = (true, true),
            SplitState::Fetching => (live.has_more, live.is_at_hand) = (false, true),
            SplitState::Dry => (live.has_more, live.is_at_hand) = (false, false),
            SplitState::Ended(_) | SplitState::Gone => {
                live.dealt.stripes.iter_mut().for_each(|it| _ = it.take_if(|(split, _)| *split == turn.split));
            }
        }
        self.line_up(id);
    }
}

/// For each group of sources that are kept abreast, the splits that the others wait for.
#[derive(Default)]
pub(super) struct Pace(BTreeMap<NodeId, Least<SplitId>>);

impl Pace {
    pub(super) fn set(&mut self, group: NodeId, id: SplitId, standing: Option<i64>) {
        let splits = self.0.entry(group).or_default();
        match standing {
            Some(standing) => splits.set(id, standing),
            None => _ = splits.remove(id),
        }
    }

    pub(super) fn slowest(&self, group: NodeId) -> Option<i64> {
        self.0.get(&group)?.time()
    }
}
