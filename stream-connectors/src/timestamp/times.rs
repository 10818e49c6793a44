//! What a file source was told about its times, and the reading of a text by that.

use std::cell::RefCell;
use std::sync::Arc;

use super::format::Format;
use super::numbers::{Number, is_sure};
use super::spellings::{self, DateOrder};
use super::usual;
use super::zone::Zone;

/// How the times in a source's files are written. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub(crate) struct Times {
    order: Option<DateOrder>,
    formats: Arc<[Format]>,
    zone: Option<Zone>,
    /// The first option that made no sense.
    mistake: Option<Arc<str>>,
}

impl Times {
    pub fn set_order(&mut self, order: DateOrder) {
        self.order = Some(order);
    }

    pub fn add_format(&mut self, format: &str) {
        let format = self.note(Format::new(format));
        self.formats = self.formats.iter().cloned().chain(format).collect();
    }

    pub fn set_zone(&mut self, name: &str) {
        self.zone = self.note(Zone::new(name));
    }

    fn note<T>(&mut self, option: Result<T, String>) -> Option<T> {
        option.map_err(|mistake| self.mistake.get_or_insert(mistake.into())).ok()
    }

    pub fn check(&self) -> Result<(), String> {
        self.mistake.as_ref().map_or(Ok(()), |mistake| Err(mistake.to_string()))
    }
}

thread_local! {
    /// The options of the file source that is reading, as serde has no way to hand them to the type of a field.
    static READING: RefCell<Option<Times>> = const { RefCell::new(None) };

    /// `parse_as` is mostly called with one format, which is then checked once.
    static LAST_FORMAT: RefCell<Option<Format>> = const { RefCell::new(None) };
}

/// While `read` runs, timestamps come from a file: they are read by `times`, and doubtful numbers are refused.
pub(crate) fn reading_file<R>(times: &Times, read: impl FnOnce() -> R) -> R {
    struct Reset(Option<Times>);

    impl Drop for Reset {
        fn drop(&mut self) {
            READING.set(self.0.take());
        }
    }

    let _reset = Reset(READING.replace(Some(times.clone())));
    read()
}

/// The milliseconds since the epoch that a text stands for.
#[inline]
pub(super) fn read_text(text: &str) -> Result<i64, String> {
    let has_no_say = |file: &Times, has_offset| file.formats.is_empty() && (has_offset || file.zone.is_none());
    match usual::read(text) {
        Some((millis, has_offset))
            if READING.with_borrow(|file| file.as_ref().is_none_or(|it| has_no_say(it, has_offset))) =>
        {
            Ok(millis)
        }
        _ => read_any_text(text),
    }
}

fn read_any_text(text: &str) -> Result<i64, String> {
    let text = text.trim();
    READING.with_borrow(|file| {
        let (order, zone) = file.as_ref().map_or((None, None), |file| (file.order, file.zone.as_ref()));
        if let Some(file) = file.as_ref().filter(|file| !file.formats.is_empty()) {
            return read_by(&file.formats, zone, text);
        }
        if let Some(number) = Number::parse(text) {
            return number.usual_millis(file.is_some());
        }
        match with_unit(text) {
            Some(millis) => Ok(millis),
            None => spellings::read(text, order)?.millis(zone),
        }
    })
}

#[inline]
pub(super) fn read_integer(number: i64) -> Result<i64, String> {
    let is_millis =
        READING.with_borrow(|file| file.as_ref().is_none_or(|file| file.formats.is_empty() && is_sure(number)));
    if is_millis { Ok(number) } else { read_text(itoa::Buffer::new().format(number)) }
}

pub(super) fn read_as(format: &str, text: &str) -> Result<i64, String> {
    LAST_FORMAT.with_borrow_mut(|last| {
        let format = match last {
            Some(last) if last.text == format => last,
            _ => last.insert(Format::new(format)?),
        };
        READING.with_borrow(|file| {
            read_by(std::slice::from_ref(format), file.as_ref().and_then(|file| file.zone.as_ref()), text.trim())
        })
    })
}

/// What a `Timestamp` is written as is read too, so that a job can read its own output.
fn read_by(formats: &[Format], zone: Option<&Zone>, text: &str) -> Result<i64, String> {
    let mut refusal = None;
    for outcome in formats.iter().filter_map(|format| format.read(text, zone)) {
        match outcome {
            Ok(millis) => return Ok(millis),
            Err(reason) => refusal = refusal.or(Some(reason)),
        }
    }
    if let Some(written) = spellings::iso_8601(text).filter(|written| written.label.is_some()) {
        return written.millis(zone);
    }
    with_unit(text).ok_or_else(|| {
        refusal.unwrap_or_else(|| {
            let formats: Vec<_> = formats.iter().map(|format| format!("{:?}", format.text)).collect();
            format!("{text:?} does not fit the time format {}", formats.join(" or "))
        })
    })
}

/// How a time is written whose year RFC 3339 cannot hold.
fn with_unit(text: &str) -> Option<i64> {
    text.strip_suffix("ms")?.parse().ok()
}
