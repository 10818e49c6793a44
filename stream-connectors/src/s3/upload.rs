//! Writes an object of any length, which appears all at once.

use std::io::{self, Write};
use std::mem::take;

use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{MultipartId, PutPayload};

use super::bucket::{Bucket, PATIENCE, parse};
use super::driver::with_retries;

/// S3 takes 10,000 parts, so the size doubles after each thousand.
const FIRST_PART_SIZE: usize = 8 << 20;

pub(crate) struct Upload<'a> {
    bucket: &'a Bucket,
    key: Path,
    unsent: Vec<u8>,
    length: u64,
    /// `None` while one request could take it all.
    id: Option<MultipartId>,
    parts: Vec<PartId>,
}

impl Bucket {
    pub(crate) fn upload(&self, key: &str) -> io::Result<Upload<'_>> {
        Ok(Upload { bucket: self, key: parse(key)?, unsent: Vec::new(), length: 0, id: None, parts: Vec::new() })
    }
}

impl Upload<'_> {
    fn send_part(&mut self) -> io::Result<()> {
        let (store, key) = (self.bucket.store.clone(), self.key.clone());
        let id = match &self.id {
            Some(id) => id.clone(),
            None => {
                let (store, key) = (store.clone(), key.clone());
                let id =
                    self.bucket.run(async move { with_retries(PATIENCE, || store.create_multipart(&key)).await })?;
                self.id.insert(id).clone()
            }
        };
        let (index, payload) = (self.parts.len(), PutPayload::from(take(&mut self.unsent)));
        let send = async move { with_retries(PATIENCE, || store.put_part(&key, &id, index, payload.clone())).await };
        self.parts.push(self.bucket.run(send)?);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        let Some(id) = self.id.clone() else { return self.bucket.put(self.key.as_ref(), take(&mut self.unsent)) };
        self.send_part()?;
        let (store, key, parts) = (self.bucket.store.clone(), self.key.clone(), take(&mut self.parts));
        let complete =
            async move { with_retries(PATIENCE, || store.complete_multipart(&key, &id, parts.clone())).await };
        match self.bucket.run(complete) {
            // After an answer that was lost, the next try finds that the upload is over.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                if self.bucket.find(self.key.as_ref())?.length != self.length {
                    return Err(io::Error::other("something else has broken its upload off"));
                }
            }
            completed => drop(completed?),
        }
        self.id = None;
        Ok(())
    }
}

impl Write for Upload<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let part_size = FIRST_PART_SIZE << (self.parts.len() / 1000);
        if self.unsent.len() == part_size && !bytes.is_empty() {
            self.send_part()?;
            return self.write(bytes);
        }
        let count = bytes.len().min(part_size - self.unsent.len());
        self.unsent.extend_from_slice(&bytes[..count]);
        self.length += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload<'_> {
    /// The store would keep the parts, unseen, and bill them.
    fn drop(&mut self) {
        let (store, key) = (self.bucket.store.clone(), self.key.clone());
        if let Some(id) = self.id.take() {
            let _ = self.bucket.run(async move { store.abort_multipart(&key, &id).await });
        }
    }
}
