//! The ways in which `sum`, `min`, `max`, `min_by`, `max_by` and `reduce` make one record of two.

use std::any::type_name;
use std::cmp::Ordering;
use std::marker::PhantomData;

use serde::de::IntoDeserializer;
use serde::de::value::{Error, UnitDeserializer};

use crate::codec::Annotated;
use crate::record::{BoxError, Outcome, Record};

mod sealed {
    pub trait Sealed {}
}

/// A number that `sum` can add up: any integer or float.
#[diagnostic::on_unimplemented(
    message = "`sum` cannot add up `{Self}`",
    label = "`sum` needs a field that is an integer or a float",
    note = "to combine other values, use `reduce(|a, b| ..)`"
)]
pub trait Summable: Record + Copy + std::fmt::Display + sealed::Sealed {
    #[doc(hidden)]
    type Carry: Carry;
    #[doc(hidden)]
    const MINDS_GROUPS: bool;
    #[doc(hidden)]
    fn checked_sum(self, other: Self, carry: &mut Self::Carry) -> Option<Self>;
}

/// What rounding has left out of a result so far, and the next step puts back.
pub trait Carry: Record + Default + PartialEq {
    /// Whether there is ever anything to carry.
    const IS_NEEDED: bool;

    /// Takes in that of another result.
    fn absorb(&mut self, other: Self);
}

impl Carry for () {
    const IS_NEEDED: bool = false;

    fn absorb(&mut self, (): ()) {}
}

impl Carry for f64 {
    const IS_NEEDED: bool = true;

    fn absorb(&mut self, other: f64) {
        *self += other;
    }
}

macro_rules! summable {
    ($add:expr, $carry:ty, $minds_groups:literal, $($number:ty)*) => {$(
        impl sealed::Sealed for $number {}

        #[diagnostic::do_not_recommend]
        impl Summable for $number {
            type Carry = $carry;
            const MINDS_GROUPS: bool = $minds_groups;

            #[inline]
            fn checked_sum(self, other: Self, carry: &mut $carry) -> Option<Self> {
                $add(self, other, carry)
            }
        }
    )*};
}

summable!(|a, b, _| Self::checked_add(a, b), (), false, u8 u16 u32 u64 u128 usize i64 i128 isize);
summable!(|a, b, _| Self::checked_add(a, b), (), true, i8 i16 i32);
summable!(|a, b, _| Some(a + b), (), true, f64);
summable!(|a, b, carry| Some(add_widely(a, b, carry)), f64, true, f32);

/// Adds with the precision of an `f64`, since an `f32` stops growing by 1 at 16,777,216.
#[inline]
fn add_widely(total: f32, next: f32, carry: &mut f64) -> f32 {
    let wide = f64::from(total) + f64::from(next) + *carry;
    let rounded = wide as f32;
    *carry = if rounded.is_finite() { wide - f64::from(rounded) } else { 0.0 };
    rounded
}

/// One of two records, by their order of arrival.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Which {
    /// The one that came first.
    Earlier,
    /// The other.
    Later,
}

/// Reduces the records of a key.
pub trait Reducer<T>: Send + Sync + 'static {
    /// What a rolling aggregation keeps for a key.
    type State: Record;
    /// What is kept beside a record that stands for several.
    type Carry: Carry;
    /// Whether records may be reduced in groups, in any order.
    const REGROUPS: bool;
    /// Whether those groups can show: in the last digits of a float, or as an overflow of a small signed integer.
    const MINDS_GROUPS: bool = false;

    /// The state after a key's first record.
    fn start(&self, record: &mut T) -> Self::State;
    /// Takes a further record into the state, and gives the result so far.
    fn roll(&self, state: &mut Self::State, mut record: T) -> Result<T, BoxError> {
        self.roll_in_place(state, &mut record).map(|()| record)
    }
    /// Makes one record of two, and says which of them it stems from.
    fn reduce(&self, mut earlier: T, later: T, carry: &mut Self::Carry) -> Result<(T, Which), BoxError> {
        self.reduce_in_place(&mut earlier, later, carry).map(|source| (earlier, source))
    }
    /// Like [`roll`](Self::roll), without moving the record. Only one that regroups is asked for this or the next.
    fn roll_in_place(&self, _state: &mut Self::State, _record: &mut T) -> Outcome {
        Err(NEEDS_OWN_RECORDS.into())
    }
    /// Like [`reduce`](Self::reduce), with the result in place of the earlier record.
    fn reduce_in_place(&self, _earlier: &mut T, _later: T, _carry: &mut Self::Carry) -> Result<Which, BoxError> {
        Err(NEEDS_OWN_RECORDS.into())
    }
}

