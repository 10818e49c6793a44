//! The options of a stage that makes a node.

use stream_operators::batch::RecordType;
use stream_operators::{Millis, OutputTag, Record};

use super::{DataStream, KeyedStream, StreamSink};
use crate::{Resources, SlotSharingGroup};

macro_rules! options {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) => $field:ident = $value:expr;)*) => {
        /// The options of the stage that made this stream. A stage that makes no node, such as `union`, has none.
        impl<T> DataStream<T> {
            options!(@methods $($(#[$doc])* $name($($argument: $type),*) $field $value;)*);
        }

        /// The options of the `sort_by_time` that made this stream. `key_by` makes no node, so it has none.
        impl<K: Clone, T> KeyedStream<K, T> {$(
            #[doc = concat!("See [`DataStream::", stringify!($name), "`].")]
            pub fn $name(self, $($argument: $type),*) -> Self {
                drop(self.last_stage().$name($($argument),*));
                self
            }
        )*}

        /// The options of the sink stage.
        impl StreamSink {
            options!(@methods $(
                #[doc = concat!("See [`DataStream::", stringify!($name), "`].")]
                $name($($argument: $type),*) $field $value;
            )*);
        }
    };
    (@methods $($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*) $field:ident $value:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(self, $($argument: $type),*) -> Self {
            self.handle.set_option(stringify!($name), |options| options.$field = $value);
            self
        }
    )*};
}

options! {
    /// Names the stage in plans and messages.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let job = stream_job! { source(sequence(1..=9)).name("digits") |> discard() };
    /// assert_eq!(job.stream_graph()?[1].name(), "Source: digits");
    /// # Ok::<(), BoxError>(())
    /// ```
    fn name(name: impl Into<String>) => name = Some(name.into());
    /// Names the stage's state in checkpoints, so that the stage can be renamed.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let job = stream_job! { source(sequence(1..=9)).uid("digits") |> discard() };
    /// assert_eq!(job.stream_graph()?[1].uid(), Some("digits"));
    /// # Ok::<(), BoxError>(())
    /// ```
    fn uid(uid: impl Into<String>) => uid = Some(uid.into());
    /// Gives the node a hash of your own, as 32 hexadecimal digits. It stands in for a missing `uid`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let hash = "0123456789abcdef0123456789abcdef";
    /// let job = stream_job! { source(sequence(1..=9)).uid_hash(hash) |> discard() };
    /// assert_eq!(job.stream_graph()?[1].uid_hash(), Some(hash));
    /// # Ok::<(), BoxError>(())
    /// ```
    fn uid_hash(hash: impl Into<String>) => uid_hash = Some(hash.into());
    /// Runs the stage as this many subtasks, whatever the job's parallelism.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let job = stream_job! { source(sequence(1..=9)).parallelism(3) |> discard() };
    /// assert_eq!(job.stream_graph()?[1].parallelism(), 3);
    /// # Ok::<(), BoxError>(())
    /// ```
    fn parallelism(parallelism: usize) => parallelism = Some(parallelism);
    /// Refuses to run the stage as more subtasks than this. It has no bearing on where keys or state go.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let job = stream_job! { source(sequence(1..=9)).max_parallelism(4) |> discard() };
    /// assert!(job.clone().parallelism(4).stream_graph().is_ok());
    /// assert!(job.parallelism(5).stream_graph().is_err());
    /// ```
    fn max_parallelism(maximum: usize) => max_parallelism = Some(maximum);
    /// Runs the stage, and by default those after it, on the threads of this group.
    ///
    /// A stage without a group takes the one that all its inputs share, or else `default`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let job = stream_job! { source(sequence(1..=9)).slot_sharing_group("reading") |> discard() };
    /// assert_eq!(job.stream_graph()?[1].slot_sharing_group(), "reading");
    /// # Ok::<(), BoxError>(())
    /// ```
    fn slot_sharing_group(group: impl Into<SlotSharingGroup>) => slot_sharing_group = Some(group.into());
    /// Keeps subtasks of the same index on one thread with those of the group's other stages.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let job = stream_job! { source(sequence(1..=9)).co_location_group("near") |> discard() };
    /// assert_eq!(job.stream_graph()?[1].co_location_group(), Some("near"));
    /// # Ok::<(), BoxError>(())
    /// ```
    fn co_location_group(group: impl Into<String>) => co_location_group = Some(group.into());
    /// Sets how long a sink may keep output in a buffer. Other stages keep none, and only show it in the plan.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let job = stream_job! { source(sequence(1..=9)).buffer_timeout(20ms) |> discard() };
    /// assert_eq!(job.stream_graph()?[1].buffer_timeout(), Some(Millis::new(20)));
    /// # Ok::<(), BoxError>(())
    /// ```
    fn buffer_timeout(timeout: impl Into<Millis>) => buffer_timeout = Some(timeout.into());
    /// Keeps the stage out of the chain of its input.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let job = stream_job! { source(sequence(1..=9)) |> map(|n| n + 1).start_new_chain() |> discard() };
    /// assert_eq!(job.stream_graph()?.job_graph().chains().len(), 2);
    /// # Ok::<(), BoxError>(())
    /// ```
    fn start_new_chain() => starts_chain = true;
    /// Gives the stage a chain to itself.
    ///
    /// As in Flink, it does nothing on the `process` after `with_broadcast`. Give the next stage `start_new_chain`
    /// there.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let job = stream_job! { source(sequence(1..=9)) |> map(|n| n + 1).disable_chaining() |> discard() };
    /// assert_eq!(job.stream_graph()?.job_graph().chains().len(), 3);
    /// # Ok::<(), BoxError>(())
    /// ```
    fn disable_chaining() => never_chains = true;
    /// Declares the least and the preferred resources of a subtask. Nothing enforces them.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// use stream_dsl::Resources;
    ///
    /// let (least, preferred) = (Resources::new(0.5, 128), Resources::new(1.0, 512));
    /// let job = stream_job! { source(sequence(1..=9)).resources(least, preferred) |> discard() };
    /// assert_eq!(job.stream_graph()?[1].min_resources(), Some(least));
    /// # Ok::<(), BoxError>(())
    /// ```
    fn resources(minimum: Resources, preferred: Resources) => resources = Some((minimum, preferred));
    /// Declares the stage's share of its slot's managed memory. Nothing enforces it.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let job = stream_job! { source(sequence(1..=9)).managed_memory(2) |> discard() };
    /// assert_eq!(job.stream_graph()?[1].managed_memory_weight(), Some(2));
    /// # Ok::<(), BoxError>(())
    /// ```
    fn managed_memory(weight: u32) => managed_memory = Some(weight);
}

impl<T> DataStream<T> {
    /// Sends the records that are late for the stage before to a side output, which the job must read. Those of a join
    /// are an `Either` of its two types. Without this or `Job::drop_late`, a late record fails the job.
    ///
    /// The error for a late record is not retried by a restart policy. An endless job that has neither option says so
    /// when it starts.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// const LATE: OutputTag<Either<char, char>> = OutputTag::new("late");
    /// let mut harness = stream_dsl::testing::Harness::new();
    /// let ((ordered, orders), (paid, payments)) = (harness.input::<char>(), harness.input::<char>());
    /// let late = harness.output(stream! {
    ///     orders
    ///         |> key_by(|id| *id)
    ///         |> interval_join(payments |> key_by(|id| *id), 0s..=5s).late_to(LATE)
    ///         |> side_output(LATE)
    /// });
    /// harness.watermark(&ordered, 9_000)?;
    /// harness.watermark(&paid, 9_000)?;
    /// harness.send_at(&paid, 2_000, 'a')?;
    /// assert_eq!(late.take(), [Either::Right('a')]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn late_to<L: Record>(self, tag: OutputTag<L>) -> Self {
        self.handle.set_option("late_to", |options| options.late_to = Some((tag.name(), RecordType::of::<L>())));
        self
    }
}
