//! From the results of a list of measures to a tuple or a struct.

/// The results of a list of measures, which are nested pairs.
#[diagnostic::on_unimplemented(message = "`summarize` needs from 1 to 32 measures")]
pub trait Flatten {
    /// The results as one flat tuple.
    type Tuple;

    #[doc(hidden)]
    fn flatten(self) -> Self::Tuple;
}

macro_rules! flatten {
    ([$($earlier:ident)*] $nested:tt) => {};
    ([$($earlier:ident)*] $nested:tt $next:ident $($rest:ident)*) => {
        #[allow(non_snake_case, unused_parens, reason = "each value has the name of its type, and one stands bare")]
        #[doc(hidden)]
        #[diagnostic::do_not_recommend]
        impl<$($earlier,)* $next> Flatten for ($nested, $next) {
            type Tuple = ($($earlier,)* $next);

            #[inline]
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
