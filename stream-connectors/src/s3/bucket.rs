//! The objects of one bucket.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::MAIN_SEPARATOR;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3;
use object_store::path::Path;
use object_store::{Attribute, Attributes, GetOptions, ObjectStore, ObjectStoreExt, PutMode, PutOptions, PutPayload};

use super::driver::{Driver, Patience, with_retries};
use super::failure::{explain, status};
use super::settings::Settings;
use crate::lock;
use crate::opaque_debug::opaque_debug;

/// A try takes 30 s at most, so one that times out gets a second.
pub(super) const PATIENCE: Patience = Patience { tries: 10, time: Duration::from_secs(35) };
/// For so long after a call has timed out, others fail at once. A job that stops makes several in a row.
const PAUSE_AFTER_SILENCE: Duration = Duration::from_secs(1);
/// The most that one request reads, so that a large object fits the time of a request.
const MOST_READ: u64 = 8 << 20;
const DELETES_AT_ONCE: usize = 16;

/// A client for one bucket. Its calls block, try again after passing failures, and give up within about a minute.
/// Keys are taken as they are, with no decoding of `%`.
pub struct Bucket {
    driver: Driver,
    pub(super) store: AmazonS3,
    name: String,
    endpoint: String,
    /// When a call last timed out, and its error.
    silence: Mutex<Option<(Instant, String)>>,
}

opaque_debug!(Bucket);

