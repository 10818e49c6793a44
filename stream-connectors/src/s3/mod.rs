//! A blocking client for S3 and stores like it. No error of it shows a secret.

mod bucket;
mod driver;
mod failure;
mod settings;

pub use bucket::Bucket;
