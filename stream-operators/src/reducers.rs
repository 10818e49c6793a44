//! The ways in which `sum`, `min`, `max`, `min_by`, `max_by` and `reduce` make one record of two.

use std::any::type_name;
use std::cmp::Ordering;
use std::marker::PhantomData;

use serde::de::IntoDeserializer;
use serde::de::value::{Error, UnitDeserializer};

use crate::codec::Annotated;
use crate::record::{BoxError, Record};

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
    ($add:expr, $carry:ty, $($number:ty)*) => {$(
        impl sealed::Sealed for $number {}

        #[diagnostic::do_not_recommend]
        impl Summable for $number {
            type Carry = $carry;

            #[inline]
            fn checked_sum(self, other: Self, carry: &mut $carry) -> Option<Self> {
                $add(self, other, carry)
            }
        }
    )*};
}

summable!(|a, b, _| Self::checked_add(a, b), (), u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
summable!(|a, b, _| Some(a + b), (), f64);
summable!(|a, b, carry| Some(add_widely(a, b, carry)), f64, f32);

/// Adds with the precision of an `f64`, since an `f32` stops growing by 1 at 16,777,216.
#[inline]
fn add_widely(total: f32, next: f32, carry: &mut f64) -> f32 {
    let wide = f64::from(total) + f64::from(next) + *carry;
    let rounded = wide as f32;
    *carry = if rounded.is_finite() { wide - f64::from(rounded) } else { 0.0 };
    rounded
}

/// One of two records, by their order of arrival.
#[derive(Clone, Copy, PartialEq)]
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

    /// The state after a key's first record.
    fn start(&self, record: &mut T) -> Self::State;
    /// Takes a further record into the state, and gives the result so far.
    fn roll(&self, state: &mut Self::State, record: T) -> Result<T, BoxError>;
    /// Makes one record of two, and says which of them it stems from.
    fn reduce(&self, earlier: T, later: T, carry: &mut Self::Carry) -> Result<(T, Which), BoxError>;
}

/// Combines one field. No record is cloned: a rolling result has the other fields of the record in hand.
struct Field<A, F, N, C> {
    access: A,
    /// Leaves the result in both of its values.
    combine: F,
    /// Whose other fields `reduce` keeps.
    keeps: Which,
    types: PhantomData<fn() -> (N, C)>,
}

impl<T, N: Record, C: Carry, A, F> Reducer<T> for Field<A, F, N, C>
where
    A: Fn(&mut T) -> &mut N + Send + Sync + 'static,
    F: Fn(&mut N, &mut N, &mut C) -> Result<(), BoxError> + Send + Sync + 'static,
{
    type State = Annotated<N, C>;
    type Carry = C;
    const REGROUPS: bool = true;

    fn start(&self, record: &mut T) -> Self::State {
        Annotated::bare((self.access)(record).clone())
    }

    #[inline]
    fn roll(&self, state: &mut Self::State, mut record: T) -> Result<T, BoxError> {
        (self.combine)(&mut state.value, (self.access)(&mut record), &mut state.annotation)?;
        Ok(record)
    }

    #[inline]
    fn reduce(&self, mut earlier: T, mut later: T, carry: &mut C) -> Result<(T, Which), BoxError> {
        (self.combine)((self.access)(&mut earlier), (self.access)(&mut later), carry)?;
        Ok((if self.keeps == Which::Earlier { earlier } else { later }, self.keeps))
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
    Field { access, combine, keeps, types: PhantomData }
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

/// Gives the test of whether `next` is to replace `best` as the least. It passes over `None`.
pub fn is_less<N: Record + PartialOrd>() -> impl Fn(&N, &N) -> bool + Send + Sync + 'static {
    // Generic code cannot name `None`, but serde reads it from nothing if `N` is an `Option`.
    let read_none = || N::deserialize::<UnitDeserializer<Error>>(().into_deserializer()).ok();
    let is_optional = read_none().is_some();
    move |next, best| {
        if is_optional && let Some(none) = read_none().filter(|none| none == next || none == best) {
            return *next != none;
        }
        beats(next, best, Ordering::Less)
    }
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
    Field { access, combine, keeps, types: PhantomData }
}

/// Reduces whole records.
struct Whole<F, const REGROUPS: bool>(F);

impl<T: Record, F, const REGROUPS: bool> Reducer<T> for Whole<F, REGROUPS>
where
    F: Fn(T, T) -> (T, Which) + Send + Sync + 'static,
{
    /// Empty only while the closure has the record.
    type State = Option<T>;
    type Carry = ();
    const REGROUPS: bool = REGROUPS;

    fn start(&self, record: &mut T) -> Option<T> {
        Some(record.clone())
    }

    #[inline]
    fn roll(&self, state: &mut Option<T>, record: T) -> Result<T, BoxError> {
        let reduced = match state.take() {
            Some(earlier) => self.0(earlier, record).0,
            None => record,
        };
        Ok(state.insert(reduced).clone())
    }

    #[inline]
    fn reduce(&self, earlier: T, later: T, (): &mut ()) -> Result<(T, Which), BoxError> {
        Ok(self.0(earlier, later))
    }
}

/// Keeps the first record whose value in a field no other `replaces`.
pub fn extreme_by<T: Record, N>(
    replaces: impl Fn(&N, &N) -> bool + Send + Sync + 'static,
    field: impl Fn(&T) -> &N + Send + Sync + 'static,
) -> impl Reducer<T> {
    Whole::<_, true>(
        move |best: T, next: T| {
            if replaces(field(&next), field(&best)) { (next, Which::Later) } else { (best, Which::Earlier) }
        },
    )
}

/// Reduces with the user's function, in the order of arrival.
pub fn custom<T: Record>(f: impl Fn(T, T) -> T + Send + Sync + 'static) -> impl Reducer<T> {
    Whole::<_, false>(move |earlier, later| (f(earlier, later), Which::Earlier))
}
