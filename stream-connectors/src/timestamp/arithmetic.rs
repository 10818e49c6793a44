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

// Not the other way round: a second comparison for `i64` would break type inference in code that has no `Timestamp`.
impl PartialEq<i64> for Timestamp {
    fn eq(&self, time: &i64) -> bool {
        self.millis() == *time
    }
}

impl PartialOrd<i64> for Timestamp {
    fn partial_cmp(&self, time: &i64) -> Option<Ordering> {
        Some(self.millis().cmp(time))
    }
}
