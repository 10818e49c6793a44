//! The parallel instances of a stage, and which of them has a key.

use std::hash::{Hash, Hasher};

/// One of the parallel instances of a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subtask {
    index: usize,
    count: usize,
}

impl Subtask {
    /// Subtask `index` of `count`.
    pub const fn new(index: usize, count: usize) -> Self {
        Self { index, count }
    }

    /// Its number, from 0.
    pub const fn index(self) -> usize {
        self.index
    }

    /// The stage's parallelism.
    pub const fn count(self) -> usize {
        self.count
    }
}

/// Where a key stands among all keys. Subtasks and key groups are both even ranges of it.
#[derive(Clone, Copy)]
pub(crate) struct Route(pub(crate) u32);

impl Route {
    #[inline]
    pub(crate) fn of<K: Hash + ?Sized>(key: &K) -> Self {
        let mut hasher = RouteHasher(0x243f_6a88_85a3_08d3);
        key.hash(&mut hasher);
        Self((hasher.finish() >> 32) as u32)
    }

    /// Which of so many even ranges it is in.
    #[inline]
    pub(crate) fn among(self, ranges: usize) -> u32 {
        ((u64::from(self.0) * ranges as u64) >> 32) as u32
    }
}

/// Checkpoints are split by this hash, and stream-runtime's `checkpoint/format.md` specifies it. It is our own because a
/// library's hash may change between releases.
struct RouteHasher(u64);

macro_rules! write_as_word {
    ($($method:ident($number:ty)),*) => {$(
        #[inline]
        fn $method(&mut self, number: $number) {
            self.write_u64(number as u64);
        }
    )*};
}

impl Hasher for RouteHasher {
    write_as_word!(write_u8(u8), write_u16(u16), write_u32(u32), write_usize(usize));

    #[inline]
    fn write_u64(&mut self, word: u64) {
        let product = u128::from(self.0 ^ word) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|word| self.write_u64(u64::from_le_bytes(*word)));
        self.write_u64(little_endian(rest) | (rest.len() as u64) << 56);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0.wrapping_mul(0xbf58_476d_1ce4_e5b9)
    }
}

/// Fewer than 8 bytes as a number. Reads that overlap are quicker than a loop.
#[inline]
fn little_endian(bytes: &[u8]) -> u64 {
    let length = bytes.len();
    if let (Some(low), Some(high)) = (bytes.first_chunk(), bytes.last_chunk()) {
        return u64::from(u32::from_le_bytes(*low)) | u64::from(u32::from_le_bytes(*high)) << (8 * (length - 4));
    }
    if length == 0 {
        return 0;
    }
    let byte = |index: usize| u64::from(bytes[index]) << (8 * index);
    byte(0) | byte(length / 2) | byte(length - 1)
}
