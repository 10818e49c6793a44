//! Lists in time order. Records of one time stay in the order of their arrival.

use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};

use super::{Chunk, List, Shelf};
use crate::record::{Key, Outcome, Record};

impl<T> List<(i64, T)> {
    pub(crate) fn first_time(&self) -> Option<i64> {
        self.chunks().next().map(|Chunk(_, first, _)| *first).or(self.0.value.front().map(|(time, _)| *time))
    }

    /// [`Shelf::drop_earliest`] frees nothing before records of this time can go.
    pub(crate) fn next_to_drop(&self) -> Option<i64> {
        self.chunks().next().map(|Chunk(_, _, last)| *last).or(self.0.value.front().map(|(time, _)| *time))
    }

    /// The chunks that may have records of these times.
    fn chunks_within(&self, times: &RangeInclusive<i64>) -> impl Iterator<Item = &Chunk> {
        let from_first =
            self.0.annotation.iter().flat_map(|chunks| {
                chunks.0.range(chunks.0.partition_point(|Chunk(_, _, last)| last < times.start())..)
            });
        from_first.take_while(|Chunk(_, first, _)| first <= times.end())
    }
}

/// Returns whether the record is the latest.
#[inline]
fn insert<T>(records: &mut VecDeque<(i64, T)>, time: i64, record: T) -> bool {
    let is_latest = records.back().is_none_or(|(last, _)| *last <= time);
    if is_latest {
        records.push_back((time, record));
    } else {
        records.insert(records.partition_point(|(other, _)| *other <= time), (time, record));
    }
    is_latest
}

fn within<T>(records: &VecDeque<(i64, T)>, times: &RangeInclusive<i64>) -> Range<usize> {
    let first = records.partition_point(|(time, _)| time < times.start());
    first..first + records.range(first..).take_while(|(time, _)| time <= times.end()).count()
}

impl<K: Key, T: Record> Shelf<K, (i64, T)> {
    #[inline]
    pub(crate) fn insert(&mut self, key: &K, list: &mut List<(i64, T)>, time: i64, record: T) -> Outcome {
        if let Some(chunks) = &mut list.0.annotation
            && chunks.0.back().is_some_and(|Chunk(_, _, last)| time < *last)
        {
            return self.insert_in_chunk(key, &mut chunks.0, time, record);
        }
        // In one long list, each record that is out of order would move all the later ones.
        let is_slow = !insert(&mut list.0.value, time, record) && list.0.value.len() > 4 * self.chunk_records;
        if is_slow || self.is_full(list) { self.shelve(key, list, |(time, _)| *time) } else { Ok(()) }
    }

    #[inline(never)]
    fn insert_in_chunk(&mut self, key: &K, chunks: &mut VecDeque<Chunk>, time: i64, record: T) -> Outcome {
        let index = chunks.partition_point(|Chunk(_, _, last)| *last <= time);
        let place = self.place_of(key, chunks[index])?;
        let records = &mut self.chunks.at(place).1;
        insert(records, time, record);
        let later = (records.len() > self.chunk_records).then(|| records.split_off(records.len() / 2));
        chunks[index] = Chunk(chunks[index].0, records[0].0, records[records.len() - 1].0);
        if let Some(later) = later {
            chunks.insert(index + 1, self.add_chunk(key, later, |(time, _)| *time)?);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn for_each_within(
        &mut self,
        key: &K,
        list: &List<(i64, T)>,
        times: RangeInclusive<i64>,
        mut visit: impl FnMut(&(i64, T)),
    ) -> Outcome {
        for chunk in list.chunks_within(&times) {
            let records = self.read(key, *chunk)?;
            records.range(within(records, &times)).for_each(&mut visit);
        }
        list.0.value.range(within(&list.0.value, &times)).for_each(visit);
        Ok(())
    }

    /// Like [`for_each_within`](Self::for_each_within), but the chunks that it visits must be saved again.
    #[inline]
    pub(crate) fn change_within(
        &mut self,
        key: &K,
        list: &mut List<(i64, T)>,
        times: RangeInclusive<i64>,
        mut change: impl FnMut(i64, &mut T),
    ) -> Outcome {
        let mut change_in = |records: &mut VecDeque<(i64, T)>| {
            records.range_mut(within(records, &times)).for_each(|(time, record)| change(*time, record));
        };
        for chunk in list.chunks_within(&times) {
            let place = self.place_of(key, *chunk)?;
            change_in(&mut self.chunks.at(place).1);
        }
        change_in(&mut list.0.value);
        Ok(())
    }

    /// Drops records from the start whose time `is_over`. Some may stay until the last of their chunk can go.
    pub(crate) fn drop_earliest(
        &mut self,
        key: &K,
        List(list): &mut List<(i64, T)>,
        is_over: impl Fn(i64) -> bool,
    ) -> Outcome {
        if let Some(chunks) = &mut list.annotation {
            while let Some(chunk) = chunks.0.pop_front_if(|Chunk(_, _, last)| is_over(*last)) {
                self.remove(key, chunk)?;
            }
        }
        list.annotation.take_if(|chunks| chunks.0.is_empty());
        while list.value.pop_front_if(|(time, _)| is_over(*time)).is_some() {}
        Ok(())
    }

    /// Hands over every record from the start whose time `is_over`.
    #[inline]
    pub(crate) fn take_earliest(
        &mut self,
        key: &K,
        List(list): &mut List<(i64, T)>,
        is_over: impl Fn(i64) -> bool,
        mut take: impl FnMut(i64, T) -> Outcome,
    ) -> Outcome {
        let mut take_from = |records: &mut VecDeque<(i64, T)>| -> Outcome {
            while let Some((time, record)) = records.pop_front_if(|(time, _)| is_over(*time)) {
                take(time, record)?;
            }
            Ok(())
        };
        if let Some(chunks) = &mut list.annotation {
            while let Some(chunk) = chunks.0.pop_front_if(|Chunk(_, _, last)| is_over(*last)) {
                take_from(&mut self.remove(key, chunk)?)?;
            }
            if let Some(chunk) = chunks.0.front_mut().filter(|Chunk(_, first, _)| is_over(*first)) {
                let place = self.place_of(key, *chunk)?;
                let records = &mut self.chunks.at(place).1;
                take_from(records)?;
                chunk.1 = records[0].0;
            }
        }
        list.annotation.take_if(|chunks| chunks.0.is_empty());
        take_from(&mut list.value)
    }
}
