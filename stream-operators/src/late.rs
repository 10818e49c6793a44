//! What a window or join tells its host of records that it could not use in full.

/// The late records of one batch.
#[derive(Clone, Copy, Debug)]
pub struct LateRecords {
    /// How many it had no use for at all. Any others missed only some of their windows, or may have missed a session.
    pub unused: u64,
    /// The earliest of all their timestamps.
    pub earliest: i64,
    /// The stage's watermark when they came.
    pub watermark: i64,
}

impl LateRecords {
    /// Adds a record to those of its batch.
    #[cold]
    pub(crate) fn note(batch: &mut Option<Self>, time: i64, watermark: i64, is_unused: bool) {
        let late = batch.get_or_insert(Self { unused: 0, earliest: time, watermark });
        late.unused += u64::from(is_unused);
        late.earliest = late.earliest.min(time);
    }
}
