//! Finds all delimiters, quotes and line ends of some text at once, with hardly a branch.
//!
//! Cells have all lengths, so a search for the end of each would mostly be mispredicted.

use wide::u8x16;

/// So much text is looked at in one go.
const SPAN: usize = 8192;
/// The places of a stretch of 64 bytes are written in eights, however few they are.
const SLACK: usize = 64;

#[derive(Clone, Debug, Default)]
pub(super) struct Landmarks(Vec<u16>);

impl Landmarks {
    /// Those of up to [`SPAN`] bytes, in order. Any in the last 63 may be left out.
    pub fn of(&mut self, text: &[u8], delimiter: u8) -> &[u16] {
        self.0.resize(SPAN + SLACK, 0);
        let (mut all_bits, stretches) = ([0; SPAN / 64], text[..text.len().min(SPAN)].as_chunks().0);
        all_bits.iter_mut().zip(stretches).for_each(|(bits, bytes)| *bits = bits_of(bytes, delimiter));
        let mut found = 0;
        for (start, mut bits) in (0..).step_by(64).zip(all_bits).take(stretches.len()) {
            let count = bits.count_ones() as usize;
            for eight in self.0[found..found + SLACK].as_chunks_mut::<8>().0 {
                for place in eight {
                    *place = start + bits.trailing_zeros() as u16;
                    bits &= bits.wrapping_sub(1);
                }
                if bits == 0 {
                    break;
                }
            }
            found += count;
        }
        &self.0[..found]
    }
}

/// A bit for each byte that is a landmark.
#[inline]
fn bits_of(bytes: &[u8; 64], delimiter: u8) -> u64 {
    bytes.as_chunks::<16>().0.iter().rev().fold(0, |bits, bytes| {
        let is = |byte| u8x16::from_array(*bytes).simd_eq(u8x16::splat(byte));
        bits << 16 | u64::from((is(delimiter) | is(b'"') | is(b'\n') | is(b'\r')).to_bitmask())
    })
}
