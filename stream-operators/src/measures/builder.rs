//! The chain of calls that names the measures of a `summarize`.

use std::fmt;
use std::marker::PhantomData;

use super::basic::{Count, CountDistinct, Earliest, Greatest, Latest, Least, Mean, Pick, Sum};
use super::measure::{Measure, Only};
use super::numbers::Measurable;
use super::results::Flatten;
use super::shared_set::{Counter, SharedSet};
use super::sketches::{ApproxDistinct, Quantile};
use super::summary::{Emptiness, Summarizer, Summary, Unfilled};
use crate::record::{Key, Record};
use crate::reducers::NoneTest;

/// The measures of a `summarize` over records of type `T`. Each call adds one.
///
/// In the macro, `summarize(count(), mean(.ms))` stands for `summarize(|m| m.count().mean(|record| record.ms))`.
#[must_use]
pub struct Measures<T, L = (), G = Unfilled> {
    list: L,
    names: Vec<String>,
    problem: Option<String>,
    types: PhantomData<fn(&T) -> G>,
}

type Results<T, L, G> = <<G as Emptiness>::Of<<L as Measure<T>>::Value, <L as Measure<T>>::OrEmpty> as Flatten>::Tuple;

impl<T, L, G> fmt::Debug for Measures<T, L, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Measures").field("names", &self.names).finish_non_exhaustive()
    }
}

impl<T, G> Measures<T, (), G> {
    #[doc(hidden)]
    pub fn none() -> Self {
        Self { list: (), names: Vec::new(), problem: None, types: PhantomData }
    }
}

