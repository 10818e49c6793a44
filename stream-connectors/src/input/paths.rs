//! What a file source takes as its paths.

use std::path::{Path, PathBuf};

/// One path, or an array, slice or `Vec` of them. Each names a file, a named pipe, a folder or a glob.
// Not `IntoIterator`, which would take one `&Path` for the list of its components.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a path or a list of paths",
    note = "collect an iterator into a `Vec` first"
)]
pub trait Paths: sealed::Sealed {}

pub(crate) fn paths_of(paths: impl Paths) -> Vec<PathBuf> {
    paths.into_paths()
}

mod sealed {
    pub trait Sealed {
        fn into_paths(self) -> Vec<std::path::PathBuf>;
    }
}

macro_rules! paths {
    (one: $($one:ty),*; lists: $([$($parameters:tt)*] $list:ty),*) => {
        $(impl Paths for $one {}
        impl sealed::Sealed for $one {
            fn into_paths(self) -> Vec<PathBuf> {
                vec![self.into()]
            }
        })*
        $(impl<P: AsRef<Path>, $($parameters)*> Paths for $list {}
        impl<P: AsRef<Path>, $($parameters)*> sealed::Sealed for $list {
            fn into_paths(self) -> Vec<PathBuf> {
                self.iter().map(|path| path.as_ref().to_owned()).collect()
            }
        })*
    };
}

paths! {
    one: &str, String, &String, &Path, PathBuf, &PathBuf;
    lists: [] Vec<P>, [] &Vec<P>, [] &[P], [const N: usize] [P; N], [const N: usize] &[P; N]
}
