//! Turns what one subtask of an operator saved in format 1 or 2 into tables. Keys and values stay the bytes they were.
//!
//! A part is a row of encoded values. In it, *pairs* are a count and as many `[key, value]`, and *keyed state* is the
//! pairs of its values and then those of when each key was last used.
//!
//! | Kind | Part |
//! |---|---|
//! | `sum`, `min`, `max`, `min_by`, `max_by`, `reduce`, `fold`, and each after `batch ` | Keyed state |
//! | `process` | The watermark, keyed state, and pairs of a key and a time for event timers and for clock timers |
//! | `broadcast`, `keyed broadcast`, and each after `batch ` | `[table, waiting records]`, then if keyed a `process` part |
//! | `sum of tumbling(10s), as slices` and the like | The watermark and a count of slices; for each, its start and pairs |
//! | Any other window; `interval join` | The watermark and keyed state |
//! | `sort` | A list of `[record, timestamp]` |
//! | `source`, `sink`, `loop` | What the table `value` holds today |

use serde::de::Error;
use stream_operators::Millis;
use stream_operators::codec::{CodecError, Decoder, elements, from_bytes, pair, to_bytes};
use stream_operators::state::{Changes, Entry, Piece, tag};

use super::watermarks;

const PIECE: usize = 1 << 20;

type Read<T = ()> = Result<T, CodecError>;

/// Today's name for the kind, and the part's tables.
pub(super) fn tables(kind: &str, part: &[u8]) -> Read<(String, Vec<Changes>)> {
    let mut reader = Reader { part: Decoder::new(part), tables: Vec::new() };
    match kind.strip_prefix("batch ").unwrap_or(kind) {
        "sum" | "min" | "max" | "min_by" | "max_by" | "reduce" | "fold" => reader.keyed_state()?,
        "process" => reader.process()?,
        "broadcast" => reader.broadcast()?,
        "keyed broadcast" => reader.broadcast().and_then(|()| reader.process())?,
        "interval join" => reader.watermark().and_then(|()| reader.keyed_state())?,
        "sort" => reader.records(part)?,
        "source" | "sink" | "loop" => reader.tables.push(Changes::single(tag::VALUE, part)),
        "watermarks" => reader.tables.push(Changes::single(tag::VALUE, &watermarks::convert(part)?)),
        window => {
            let today =
                window_kind(window).ok_or_else(|| CodecError::custom(format!("no state is of the kind {kind:?}")))?;
            reader.watermark()?;
            if window.ends_with("as slices") { reader.slices() } else { reader.keyed_state() }?;
            return Ok((today, reader.tables));
        }
    }
    Ok((kind.to_owned(), reader.tables))
}

/// From text such as `sum of sliding(1min, 5s).offset(1s), as slices`.
fn window_kind(text: &str) -> Option<String> {
    let (function, rest) = text.split_once(" of ")?;
    let (layout, form) = rest.rsplit_once(", as ")?;
    let arguments = |call: &str| Some(layout.split_once(call)?.1.strip_prefix('(')?.split_once(')')?.0);
    let length = |text: &str| text.parse().ok().map(Millis::get);
    let shape = if layout.starts_with("count_window") {
        "global".to_owned()
    } else if let Some(gap) = arguments("session") {
        format!("gap={}", length(gap)?)
    } else {
        let lengths = arguments("tumbling").or_else(|| arguments("sliding"))?;
        let (size, slide) = lengths.split_once(", ").unwrap_or((lengths, lengths));
        let offset = arguments(".offset").map_or(Some(0), length)?;
        let zone = arguments(".time_zone").map_or(String::new(), |name| format!(" zone={}", name.trim_matches('"')));
        format!("size={} slide={} offset={offset}{zone}", length(size)?, length(slide)?)
    };
    let time = if layout.ends_with(".processing_time()") { "clock" } else { "event" };
    Some(format!("window {function} {shape} time={time} {form}"))
}