// The measures' types are named, as an `impl Measure` would repeat the error of a wrong type wherever it goes.
impl<T: 'static, L, G> Measures<T, L, G> {
    fn and<M>(mut self, name: &str, measure: M) -> Measures<T, (L, M), G> {
        self.names.push(name.to_owned());
        self.wrap(|list| (list, measure))
    }

    fn wrap<N>(self, longer: impl FnOnce(L) -> N) -> Measures<T, N, G> {
        Measures { list: longer(self.list), names: self.names, problem: self.problem, types: PhantomData }
    }

    /// How many records there are, as a `u64`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 3), ('a', 1), ('a', 3), ('a', 5)]))
    ///         |> key_by(0)
    ///         |> summarize(count())
    ///         |> collect_into(&out)
    /// };
    /// job.mode(Mode::Batch).execute()?;
    /// assert_eq!(out.take(), [('a', 4)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn count(self) -> Measures<T, (L, impl Measure<T, Value = u64, OrEmpty = u64>), G> {
        self.and("count", Count)
    }

    /// The sum of a number, in that number's type, or a `u64` for a `bool`. A sum that does not fit fails the job.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 3), ('a', 1), ('a', 3), ('a', 5)]))
    ///         |> key_by(0)
    ///         |> summarize(sum(.1))
    ///         |> collect_into(&out)
    /// };
    /// job.mode(Mode::Batch).execute()?;
    /// assert_eq!(out.take(), [('a', 12)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn sum<V: Measurable, F: Fn(&T) -> V + Send + Sync + 'static>(self, value: F) -> Measures<T, (L, Sum<F>), G> {
        self.and("sum", Sum(value))
    }

    /// The mean of a number as an `f64`, or NaN if there is none. That of a `bool` is the share of `true`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 3), ('a', 1), ('a', 3), ('a', 5)]))
    ///         |> key_by(0)
    ///         |> summarize(mean(.1))
    ///         |> collect_into(&out)
    /// };
    /// job.mode(Mode::Batch).execute()?;
    /// assert_eq!(out.take(), [('a', 3.0)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn mean<V: Measurable, F: Fn(&T) -> V + Send + Sync + 'static>(self, value: F) -> Measures<T, (L, Mean<F>), G> {
        self.and("mean", Mean(value))
    }

    /// The least value. `None` and NaN give way to any other.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 3), ('a', 1), ('a', 3), ('a', 5)]))
    ///         |> key_by(0)
    ///         |> summarize(min(.1))
    ///         |> collect_into(&out)
    /// };
    /// job.mode(Mode::Batch).execute()?;
    /// assert_eq!(out.take(), [('a', 1)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn min<V: Record + PartialOrd, F: Fn(&T) -> V + Send + Sync + 'static>(
        self,
        value: F,
    ) -> Measures<T, (L, Pick<F, Least>), G> {
        self.and("min", Pick(value, Least(NoneTest::of::<V>())))
    }

    /// The greatest value. `None` and NaN give way to any other.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 3), ('a', 1), ('a', 3), ('a', 5)]))
    ///         |> key_by(0)
    ///         |> summarize(max(.1))
    ///         |> collect_into(&out)
    /// };
    /// job.mode(Mode::Batch).execute()?;
    /// assert_eq!(out.take(), [('a', 5)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn max<V: Record + PartialOrd, F: Fn(&T) -> V + Send + Sync + 'static>(
        self,
        value: F,
    ) -> Measures<T, (L, Pick<F, Greatest>), G> {
        self.and("max", Pick(value, Greatest))
    }

    /// The value of the earliest record, by timestamp and then by arrival.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 3), ('a', 1), ('a', 3), ('a', 5)]))
    ///         |> key_by(0)
    ///         |> summarize(first(.1))
    ///         |> collect_into(&out)
    /// };
    /// job.mode(Mode::Batch).execute()?;
    /// assert_eq!(out.take(), [('a', 3)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn first<V: Record, F: Fn(&T) -> V + Send + Sync + 'static>(
        self,
        value: F,
    ) -> Measures<T, (L, Pick<F, Earliest>), G> {
        self.and("first", Pick(value, Earliest))
    }

    /// The value of the latest record, by timestamp and then by arrival.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 3), ('a', 1), ('a', 3), ('a', 5)]))
    ///         |> key_by(0)
    ///         |> summarize(last(.1))
    ///         |> collect_into(&out)
    /// };
    /// job.mode(Mode::Batch).execute()?;
    /// assert_eq!(out.take(), [('a', 5)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn last<V: Record, F: Fn(&T) -> V + Send + Sync + 'static>(
        self,
        value: F,
    ) -> Measures<T, (L, Pick<F, Latest>), G> {
        self.and("last", Pick(value, Latest))
    }

    /// How many different values there are, without `None`, as a `u64`. It keeps them all.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 3), ('a', 1), ('a', 3), ('a', 5)]))
    ///         |> key_by(0)
    ///         |> summarize(count_distinct(.1))
    ///         |> collect_into(&out)
    /// };
    /// job.mode(Mode::Batch).execute()?;
    /// assert_eq!(out.take(), [('a', 3)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn count_distinct<V: Key, F: Fn(&T) -> V + Send + Sync + 'static>(
        self,
        value: F,
    ) -> Measures<T, (L, CountDistinct<F>), G> {
        self.and("count_distinct", CountDistinct(value, NoneTest::of::<V>()))
    }

    /// With `count_shared`, what the macro writes for several `count_distinct` of one field.
    #[doc(hidden)]
    pub fn shared_set<V: Key, F: Fn(&T) -> V + Send + Sync + 'static>(
        self,
        value: F,
    ) -> Measures<T, SharedSet<L, F>, G> {
        self.wrap(|list| SharedSet(list, value, NoneTest::of::<V>()))
    }

    /// Up to 8 may follow a `shared_set`. Its `name` goes into the kind of saved state.
    #[doc(hidden)]
    pub fn count_shared<F: Fn(&T) -> bool + Send + Sync + 'static>(
        mut self,
        name: &str,
        keep: F,
    ) -> Measures<T, Counter<L, F>, G> {
        self.names.push(name.to_owned());
        self.wrap(|list| Counter(list, keep))
    }

    /// An estimate of [`count_distinct`](Self::count_distinct), in 4 KB. Its standard error is 1.6%.
    ///
    /// It is the HyperLogLog of Apache DataSketches, so 99.7% of results are within 5%. It does not depend on the order
    /// of the records or on the parallelism.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 3), ('a', 1), ('a', 3), ('a', 5)]))
    ///         |> key_by(0)
    ///         |> summarize(approx_distinct(.1))
    ///         |> collect_into(&out)
    /// };
    /// job.mode(Mode::Batch).execute()?;
    /// assert_eq!(out.take(), [('a', 3)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn approx_distinct<V: Key, F: Fn(&T) -> V + Send + Sync + 'static>(
        self,
        value: F,
    ) -> Measures<T, (L, ApproxDistinct<F>), G> {
        self.and("approx_distinct", ApproxDistinct(value, NoneTest::of::<V>()))
    }

    /// The quantile of a number as an `f64`, or NaN if there is no number. With a `share` of 0.95, that is the least
    /// value that 95% of the values are at or below. NaN and infinities are passed over.
    ///
    /// It is estimated within 1% by a DDSketch, and does not depend on the order of the records or on the parallelism.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 3), ('a', 1), ('a', 3), ('a', 5)]))
    ///         |> key_by(0)
    ///         |> summarize(quantile(.1, 0.9))
    ///         |> collect_into(&out)
    /// };
    /// job.mode(Mode::Batch).execute()?;
    /// assert_eq!(out.take(), [('a', 5.0)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn quantile<V: Measurable, F: Fn(&T) -> V + Send + Sync + 'static>(
        mut self,
        value: F,
        share: f64,
    ) -> Measures<T, (L, Quantile<F>), G> {
        if !(0.0..=1.0).contains(&share) {
            self.problem = Some(format!("there is no quantile {share}; give a share from 0 to 1, such as 0.95"));
        }
        self.and("quantile", Quantile(value, share))
    }

    /// Makes each row's value from the results, which come as a tuple, or bare if there is one measure.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 3), ('a', 1), ('a', 3), ('a', 5)]))
    ///         |> key_by(0)
    ///         |> summarize(|m| m.min(|it| it.1).max(|it| it.1).build(|(least, most)| most - least))
    ///         |> collect_into(&out)
    /// };
    /// job.mode(Mode::Batch).execute()?;
    /// assert_eq!(out.take(), [('a', 4)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn build<U: Record>(self, make: impl Fn(Results<T, L, G>) -> U + Send + Sync + 'static) -> Summarizer<T, L, U>
    where
        L: Measure<T>,
        G: Emptiness,
        G::Of<L::Value, L::OrEmpty>: Flatten,
    {
        let finish = Box::new(move |results| G::of::<T, L>(results).map(|results| make(results.flatten())));
        let name = format!("summarize({})", self.names.join(", "));
        Summarizer { measure: self.list, finish, name, problem: self.problem }
    }
}

