//! Turns what one operator of one subtask saved into today's tables.

use stream_operators::codec::CodecError;
use stream_operators::state::Changes;

use super::watermarks;
use crate::checkpoint::contents::VALUE_TABLE;
use crate::checkpoint::owners::WATERMARKS_STATE;

/// Returns today's kind, and the tables, each whole.
pub(super) fn tables(kind: &str, part: &[u8]) -> Result<(String, Vec<Changes>), CodecError> {
    let table = match kind {
        WATERMARKS_STATE => Changes::single(VALUE_TABLE, &watermarks::convert(part)?),
        _ => Changes::single(VALUE_TABLE, part),
    };
    Ok((kind.to_owned(), vec![table]))
}
