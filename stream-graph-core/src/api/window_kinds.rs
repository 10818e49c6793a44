//! Windows of time and windows of so many records, as types.

use stream_operators::Record;
use stream_operators::window::{Window, Windowed};

mod sealed {
    pub trait Sealed {}
}

/// What a window's `count`, `fold` and `aggregate` give, which differs between [`ByTime`] and [`ByCount`].
pub trait WindowKind: sealed::Sealed {
    /// The row for a key and a value.
    type Row<K: Record, V: Record>: Record;

    #[doc(hidden)]
    fn row<K: Record, V: Record>(key: K, window: Window, value: V) -> Self::Row<K, V>;
}

/// Windows of time. Their rows are [`Windowed`].
#[derive(Debug)]
pub enum ByTime {}

/// Windows of so many records. Their rows are `(key, value)`.
#[derive(Debug)]
pub enum ByCount {}

impl sealed::Sealed for ByTime {}
impl sealed::Sealed for ByCount {}

impl WindowKind for ByTime {
    type Row<K: Record, V: Record> = Windowed<K, V>;

    fn row<K: Record, V: Record>(key: K, Window { start, end }: Window, value: V) -> Windowed<K, V> {
        Windowed { key, start, end, value }
    }
}

impl WindowKind for ByCount {
    type Row<K: Record, V: Record> = (K, V);

    fn row<K: Record, V: Record>(key: K, _: Window, value: V) -> (K, V) {
        (key, value)
    }
}
