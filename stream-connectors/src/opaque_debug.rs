//! `Debug` for readers and writers, whose buffers hold users' records and whose clients hold secrets.

/// Implements a `Debug` that shows only the type's name.
macro_rules! opaque_debug {
    ($name:ident $(<$parameter:ident $(: $bound:path)?>)?) => {
        impl$(<$parameter $(: $bound)?>)? std::fmt::Debug for $name$(<$parameter>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

pub(crate) use opaque_debug;
