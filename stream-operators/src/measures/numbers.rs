//! The values that `sum`, `mean` and `quantile` take, and how they add up.

use serde::{Deserialize, Serialize};

use crate::record::Record;

/// What `sum`, `mean` and `quantile` can measure: an integer of up to 64 bits, a float, a `bool`, which counts as 0 or 1,
/// or an `Option` of one of them, whose `None` is passed over.
#[diagnostic::on_unimplemented(
    message = "this measure needs a number, and `{Self}` is none",
    label = "`sum`, `mean` and `quantile` take an integer of up to 64 bits, a float, a `bool` or an `Option` of one",
    note = "name another field, or write a closure that gives a number; `min`, `max`, `first`, `last` and \
            `count_distinct` take other types too"
)]
pub trait Measurable: 'static {
    /// The type of their sum.
    type Sum: Record;
    #[doc(hidden)]
    type Total: Total;

    #[doc(hidden)]
    fn total(self) -> Option<Self::Total>;
    #[doc(hidden)]
    fn sum(total: Self::Total) -> Option<Self::Sum>;
}

/// A sum on its way, which has room for any number of values.
pub trait Total: Record + Copy + Default {
    const IS_ROUNDED: bool;

    fn add(&mut self, other: Self);
    fn as_float(self) -> f64;
}

impl Total for f64 {
    const IS_ROUNDED: bool = true;

    #[inline]
    fn add(&mut self, other: f64) {
        *self += other;
    }

    fn as_float(self) -> f64 {
        self
    }
}

/// An `i128` in two halves, high and low, as its own alignment would make each key's state larger.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Wide(i64, u64);

impl Wide {
    #[inline]
    fn new(number: i128) -> Self {
        Self((number >> 64) as i64, number as u64)
    }

    #[inline]
    fn get(self) -> i128 {
        i128::from(self.0) << 64 | i128::from(self.1)
    }
}

impl Total for Wide {
    const IS_ROUNDED: bool = false;

    #[inline]
    fn add(&mut self, other: Self) {
        *self = Self::new(self.get().wrapping_add(other.get()));
    }

    fn as_float(self) -> f64 {
        self.get() as f64
    }
}

macro_rules! measurable {
    ($($value:ty => $sum:ty),*: $total:ty, $widen:expr, $narrow:expr) => {$(
        #[diagnostic::do_not_recommend]
        impl Measurable for $value {
            type Sum = $sum;
            type Total = $total;

            #[inline]
            fn total(self) -> Option<$total> {
                let widen: fn(Self) -> $total = $widen;
                Some(widen(self))
            }

            fn sum(total: $total) -> Option<$sum> {
                let narrow: fn($total) -> Option<$sum> = $narrow;
                narrow(total)
            }
        }
    )*};
}

measurable!(
    u8 => u8, u16 => u16, u32 => u32, u64 => u64, usize => usize,
    i8 => i8, i16 => i16, i32 => i32, i64 => i64, isize => isize, bool => u64:
    Wide, |value| Wide::new(value as i128), |total| total.get().try_into().ok()
);
measurable!(f32 => f32: f64, f64::from, |total| Some(total as f32));
measurable!(f64 => f64: f64, |value| value, Some);

#[diagnostic::do_not_recommend]
impl<N: Measurable> Measurable for Option<N> {
    type Sum = N::Sum;
    type Total = N::Total;

    #[inline]
    fn total(self) -> Option<N::Total> {
        self?.total()
    }

    fn sum(total: N::Total) -> Option<N::Sum> {
        N::sum(total)
    }
}
