//! Turns stored bytes into UTF-8: decompresses, drops a byte order mark and converts other encodings.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::bytes::{Bytes, CHUNK};

const GZIP: &[u8] = b"\x1f\x8b";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
const HEAD: usize = 4;

/// Files that would otherwise be read as garbage, by their first bytes.
const UNREADABLE: [(&[u8], &str); 7] = [
    (b"PK\x03\x04", "it is a zip archive or a spreadsheet; unpack it, or save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "it is an Office document; save it as CSV or text"),
    (b"\xfd7zX", "it is compressed with xz; unpack it, or use gzip or zstd"),
    (b"\x04\x22\x4d\x18", "it is compressed with lz4; unpack it, or use gzip or zstd"),
    (b"7z\xbc\xaf", "it is a 7z archive; unpack it, or use gzip or zstd"),
    (b"\xff\xfe\0\0", "it is UTF-32; save it as UTF-8"),
    (b"\0\0\xfe\xff", "it is UTF-32; save it as UTF-8"),
];

/// The text in `raw`. A byte order mark overrules `encoding`.
pub(super) fn decode(mut raw: Bytes, encoding: Option<&'static Encoding>) -> io::Result<Bytes> {
    let mut head = read_head(&mut raw)?;
    if is_compressed(&head) {
        let gzip = head.starts_with(GZIP);
        let whole = Cursor::new(head).chain(raw);
        raw = if gzip { Box::new(flate2::read::MultiGzDecoder::new(whole)) } else { unzstd(whole)? };
        head = read_head(&mut raw)?;
    }
    let (encoding, mark) = encoding_of(&head, encoding)?;
    let text = Cursor::new(head.split_off(mark)).chain(raw);
    if encoding == UTF_8 {
        return Ok(Box::new(text));
    }
    Ok(Box::new(Transcoder {
        input: BufReader::new(Box::new(text)),
        decoder: encoding.new_decoder_without_bom_handling(),
        ready: Cursor::default(),
        ended: false,
    }))
}

/// Where the text starts, if the file holds it as plain UTF-8 so that a reader can seek. Rewinds the file.
pub(super) fn plain_text_start(file: &mut File, encoding: Option<&'static Encoding>) -> io::Result<Option<u64>> {
    let head = read_head(file)?;
    file.seek(SeekFrom::Start(0))?;
    if is_compressed(&head) || !is_telling(&head) {
        return Ok(None);
    }
    let (encoding, mark) = encoding_of(&head, encoding)?;
    Ok((encoding == UTF_8).then_some(mark as u64))
}

fn is_compressed(head: &[u8]) -> bool {
    head.starts_with(GZIP) || head.starts_with(ZSTD)
}

/// A short first line is enough, so that it does not wait for the next one.
fn is_telling(head: &[u8]) -> bool {
    head.len() == HEAD || head.contains(&b'\n')
}

fn read_head(input: &mut impl Read) -> io::Result<Vec<u8>> {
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
fn encoding_of(head: &[u8], stated: Option<&'static Encoding>) -> io::Result<(&'static Encoding, usize)> {
    if let Some((_, reason)) = UNREADABLE.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Err(io::Error::other(*reason));
    }
    if let [b'B', b'Z', b'h', b'1'..=b'9'] = head {
        return Err(io::Error::other("it is compressed with bzip2; unpack it, or use gzip or zstd"));
    }
    if let Some(known) = Encoding::for_bom(head).or(stated.map(|encoding| (encoding, 0))) {
        return Ok(known);
    }
    let label = match head {
        [1..=255, 0, 1..=255, 0] => "utf-16le",
        [0, 1..=255, 0, 1..=255] => "utf-16be",
        _ => return Ok((UTF_8, 0)),
    };
    Err(io::Error::other(format!(
        "it looks like UTF-16 without a byte order mark; if it is, add `.encoding({label:?})` to the file source"
    )))
}

#[cfg(feature = "zstd")]
fn unzstd(compressed: impl Read + Send + 'static) -> io::Result<Bytes> {
    Ok(Box::new(zstd::Decoder::new(compressed)?))
}

#[cfg(not(feature = "zstd"))]
fn unzstd(_: impl Read) -> io::Result<Bytes> {
    Err(io::Error::other("it is compressed with zstd; turn on the `zstd` feature of stream-dsl"))
}

/// Stands for bytes that mean nothing in the encoding. It is not UTF-8, so their line is rejected with its number.
const MALFORMED: u8 = 0xff;

struct Transcoder {
    input: BufReader<Bytes>,
    decoder: Decoder,
    ready: Cursor<Vec<u8>>,
    ended: bool,
}

impl Transcoder {
    fn convert_more(&mut self) -> io::Result<()> {
        let input = self.input.fill_buf()?;
        let last = input.is_empty();
        let text = self.ready.get_mut();
        text.resize(self.decoder.max_utf8_buffer_length_without_replacement(input.len()).unwrap_or(CHUNK), 0);
        let (result, read, written) = self.decoder.decode_to_utf8_without_replacement(input, text, last);
        text.truncate(written);
        match result {
            DecoderResult::Malformed(..) => text.push(MALFORMED),
            DecoderResult::InputEmpty => self.ended = last,
            DecoderResult::OutputFull => {}
        }
        self.ready.set_position(0);
        self.input.consume(read);
        Ok(())
    }
}

impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.fill_buf()?.is_empty() && !self.ended {
            self.convert_more()?;
        }
        self.ready.read(buffer)
    }
}
