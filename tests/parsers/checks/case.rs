//! Makes a case of any bytes.

use fastrand::Rng;

/// So many bytes at the start of an input choose its options, pieces and stops.
pub const SEED_LENGTH: usize = 4;

/// This byte and the next repeat what came last, so that a short input reaches the sizes of buffers. UTF-8 has no use for it.
pub const REPEAT: u8 = 0xfc;

const MOST_REPEATED: usize = 200_000;

pub struct Case {
    pub random: Rng,
    pub bytes: Vec<u8>,
}

impl Case {
    pub fn of(input: &[u8]) -> Self {
        let (seed, mut rest) = input.split_first_chunk().unwrap_or((&[0; SEED_LENGTH], &[]));
        let mut bytes = Vec::new();
        while let Some((&byte, after)) = rest.split_first() {
            rest = after;
            match (byte, after) {
                (REPEAT, [how, after @ ..]) => {
                    repeat(&mut bytes, usize::from(*how));
                    rest = after;
                }
                _ => bytes.push(byte),
            }
        }
        Self { random: Rng::with_seed(u32::from_le_bytes(*seed).into()), bytes }
    }

    /// A `max_record_size`, most often one that some records pass and some do not.
    pub fn size_limit(&mut self) -> usize {
        [self.random.usize(..8), self.random.usize(..40), 5000, usize::MAX][self.random.usize(..4)]
    }
}

fn repeat(bytes: &mut Vec<u8>, how: usize) {
    let (last, size) = ([1, 2, 3, 24][how % 4].min(bytes.len()), how / 4);
    // Few are long, as those are slow.
    let length = match size {
        ..56 => size * 4,
        56..60 => 8 * 1024 - (size - 56),
        _ => 64 * 1024 - (size - 60),
    };
    if last > 0 && bytes.len() + length <= MOST_REPEATED {
        let repeated = bytes[bytes.len() - last..].repeat(length / last);
        bytes.extend(repeated);
    }
}