impl<T: 'static, L, M: Measure<T>, G> Measures<T, (L, M), G> {
    /// Makes the last measure take only the records that `keep` wants. `min`, `max`, `first` and `last` then give an
    /// `Option`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(elements([('a', 3), ('a', 1), ('a', 3), ('a', 5)]))
    ///         |> key_by(0)
    ///         |> summarize(count().only(|it| it.1 > 2), max(.1).only(|it| it.1 > 9))
    ///         |> collect_into(&out)
    /// };
    /// job.mode(Mode::Batch).execute()?;
    /// assert_eq!(out.take(), [('a', (3, None))]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[allow(clippy::type_complexity, reason = "an alias cannot hold an `impl`")]
    pub fn only(
        self,
        keep: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> Measures<T, (L, impl Measure<T, Value = M::OrEmpty, OrEmpty = M::OrEmpty>), G> {
        let Self { list: (earlier, last), mut names, problem, .. } = self;
        if let Some(name) = names.last_mut() {
            name.push_str(".only");
        }
        Measures { list: (earlier, Only(last, keep)), names, problem, types: PhantomData }
    }
}

#[diagnostic::do_not_recommend]
impl<T: 'static, L: Measure<T>, G: Emptiness> Summary<T> for Measures<T, L, G>
where
    G::Of<L::Value, L::OrEmpty>: Flatten,
    Results<T, L, G>: Record,
{
    type Output = Results<T, L, G>;

    fn into_summarizer(self) -> Summarizer<T, impl Measure<T>, Self::Output> {
        self.build(|tuple| tuple)
    }
}
