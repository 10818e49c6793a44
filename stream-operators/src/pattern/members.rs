//! The types of a match, worked out from those of its steps.

use crate::record::Record;

/// How many steps of a pattern may take records, as serde knows no longer tuple.
pub const MOST_MEMBERS: usize = 16;

/// The records of a partial match in their order, each with the position of its member.
#[derive(Debug)]
pub struct Taken<'a, T>(pub(super) Vec<(usize, &'a T)>);

impl<'a, T> Taken<'a, T> {
    fn of(&self, member: usize) -> impl Iterator<Item = &'a T> {
        self.0.iter().filter(move |(position, _)| *position == member).map(|(_, record)| *record)
    }
}

/// A step that takes one record. Its member is a `T`.
#[derive(Debug)]
pub enum One {}
/// A step with `.times(..)`. Its member is a `Vec<T>`.
#[derive(Debug)]
pub enum Many {}
/// A step with `.optional()`. Its member is an `Option<T>`.
#[derive(Debug)]
pub enum Maybe {}
/// A step that forbids records. It has no member.
#[derive(Debug)]
pub enum Nothing {}

/// What one step adds to a match: [`One`], [`Many`] or [`Maybe`].
pub trait Member: 'static {
    /// The member's type in a match.
    type Owned<T: Record>: Record;
    /// The member's type in `.given`.
    type Borrowed<'a, T: 'a>;

    #[doc(hidden)]
    fn owned<T: Record>(records: impl Iterator<Item = T>) -> Self::Owned<T>;
    #[doc(hidden)]
    fn borrowed<'a, T>(records: impl Iterator<Item = &'a T>) -> Self::Borrowed<'a, T>;
}

fn the_one<T>(mut records: impl Iterator<Item = T>) -> T {
    records.next().unwrap_or_else(|| unreachable!("a step that is not optional has taken a record"))
}

impl Member for One {
    type Owned<T: Record> = T;
    type Borrowed<'a, T: 'a> = &'a T;

    fn owned<T: Record>(records: impl Iterator<Item = T>) -> T {
        the_one(records)
    }

    fn borrowed<'a, T>(records: impl Iterator<Item = &'a T>) -> &'a T {
        the_one(records)
    }
}

impl Member for Many {
    type Owned<T: Record> = Vec<T>;
    type Borrowed<'a, T: 'a> = Vec<&'a T>;

    fn owned<T: Record>(records: impl Iterator<Item = T>) -> Vec<T> {
        records.collect()
    }

    fn borrowed<'a, T>(records: impl Iterator<Item = &'a T>) -> Vec<&'a T> {
        records.collect()
    }
}

impl Member for Maybe {
    type Owned<T: Record> = Option<T>;
    type Borrowed<'a, T: 'a> = Option<&'a T>;

    fn owned<T: Record>(mut records: impl Iterator<Item = T>) -> Option<T> {
        records.next()
    }

    fn borrowed<'a, T>(mut records: impl Iterator<Item = &'a T>) -> Option<&'a T> {
        records.next()
    }
}

/// The kind of a pattern's latest step: a [`Member`], or [`Nothing`].
pub trait StepKind: 'static {
    /// The members `E` of the earlier steps, and this step's own if it has one.
    type After<E: Members>: Members;
    /// The members that this step's `.given` sees. A repetition also sees what it has taken so far.
    type Seen<E: Members>: Members;
}

macro_rules! step_kinds {
    ($($kind:ty => $after:ty, $seen:ty;)*) => {$(
        impl StepKind for $kind {
            type After<E: Members> = $after;
            type Seen<E: Members> = $seen;
        }
    )*};
}

step_kinds! {
    One => E::With<One>, E;
    Many => E::With<Many>, E::With<Many>;
    Maybe => E::With<Maybe>, E;
    Nothing => E, E;
}

/// A tuple of [`Member`]s.
pub trait Members: 'static {
    /// This tuple with one more member.
    type With<M: Member>: Members;
    /// A match.
    type Owned<T: Record>: Record;
    /// What `.given` sees.
    type Borrowed<'a, T: 'a>;

    #[doc(hidden)]
    fn owned<T: Record>(taken: &Taken<'_, T>) -> Self::Owned<T>;
    #[doc(hidden)]
    fn borrowed<'a, T>(taken: &Taken<'a, T>) -> Self::Borrowed<'a, T>;
}

macro_rules! members {
    ([$($member:ident $position:tt)*]) => {
        // The job is refused if there are more.
        members!(@one [$($member $position)*] Self);
    };
    ([$($member:ident $position:tt)*] $next:ident $next_position:tt $($rest:tt)*) => {
        members!(@one [$($member $position)*] ($($member,)* X,));
        members!([$($member $position)* $next $next_position] $($rest)*);
    };
    (@one [$($member:ident $position:tt)*] $longer:ty) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "the first tuple is empty")]
        impl<$($member: Member),*> Members for ($($member,)*) {
            type With<X: Member> = $longer;
            type Owned<T: Record> = ($($member::Owned<T>,)*);
            type Borrowed<'a, T: 'a> = ($($member::Borrowed<'a, T>,)*);

            fn owned<T: Record>(taken: &Taken<'_, T>) -> Self::Owned<T> {
                ($($member::owned(taken.of($position).cloned()),)*)
            }

            fn borrowed<'a, T>(taken: &Taken<'a, T>) -> Self::Borrowed<'a, T> {
                ($($member::borrowed(taken.of($position)),)*)
            }
        }
    };
}

members!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11 M 12 N 13 O 14 P 15);
