//! The partial matches that start with one record.

use serde::{Deserialize, Serialize};

use super::steps::{Contiguity, Step};

/// A partial match.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Link {
    /// The partial match that it extends. The first link names itself.
    before: u32,
    /// The step that took its last record, and the number of that record.
    pub(super) step: u32,
    pub(super) record: u64,
}

/// A partial match that waits for a step. One that waits for the step after the last needs only its negative steps.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Wait {
    link: u32,
    step: u32,
    /// How many records that step has taken.
    count: u32,
    /// Whether no record has come since its last.
    is_fresh: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Attempt {
    pub(super) start: i64,
    links: Vec<Link>,
    waits: Vec<Wait>,
    /// The last links of the matches that are complete and have not been given.
    pub(super) found: Vec<u32>,
    pub(super) has_matched: bool,
}

/// The next record of a key, as an attempt sees it.
pub(super) struct Offer<'a, T> {
    pub(super) steps: &'a [Step<T>],
    pub(super) number: u64,
    /// Whether it fits the step at this index, after the attempt's partial match that ends in this link.
    pub(super) fits: &'a dyn Fn(usize, &Attempt, u32) -> bool,
}

impl Attempt {
    pub(super) fn new<T>(start: i64, steps: &[Step<T>], record: u64) -> Self {
        let (links, waits, found) = Default::default();
        let mut attempt = Self { start, links, waits, found, has_matched: false };
        attempt.extend(steps, Wait { link: 0, step: 0, count: 0, is_fresh: true }, record);
        attempt
    }

    pub(super) fn first_record(&self) -> u64 {
        self.links[0].record
    }

    /// The number of each link's record.
    pub(super) fn records(&mut self) -> impl Iterator<Item = &mut u64> {
        self.links.iter_mut().map(|link| &mut link.record)
    }

    pub(super) fn partial_matches(&self) -> usize {
        self.links.len()
    }

    pub(super) fn is_waiting(&self) -> bool {
        !self.waits.is_empty()
    }

    /// The links of a partial match, from its last to its first.
    pub(super) fn back_from(&self, link: u32) -> impl Iterator<Item = Link> {
        let indices = std::iter::successors(Some(link), |&at| (at > 0).then(|| self.links[at as usize].before));
        indices.map(|at| self.links[at as usize])
    }

    /// Has the step of `wait` take a record, and waits for all that can follow.
    fn extend<T>(&mut self, steps: &[Step<T>], wait: Wait, record: u64) {
        let (link, count, step) = (self.links.len() as u32, wait.count + 1, &steps[wait.step as usize]);
        self.links.push(Link { before: wait.link, step: wait.step, record });
        if count < step.most {
            self.waits.push(Wait { link, step: wait.step, count, is_fresh: true });
        }
        if count < step.least {
            return;
        }
        let mut has_negative = false;
        for (next, index) in steps.iter().zip(0..).skip(wait.step as usize + 1) {
            if next.contiguity.is_negative() {
                has_negative = true;
                continue;
            }
            self.waits.push(Wait { link, step: index, count: 0, is_fresh: true });
            if next.least > 0 {
                return;
            }
        }
        if has_negative {
            self.waits.push(Wait { link, step: steps.len() as u32, count: 0, is_fresh: true });
        } else {
            self.found.push(link);
        }
    }

    /// The steps of this kind between the last record of `wait` and the step that it waits for.
    fn guards<T>(&self, steps: &[Step<T>], wait: Wait, kind: Contiguity) -> impl Iterator<Item = usize> {
        let between = self.links[wait.link as usize].step as usize + 1..wait.step as usize;
        between.filter(move |&index| steps[index].contiguity == kind)
    }

    #[inline]
    pub(super) fn offer<T>(&mut self, offer: &Offer<'_, T>) {
        let (steps, waiting, mut kept) = (offer.steps, self.waits.len(), 0);
        for index in 0..waiting {
            let wait = self.waits[index];
            let is_barred_by = |kind| self.guards(steps, wait, kind).any(|step| (offer.fits)(step, self, wait.link));
            if wait.is_fresh && is_barred_by(Contiguity::NotNext) {
                continue;
            }
            let is_barred = is_barred_by(Contiguity::NotFollowedBy);
            let stays = if let Some(step) = steps.get(wait.step as usize) {
                let takes = (offer.fits)(wait.step as usize, self, wait.link);
                if takes {
                    self.extend(steps, wait, offer.number);
                }
                match step.contiguity {
                    _ if wait.count > 0 => !takes && !step.is_consecutive,
                    Contiguity::FollowedBy => !takes,
                    contiguity => contiguity == Contiguity::FollowedByAny,
                }
            } else if self.guards(steps, wait, Contiguity::NotFollowedBy).next().is_some() {
                true
            } else {
                self.found.push(wait.link);
                false
            };
            if stays && !is_barred {
                self.waits[kept] = Wait { is_fresh: false, ..wait };
                kept += 1;
            }
        }
        self.waits.drain(kept..waiting);
    }

    /// Its time is over, which completes the matches that only had to see no record of some kind. Returns the longest
    /// partial match that was still waiting.
    pub(super) fn end<T>(&mut self, steps: &[Step<T>], wants_longest: bool) -> Option<u32> {
        let waits = std::mem::take(&mut self.waits);
        for &wait in waits.iter().filter(|wait| wait.step as usize == steps.len()) {
            if !wait.is_fresh || self.guards(steps, wait, Contiguity::NotNext).next().is_none() {
                self.found.push(wait.link);
            }
        }
        let links = waits.iter().rev().map(|wait| wait.link).filter(|_| wants_longest);
        links.max_by_key(|&link| self.back_from(link).count())
    }

    /// Keeps only the first of the matches found: by last record, then the longer, then by the other records.
    pub(super) fn settle_for_one(&mut self) {
        if self.found.len() > 1 {
            let order = |&link: &u32| {
                let mut links: Vec<_> = self.back_from(link).map(|link| (link.record, link.step)).collect();
                let last = links[0].0;
                links.reverse();
                (last, std::cmp::Reverse(links.len()), links)
            };
            self.found = Vec::from_iter(self.found.iter().copied().min_by_key(order));
        }
        if !self.found.is_empty() {
            self.waits.clear();
        }
    }
}
