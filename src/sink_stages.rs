//! The stages that end a stream in one of the library's sinks.

use stream_connectors::{self as connectors, Collected, Destination, Discard, Print};

use crate::{BoxError, DataStream, Key, KeyedStream, Record, Sink, StreamSink};

mod sealed {
    pub trait Sealed<T> {
        #[track_caller]
        fn end_in(self, sink: impl crate::Sink<T>) -> crate::StreamSink;
    }
}

impl<T: Record> sealed::Sealed<T> for DataStream<T> {
    fn end_in(self, sink: impl Sink<T>) -> StreamSink {
        self.sink(sink)
    }
}

impl<K: Key, T: Record> sealed::Sealed<T> for KeyedStream<K, T> {
    fn end_in(self, sink: impl Sink<T>) -> StreamSink {
        self.sink(sink)
    }
}

impl<T: Record> SinkStages<T> for DataStream<T> {}
impl<K: Key, T: Record> SinkStages<T> for KeyedStream<K, T> {}

/// The stages that end a stream in one of the library's sinks. Each is short for `sink(..)`.
pub trait SinkStages<T: Record>: sealed::Sealed<T> + Sized {
    /// Writes each record as a line of standard output: a tuple as `(to,1)`, a struct as JSON.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let job = stream_job! { source(elements([('a', 1)])) |> print() };
    /// let report = job.execute()?; // Prints (a,1)
    /// assert_eq!(report.outcome, stream_dsl::JobOutcome::Finished);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    fn print(self) -> StreamSink {
        self.end_in(Print)
    }

    /// Drops the records.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let job = stream_job! { source(elements([1, 2, 3])) |> discard() };
    /// assert_eq!(job.execute()?.outcome, stream_dsl::JobOutcome::Finished);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    fn discard(self) -> StreamSink {
        self.end_in(Discard)
    }

    /// Hands each record to `call`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let (sender, seen) = std::sync::mpsc::channel();
    /// let job = stream_job! { source(elements([1, 2, 3])) |> for_each(move |n| sender.send(n).unwrap()) };
    /// job.execute()?;
    /// assert_eq!(seen.try_iter().sum::<i32>(), 6);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    fn for_each(self, call: impl Fn(T) + Send + Sync + 'static) -> StreamSink {
        self.end_in(connectors::for_each(call))
    }

    /// Hands each record to `call`, and fails the job at its first error.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let job = stream_job! {
    ///     source(elements([1, 2, 3])) |> try_for_each(|n| if n < 3 { Ok(()) } else { Err("too big".into()) })
    /// };
    /// assert!(job.execute().unwrap_err().to_string().contains("too big"));
    /// ```
    #[track_caller]
    fn try_for_each(self, call: impl Fn(T) -> Result<(), BoxError> + Send + Sync + 'static) -> StreamSink {
        self.end_in(connectors::try_for_each(call))
    }

    /// Keeps the records in memory, for the program to take.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! { source(elements([1, 2, 3])) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [1, 2, 3]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    fn collect_into(self, results: &Collected<T>) -> StreamSink {
        self.end_in(connectors::collect_into(results))
    }

    /// Writes each record as a line, as [`print`](Self::print) does, to a file or to part files.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// let job = stream_job! { source(elements([('a', 1), ('b', 2)])) |> write_text("out.txt") };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(std::fs::read_to_string("out.txt")?, "(a,1)\n(b,2)\n");
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    fn write_text(self, to: impl Into<Destination>) -> StreamSink {
        self.end_in(connectors::write_text(to))
    }

    /// Writes each record as a row of CSV.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// let job = stream_job! { source(elements([('a', 1), ('b', 2)])) |> write_csv("out.csv") };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(std::fs::read_to_string("out.csv")?, "a,1\nb,2\n");
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    fn write_csv(self, to: impl Into<Destination>) -> StreamSink {
        self.end_in(connectors::write_csv(to))
    }

    /// Writes each record as a line of JSON.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// let job = stream_job! { source(elements([('a', 1), ('b', 2)])) |> write_json_lines("out.jsonl") };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(std::fs::read_to_string("out.jsonl")?, "[\"a\",1]\n[\"b\",2]\n");
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    fn write_json_lines(self, to: impl Into<Destination>) -> StreamSink {
        self.end_in(connectors::write_json_lines(to))
    }

    /// Writes each record as a row of Parquet.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// let job = stream_job! { source(elements([('a', 1), ('b', 2)])) |> write_parquet(part_files("out")) };
    /// job.parallelism(1).execute()?;
    /// assert!(std::fs::exists("out/part-001-000-000000.parquet")?);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[cfg(feature = "parquet")]
    #[track_caller]
    fn write_parquet(self, to: impl Into<Destination>) -> StreamSink {
        self.end_in(connectors::write_parquet(to))
    }
}
