//! All attempts of one key.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::attempt::{Attempt, Offer};
use super::members::{Members, Taken};
use super::steps::{Pattern, Skip, Step};
use crate::keyed::{InOrder, KeySelector, Results, TimedStage, in_order};
use crate::operator::Outcome;
use crate::record::{Key, Record};

/// The message below spells it out.
const MOST_PARTIAL_MATCHES: usize = 100_000;

/// How many steps a pattern may have, as each has one bit of a number.
pub const MOST_STEPS: usize = u64::BITS as usize;

/// Gives each match of a pattern whose members are `M`.
pub fn matches<K: Key, T: Record, M: Members>(key: KeySelector<K, T>, pattern: Pattern<T>) -> TimedStage {
    let count_members = |members: &mut usize, step: &Step<T>| {
        *members += usize::from(!step.contiguity.is_negative());
        Some(*members - 1)
    };
    let (member_of, state_kind) = (pattern.steps.iter().scan(0, count_members).collect(), pattern.to_string());
    in_order(key, &state_kind, Matcher { pattern, member_of, make_match: M::owned })
}

struct Matcher<T, U> {
    pattern: Pattern<T>,
    /// For each step that takes records, its position in a match.
    member_of: Vec<usize>,
    make_match: fn(&Taken<'_, T>) -> U,
}

#[derive(Serialize, Deserialize)]
struct Attempts<T> {
    /// By their first record.
    attempts: VecDeque<Attempt>,
    /// Those that an attempt has taken, numbered from `first_number`.
    records: VecDeque<T>,
    first_number: u64,
}

impl<T> Default for Attempts<T> {
    fn default() -> Self {
        Self { attempts: VecDeque::new(), records: VecDeque::new(), first_number: 0 }
    }
}

impl<T> Attempts<T> {
    fn free_records(&mut self) {
        let next_number = self.first_number + self.records.len() as u64;
        let needed = self.attempts.front().map_or(next_number, Attempt::first_record);
        self.records.drain(..(needed - self.first_number) as usize);
        self.first_number = needed;
    }

    /// Also frees those of attempts that have ended behind one that still waits, and numbers the rest anew.
    #[cold]
    fn compact(&mut self) {
        let mut used: Vec<_> = self.attempts.iter_mut().flat_map(Attempt::records).map(|number| *number).collect();
        used.sort_unstable();
        used.dedup();
        let mut numbers = self.first_number..;
        self.records.retain(|_| numbers.next().is_some_and(|number| used.binary_search(&number).is_ok()));
        for number in self.attempts.iter_mut().flat_map(Attempt::records) {
            *number = used.partition_point(|other| other < number) as u64;
        }
        self.first_number = 0;
    }
}

/// The records of a key, by their number.
type Numbered<'a, T> = (&'a VecDeque<T>, u64);

impl<T: Record, U: Record> Matcher<T, U> {
    fn deadline(&self, attempt: &Attempt) -> i64 {
        attempt.start.saturating_add(self.pattern.within.get() - 1)
    }

    fn taken<'a>(&self, (records, first): Numbered<'a, T>, attempt: &Attempt, link: u32) -> Taken<'a, T> {
        let links = attempt.back_from(link);
        let mut taken: Vec<_> =
            links.map(|link| (self.member_of[link.step as usize], &records[(link.record - first) as usize])).collect();
        taken.reverse();
        Taken(taken)
    }

    /// Gives what an attempt has found, unless an earlier attempt may still have it skipped.
    #[inline]
    fn give_found(&self, records: Numbered<'_, T>, attempt: &mut Attempt, time: i64, results: &mut Results<'_, U>) {
        if attempt.found.is_empty() {
            return;
        }
        attempt.has_matched = true;
        if self.pattern.skip != Skip::Nothing {
            attempt.settle_for_one();
        }
        if self.pattern.skip != Skip::PastMatch {
            for link in std::mem::take(&mut attempt.found) {
                results.emit(time, (self.make_match)(&self.taken(records, attempt, link)));
            }
        }
    }

    /// Drops the first attempts while they have ended, and gives the matches that had to wait for that.
    fn drop_ended(&self, state: &mut Attempts<T>, time: i64, results: &mut Results<'_, U>) {
        let Attempts { attempts, records, first_number } = state;
        while let Some(attempt) = attempts.pop_front_if(|attempt| !attempt.is_waiting()) {
            let Some(&link) = attempt.found.first() else { continue };
            results.emit(time, (self.make_match)(&self.taken((records, *first_number), &attempt, link)));
            let last = attempt.back_from(link).next().map_or(0, |last| last.record);
            attempts.drain(..attempts.partition_point(|later| later.first_record() <= last));
        }
        state.free_records();
    }

    #[cold]
    fn too_many(&self) -> Outcome {
        let Pattern { within, .. } = &self.pattern;
        Err(format!(
            "one key has more than 100,000 partial matches within {within} of the pattern `{}`; shorten `within`, \
             narrow the steps' conditions, give `.times` an upper end, or write `followed_by` for `followed_by_any`",
            self.pattern
        )
        .into())
    }
}

