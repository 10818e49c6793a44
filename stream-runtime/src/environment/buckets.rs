//! Storage in S3.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use stream_connectors::s3::{Bucket, bucket_and_key};

use super::storage::Storage;
use crate::lock;

/// An object on which put-if-absent is tried. It stays, so that processes which try at once do not disturb each other.
const PROBE: &str = ".probe";

/// The buckets that a job has named so far. The clients are its own, so it reads the `AWS_*` variables when it starts,
/// and their threads end with it.
#[derive(Default)]
pub(super) struct Buckets(Mutex<HashMap<String, Arc<Bucket>>>);

impl Buckets {
    /// The bucket and the key of `s3://bucket/key`.
    fn find(&self, path: &Path) -> io::Result<(Arc<Bucket>, String)> {
        let ((name, key), mut buckets) = (bucket_and_key(path)?, lock(&self.0));
        if !buckets.contains_key(&name) {
            buckets.insert(name.clone(), Arc::new(Bucket::open(&name)?));
        }
        Ok((buckets[&name].clone(), key))
    }
}

impl Storage for Buckets {
    fn check(&self, folder: &Path) -> io::Result<()> {
        self.list(folder)?;
        let (bucket, probe) = self.find(&folder.join(PROBE))?;
        // The first try may be the first ever. The second must be turned down.
        for _ in 0..2 {
            match bucket.put_if_absent(&probe, Vec::new()) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(()),
                outcome => outcome?,
            }
        }
        Err(io::Error::other(format!(
            "{} ignores put-if-absent (`If-None-Match: *`), so two jobs could overwrite each other's checkpoints; \
             use a store or a version that honours it",
            bucket.endpoint()
        )))
    }

    fn put(&self, file: &Path, bytes: Vec<u8>) -> io::Result<()> {
        let (bucket, key) = self.find(file)?;
        bucket.put(&key, bytes)
    }

    fn put_if_absent(&self, file: &Path, bytes: Vec<u8>) -> io::Result<()> {
        let (bucket, key) = self.find(file)?;
        bucket.put_if_absent(&key, bytes)
    }

    fn get(&self, file: &Path, range: Option<Range<u64>>) -> io::Result<Vec<u8>> {
        let (bucket, key) = self.find(file)?;
        bucket.get(&key, range.unwrap_or(0..u64::MAX))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let (bucket, key) = self.find(folder)?;
        Ok(bucket.list(&key)?.into_iter().filter(|name| name != PROBE).collect())
    }

    fn delete(&self, folder: &Path, names: &[String]) -> io::Result<()> {
        let keys = names.iter().map(|name| Ok(self.find(&folder.join(name))?.1));
        self.find(folder)?.0.delete(keys.collect::<io::Result<Vec<_>>>()?)
    }
}
