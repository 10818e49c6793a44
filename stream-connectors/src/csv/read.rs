//! Reads the rows of a CSV file.

use std::marker::PhantomData;

use stream_operators::{Record, SourceOutput};

use super::attempts::CutRow;
use super::cells::{Cell, scan};
use super::faults::fatal_if_several_lines;
use super::header::Header;
use super::landmarks::Landmarks;
use super::layout::TableLayout;
use super::read_cell::{CellValue, Style};
use super::row_shape::RowShape;
use super::table::TableReader;
use crate::column_names::check_spelling;
use crate::input::{Cuts, Fault, InCell, Parse, Parsed};

const QUOTE_IS_OPEN: &str = "a quote is still open, so the next row cannot be found (if quotes are plain text in this \
                             file, add `.quoting(false)`)";

/// The format of [`csv_files`](crate::csv_files).
#[derive(Clone, Debug)]
pub struct Csv<T> {
    pub(super) delimiter: Option<char>,
    pub(super) skip_lines: usize,
    pub(super) columns: Option<Vec<String>>,
    pub(super) style: Style,
    pub(super) reader: TableReader,
    pub(super) landmarks: Landmarks,
    /// Those of the header once it is settled, and empty for a column that the type has no field for.
    pub(super) names_to_read: Vec<String>,
    records: PhantomData<fn() -> T>,
}

impl<T: Record> Csv<T> {
    pub(super) fn new() -> Self {
        let reader = TableReader {
            shape: RowShape::of::<T>(),
            layout: TableLayout::default(),
            cells: Vec::new(),
            quoting: None,
            in_quotes: false,
            spans_lines: false,
        };
        let (style, landmarks, names_to_read) = Default::default();
        Self {
            delimiter: None,
            skip_lines: 0,
            columns: None,
            style,
            reader,
            landmarks,
            names_to_read,
            records: PhantomData,
        }
    }

    /// Takes over what the header has shown of how cells are written.
    #[inline]
    pub(super) fn follow_header(&mut self) {
        let layout = &self.reader.layout;
        self.style.all_quoted = layout.header.as_ref().is_some_and(|header| header.all_quoted);
        self.style.has_semicolons = layout.delimiter == Some(b';');
    }
}

impl<T: Record> Parse for Csv<T> {
    type Record = T;
    /// `None` before the file is opened.
    type Memory = Option<TableLayout>;

    const NAME: &str = "CSV Files";
    // Older spreadsheets end a row with CR, and a line inside a cell with LF.
    const ENDS_AT_ANY_RETURN: bool = true;

    fn cuts(&self) -> Option<Cuts> {
        // What a type has refused above changes how later cells are offered, and other readers would not know of it.
        if self.style.columns_without_text.contains(&true) {
            return None;
        }
        let ([delimiter], true) = (self.reader.delimiters(), self.reader.layout.is_settled()) else { return None };
        Some(if self.reader.has_quoting() { Cuts::OutsideQuotes { delimiter: *delimiter } } else { Cuts::AtLines })
    }

    fn allows_nul(&self, text: &str) -> bool {
        let mut is_bare = false;
        scan(text.as_bytes(), false, self.reader.delimiters(), |outside| is_bare |= outside.contains(&0));
        !is_bare
    }

    fn check(&self) -> Result<(), String> {
        match self.delimiter {
            Some(bad) if !bad.is_ascii() || matches!(bad, '"' | '\n' | '\r') => {
                Err(format!("{bad:?} cannot be a delimiter; use an ASCII character other than a quote or a line end"))
            }
            _ => Ok(()),
        }
    }

    fn memory(&self) -> Option<TableLayout> {
        Some(self.reader.layout.clone())
    }

    fn recall(&mut self, memory: Option<TableLayout>) {
        self.style.columns_without_text.clear();
        self.names_to_read.clear();
        self.reader.layout = memory.unwrap_or_else(|| TableLayout {
            lines_to_skip: self.skip_lines,
            delimiter: self.delimiter.map(|delimiter| delimiter as u8),
            delimiter_is_stated: self.delimiter.is_some(),
            header: self.columns.clone().map(|names| Header::new(names, self.reader.fields())),
            ..TableLayout::default()
        });
    }

