//! The right result of each job, computed key by key with no engine.

use workloads::Tally;
use workloads::spill::{DAY, Input, Item, Kind, combine};

pub fn of(input: Input) -> Tally {
    let mut tally = Tally::default();
    let mut count = |digest| tally.merge(Tally { records: 1, largest: digest, checksum: digest });
    match input.kind {
        Kind::Timers => {
            for number in (0..input.records()).filter(|number| input.pass(*number) == 1) {
                count(combine((input.time(number) + DAY) as u64, input.item(number).digest()));
            }
        }
        Kind::HotWindowJoin | Kind::HotIntervalJoin => {
            let of_pass = |pass| [0, 1].map(|half| input.item_of(half, pass).digest());
            let (last, right) = (input.passes() - 1, of_pass(input.passes() - 1));
            for left in (0..last).flat_map(of_pass) {
                right.iter().for_each(|right| count(combine(left, *right)));
            }
        }
        _ => (0..input.keys()).flat_map(|index| of_key(input, index)).for_each(count),
    }
    tally
}

fn of_key(input: Input, index: u64) -> Vec<u64> {
    let items = Vec::from_iter((0..input.passes()).map(|pass| input.item_of(index, pass)));
    let digest = |pass: usize| items[pass].digest();
    let greatest = |items: &[Item]| items.iter().max_by_key(|item| &item.text).map_or(0, Item::digest);
    match input.kind {
        Kind::Aggregation => vec![digest(0), greatest(&items)],
        Kind::Process => vec![digest(0)],
        Kind::Tumbling | Kind::Session => vec![greatest(&items)],
        Kind::Sliding => vec![greatest(&items[..2]), greatest(&items), greatest(&items[2..])],
        Kind::Records => vec![items.iter().map(Item::digest).fold(0, combine)],
        Kind::IntervalJoin => {
            [(0, 1), (0, 3), (2, 1), (2, 3)].map(|(left, right)| combine(digest(left), digest(right))).to_vec()
        }
        Kind::Sort => {
            let mut passes = Vec::from_iter(0..items.len());
            passes.sort_by_key(|pass| input.shuffled_time(*pass as u64));
            let mut so_far = 0;
            let next = |pass| {
                so_far = combine(so_far, digest(pass));
                so_far
            };
            passes.into_iter().map(next).collect()
        }
        Kind::Timers | Kind::HotWindowJoin | Kind::HotIntervalJoin => unreachable!("they are not computed by key"),
    }
}
