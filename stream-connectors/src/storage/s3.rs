//! S3 as a store of objects.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::objects::{Fetch, Object, Objects, Writing};
use crate::lock;
use crate::s3::{Bucket, ObjectInfo, bucket_and_key};

pub(super) struct S3;

/// A client is slow to make, so it is kept for as long as the process runs.
fn bucket_of(url: &Path) -> io::Result<(Arc<Bucket>, String)> {
    static OPEN: Mutex<BTreeMap<String, Arc<Bucket>>> = Mutex::new(BTreeMap::new());
    let ((name, key), mut open) = (bucket_and_key(url)?, lock(&OPEN));
    if !open.contains_key(&name) {
        open.insert(name.clone(), Arc::new(Bucket::open(&name)?));
    }
    Ok((open[&name].clone(), key))
}

fn object(bucket: &Bucket, ObjectInfo { key, length, version }: ObjectInfo) -> Object {
    Object { url: format!("s3://{}/{key}", bucket.name()).into(), length, version }
}

impl Objects for S3 {
    fn find(&self, url: &Path) -> io::Result<Object> {
        let (bucket, key) = bucket_of(url)?;
        Ok(object(&bucket, bucket.find(&key)?))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Object>> {
        let (bucket, key) = bucket_of(folder)?;
        Ok(bucket.list_all(&key)?.into_iter().map(|found| object(&bucket, found)).collect())
    }

    fn fetch(&self, object: &Object, range: Range<u64>) -> Fetch {
        let begun = bucket_of(&object.url).and_then(|(bucket, key)| bucket.begin_get(&key, range, &object.version));
        Fetch::new(|| begun?())
    }

    fn upload(&self, url: &Path, write: Writing<'_>) -> io::Result<()> {
        let (bucket, key) = bucket_of(url)?;
        let mut upload = bucket.upload(&key)?;
        write(&mut upload)?;
        upload.finish()
    }

    fn claim(&self, url: &Path) -> io::Result<()> {
        let (bucket, key) = bucket_of(url)?;
        bucket.put_if_absent(&key, Vec::new())
    }

    fn delete(&self, urls: &[PathBuf]) -> io::Result<()> {
        let keys = urls.iter().map(|url| Ok(bucket_and_key(url)?.1)).collect::<io::Result<Vec<_>>>()?;
        urls.first().map_or(Ok(()), |url| bucket_of(url)?.0.delete(keys))
    }
}
