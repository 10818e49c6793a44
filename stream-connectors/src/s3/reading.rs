//! Finds objects that are input, and reads them.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use futures_util::TryStreamExt;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};

use super::bucket::{Bucket, PATIENCE, parse};
use super::driver::with_retries;
use super::failure::status;

pub(crate) struct ObjectInfo {
    pub key: String,
    pub length: u64,
    /// The store's ETag.
    pub version: String,
}

impl From<ObjectMeta> for ObjectInfo {
    fn from(about: ObjectMeta) -> Self {
        Self { key: about.location.into(), length: about.size, version: about.e_tag.unwrap_or_default() }
    }
}

impl Bucket {
    pub(crate) fn find(&self, key: &str) -> io::Result<ObjectInfo> {
        let (store, key) = (self.store.clone(), parse(key)?);
        self.run(async move { with_retries(PATIENCE, || store.head(&key)).await.map(ObjectInfo::from) })
    }

    /// All objects in a folder or below it, sorted, from all pages of the listing.
    pub(crate) fn list_all(&self, folder: &str) -> io::Result<Vec<ObjectInfo>> {
        let (store, folder) = (self.store.clone(), parse(folder)?);
        let list = async move {
            with_retries(PATIENCE, || store.list(Some(&folder)).map_ok(ObjectInfo::from).try_collect()).await
        };
        let mut found: Vec<ObjectInfo> = self.run(list).map_err(|error| self.explain_listing(error))?;
        found.sort_unstable_by(|one, other| one.key.cmp(&other.key));
        Ok(found)
    }

    /// Sends the request, and gives what waits for its answer. The range must lie within that version of the object.
    pub(crate) fn begin_get(
        self: Arc<Self>,
        key: &str,
        range: Range<u64>,
        version: &str,
    ) -> io::Result<impl FnOnce() -> io::Result<Vec<u8>> + Send + use<>> {
        let (store, key, length) = (self.store.clone(), parse(key)?, range.end - range.start);
        let version = Some(version.to_owned()).filter(|version| !version.is_empty());
        let options = GetOptions::new().with_range(Some(range)).with_if_match(version);
        let answer = self.begin(async move {
            match with_retries(PATIENCE, || async { store.get_opts(&key, options.clone()).await?.bytes().await }).await
            {
                Err(error) if status(&error) == Some(412) => Ok(None),
                outcome => outcome.map(Some),
            }
        })?;
        Ok(move || match answer(&self)? {
            Some(bytes) if bytes.len() as u64 == length => Ok(bytes.into()),
            _ => Err(io::Error::new(ErrorKind::InvalidData, "it was replaced while the job was reading it")),
        })
    }
}
