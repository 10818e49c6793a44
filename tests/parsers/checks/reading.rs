//! Reads a file source without a job, so that a check chooses where each read ends and where the reader is reopened.

use std::fmt::Debug;
use std::io::Write;
use std::task::Waker;

use fastrand::Rng;
use stream_operators::source::{AnySource, Polled};
use stream_operators::{OutputTag, ReadStatus, Record, Rejected};
use tempfile::NamedTempFile;

pub const REJECTS: OutputTag<Rejected> = OutputTag::new("rejects");

pub struct Outcome<T> {
    pub records: Vec<T>,
    pub rejects: Vec<Rejected>,
    pub error: Option<String>,
}

pub fn file_of(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

/// The bytes as several gzip members, each of which is a read of its own.
pub fn in_pieces(bytes: &[u8], random: &mut Rng) -> Vec<u8> {
    // Anywhere in a long run is much the same, so the cuts go to where the bytes change.
    let changes = || (0..bytes.len()).filter(|&at| at < 6 || bytes[at] != bytes[at - 6]);
    let changes = if bytes.len() < 256 { Vec::from_iter(0..bytes.len()) } else { changes().collect() };
    let count = random.usize(1..12);
    let mut cuts = Vec::from_iter((0..count).filter_map(|_| random.choice(&changes).copied()));
    cuts.extend([0, bytes.len()]);
    cuts.sort_unstable();
    let pieces = cuts.windows(2).flat_map(|cut| bytes[cut[0]..cut[1]].chunks(u16::MAX.into()));
    Vec::from_iter(pieces.map(stored_member)).concat()
}

/// Starting a compressor would take most of a case's time.
pub fn stored_member(piece: &[u8]) -> Vec<u8> {
    const HEADER_AND_LAST_BLOCK: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\0\xff\x01";
    let (length, mut crc) = (piece.len() as u16, flate2::Crc::new());
    crc.update(piece);
    let lengths = [length, !length].map(u16::to_le_bytes);
    let trailer = [crc.sum(), crc.amount()].map(u32::to_le_bytes);
    [HEADER_AND_LAST_BLOCK, lengths.as_flattened(), piece, trailer.as_flattened()].concat()
}

/// Whether a file that starts so is compressed or in UTF-16.
pub fn has_signature(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [0x1f, 0x8b, ..]
            | [0xff, 0xfe, ..]
            | [0xfe, 0xff, ..]
            | [0x28, 0xb5, 0x2f, 0xfd, ..]
            | [_, 0x2a, 0x4d, 0x18, ..]
    )
}

/// With `stops`, the reader is now and then dropped and opened again from its position.
pub fn read<T: Record>(source: &dyn AnySource, readers: usize, mut stops: Option<&mut Rng>) -> Outcome<T> {
    let mut outcome = Outcome { records: Vec::new(), rejects: Vec::new(), error: None };
    let mut blocks = Vec::new();
    for mut split in source.splits(readers).unwrap() {
        let mut reader = source.open(&split, Waker::noop().clone()).unwrap();
        let mut stops_left = 6;
        loop {
            let (block, mut polled) = (reader.block(), Vec::new());
            // A poll that fails loses its records, so each gets room for only one.
            let status = reader.poll(1, &mut polled);
            blocks.extend(polled.into_iter().map(|polled| (block, polled)));
            match status {
                Ok(ReadStatus::More) => {}
                Ok(ReadStatus::Ended) => break,
                Ok(status) => panic!("a file that is left alone is {status:?}"),
                Err(error) => {
                    outcome.error = Some(error.to_string());
                    break;
                }
            }
            if stops_left > 0 && stops.as_mut().is_some_and(|random| random.usize(..3 + blocks.len() / 2) == 0) {
                stops_left -= 1;
                split.position = reader.position().unwrap();
                reader = source.open(&split, Waker::noop().clone()).unwrap();
            }
        }
    }
    blocks.sort_by_key(|(block, _)| *block);
    for (_, polled) in blocks {
        match polled {
            Polled::Records(batch) => outcome.records.extend(batch.typed::<T>().unwrap().records),
            Polled::Rejects(_, batch) => outcome.rejects.extend(batch.typed::<Rejected>().unwrap().records),
            Polled::Watermark(_) => panic!("a file has no watermarks"),
        }
    }
    outcome
}

/// Shows only the first difference, as the lists may be long.
#[track_caller]
pub fn assert_same<T: Debug + PartialEq>(found: &[T], expected: &[T], what: &str) {
    if let Some(at) = (0..found.len().max(expected.len())).find(|&at| found.get(at) != expected.get(at)) {
        let [found, expected] = [found, expected].map(|list| format!("{:?}", list.get(at)));
        panic!("{what}: item {at} is {found:.400}, and should be {expected:.400}");
    }
}
