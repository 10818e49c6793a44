//! What a window's options mean for the type of its rows.

use std::marker::PhantomData;

use stream_operators::Record;
use stream_operators::measures::{Emptiness, Unfilled};
use stream_operators::window::{Firing, Window, Windowed};

mod sealed {
    pub trait Sealed {}
}

/// What a window's `count`, `fold`, `aggregate`, `summarize` and `top` give, which differs between [`ByTime`] and
/// [`ByCount`].
pub trait WindowKind: sealed::Sealed {
    /// The row for a key and a value.
    type Row<K: Record, V: Record>: Record;
    /// Whether empty windows give rows.
    type Gaps: Emptiness;
    #[doc(hidden)]
    const IS_FLAT: bool;

    #[doc(hidden)]
    fn row<K: Record, V: Record>(key: K, window: Window, firing: Firing, value: V) -> Self::Row<K, V>;
}

/// Windows of time. `.flat_rows()` changes `R`, the style of their rows. `.fill_gaps(..)` changes `G`, which says
/// whether empty windows give rows.
#[derive(Debug)]
pub struct ByTime<R = Nested, G = Unfilled>(PhantomData<(R, G)>);

/// Count windows. Their rows are `(key, value)`.
#[derive(Debug)]
pub enum ByCount {}

/// The type of the rows of windows of time. Only this library implements it.
pub trait RowStyle {
    /// The row for a key and a value.
    type Row<K: Record, V: Record>: Record;
    #[doc(hidden)]
    const IS_FLAT: bool;

    #[doc(hidden)]
    fn row<K: Record, V: Record>(key: K, window: Window, firing: Firing, value: V) -> Self::Row<K, V>;
}

/// Rows are [`Windowed`].
#[derive(Debug)]
pub enum Nested {}

impl RowStyle for Nested {
    type Row<K: Record, V: Record> = Windowed<K, V>;
    const IS_FLAT: bool = false;

    fn row<K: Record, V: Record>(key: K, Window { start, end }: Window, _: Firing, value: V) -> Windowed<K, V> {
        Windowed { key, start, end, value }
    }
}

impl<R, G> sealed::Sealed for ByTime<R, G> {}
impl sealed::Sealed for ByCount {}

impl<R: RowStyle, G: Emptiness> WindowKind for ByTime<R, G> {
    type Row<K: Record, V: Record> = R::Row<K, V>;
    type Gaps = G;
    const IS_FLAT: bool = R::IS_FLAT;

    fn row<K: Record, V: Record>(key: K, window: Window, firing: Firing, value: V) -> R::Row<K, V> {
        R::row(key, window, firing, value)
    }
}

impl WindowKind for ByCount {
    type Row<K: Record, V: Record> = (K, V);
    type Gaps = Unfilled;
    const IS_FLAT: bool = false;

    fn row<K: Record, V: Record>(key: K, _: Window, _: Firing, value: V) -> (K, V) {
        (key, value)
    }
}
