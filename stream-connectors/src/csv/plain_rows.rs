//! Reads the rows below the head of a file in bulk, for as long as each is one line and a good record.

use stream_operators::{Record, SourceOutput};

use super::cells::Cell;
use super::read::Csv;
use super::read_row::{Cells, Row};
use super::row_shape::RowShape;
use crate::input::{MARK, Parse, Parsed};

/// The cells of a row that has no quotes.
struct BareCells<'a> {
    start: usize,
    ends: &'a [u16],
}

impl Cells for BareCells<'_> {
    #[inline]
    fn at(&self, column: usize) -> Option<Cell> {
        let end = usize::from(*self.ends.get(column)?);
        Some(Cell::bare(column.checked_sub(1).map_or(self.start, |before| usize::from(self.ends[before]) + 1)..end))
    }
}

impl<T: Record> Csv<T> {
    pub(super) fn read_plain_rows(&mut self, text: &str, out: &mut SourceOutput<T>) -> Parsed {
        let (mut parsed, layout) = (Parsed::default(), &self.reader.layout);
        let (Some(delimiter), Some(width), true) = (layout.delimiter, layout.first_width, layout.is_settled()) else {
            return parsed;
        };
        // Spare cells, and those without a name, need a closer look.
        let has_spare_cells = self.reader.width().is_some_and(|expected| expected != width);
        let lacks_names =
            matches!(self.reader.shape, RowShape::AnyNames) && self.reader.names().iter().any(String::is_empty);
        let width = Some(width).filter(|_| !has_spare_cells && !lacks_names);
        self.follow_header();
        if self.names_to_read.is_empty() {
            // A record has been read with all its columns, so the type does not refuse those that it has no field for.
            let is_read = |name: &str| self.reader.fields().is_empty() || self.reader.fields().contains(&name);
            let names = self.reader.names().iter();
            self.names_to_read = names.map(|name| if is_read(name) { name.clone() } else { String::new() }).collect();
        }
        let mut landmarks = std::mem::take(&mut self.landmarks);
        loop {
            let span = &text[parsed.bytes..];
            let (more, may_go_on) =
                self.read_span(span, landmarks.of(span.as_bytes(), delimiter), (delimiter, width), out);
            parsed = Parsed { bytes: parsed.bytes + more.bytes, lines: parsed.lines + more.lines };
            if !may_go_on || more.lines == 0 {
                self.landmarks = landmarks;
                return parsed;
            }
        }
    }

    /// Also says whether it has stopped only because the landmarks have run out.
    #[inline]
    fn read_span(
        &mut self,
        text: &str,
        mut landmarks: &[u16],
        (delimiter, width): (u8, Option<usize>),
        out: &mut SourceOutput<T>,
    ) -> (Parsed, bool) {
        let (mut parsed, bytes) = (Parsed::default(), text.as_bytes());
        let byte_at = |place: &u16| bytes[usize::from(*place)];
        while out.room() > 0 {
            let delimiters = landmarks.iter().take_while(|place| byte_at(place) == delimiter).count();
            let ends_line = |place: &u16| matches!(byte_at(place), b'\n' | b'\r');
            let Some(others) = landmarks[delimiters..].iter().position(ends_line) else { return (parsed, true) };
            let (own, mut rest) = landmarks.split_at(delimiters + others + 1);
            let (start, end) = (parsed.bytes, usize::from(own[own.len() - 1]));
            let mut next = end + 1;
            if bytes[end] == b'\r' {
                // Only the next landmark shows whether a line feed follows.
                let Some((&after, later)) = rest.split_first() else { return (parsed, true) };
                if usize::from(after) == next && bytes[next] == b'\n' {
                    (next, rest) = (next + 1, later);
                }
            }
            let row = &text[start..end];
            let is_bare = others == 0 && Some(own.len()) == width && self.is_ordinary(row, delimiter);
            let is_read = if is_bare {
                let mut row = Row::new(text, BareCells { start, ends: own }, &self.names_to_read, &self.style);
                T::deserialize(&mut row).map(|record| out.emit(record)).is_ok()
            } else {
                !row.starts_with(MARK)
                    && !self.reader.ends_in_quotes(row.as_bytes(), false)
                    && self.parse(row, |record| out.emit(record)).is_ok()
            };
            if !is_read {
                break;
            }
            (parsed, landmarks) = (Parsed { bytes: next, lines: parsed.lines + 1 }, rest);
        }
        (parsed, false)
    }

    /// Whether the row is sure not to be blank or the header again, and has no byte order mark.
    #[inline]
    fn is_ordinary(&self, row: &str, delimiter: u8) -> bool {
        row.bytes().find(|byte| *byte != delimiter).is_some_and(|first| first > b' ')
            && !row.starts_with(MARK)
            && !self.reader.layout.header.as_ref().is_some_and(|header| header.is_repeated_by(row))
    }
}
