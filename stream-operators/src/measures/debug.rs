//! A measure holds a closure, which has no `Debug`, so it shows only its name.

use std::fmt::{Debug, Formatter, Result};

use super::basic::{CountDistinct, Mean, Pick, Sum};
use super::sketches::{ApproxDistinct, Quantile};

macro_rules! shown_by_name {
    ($($name:ident<$($parameter:ident),+>),*) => {$(
        impl<$($parameter),+> Debug for $name<$($parameter),+> {
            fn fmt(&self, f: &mut Formatter<'_>) -> Result {
                f.debug_tuple(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

shown_by_name!(Sum<F>, Mean<F>, Pick<F, P>, CountDistinct<F>, ApproxDistinct<F>, Quantile<F>);
