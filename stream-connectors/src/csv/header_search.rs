//! Finds the header of a CSV file, below any title.

use super::cells::{Cell, DELIMITERS, IF_QUOTES_ARE_TEXT, TOO_MANY_CELLS, split};
use super::header::Header;
use super::layout::MOST_LINES_ABOVE;
use super::row_shape::RowShape;
use super::table::TableReader;
use crate::input::{Fault, excerpt};

/// Whether a row's cells make a record under a header.
type IsRecord<'a> = &'a dyn Fn(&str, &[Cell], &Header) -> bool;

impl TableReader {
    /// Looks at a row near the top, which may be a title or the header.
    pub(super) fn may_be_data(
        &mut self,
        text: &str,
        columns_are_stated: bool,
        is_record: IsRecord<'_>,
    ) -> Result<bool, Fault> {
        let is_blank = text.bytes().all(|byte| matches!(byte, b' ' | b'\t') || self.delimiters().contains(&byte));
        let layout = &mut self.layout;
        if layout.lines_to_skip > 0 {
            layout.lines_to_skip -= 1;
            return Ok(false);
        }
        if is_blank {
            return Ok(false);
        }
        if let (0, &[b's', b'e', b'p', b'=', delimiter]) = (layout.rows_seen, text.as_bytes()) {
            layout.delimiter.get_or_insert(delimiter);
            layout.delimiter_is_stated = true;
            return Ok(false);
        }
        if layout.rows_seen == MOST_LINES_ABOVE {
            return layout.complaint.clone().map_or(Ok(true), |complaint| Err(Fault::File(complaint)));
        }
        layout.rows_seen += 1;
        match self.shape {
            RowShape::Fields(fields) if !columns_are_stated => {
                let is_below = self.look_for_header(text, fields, is_record)?;
                let layout = &mut self.layout;
                let is_complete = layout.header.as_ref().is_some_and(|header| header.matched == fields.len());
                if is_complete || layout.first_width.is_some() {
                    layout.rows_above.clear();
                } else {
                    layout.rows_above.push(text.to_owned());
                }
                Ok(is_below)
            }
            RowShape::AnyNames if layout.header.is_none() => {
                self.split(text, None).map_err(Fault::into_fatal)?;
                self.adopt(Header::from_row(text, &self.cells, &[])).map(|()| false)
            }
            _ => Ok(true),
        }
    }

    /// The header is the row that names the most fields. Returns whether this row is below the best so far.
    fn look_for_header(&mut self, text: &str, fields: &[&str], is_record: IsRecord<'_>) -> Result<bool, Fault> {
        let mut most = self.layout.header.as_ref().map_or(0, |header| header.matched);
        let (mut better, mut is_too_wide) = (None, false);
        if most < fields.len() {
            // What was taken for the header so far may be a title, with another delimiter.
            let is_settled = self.layout.delimiter_is_stated || self.layout.first_width.is_some();
            let delimiters = Vec::from(if is_settled { self.delimiters() } else { DELIMITERS });
            for delimiter in delimiters {
                if let Err(fault) = split(text, delimiter, self.has_quoting(), &mut self.cells) {
                    is_too_wide |= matches!(fault, Fault::Record { reason, .. } if reason == TOO_MANY_CELLS);
                    continue;
                }
                let header = Header::from_row(text, &self.cells, fields);
                if header.matched > most {
                    most = header.matched;
                    better = Some((header, delimiter));
                }
            }
        }
        match better {
            Some(_) if self.layout.first_width.is_some() => Err(Fault::File(
                "this looks like the header, but a line above it did too; add `.skip_lines(count)`".to_owned(),
            )),
            Some((header, delimiter)) => {
                self.check_rows_above(&header, delimiter, is_record)?;
                self.layout.delimiter = Some(delimiter);
                let is_in_doubt = header.matched < fields.len() && header.looks_like_record();
                self.adopt(header)?;
                // A record below it settles the doubt.
                self.layout.complaint = is_in_doubt.then(|| no_header(text, fields));
                Ok(false)
            }
            None if is_too_wide && self.layout.first_width.is_none() => Err(Fault::File(TOO_MANY_CELLS.to_owned())),
            None if most == 0 => {
                self.check_title(text, fields)?;
                self.layout.complaint.get_or_insert_with(|| no_header(text, fields));
                Ok(false)
            }
            None => Ok(true),
        }
    }

    /// Refuses a title whose stray quote has taken in the header or the rest of the file.
    fn check_title(&mut self, text: &str, fields: &[&str]) -> Result<(), Fault> {
        let refuse = |what| Err(Fault::File(format!("a quote in this row {what}; {IF_QUOTES_ARE_TEXT}")));
        if !self.has_quoting() {
            return Ok(());
        }
        if self.ends_in_quotes(text.as_bytes(), false) {
            return refuse("is never closed, so no header can be found");
        }
        let (unquoted, delimiters) = (text.replace('"', ""), self.delimiters().to_vec());
        for line in unquoted.split(['\n', '\r']).filter(|line| line.len() < unquoted.len()) {
            for &delimiter in &delimiters {
                // One word of a title may well be the name of a field.
                if split(line, delimiter, false, &mut self.cells).is_ok()
                    && Header::from_row(line, &self.cells, fields).matched >= fields.len().min(2)
                {
                    return refuse("takes in the header and the lines near it");
                }
            }
        }
        Ok(())
    }

    /// Refuses to take records for a title, as in a file that was sorted together with its header.
    fn check_rows_above(&mut self, header: &Header, delimiter: u8, is_record: IsRecord<'_>) -> Result<(), Fault> {
        let (quoting, cells) = (self.has_quoting(), &mut self.cells);
        for row in &self.layout.rows_above {
            let fits = split(row, delimiter, quoting, cells).is_ok()
                && (header.width()..=header.names.len()).contains(&cells.len());
            // A spreadsheet pads a title to the width of the table.
            let is_padded_title = cells.len() > 1 && cells[1..].iter().all(|cell| cell.trimmed(row).is_empty());
            if fits && !is_padded_title && is_record(row, cells, header) {
                return Err(Fault::File(format!(
                    "this looks like the header, but {:?} above it reads as a record; move the header to the top, \
                     or add `.skip_lines(count)` to pass over what is above it",
                    excerpt(row.as_bytes(), 0)
                )));
            }
        }
        Ok(())
    }

    fn adopt(&mut self, header: Header) -> Result<(), Fault> {
        let fields = self.fields();
        if let Some(name) = header.repeated(|name| fields.is_empty() || fields.contains(&name)) {
            return Err(Fault::File(format!("two columns of the header stand for `{name}`; rename one")));
        }
        (self.layout.header, self.layout.complaint) = (Some(header), None);
        Ok(())
    }
}

fn no_header(row: &str, fields: &[&str]) -> String {
    format!(
        "found no header with the columns {fields:?}; the file starts with {:?}; if it has no header, add \
         `.columns([..])`, and if its cells are separated in an unusual way, `.delimiter(..)`",
        excerpt(row.as_bytes(), 0)
    )
}