fn halves(list: &[u8]) -> Read<[&[u8]; 2]> {
    elements(list)?.try_into().map_err(|_| CodecError::custom("a pair is expected"))
}

/// Entries in pieces, since an extent holds whole ones and must not grow with its table.
#[derive(Default)]
struct Entries {
    full: Vec<Vec<u8>>,
    last: Vec<u8>,
}

impl Entries {
    fn add(&mut self, time: i64, key: &[u8], value: &[u8]) {
        if self.last.len() >= PIECE {
            self.last.shrink_to_fit();
            self.full.push(std::mem::take(&mut self.last));
        }
        Entry { group: 0, time, key, value: Some(value) }.write(&mut self.last);
    }
}

struct Reader<'p> {
    part: Decoder<'p>,
    tables: Vec<Changes>,
}

impl Reader<'_> {
    fn table(&mut self, tag: &str, entries: Entries) {
        let pieces = entries.full.into_iter().chain([entries.last]).map(Piece::InMemory).collect();
        self.tables.push(Changes { table: tag.to_owned(), is_whole: true, floor: i64::MIN, pieces });
    }

    fn pairs(&mut self, mut take: impl FnMut(&[u8], &[u8]) -> Read) -> Read {
        for _ in 0..self.part.read::<u64>()? {
            let [key, value] = halves(self.part.read_encoded()?)?;
            take(key, value)?;
        }
        Ok(())
    }

    fn pairs_at(&mut self, time: i64, entries: &mut Entries) -> Read {
        self.pairs(|key, value| {
            entries.add(time, key, value);
            Ok(())
        })
    }

    fn watermark(&mut self) -> Read {
        self.tables.push(Changes::single(tag::WATERMARK, self.part.read_encoded()?));
        Ok(())
    }

    fn keyed_state(&mut self) -> Read {
        for tag in [tag::VALUES, tag::USED] {
            let mut entries = Entries::default();
            self.pairs_at(0, &mut entries)?;
            self.table(tag, entries);
        }
        Ok(())
    }

    fn process(&mut self) -> Read {
        self.watermark()?;
        self.keyed_state()?;
        for tag in [tag::TIMERS, tag::CLOCK_TIMERS] {
            let (mut entries, nothing) = (Entries::default(), to_bytes(&())?);
            self.pairs(|key, time| from_bytes(time).map(|time| entries.add(time, key, &nothing)))?;
            self.table(tag, entries);
        }
        Ok(())
    }

    fn slices(&mut self) -> Read {
        let mut entries = Entries::default();
        for _ in 0..self.part.read::<u64>()? {
            let start = self.part.read()?;
            self.pairs_at(start, &mut entries)?;
        }
        self.table(tag::SLICES, entries);
        Ok(())
    }

    fn broadcast(&mut self) -> Read {
        let [rules, waiting] = halves(self.part.read_encoded()?)?;
        self.tables.push(Changes::single(tag::RULES, rules));
        self.records(waiting)
    }

    fn records(&mut self, list: &[u8]) -> Read {
        let mut entries = Entries::default();
        for (arrival, timed) in elements(list)?.into_iter().enumerate() {
            let [record, time] = halves(timed)?;
            entries.add(from_bytes(time)?, &[], &pair(&to_bytes(&arrival)?, record));
        }
        self.table(tag::RECORDS, entries);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_table_comes_in_small_pieces_and_in_its_order() {
        let records = Vec::from_iter((0..5_000i64).map(|time| ("x".repeat(1_000), time)));
        let (_, tables) = tables("sort", &to_bytes(&records).unwrap()).unwrap();
        let mut times = Vec::new();
        for piece in tables[0].pieces.iter().map(|piece| piece.read().unwrap()) {
            assert!(piece.len() < 2 * PIECE);
            times.extend(Entry::read_all(&piece).map(|entry| entry.unwrap().time));
        }
        assert_eq!(times, Vec::from_iter(0..5_000));
    }
}