impl<T: Record, U: Record> InOrder<T> for Matcher<T, U> {
    type State = Attempts<T>;
    type Output = U;

    fn take(&self, state: &mut Attempts<T>, (record, time): (T, i64), results: &mut Results<'_, U>) -> Outcome {
        let Attempts { attempts, records, first_number } = state;
        let (steps, number) = (&self.pattern.steps[..], *first_number + records.len() as u64);
        let holds =
            |step: usize, taken: &Taken<'_, T>, record: &T| steps[step].given.iter().all(|it| it(taken, record));
        let fits_first = (steps[0].fits)(&record);
        let starts = fits_first && holds(0, &Taken(Vec::new()), &record);
        if !starts && attempts.is_empty() {
            return Ok(());
        }
        records.push_back(record);
        let (record, numbered) = (&records[records.len() - 1], (&*records, *first_number));
        // However many attempts there are, each condition on the record alone is asked once.
        let later = steps[1..].iter().rev().fold(0_u64, |bits, step| bits << 1 | u64::from((step.fits)(record)));
        let fitting = later << 1 | u64::from(fits_first);
        let fits = |step: usize, attempt: &Attempt, link| {
            fitting >> step & 1 == 1
                && (steps[step].given.is_empty() || holds(step, &self.taken(numbered, attempt, link), record))
        };
        let (mut before, mut after) = (0, 0);
        attempts.retain_mut(|attempt| {
            let had = attempt.partial_matches();
            attempt.offer(&Offer { steps, number, fits: &fits });
            self.give_found(numbered, attempt, time, results);
            let stays = attempt.is_waiting() || !attempt.found.is_empty();
            if stays {
                (before, after) = (before + had, after + attempt.partial_matches());
            }
            stays
        });
        if after > MOST_PARTIAL_MATCHES {
            return self.too_many();
        }
        if starts {
            let mut attempt = Attempt::new(time, steps, number);
            self.give_found(numbered, &mut attempt, time, results);
            attempts.push_back(attempt);
        } else if after == before {
            records.pop_back();
        }
        self.drop_ended(state, time, results);
        if state.records.len() > 2 * after + 16 {
            state.compact();
        }
        Ok(())
    }

    #[inline]
    fn due(&self, state: &Attempts<T>) -> Option<i64> {
        state.attempts.front().map(|attempt| self.deadline(attempt))
    }

    fn pass(&self, state: &mut Attempts<T>, time: i64, results: &mut Results<'_, U>) {
        while let Some(deadline) = self.due(state).filter(|deadline| *deadline <= time) {
            let (attempt, numbered) = (&mut state.attempts[0], (&state.records, state.first_number));
            let timeouts_to = self.pattern.timeouts_to;
            let longest = attempt.end(&self.pattern.steps, timeouts_to.is_some());
            self.give_found(numbered, attempt, deadline, results);
            if let Some((tag, link)) = timeouts_to.zip(longest).filter(|_| !attempt.has_matched) {
                let records = self.taken(numbered, attempt, link).0.into_iter().map(|(_, record)| record.clone());
                results.emit_to(tag, deadline, records.collect::<Vec<_>>());
            }
            self.drop_ended(state, deadline, results);
        }
    }
}
