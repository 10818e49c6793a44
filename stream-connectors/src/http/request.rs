//! A record on its way to the receiver, and the key that it keeps.

use std::hash::{BuildHasher, RandomState};

use serde::{Deserialize, Serialize};
use stream_operators::{BoxError, Promise, StateMismatch};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Request {
    pub(super) key: String,
    pub(super) body: String,
}

/// What a checkpoint keeps. The URL is not in it, so a job can resume with a new one.
#[derive(Serialize, Deserialize)]
struct Unsent {
    http_requests: Vec<Request>,
}

pub(super) fn promise_of(http_requests: Vec<Request>) -> Result<Promise, BoxError> {
    Promise::new(&Unsent { http_requests })
}

pub(super) fn requests_in(promise: &Promise) -> Result<Vec<Request>, BoxError> {
    let mismatch = |_| StateMismatch::new("its saved state is that of another kind of sink");
    Ok(promise.read::<Unsent>().map_err(mismatch)?.http_requests)
}

/// Makes random UUIDs. `RandomState` has 128 bits from the operating system, where `fastrand` has a seed of 64.
#[derive(Default)]
pub(super) struct Keys {
    random: RandomState,
    made: u64,
}

impl Keys {
    pub(super) fn make(&mut self) -> String {
        self.made += 1;
        let [high, low] = [false, true].map(|half| self.random.hash_one((self.made, half)));
        let (time, variant) = (high >> 16, 0x8000 | low >> 50);
        format!(
            "{:08x}-{:04x}-4{:03x}-{variant:04x}-{:012x}",
            time >> 16,
            time & 0xffff,
            high & 0xfff,
            low & 0xffff_ffff_ffff
        )
    }
}
