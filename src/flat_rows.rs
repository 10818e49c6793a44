//! The window option whose rows are made for files.

use stream_connectors::{Timestamp, WindowRow};
use stream_graph_core::api::{ByTime, Nested, RowStyle, WindowedStream, with_row_style};
use stream_operators::measures::Emptiness;
use stream_operators::window::{Firing, Window};
use stream_operators::{Key, Record};

/// Marks, in a window's type, that it has [`flat_rows`](FlatRows::flat_rows) and so gives [`WindowRow`]s.
#[derive(Debug)]
pub enum Flat {}

impl RowStyle for Flat {
    type Row<K: Record, V: Record> = WindowRow<K, V>;
    const IS_FLAT: bool = true;

    fn row<K: Record, V: Record>(key: K, window: Window, firing: Firing, value: V) -> WindowRow<K, V> {
        let [start, end] = [window.start, window.end].map(Timestamp::from_millis);
        WindowRow { key, start, end, firing, value }
    }
}

/// The window option `.flat_rows()`. The macros and the prelude bring it into scope.
pub trait FlatRows {
    /// The same windows, giving [`WindowRow`]s.
    type Windows;

    /// Gives each row as a [`WindowRow`], which is written with readable times, a column for each measure, and one
    /// that tells an early, an on-time and a corrected row apart.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let path = std::env::temp_dir().join(format!("rows-{}.csv", std::process::id()));
    /// let job = stream_job! {
    ///     source(elements([('a', 1_000, 5), ('a', 2_000, 7)]))
    ///         |> watermarks(.1, bounded(0s))
    ///         |> key_by(0)
    ///         |> window(tumbling(10s)).flat_rows()
    ///         |> summarize(count(), sum(.2))
    ///         |> write_csv(file(&path))
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(
    ///     std::fs::read_to_string(&path)?,
    ///     "key,start,end,firing,value_0,value_1\na,1970-01-01T00:00:00.000Z,1970-01-01T00:00:10.000Z,on_time,2,12\n"
    /// );
    /// # std::fs::remove_file(path)?;
    /// # Ok::<(), BoxError>(())
    /// ```
    fn flat_rows(self) -> Self::Windows;
}

impl<K: Key, T: Record, G: Emptiness> FlatRows for WindowedStream<K, T, ByTime<Nested, G>> {
    type Windows = WindowedStream<K, T, ByTime<Flat, G>>;

    fn flat_rows(self) -> Self::Windows {
        with_row_style(self)
    }
}
