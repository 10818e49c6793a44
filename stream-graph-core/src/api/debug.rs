//! A stream shows as the stage that made it, so `Debug` asks nothing of its records.

use std::fmt::{Debug, Formatter, Result};

use super::{
    BroadcastInputs, DataStream, Inputs, KeyedBroadcastInputs, KeyedInputs, KeyedStream, PatternStream, StreamSink,
    TimedPattern, WindowedStream,
};
use crate::transformation::Handle;

impl Debug for Handle {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}", self.transformation.stage())
    }
}

macro_rules! shown_by {
    ($([$($generics:tt)*] $name:ident $(<$($parameter:ident),*>)? => $($($field:ident).+),+;)*) => {$(
        impl<$($generics)*> Debug for $name $(<$($parameter),*>)? {
            fn fmt(&self, f: &mut Formatter<'_>) -> Result {
                f.debug_tuple(stringify!($name))$(.field(&self$(.$field)+))+.finish()
            }
        }
    )*};
}

shown_by! {
    [T] DataStream<T> => handle;
    [] StreamSink => handle;
    [K: Clone, T] KeyedStream<K, T> => stream.handle;
    [K: Clone, T, W] WindowedStream<K, T, W> => stream.handle, windows.description;
    [K: Clone, T, E, L] PatternStream<K, T, E, L> => draft.stream;
    [K: Clone, T, M] TimedPattern<K, T, M> => draft.stream;
    [M] Inputs<M> => handles;
    [K, M] KeyedInputs<K, M> => inputs.handles;
    [T, B] BroadcastInputs<T, B> => records.handle, rules;
    [K: Clone, T, B] KeyedBroadcastInputs<K, T, B> => inputs.records.handle, inputs.rules;
}