    #[inline]
    fn ends_record(&mut self, line: &[u8]) -> bool {
        let reader = &mut self.reader;
        if reader.layout.lines_to_skip == 0 {
            reader.in_quotes = reader.ends_in_quotes(line, reader.in_quotes);
            reader.spans_lines |= reader.in_quotes;
        }
        !reader.in_quotes
    }

    fn skip_unreadable(&mut self, start: &[u8]) -> Result<(), &'static str> {
        let reader = &mut self.reader;
        reader.in_quotes = false;
        let has_quotes = reader.has_quoting() && reader.layout.lines_to_skip == 0;
        reader.layout.unreadable_row = has_quotes.then(|| InCell::Start.after(start, reader.delimiters()));
        if reader.layout.lines_to_skip > 0 {
            reader.layout.lines_to_skip -= 1;
        } else if reader.layout.unreadable_row == Some(InCell::Quoted) {
            return Err(QUOTE_IS_OPEN);
        } else if reader.layout.header.is_none() && matches!(reader.shape, RowShape::AnyNames) {
            return Err("the header cannot be read");
        }
        Ok(())
    }

    fn skip_rest(&mut self, rest: &[u8], ends_line: bool) -> Result<(), &'static str> {
        let place = self.reader.layout.unreadable_row.map(|place| place.after(rest, self.reader.delimiters()));
        self.reader.layout.unreadable_row = place;
        if ends_line && place == Some(InCell::Quoted) { Err(QUOTE_IS_OPEN) } else { Ok(()) }
    }

    #[inline]
    fn parse(&mut self, text: &str, emit: impl FnOnce(T)) -> Result<(), Fault> {
        let reader = &mut self.reader;
        reader.in_quotes = false;
        let is_routine = reader.layout.is_settled();
        let style = &self.style;
        let is_record = |text: &str, cells: &[Cell], header: &Header| {
            let mut style = Style { all_quoted: header.all_quoted, has_semicolons: false, ..style.clone() };
            CutRow { text, cells, names: &header.names }.read::<T>(&mut style).is_ok()
        };
        if !is_routine && !reader.may_be_data(text, self.columns.is_some(), &is_record)? {
            return Ok(());
        }
        if reader.layout.header.as_ref().is_some_and(|header| header.is_repeated_by(text)) {
            return Ok(());
        }
        self.follow_header();
        if !self.reader.cut(text, &self.style)? {
            return Ok(());
        }
        // The first row may have shown the delimiter.
        self.follow_header();
        let reader = &mut self.reader;
        let row = CutRow { text, cells: &reader.cells, names: reader.names() };
        match row.read(&mut self.style) {
            Ok(record) => {
                // Only a record shows that the header was not a title.
                if reader.layout.first_width.is_none() {
                    check_spelling(reader.names(), reader.fields(), "the header").map_err(Fault::File)?;
                    (reader.layout.first_width, reader.layout.complaint) = (Some(reader.cells.len()), None);
                }
                emit(record);
                Ok(())
            }
            Err(failure) => reader.describe(failure, text).map_or(Ok(()), Err),
        }
    }

    fn parse_plain(&mut self, text: &str, out: &mut SourceOutput<T>) -> Parsed {
        self.read_plain_rows(text, out)
    }

    fn finish(&self) -> Result<(), String> {
        self.reader.layout.complaint.clone().map_or(Ok(()), Err)
    }
}

impl TableReader {
    /// How many cells a row should have.
    #[inline]
    pub(super) fn width(&self) -> Option<usize> {
        match self.shape {
            RowShape::Cells(width) => width,
            _ => self.layout.header.as_ref().map(Header::width),
        }
    }

    /// Cuts a row and checks its width. Returns whether it holds anything.
    #[inline]
    fn cut(&mut self, text: &str, style: &Style) -> Result<bool, Fault> {
        let width = self.width();
        self.split(text, width).map_err(|fault| fatal_if_several_lines(fault, text))?;
        if std::mem::take(&mut self.spans_lines) {
            self.check_joined_lines(text, width)?;
        }
        if self.cells.iter().enumerate().all(|(column, &cell)| CellValue { row: text, cell, column, style }.is_blank())
        {
            return Ok(false);
        }
        if let Some(width) = width.filter(|&width| width != self.cells.len()) {
            self.check_spare_cells(text, width)?;
        }
        if let (RowShape::AnyNames, Some(header)) = (self.shape, &self.layout.header) {
            header.check_unnamed(text, &self.cells)?;
        }
        Ok(true)
    }
}
