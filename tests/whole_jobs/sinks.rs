//! A sink's flush is not waited for per record.

use std::time::Duration;

use stream_dsl::prelude::*;
use stream_dsl::{Sink, SinkWriter, Subtask};

use crate::support::*;

/// Like a server far away: it takes records at once, and a round trip to confirm them.
#[derive(Clone, Default)]
struct Distant {
    written: Gauge,
    flushes: Gauge,
}

impl Sink<i64> for Distant {
    type Writer = Self;

    fn open(&self, _: Subtask) -> Result<Self, BoxError> {
        Ok(self.clone())
    }
}

impl SinkWriter<i64> for Distant {
    fn write(&mut self, records: Vec<i64>) -> Result<(), BoxError> {
        self.written.add(records.len() as i64);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        self.flushes.add(1);
        std::thread::sleep(Duration::from_millis(80));
        Ok(())
    }
}

#[test]
fn a_slow_flush_covers_many_records() {
    let numbers = source(sequence(0..60_000i64));
    for numbers in [numbers.clone(), numbers.key_by(|n| *n).map(|n| n)] {
        for parallelism in PARALLELISMS {
            let sink = Distant::default();
            execute(at(parallelism).add(numbers.clone().sink(sink.clone()))).unwrap();
            assert_eq!(sink.written.now(), 60_000);
            assert!((1..200).contains(&sink.flushes.now()), "{} flushes", sink.flushes.now());
        }
    }
}
