//! The stages that feed a stream back.

use stream_operators::Record;
use stream_operators::record::Either;

use super::{DataStream, Inputs, StreamSink};
use crate::transformation::{Handle, TransformationKind};

mod sealed {
    pub trait Head {
        fn into_head(self) -> crate::transformation::Handle;
    }
}

/// What `iterate()` or `with_feedback::<F>()` returns: a loop that takes feedback of type `F`.
#[diagnostic::on_unimplemented(
    message = "this loop does not take feedback of type `{F}`",
    label = "this is a `{Self}`",
    note = "feed back the type that the loop reads, or declare another with `iterate() |> with_feedback::<{F}>()`"
)]
pub trait LoopHead<F>: sealed::Head {}

impl<T> sealed::Head for DataStream<T> {
    fn into_head(self) -> Handle {
        self.handle
    }
}

impl<T> LoopHead<T> for DataStream<T> {}

impl<T, F> sealed::Head for Inputs<Either<T, F>> {
    fn into_head(mut self) -> Handle {
        self.handles.swap_remove(self.handles.len().min(2) - 1)
    }
}

impl<T, F> LoopHead<F> for Inputs<Either<T, F>> {}

impl<T> DataStream<T> {
    /// Starts a loop. The result has this stream's records and those that [`close_with`](Self::close_with) feeds
    /// back. The loop ends when its input has ended and nothing circulates.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let head = source(elements([3])) |> iterate();
    ///     head |> filter(|n| *n < 10) |> map(|n| n * 2) |> close_with(head);
    ///     head |> collect_into(&out);
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [3, 6, 12]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn iterate(self) -> Self
    where
        T: Record,
    {
        Self::new("iterate", vec![self.handle], TransformationKind::Feedback)
    }

    /// Straight after [`iterate`](Self::iterate), makes the loop take feedback of another type. The next stage gets
    /// the loop's input as `Either::Left` and the feedback as `Either::Right`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     let head = source(text_lines("feedback")) |> iterate() |> with_feedback::<usize>();
    ///     let lengths = head
    ///         |> map(|either| match either {
    ///             Either::Left(word) => word.len(),
    ///             Either::Right(number) => number.to_string().len(),
    ///         });
    ///     lengths |> filter(|length| *length > 1) |> close_with(head);
    ///     lengths |> collect_into(&out);
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [8, 1]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn with_feedback<F: Record>(self) -> Inputs<Either<T, F>>
    where
        T: Record,
    {
        let Handle { transformation, attached } = self.handle.clone();
        let follows_iterate = matches!(transformation.kind, TransformationKind::Feedback);
        let mut input = if follows_iterate { transformation.inputs[0].clone() } else { self.handle };
        input.attached.extend(attached);
        let feedback = DataStream::<F>::new(
            "with_feedback",
            vec![input.clone()],
            TransformationKind::CoFeedback { follows_iterate },
        );
        // The generator refuses options on a stage that makes no node, and must see those given to `iterate`.
        if follows_iterate {
            feedback.handle.transformation.options().given.clone_from(&transformation.options().given);
        }
        Self::from_handle(input).connect(feedback)
    }

    /// Feeds this stream back to the head of its loop. Like a sink, the result must be added to the job.
    /// See the example of [`iterate`](Self::iterate).
    #[track_caller]
    pub fn close_with(self, head: impl LoopHead<T>) -> StreamSink {
        StreamSink {
            handle: Handle::new("close_with", vec![self.handle, head.into_head()], None, TransformationKind::CloseLoop),
        }
    }
}
