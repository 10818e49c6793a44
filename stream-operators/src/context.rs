//! The `ctx` of a `process` closure.

use std::fmt;
use std::marker::PhantomData;

use crate::batch::NO_TIME;
use crate::emitter::Emitter;
use crate::record::{BoxError, Record};

/// Names a side output and its record type.
pub struct OutputTag<T> {
    name: &'static str,
    records: PhantomData<fn(T) -> T>,
}

impl<T> OutputTag<T> {
    /// A tag, usually a constant: `const ODD: OutputTag<u64> = OutputTag::new("odd");`.
    pub const fn new(name: &'static str) -> Self {
        Self { name, records: PhantomData }
    }

    /// The name that plans show.
    pub const fn name(self) -> &'static str {
        self.name
    }
}

impl<T> Clone for OutputTag<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for OutputTag<T> {}

impl<T> fmt::Debug for OutputTag<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OutputTag").field(&self.name).finish()
    }
}

/// What a `process` closure can do with and know about the record in hand. `U` is the type that it emits.
pub struct ProcessContext<'a, U> {
    pub(crate) emitter: Emitter<'a, U>,
    pub(crate) watermark: i64,
}

impl<U> fmt::Debug for ProcessContext<'_, U> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProcessContext").field("watermark", &self.watermark).finish_non_exhaustive()
    }
}

impl<U: Record> ProcessContext<'_, U> {
    /// Sends a record on, with the timestamp of the record, timer or window in hand.
    #[inline]
    pub fn emit(&mut self, record: U) {
        self.emitter.emit(record);
    }

    /// Sends a record to a side output. The job fails if it does not read that side output.
    pub fn emit_to<S: Record>(&mut self, tag: OutputTag<S>, record: S) {
        self.emitter.emit_to(tag.name, record);
    }

    /// Fails the job with this error once the closure returns.
    pub fn fail(&mut self, error: impl Into<BoxError>) {
        self.emitter.buffers.failure.get_or_insert(error.into());
    }

    /// Adds to this stage's counter of that name, which the job's metrics and its dashboard show.
    ///
    /// Counters are not state: they start from 0 in each run, and a record that is read again counts again.
    #[inline]
    pub fn count(&self, name: &'static str, amount: u64) {
        self.emitter.out.counters().add(name, amount);
    }

    /// The event time of the current record, timer or window, in milliseconds since the epoch. If there is none, this
    /// gives 0 and fails the job.
    #[inline]
    pub fn timestamp(&self) -> i64 {
        self.try_timestamp().unwrap_or_else(|| {
            self.emitter.buffers.missed_timestamp.set(true);
            0
        })
    }

    /// Like [`timestamp`](Self::timestamp), but gives `None` where there is no event time.
    #[inline]
    pub fn try_timestamp(&self) -> Option<i64> {
        Some(self.emitter.time).filter(|&time| time != NO_TIME)
    }

    /// How far event time has come: `i64::MIN` before the first watermark, `i64::MAX` once the input has ended.
    pub fn watermark(&self) -> i64 {
        self.watermark
    }

    /// The clock, in milliseconds since the epoch. A test harness sets it by hand.
    pub fn clock(&self) -> i64 {
        self.emitter.out.now()
    }
}

/// Gives a richer context the methods of the [`ProcessContext`] in its field `context`. With `DerefMut` in place of
/// this, `ctx.emit(ctx.timestamp())` would not pass the borrow checker.
macro_rules! forward_process_context {
    ($context:ident) => {
        impl<K, U: $crate::Record> $context<'_, K, U> {
            forward_process_context! {
                emit(self: &mut Self, record: U);
                emit_to<S>(self: &mut Self, tag: $crate::OutputTag<S>, record: S);
                fail(self: &mut Self, error: impl Into<$crate::BoxError>);
                count(self: &Self, name: &'static str, amount: u64);
                timestamp(self: &Self) -> i64;
                try_timestamp(self: &Self) -> Option<i64>;
                watermark(self: &Self) -> i64;
                clock(self: &Self) -> i64;
            }
        }
    };
    ($($name:ident$(<$record:ident>)?($this:ident: $own:ty $(, $argument:ident: $type:ty)*) $(-> $result:ty)?;)*) => {$(
        #[doc = concat!("See [`ProcessContext::", stringify!($name), "`].")]
        #[inline]
        pub fn $name$(<$record: $crate::Record>)?($this: $own $(, $argument: $type)*) $(-> $result)? {
            $this.context.$name($($argument),*)
        }
    )*};
}

pub(crate) use forward_process_context;
