//! The chain of calls that names the measures of a `summarize`.

use std::marker::PhantomData;

use super::basic::{Count, CountDistinct, Earliest, Greatest, Latest, Least, Mean, Pick, Sum};
use super::measure::{Measure, Only};
use super::numbers::Measurable;
use super::sketches::{ApproxDistinct, Quantile};
use super::summary::{Emptiness, Summarizer, Summary, Unfilled};
use crate::record::{Key, Record};
use crate::reducers::NoneTest;

/// The measures of a `summarize` over records of type `T`. Each call adds one.
///
/// In the macro, `summarize(count(), mean(.ms))` stands for `summarize(|m| m.count().mean(|record| record.ms))`.
#[must_use]
pub struct Measures<T, List = (), Gaps = Unfilled> {
    list: List,
    names: Vec<&'static str>,
    problem: Option<String>,
    types: PhantomData<fn(&T) -> Gaps>,
}

impl<T, G> Measures<T, (), G> {
    #[doc(hidden)]
    pub fn none() -> Self {
        Self { list: (), names: Vec::new(), problem: None, types: PhantomData }
    }
}

// The measures' types are named, as an `impl Measure` would repeat the error of a wrong type wherever it goes.
impl<T: 'static, L, G> Measures<T, L, G> {
    fn and<M>(mut self, name: &'static str, measure: M) -> Measures<T, (L, M), G> {
        self.names.push(name);
        Measures { list: (self.list, measure), names: self.names, problem: self.problem, types: PhantomData }
    }

    /// How many records there are, as a `u64`.
    pub fn count(self) -> Measures<T, (L, impl Measure<T, Value = u64, OrEmpty = u64>), G> {
        self.and("count", Count)
    }

    /// The sum of a number, in that number's type. One that does not fit fails the job.
    pub fn sum<V: Measurable, F: Fn(&T) -> V + Send + Sync + 'static>(self, value: F) -> Measures<T, (L, Sum<F>), G> {
        self.and("sum", Sum(value))
    }

    /// The mean of a number as an `f64`, or NaN if there is none. That of a `bool` is the share of `true`.
    pub fn mean<V: Measurable, F: Fn(&T) -> V + Send + Sync + 'static>(self, value: F) -> Measures<T, (L, Mean<F>), G> {
        self.and("mean", Mean(value))
    }

    /// The least value. `None` and NaN give way to any other.
    pub fn min<V: Record + PartialOrd, F: Fn(&T) -> V + Send + Sync + 'static>(
        self,
        value: F,
    ) -> Measures<T, (L, Pick<F, Least>), G> {
        self.and("min", Pick(value, Least(NoneTest::of::<V>())))
    }

    /// The greatest value. `None` and NaN give way to any other.
    pub fn max<V: Record + PartialOrd, F: Fn(&T) -> V + Send + Sync + 'static>(
        self,
        value: F,
    ) -> Measures<T, (L, Pick<F, Greatest>), G> {
        self.and("max", Pick(value, Greatest))
    }

    /// The value of the earliest record, by timestamp and then by arrival.
    pub fn first<V: Record, F: Fn(&T) -> V + Send + Sync + 'static>(
        self,
        value: F,
    ) -> Measures<T, (L, Pick<F, Earliest>), G> {
        self.and("first", Pick(value, Earliest))
    }

    /// The value of the latest record, by timestamp and then by arrival.
    pub fn last<V: Record, F: Fn(&T) -> V + Send + Sync + 'static>(
        self,
        value: F,
    ) -> Measures<T, (L, Pick<F, Latest>), G> {
        self.and("last", Pick(value, Latest))
    }

    /// How many different values there are, without `None`, as a `u64`. It keeps them all.
    pub fn count_distinct<V: Key, F: Fn(&T) -> V + Send + Sync + 'static>(
        self,
        value: F,
    ) -> Measures<T, (L, CountDistinct<F>), G> {
        self.and("count_distinct", CountDistinct(value, NoneTest::of::<V>()))
    }

    /// An estimate of [`count_distinct`](Self::count_distinct), in 4 KB. Its standard error is 1.6%.
    pub fn approx_distinct<V: Key, F: Fn(&T) -> V + Send + Sync + 'static>(
        self,
        value: F,
    ) -> Measures<T, (L, ApproxDistinct<F>), G> {
        self.and("approx_distinct", ApproxDistinct(value, NoneTest::of::<V>()))
    }

    /// Within 1%, the least number that this share of the numbers is at or below, as an `f64`, or NaN if there is none.
    /// NaN and infinities are passed over.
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
    pub fn build<R: Flatten, U: Record>(
        self,
        make: impl Fn(R::Tuple) -> U + Send + Sync + 'static,
    ) -> Summarizer<T, L, U>
    where
        L: Measure<T>,
        G: Emptiness<Of<L::Value, L::OrEmpty> = R>,
    {
        let finish = Box::new(move |results| G::of::<T, L>(results).map(|results| make(results.flatten())));
        let name = format!("summarize({})", self.names.join(", "));
        Summarizer { measure: self.list, finish, name, problem: self.problem }
    }
}

