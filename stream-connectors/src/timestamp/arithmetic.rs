//! Sums, differences and comparisons of times. Like those of `Millis`, they saturate.

use std::cmp::Ordering;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::time::Duration;

use stream_operators::Millis;

use super::value::Timestamp;

impl From<Timestamp> for i64 {
    fn from(time: Timestamp) -> Self {
        time.millis()
    }
}

macro_rules! moved_by {
    ($($length:ty),+) => {$(
        impl Add<$length> for Timestamp {
            type Output = Self;

            fn add(self, length: $length) -> Self {
                Self::from_millis(self.millis() + Millis::from(length))
            }
        }

        impl Sub<$length> for Timestamp {
            type Output = Self;

            fn sub(self, length: $length) -> Self {
                Self::from_millis(self.millis() - Millis::from(length))
            }
        }

        impl AddAssign<$length> for Timestamp {
            fn add_assign(&mut self, length: $length) {
                *self = *self + length;
            }
        }

        impl SubAssign<$length> for Timestamp {
            fn sub_assign(&mut self, length: $length) {
                *self = *self - length;
            }
        }
    )+};
}

moved_by!(Millis, Duration);

macro_rules! differences {
    ($($later:ty, $earlier:ty;)+) => {$(
        impl Sub<$earlier> for $later {
            type Output = Millis;

            fn sub(self, earlier: $earlier) -> Millis {
                Millis::new(i64::from(self).saturating_sub(earlier.into()))
            }
        }
    )+};
}

differences! { Timestamp, Timestamp; Timestamp, i64; i64, Timestamp; }

macro_rules! comparisons {
    ($($left:ty, $right:ty;)+) => {$(
        impl PartialEq<$right> for $left {
            fn eq(&self, other: &$right) -> bool {
                i64::from(*self) == i64::from(*other)
            }
        }

        impl PartialOrd<$right> for $left {
            fn partial_cmp(&self, other: &$right) -> Option<Ordering> {
                Some(i64::from(*self).cmp(&i64::from(*other)))
            }
        }
    )+};
}

comparisons! { Timestamp, i64; i64, Timestamp; }