impl Bucket {
    /// Reads the `AWS_*` variables and finds credentials. It asks nothing of the store yet.
    pub fn open(name: &str) -> io::Result<Self> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || ".-_".contains(letter);
        if !name.starts_with(|letter: char| letter.is_ascii_alphanumeric()) || !name.chars().all(is_plain) {
            return Err(io::Error::other("the bucket's name is not valid; write s3://bucket/prefix"));
        }
        let (settings, driver) = (Settings::from_environment()?, Driver::start()?);
        let endpoint = settings.endpoint()?;
        let store = driver.begin(settings.connect(name.to_owned()))()??;
        Ok(Self { driver, store, name: name.to_owned(), endpoint, silence: Mutex::default() })
    }

    /// What follows `s3://`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What messages call the store.
    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// Makes or replaces an object.
    pub fn put(&self, key: &str, bytes: Vec<u8>) -> io::Result<()> {
        let (store, key, payload) = (self.store.clone(), parse(key)?, PutPayload::from(bytes));
        self.run(async move { with_retries(PATIENCE, || store.put(&key, payload.clone())).await.map(drop) })
    }

    /// Makes an object, or fails with `AlreadyExists` if another call has made it.
    pub fn put_if_absent(&self, key: &str, bytes: Vec<u8>) -> io::Result<()> {
        let (store, key, payload) = (self.store.clone(), parse(key)?, PutPayload::from(bytes));
        // If an answer is lost, the next try finds the object. This mark tells whose it is.
        let (label, mark) = (Attribute::Metadata("writer".into()), crate::new_owner().to_string());
        let attributes = Attributes::from_iter([(label.clone(), mark.clone())]);
        let options = PutOptions { mode: PutMode::Create, attributes, ..PutOptions::default() };
        let is_ours = self.run(async move {
            match with_retries(PATIENCE, || store.put_opts(&key, payload.clone(), options.clone())).await {
                Err(error) if matches!(status(&error), Some(304 | 412)) => {}
                outcome => return outcome.map(|_| true),
            }
            match with_retries(PATIENCE, || store.get_opts(&key, GetOptions::new().with_head(true))).await {
                Err(object_store::Error::NotFound { .. }) => Ok(false),
                found => Ok(found?.attributes.get(&label).is_some_and(|found| **found == *mark)),
            }
        })?;
        if is_ours { Ok(()) } else { Err(io::Error::new(ErrorKind::AlreadyExists, "the object already exists")) }
    }

    /// As much of this range as the object has. It fails with `NotFound` if there is no such object.
    pub fn get(&self, key: &str, range: Range<u64>) -> io::Result<Vec<u8>> {
        let (store, key) = (self.store.clone(), parse(key)?);
        self.run(async move {
            let (mut bytes, mut left, mut version) = (Vec::new(), range, None);
            while !left.is_empty() {
                let next = left.start..left.end.min(left.start.saturating_add(MOST_READ));
                let read = || async {
                    let options = GetOptions::new().with_range(Some(next.clone())).with_if_match(version.clone());
                    let found = store.get_opts(&key, options).await?;
                    Ok((found.meta.clone(), found.bytes().await?))
                };
                let (about, piece) = match with_retries(PATIENCE, read).await {
                    // The range starts at the end or past it.
                    Err(error) if status(&error) == Some(416) => break,
                    outcome => outcome?,
                };
                bytes.extend_from_slice(&piece);
                (left, version) = (next.end..left.end.min(about.size), about.e_tag);
            }
            Ok(bytes)
        })
    }

    /// The names of the objects and folders right under `folder`, sorted, from all pages of the listing.
    pub fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let (store, folder) = (self.store.clone(), parse(folder)?);
        let names = self.run(async move {
            let listing = with_retries(PATIENCE, || store.list_with_delimiter(Some(&folder))).await?;
            let keys = listing.objects.into_iter().map(|object| object.location).chain(listing.common_prefixes);
            // Consoles mark a folder with an empty object of its own name.
            let mut names: Vec<_> =
                keys.filter(|key| *key != folder).filter_map(|key| Some(key.filename()?.to_owned())).collect();
            names.sort_unstable();
            names.dedup();
            Ok(names)
        });
        names.map_err(|error| self.explain_listing(error))
    }

    pub(super) fn explain_listing(&self, error: io::Error) -> io::Error {
        match error.kind() {
            // An empty folder is no error, so this is a server that is not S3.
            ErrorKind::NotFound => io::Error::other(format!("{} answered 404; check AWS_ENDPOINT_URL", self.endpoint)),
            _ => error,
        }
    }

    /// Removes these objects. They need not be there.
    pub fn delete(&self, keys: impl IntoIterator<Item = String>) -> io::Result<()> {
        let keys = keys.into_iter().map(|key| Ok((self.store.clone(), parse(&key)?)));
        let deletes = stream::iter(keys.collect::<io::Result<Vec<_>>>()?).map(|(store, key)| async move {
            match with_retries(PATIENCE, || store.delete(&key)).await {
                Err(object_store::Error::NotFound { .. }) => Ok(()),
                outcome => outcome,
            }
        });
        self.run(deletes.buffer_unordered(DELETES_AT_ONCE).try_collect())
    }

    pub(super) fn run<T: Send + 'static>(
        &self,
        requests: impl Future<Output = object_store::Result<T>> + Send + 'static,
    ) -> io::Result<T> {
        self.begin(requests)?(self)
    }

    /// Starts the requests, and gives what waits for their outcome.
    pub(super) fn begin<T: Send + 'static, F: Future<Output = object_store::Result<T>> + Send + 'static>(
        &self,
        requests: F,
    ) -> io::Result<impl FnOnce(&Self) -> io::Result<T> + Send + use<T, F>> {
        if let Some((since, error)) = &*lock(&self.silence)
            && since.elapsed() < PAUSE_AFTER_SILENCE
        {
            return Err(io::Error::new(ErrorKind::TimedOut, error.clone()));
        }
        let outcome = self.driver.begin(requests);
        Ok(|bucket: &Self| {
            outcome()?.map_err(|error| {
                let error = explain(&error, &bucket.name, &bucket.endpoint);
                if error.kind() == ErrorKind::TimedOut {
                    *lock(&bucket.silence) = Some((Instant::now(), error.to_string()));
                }
                error
            })
        })
    }
}

/// The parts of `s3://bucket/key`.
pub fn bucket_and_key(url: &std::path::Path) -> io::Result<(String, String)> {
    let place = url.to_str().and_then(|url| url.strip_prefix("s3://"));
    let place = place.ok_or_else(|| io::Error::other("a key in S3 must be UTF-8"))?.replace(MAIN_SEPARATOR, "/");
    let (name, key) = place.split_once('/').unwrap_or((&place, ""));
    Ok((name.to_owned(), key.to_owned()))
}

/// Not `Path::from`, which would encode `%` and other signs a second time.
pub(super) fn parse(key: &str) -> io::Result<Path> {
    let invalid = || io::Error::other("a key in S3 cannot have `//`, `.` or `..` as a step, or a control character");
    if key.starts_with('/') { Err(invalid()) } else { Path::parse(key).map_err(|_| invalid()) }
}
