//! The stage that joins a stream with a table.

use std::borrow::Cow;
use std::sync::Arc;

use stream_operators::source::AnySource;
use stream_operators::{Key, Millis, Record, Source, lookup};

use super::{DataStream, KeyedStream};
use crate::problem::Require;
use crate::transformation::Logic;

impl<T> DataStream<T> {
    /// Gives each record with the row of `table` whose `row_key` is the record's `key`, if there is one.
    ///
    /// The table is any bounded source. Each process reads it whole before its first record and holds it once, in
    /// memory and in no checkpoint. Two rows with one key fail the job.
    ///
    /// In a cluster, every host needs the table's files. Later stages reach the record's fields as `.0.field`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 1), ('b', 2)]))
    ///         |> lookup(.0, elements([('a', true)]), .0)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [(('a', 1), Some(('a', true))), (('b', 2), None)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn lookup<K: Key + Sync, R: Record + Sync>(
        self,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
        table: impl Source<Record = R>,
        row_key: impl Fn(&R) -> K + Send + Sync + 'static,
    ) -> DataStream<(T, Option<R>)>
    where
        T: Record,
    {
        self.with_table(move |record| Cow::Owned(key(record)), table, row_key)
    }

    /// Like [`lookup`](Self::lookup), with keys that records and rows lend. The macro calls it for two field paths.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(text_lines("ann\nbob"))
    ///         |> lookup_by_ref(|user| user, text_lines("bob"), |blocked| blocked)
    ///         |> map(|(_, blocked)| blocked.is_some())
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [false, true]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn lookup_by_ref<K: Key + Sync, R: Record + Sync>(
        self,
        key: impl Fn(&T) -> &K + Send + Sync + 'static,
        table: impl Source<Record = R>,
        row_key: impl Fn(&R) -> &K + Send + Sync + 'static,
    ) -> DataStream<(T, Option<R>)>
    where
        T: Record,
    {
        self.with_table(move |record| Cow::Borrowed(key(record)), table, move |row| row_key(row).clone())
    }

    #[track_caller]
    fn with_table<K: Key + Sync, R: Record + Sync>(
        self,
        key: impl Fn(&T) -> Cow<'_, K> + Send + Sync + 'static,
        table: impl Source<Record = R>,
        row_key: impl Fn(&R) -> K + Send + Sync + 'static,
    ) -> DataStream<(T, Option<R>)>
    where
        T: Record,
    {
        let (name, has_rejects) = (format!("Lookup({})", table.name()), table.rejects().is_some());
        let table: Arc<dyn AnySource> = Arc::new(table);
        let mut logic = Logic::new(name, vec![lookup::lookup(key, table.clone(), row_key)])
            .require(
                table.is_bounded(),
                "its table has no end; give a source that ends, and `.reload_every` for changes",
            )
            .require(!has_rejects, "a table is read whole or not at all; remove `.rejects_to`");
        logic.work.table = Some(table);
        self.then("lookup", logic)
    }

    /// Makes the `lookup` before it read its table again this often, by the clock, and replace it as a whole. Records
    /// go on meanwhile, so for a moment there are two tables in memory.
    ///
    /// If the new table cannot be read, the old one stays until the next reload. The stage warns once for each outage,
    /// and adds to its counter `failed reloads`. That also holds for a file that changes while it is read, or has been
    /// cut to less than its header. To empty a table, leave its header.
    ///
    /// A file counts as complete once it has not changed for 100 ms. A writer that pauses for longer must write under
    /// another name, and then rename the file.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let path = std::env::temp_dir().join(format!("blocked-{}.txt", std::process::id()));
    /// std::fs::write(&path, "ann\n")?;
    /// let mut harness = stream_dsl::testing::Harness::new();
    /// let (input, users) = harness.input::<String>();
    /// let out = harness.output(stream! {
    ///     users
    ///         |> lookup(String::clone, text_files(&path), String::clone).reload_every(1min)
    ///         |> map(|(_, blocked)| blocked.is_some())
    /// });
    /// harness.send(&input, "bob".to_owned())?;
    /// std::fs::write(&path, "ann\nbob\n")?;
    /// harness.advance_clock(Millis::minutes(1))?;
    /// harness.send(&input, "bob".to_owned())?;
    /// assert_eq!(out.take(), [false, true]);
    /// # std::fs::remove_file(path)?;
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn reload_every(self, period: impl Into<Millis>) -> Self {
        self.handle.set_option("reload_every", |options| options.reload_every = Some(period.into()));
        self
    }
}

impl<G: Key, T: Record> KeyedStream<G, T> {
    /// See [`DataStream::lookup`]. The result is not keyed.
    #[track_caller]
    pub fn lookup<K: Key + Sync, R: Record + Sync>(
        self,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
        table: impl Source<Record = R>,
        row_key: impl Fn(&R) -> K + Send + Sync + 'static,
    ) -> DataStream<(T, Option<R>)> {
        self.stream.lookup(key, table, row_key)
    }

    /// See [`DataStream::lookup_by_ref`]. The result is not keyed.
    #[track_caller]
    pub fn lookup_by_ref<K: Key + Sync, R: Record + Sync>(
        self,
        key: impl Fn(&T) -> &K + Send + Sync + 'static,
        table: impl Source<Record = R>,
        row_key: impl Fn(&R) -> &K + Send + Sync + 'static,
    ) -> DataStream<(T, Option<R>)> {
        self.stream.lookup_by_ref(key, table, row_key)
    }
}