const NEEDS_OWN_RECORDS: &str = "a function of the user's cannot reduce in place";

/// Combines one field. No record is cloned: a rolling result has the other fields of the record in hand.
struct Field<A, F, N, C, R> {
    access: A,
    /// Leaves the result in both of its values.
    combine: F,
    /// Whose other fields `reduce` keeps.
    keeps: Which,
    types: PhantomData<fn(R) -> (N, C)>,
}

/// The number that a field adds up, or `()` where it compares.
trait Grouping: 'static {
    const MINDS_GROUPS: bool;
}

impl Grouping for () {
    const MINDS_GROUPS: bool = false;
}

impl<N: Summable> Grouping for N {
    const MINDS_GROUPS: bool = <N as Summable>::MINDS_GROUPS;
}

impl<T, N: Record, C: Carry, A, F, R: Grouping> Reducer<T> for Field<A, F, N, C, R>
where
    A: Fn(&mut T) -> &mut N + Send + Sync + 'static,
    F: Fn(&mut N, &mut N, &mut C) -> Result<(), BoxError> + Send + Sync + 'static,
{
    type State = Annotated<N, C>;
    type Carry = C;
    const REGROUPS: bool = true;
    const MINDS_GROUPS: bool = R::MINDS_GROUPS;

    fn start(&self, record: &mut T) -> Self::State {
        Annotated::bare((self.access)(record).clone())
    }

    #[inline]
    fn roll_in_place(&self, state: &mut Self::State, record: &mut T) -> Outcome {
        (self.combine)(&mut state.value, (self.access)(record), &mut state.annotation)
    }

    #[inline]
    fn reduce_in_place(&self, earlier: &mut T, mut later: T, carry: &mut C) -> Result<Which, BoxError> {
        (self.combine)((self.access)(earlier), (self.access)(&mut later), carry)?;
        if self.keeps == Which::Later {
            *earlier = later;
        }
        Ok(self.keeps)
    }
}

/// Adds up a field.
pub fn sum<T, N: Summable>(keeps: Which, access: impl Fn(&mut T) -> &mut N + Send + Sync + 'static) -> impl Reducer<T> {
    #[cold]
    fn overflow<N: Summable>(total: N, next: N) -> BoxError {
        format!("the sum {total} + {next} overflows `{}`; use a wider type for the field", type_name::<N>()).into()
    }

    let combine = |total: &mut N, next: &mut N, carry: &mut N::Carry| {
        *total = total.checked_sum(*next, carry).ok_or_else(|| overflow(*total, *next))?;
        *next = *total;
        Ok(())
    };
    Field::<_, _, _, _, N> { access, combine, keeps, types: PhantomData }
}

/// Whether `next` is to replace `best`. A value that compares to nothing, such as NaN, gives way to any other.
#[inline]
fn beats<N: PartialOrd>(next: &N, best: &N, wanted: Ordering) -> bool {
    next.partial_cmp(best).map_or_else(|| best.partial_cmp(best).is_none(), |order| order == wanted)
}

/// Whether `next` is to replace `best` as the greatest. `None` is less than any value, so it is passed over.
#[inline]
pub fn is_greater<N: PartialOrd>(next: &N, best: &N) -> bool {
    beats(next, best, Ordering::Greater)
}

/// Tells whether a value is `None`, which generic code cannot name. The field says whether the type is an `Option` at
/// all.
#[derive(Clone, Copy, Debug)]
pub struct NoneTest(bool);

impl NoneTest {
    pub(crate) fn of<N: Record>() -> Self {
        Self(Self::none::<N>().is_some())
    }

