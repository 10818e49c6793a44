//! Lookups, summaries, outer joins, ordered stages and patterns, as a user sees them.

mod debug;
mod gaps;
mod global;
mod joins;
mod lookups;
mod memory;
mod ordered;
mod patterns;
#[allow(dead_code, reason = "the tests of time use the rest")]
#[path = "../time/rig.rs"]
mod rig;
mod rows;
mod summaries;
mod unique_join;

use stream_dsl::Record;
use stream_dsl::prelude::*;

/// Why a piece is refused before it runs.
fn refusal<U: Record>(piece: impl FnOnce(KeyedStream<char, rig::Pair>) -> DataStream<U>) -> String {
    let keyed = stream! { source(elements([('a', 1)])) |> watermarks(.1, bounded(0s)) |> key_by(0) };
    Job::new().add(piece(keyed).discard()).stream_graph().map(drop).unwrap_err().to_string()
}