impl<T: 'static, L, M: Measure<T>, G> Measures<T, (L, M), G> {
    /// Has the last measure take only the records that `keep` wants. `min`, `max`, `first` and `last` then give an
    /// `Option`.
    #[allow(clippy::type_complexity, reason = "an alias cannot hold an `impl`")]
    pub fn only(
        self,
        keep: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> Measures<T, (L, impl Measure<T, Value = M::OrEmpty, OrEmpty = M::OrEmpty>), G> {
        let Self { list: (earlier, last), names, problem, .. } = self;
        Measures { list: (earlier, Only(last, keep)), names, problem, types: PhantomData }
    }
}

#[diagnostic::do_not_recommend]
impl<T: 'static, L: Measure<T>, G, R: Flatten> Summary<T> for Measures<T, L, G>
where
    G: Emptiness<Of<L::Value, L::OrEmpty> = R>,
    R::Tuple: Record,
{
    type Output = R::Tuple;

    fn into_summarizer(self) -> Summarizer<T, impl Measure<T>, R::Tuple> {
        self.build(|tuple| tuple)
    }
}

/// The results of a list of measures.
#[diagnostic::on_unimplemented(message = "`summarize` needs from 1 to 32 measures")]
pub trait Flatten {
    /// The same side by side.
    type Tuple;

    fn flatten(self) -> Self::Tuple;
}

macro_rules! flatten {
    ([$($earlier:ident)*] $nested:tt) => {};
    ([$($earlier:ident)*] $nested:tt $next:ident $($rest:ident)*) => {
        #[allow(non_snake_case, unused_parens, reason = "each value has the name of its type, and one stands bare")]
        #[diagnostic::do_not_recommend]
        impl<$($earlier,)* $next> Flatten for ($nested, $next) {
            type Tuple = ($($earlier,)* $next);

            fn flatten(self) -> Self::Tuple {
                let ($nested, $next) = self;
                ($($earlier,)* $next)
            }
        }

        flatten!([$($earlier)* $next] ($nested, $next) $($rest)*);
    };
}

flatten!([] () A B C D E F G H I J K L M N O P Q R S T U V W X Y Z A2 B2 C2 D2 E2 F2);

/// The result of a measure, as a field of type `Field` takes it.
#[diagnostic::on_unimplemented(
    message = "this measure gives `{Self}`, and its field is `{Field}`",
    label = "make the field `{Self}`",
    note = "with `.only` or `.fill_gaps`, `min`, `max`, `first` and `last` give an `Option`"
)]
pub trait Fills<Field> {
    /// The field's value.
    fn fill(self) -> Field;
}

#[diagnostic::do_not_recommend]
impl<V> Fills<V> for V {
    fn fill(self) -> V {
        self
    }
}

/// The mean or a quantile of nothing is NaN, which JSON does not have.
#[diagnostic::do_not_recommend]
impl Fills<Option<f64>> for f64 {
    fn fill(self) -> Option<f64> {
        Some(self).filter(|number| !number.is_nan())
    }
}
