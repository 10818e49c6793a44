//! Where files lie: in a file system, or in S3 if the path starts with `s3://`. It knows no format.

mod objects;
mod pieces;
#[cfg(feature = "s3")]
mod s3;
mod side_by_side;
mod stamp;
mod stored;

use std::io;
use std::path::Path;

pub(crate) use objects::{Fetch, Object, Objects};
pub(crate) use side_by_side::side_by_side;
pub(crate) use stamp::{Stamp, checksum};
pub(crate) use stored::Stored;
pub(crate) use stream_operators::is_url;

/// The store that a URL leads to.
pub(crate) fn objects_at(url: &Path) -> io::Result<&'static dyn Objects> {
    if !url.to_string_lossy().starts_with("s3://") {
        return Err(io::Error::other("the only kind of URL that can stand for a path is `s3://bucket/key`"));
    }
    #[cfg(feature = "s3")]
    return Ok(&s3::S3);
    #[cfg(not(feature = "s3"))]
    Err(io::Error::other("it is in S3; turn on the `s3` feature of stream-dsl"))
}
