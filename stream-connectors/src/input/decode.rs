//! Turns stored bytes into UTF-8: decompresses, drops a byte order mark and converts other encodings.

use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::GzDecoder;

use super::bytes::{Bytes, CHUNK};

/// Enough to tell a compression or a byte order mark.
pub(super) const HEAD: usize = 4;
pub(crate) const MARK: &str = "\u{feff}";

/// The text in `raw`. A byte order mark overrules `encoding`.
pub(super) fn decode(raw: Bytes, encoding: Option<&'static Encoding>) -> io::Result<Bytes> {
    transcode(unpack(raw)?, encoding)
}

pub(super) fn unpack(mut raw: Bytes) -> io::Result<Bytes> {
    let head = read_head(&mut raw)?;
    let (is_gzip, is_zstd) = (is_gzip(&head), is_zstd(&head));
    let whole: Bytes = Box::new(Cursor::new(head).chain(raw));
    if is_gzip {
        return Ok(Box::new(Gunzip { member: Some(GzDecoder::new(BufReader::with_capacity(CHUNK / 4, whole))) }));
    }
    if is_zstd { unzstd(whole) } else { Ok(whole) }
}

pub(super) fn transcode(mut unpacked: Bytes, encoding: Option<&'static Encoding>) -> io::Result<Bytes> {
    let mut head = read_head(&mut unpacked)?;
    let (encoding, mark) = encoding_of(&head, encoding);
    let text = Cursor::new(head.split_off(mark)).chain(unpacked);
    if encoding == UTF_8 {
        return Ok(Box::new(text));
    }
    // The library first reads three bytes, and loses them if that has to wait. A mark that it strips never waits.
    let text = MARK.as_bytes().chain(text);
    let utf8 = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).bom_sniffing(false).strip_bom(true).build(text);
    Ok(Box::new(Strict(BufReader::with_capacity(CHUNK / 4, utf8))))
}

/// Where the text starts, if the file holds it as plain UTF-8 so that a reader can seek. Rewinds the file.
pub(super) fn plain_text_start(
    file: &mut (impl Read + Seek),
    encoding: Option<&'static Encoding>,
) -> io::Result<Option<u64>> {
    let head = read_head(file)?;
    file.rewind()?;
    Ok(plain_start_of(&head, encoding))
}

/// The same, from a file's first bytes.
pub(super) fn plain_start_of(head: &[u8], encoding: Option<&'static Encoding>) -> Option<u64> {
    let (encoding, mark) = encoding_of(head, encoding);
    (is_telling(head) && !is_packed(head) && encoding == UTF_8).then_some(mark as u64)
}

pub(super) fn is_packed(head: &[u8]) -> bool {
    is_gzip(head) || is_zstd(head)
}

pub(super) fn is_gzip(head: &[u8]) -> bool {
    head.starts_with(b"\x1f\x8b")
}

/// A frame, or the skippable one that `pzstd` puts first.
fn is_zstd(head: &[u8]) -> bool {
    matches!(head, [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

/// A short first line is enough, so that it does not wait for the next one.
pub(super) fn is_telling(head: &[u8]) -> bool {
    head.len() >= HEAD || head.contains(&b'\n')
}

pub(super) fn read_head(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    while !is_telling(&head) {
        let mut bytes = [0; HEAD];
        match input.read(&mut bytes[..HEAD - head.len()]) {
            Ok(0) => break,
            Ok(count) => head.extend_from_slice(&bytes[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(head)
}

/// The encoding, and the length of its byte order mark.
fn encoding_of(head: &[u8], stated: Option<&'static Encoding>) -> (&'static Encoding, usize) {
    Encoding::for_bom(head).unwrap_or((stated.unwrap_or(UTF_8), 0))
}

/// Passes over zeros, and counts them.
pub(super) fn skip_zeros(input: &mut impl BufRead) -> io::Result<u64> {
    let mut count = 0;
    loop {
        let zeros = input.fill_buf()?.iter().take_while(|&&byte| byte == 0).count();
        if zeros == 0 {
            return Ok(count);
        }
        input.consume(zeros);
        count += zeros as u64;
    }
}

/// Reads member after member, as `gzip -d` does. flate2's own reader refuses the zeros with which tapes pad a file.
struct Gunzip {
    member: Option<GzDecoder<BufReader<Bytes>>>,
}

impl Read for Gunzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = self.member.as_mut().filter(|_| !buffer.is_empty()) {
            if let count @ 1.. = member.read(buffer)? {
                return Ok(count);
            }
            skip_zeros(member.get_mut())?;
            let has_more = !member.get_ref().buffer().is_empty();
            self.member = self.member.take().filter(|_| has_more).map(|done| GzDecoder::new(done.into_inner()));
        }
        Ok(0)
    }
}

#[cfg(feature = "zstd")]
fn unzstd(compressed: Bytes) -> io::Result<Bytes> {
    let mut decoder = zstd::Decoder::new(compressed)?;
    // As `zstd -d --long=31`. The memory is taken only by a file that was made so.
    decoder.window_log_max(if usize::BITS > 32 { 31 } else { 30 })?;
    Ok(Box::new(decoder))
}

#[cfg(not(feature = "zstd"))]
fn unzstd(_: Bytes) -> io::Result<Bytes> {
    Err(io::Error::other("it is compressed with zstd; turn on the `zstd` feature of stream-dsl"))
}

/// Turns U+FFFD, which the library puts for bytes that mean nothing in the encoding, into a byte that is not UTF-8. Their
/// line is then a bad record. Each read of the library ends with a whole character.
struct Strict<R>(BufReader<R>);

impl<R: Read> Read for Strict<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();
        let ready = self.0.fill_buf()?;
        let (count, used) = match memchr::memmem::find(ready, REPLACEMENT) {
            Some(0) => [0xff].as_slice().read(buffer).map(|count| (count, count * REPLACEMENT.len()))?,
            end => (&ready[..end.unwrap_or(ready.len())]).read(buffer).map(|count| (count, count))?,
        };
        self.0.consume(used);
        Ok(count)
    }
}
