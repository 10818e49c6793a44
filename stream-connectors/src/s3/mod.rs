//! A blocking client for S3 and stores like it. No error of it shows a secret.

mod bucket;
mod driver;
mod failure;
mod reading;
mod settings;
mod upload;

pub use bucket::{Bucket, bucket_and_key};
pub(crate) use reading::ObjectInfo;
