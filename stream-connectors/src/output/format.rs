//! How records become bytes. A format knows nothing of where those go, or when they show.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use stream_operators::BoxError;

/// A format that can be written. Each writer works on a clone of its own.
pub trait Format: Clone + Send + Sync + 'static {
    const NAME: &str;
    const EXTENSION: &str;
    /// Turns the header and the records into the file, unless they are its lines as they are.
    const SEAL: Option<SealFile> = None;

    /// What each file starts with, including its line end. It is known once a record has been rendered.
    fn header(&self) -> &[u8] {
        &[]
    }
}

/// The last argument says whether to compress with gzip.
pub type SealFile = fn(&mut dyn Read, &mut (dyn Write + Send), bool) -> io::Result<()>;

pub trait Render<T>: Format {
    /// Gets ready for records of this type, or refuses them. The names of folders hold the fields `in_path`.
    fn prepare(&mut self, _in_path: &[String]) -> Result<(), BoxError> {
        Ok(())
    }

    /// Appends a record without a line end.
    fn render(&mut self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError>;
}

/// What a destination needs to know of its format.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Finish {
    extension: &'static str,
    seal: Option<SealFile>,
    pub has_gzip: bool,
}

impl Finish {
    pub fn for_format<F: Format>(self) -> Self {
        Self { extension: F::EXTENSION, seal: F::SEAL, ..self }
    }

    pub fn extension(self) -> String {
        format!("{}{}", self.extension, if self.has_gzip && self.seal.is_none() { ".gz" } else { "" })
    }

    /// `None` if the draft is the file.
    pub fn seal(self) -> Option<impl Fn(&mut dyn Read, &mut (dyn Write + Send)) -> io::Result<()> + Sync> {
        let seal = self.seal.or(self.has_gzip.then_some(gzip as SealFile))?;
        Some(move |draft: &mut dyn Read, out: &mut (dyn Write + Send)| seal(draft, out, self.has_gzip))
    }
}

fn gzip(lines: &mut dyn Read, out: &mut (dyn Write + Send), _: bool) -> io::Result<()> {
    let mut packed = GzEncoder::new(out, Compression::default());
    io::copy(lines, &mut packed)?;
    packed.try_finish()
}
