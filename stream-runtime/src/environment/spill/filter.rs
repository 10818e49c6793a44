//! A Bloom filter, which spares most reads of keys that a table does not have.

/// Keeps all bits of a key in one word, so that a look costs one cache miss. Without words, it may have any key.
#[derive(Default)]
pub(super) struct Filter {
    words: Vec<u64>,
}

impl Filter {
    /// An empty filter for so many keys and as many again, or `None` if one that fits in `room` bytes would not help.
    pub(super) fn for_keys(keys: u64, room: usize) -> Option<Self> {
        let words = (keys / 3 + 1).min(room as u64 / 8);
        (words > keys / 24).then(|| Self { words: vec![0; words as usize] })
    }

    pub(super) fn bytes(&self) -> usize {
        self.words.len() * 8
    }

    pub(super) fn add(&mut self, key: u128) {
        let (index, bits) = self.place(key);
        if let Some(word) = self.words.get_mut(index) {
            *word |= bits;
        }
    }

    pub(super) fn may_have(&self, key: u128) -> bool {
        let (index, bits) = self.place(key);
        self.words.get(index).is_none_or(|word| word & bits == bits)
    }

    fn place(&self, key: u128) -> (usize, u64) {
        let hash = mix(key as u64 ^ mix((key >> 64) as u64));
        let index = (u128::from(hash) * self.words.len() as u128) >> 64;
        (index as usize, 1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63))
    }
}

fn mix(number: u64) -> u64 {
    let product = u128::from(number) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}