    /// Serde reads `None` from nothing.
    fn none<N: Record>() -> Option<N> {
        N::deserialize::<UnitDeserializer<Error>>(().into_deserializer()).ok()
    }

    #[inline]
    pub(crate) fn is_none<N: Record + PartialEq>(self, value: &N) -> bool {
        self.0 && Self::none().is_some_and(|none: N| none == *value)
    }

    /// Whether `next` is to replace `best` as the least. It passes over `None`.
    #[inline]
    pub(crate) fn is_less<N: Record + PartialOrd>(self, next: &N, best: &N) -> bool {
        !self.is_none(next) && (self.is_none(best) || beats(next, best, Ordering::Less))
    }
}

/// Gives the test of whether `next` is to replace `best` as the least. It passes over `None`.
pub fn is_less<N: Record + PartialOrd>() -> impl Fn(&N, &N) -> bool + Send + Sync + 'static {
    let test = NoneTest::of::<N>();
    move |next, best| test.is_less(next, best)
}

/// Keeps the value of a field that no other `replaces`.
pub fn extreme<T, N: Record>(
    keeps: Which,
    replaces: impl Fn(&N, &N) -> bool + Send + Sync + 'static,
    access: impl Fn(&mut T) -> &mut N + Send + Sync + 'static,
) -> impl Reducer<T> {
    let combine = move |best: &mut N, next: &mut N, (): &mut ()| {
        if replaces(next, best) {
            best.clone_from(next)
        } else {
            next.clone_from(best)
        }
        Ok(())
    };
    Field::<_, _, _, _, ()> { access, combine, keeps, types: PhantomData }
}

/// Keeps the first record that no other replaces.
struct Best<F>(F);

impl<T: Record, F: Fn(&T, &T) -> bool + Send + Sync + 'static> Reducer<T> for Best<F> {
    /// Never empty. It is saved as that of [`Custom`] is.
    type State = Option<T>;
    type Carry = ();
    const REGROUPS: bool = true;

    fn start(&self, record: &mut T) -> Option<T> {
        Some(record.clone())
    }

    #[inline]
    fn roll_in_place(&self, state: &mut Option<T>, record: &mut T) -> Outcome {
        match state {
            Some(best) if !self.0(record, best) => record.clone_from(best),
            _ => *state = Some(record.clone()),
        }
        Ok(())
    }

    #[inline]
    fn reduce_in_place(&self, best: &mut T, next: T, (): &mut ()) -> Result<Which, BoxError> {
        if !self.0(&next, best) {
            return Ok(Which::Earlier);
        }
        *best = next;
        Ok(Which::Later)
    }
}

/// Keeps the first record whose value in a field no other `replaces`.
pub fn extreme_by<T: Record, N>(
    replaces: impl Fn(&N, &N) -> bool + Send + Sync + 'static,
    field: impl Fn(&T) -> &N + Send + Sync + 'static,
) -> impl Reducer<T> {
    Best(move |next: &T, best: &T| replaces(field(next), field(best)))
}

struct Custom<F>(F);

impl<T: Record, F: Fn(T, T) -> T + Send + Sync + 'static> Reducer<T> for Custom<F> {
    /// Empty only while the closure has the record.
    type State = Option<T>;
    type Carry = ();
    const REGROUPS: bool = false;

    fn start(&self, record: &mut T) -> Option<T> {
        Some(record.clone())
    }

    #[inline]
    fn roll(&self, state: &mut Option<T>, record: T) -> Result<T, BoxError> {
        let reduced = match state.take() {
            Some(earlier) => self.0(earlier, record),
            None => record,
        };
        Ok(state.insert(reduced).clone())
    }

    #[inline]
    fn reduce(&self, earlier: T, later: T, (): &mut ()) -> Result<(T, Which), BoxError> {
        Ok((self.0(earlier, later), Which::Earlier))
    }
}

/// Reduces with the user's function, in the order of arrival.
pub fn custom<T: Record>(f: impl Fn(T, T) -> T + Send + Sync + 'static) -> impl Reducer<T> {
    Custom(f)
}
