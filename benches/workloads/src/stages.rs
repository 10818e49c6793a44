//! Jobs that hold a ready-made stage against the same written by hand, or against Flink's.

use serde::{Deserialize, Serialize};

pub const OWNERS: u64 = 100_000;
pub const USERS: u64 = 10_000;
/// In milliseconds, of which each has one login. A user logs in about every ten seconds.
pub const ATTACK_LIMIT: i64 = 60_000;

/// Each has the number of records. `Logins.java` knows the last.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Stages {
    Summarize { records: u64, keys: u64 },
    Aggregate { records: u64, keys: u64 },
    Lookup(u64),
    SharedMap(u64),
    Logins(u64),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Owner {
    pub address: u64,
    pub region: u64,
}

/// Half of the addresses that are asked for have one.
pub fn owner(number: u64) -> Owner {
    Owner { address: 2 * number, region: number % 50 }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    pub user: u64,
    pub time: i64,
    pub failed: bool,
}

/// A quarter of them fail.
#[inline]
pub fn login(number: u64) -> Login {
    let mixed = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    Login { user: mixed / 4 % USERS, time: number as i64, failed: mixed.is_multiple_of(4) }
}
