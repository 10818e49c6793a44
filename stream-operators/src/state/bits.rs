//! A mark for each place in a table.

#[derive(Default)]
pub(super) struct Bits(Vec<u64>);

impl Bits {
    pub(super) fn with_room(places: usize) -> Self {
        Self(vec![0; places.div_ceil(64)])
    }

    /// Does nothing beyond its room, so a table that notes no changes just has none.
    #[inline]
    pub(super) fn set(&mut self, place: usize) {
        if let Some(word) = self.0.get_mut(place / 64) {
            *word |= 1 << (place % 64);
        }
    }

    #[inline]
    pub(super) fn grow_and_set(&mut self, place: usize) {
        if place / 64 >= self.0.len() {
            self.0.resize(place / 64 + 1, 0);
        }
        self.set(place);
    }

    #[inline]
    pub(super) fn has(&self, place: usize) -> bool {
        self.0.get(place / 64).is_some_and(|word| word >> (place % 64) & 1 == 1)
    }

    /// Clears a mark, and returns whether it was set.
    #[inline]
    pub(super) fn take(&mut self, place: usize) -> bool {
        let was_set = self.has(place);
        if was_set {
            self.0[place / 64] ^= 1 << (place % 64);
        }
        was_set
    }

    /// Clears all marks, and has room for so many places.
    pub(super) fn reset(&mut self, places: usize) {
        self.0.clear();
        self.0.resize(places.div_ceil(64), 0);
    }

    pub(super) fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub(super) fn places(&self) -> Vec<usize> {
        let mut places = Vec::new();
        for (index, mut word) in self.0.iter().copied().enumerate() {
            while word != 0 {
                places.push(index * 64 + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
        places
    }
}
