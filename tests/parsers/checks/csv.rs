//! What `write_csv` writes reads back equal, and what `csv_files` makes of any bytes does not depend on how they arrive.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::fs;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use stream_connectors::{csv_files, write_csv};
use stream_operators::{Record, Sink, SinkWriter, Subtask};

use super::case::Case;
use super::reading::{Outcome, REJECTS, assert_same, file_of, has_signature, in_pieces, read};

/// Cuts an input into the texts that are written.
pub const NEXT_TEXT: char = '~';

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Written {
    text: String,
    maybe: Option<String>,
    whole: Option<i64>,
    real: f64,
    list: Vec<String>,
    last: String,
}

/// Its names are short, so that chance finds a header.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Named {
    a: String,
    b: Option<f64>,
    c: Option<i64>,
}

pub fn check(input: &[u8]) {
    let mut case = Case::of(input);
    match case.random.u8(..8) {
        0 => written_reads_back(case, |text, random| Written {
            text: text(),
            maybe: random.bool().then(&mut *text),
            whole: random.bool().then(|| random.i64(..) >> random.u8(..64)),
            real: Some(f64::from_bits(random.u64(..))).filter(|real| real.is_finite()).unwrap_or(0.5),
            list: (0..random.u8(..3)).map(|_| text()).collect(),
            last: text(),
        }),
        1 => written_reads_back(case, |text, _| (text(), text())),
        2 => written_reads_back(case, |text, _| (text(),)),
        3 | 4 => arrival_makes_no_difference::<Named>(case),
        5 => arrival_makes_no_difference::<Vec<String>>(case),
        6 => arrival_makes_no_difference::<(String, Option<f64>)>(case),
        _ => arrival_makes_no_difference::<BTreeMap<String, serde_json::Value>>(case),
    }
}

fn written_reads_back<T: Record + Debug + PartialEq>(
    Case { mut random, bytes }: Case,
    row: impl Fn(&mut dyn FnMut() -> String, &mut Rng) -> T,
) {
    let all = String::from_utf8_lossy(&bytes);
    let (mut texts, mut rows) = (all.split(NEXT_TEXT).peekable(), Vec::new());
    while texts.peek().is_some() {
        rows.push(row(&mut || texts.next().unwrap_or_default().to_owned(), &mut random));
    }
    let file = file_of(b"");
    let sink = write_csv(stream_connectors::file(file.path()).overwrite());
    Sink::<T>::begin(&sink).unwrap();
    let mut writer = Sink::<T>::open(&sink, Subtask::new(0, 1)).unwrap();
    writer.write(rows.clone()).unwrap();
    SinkWriter::<T>::flush(&mut writer).unwrap();

    let pieces = file_of(&in_pieces(&fs::read(&file).unwrap(), &mut random));
    for (file, stops) in [(file, None), (pieces, Some(&mut random))] {
        let found = read::<T>(&csv_files::<T>(file.path()), 1, stops);
        assert_eq!(found.error, None);
        assert_same(&found.records, &rows, "what was written");
    }
}

fn arrival_makes_no_difference<T: Record + Debug>(mut case: Case) {
    let limit = case.size_limit();
    let Case { mut random, mut bytes } = case;
    if has_signature(&bytes) {
        bytes.splice(..0, *b"text");
    }
    let file = file_of(&bytes);
    let plain = csv_files::<T>(file.path()).max_record_size(limit).rejects_to(REJECTS);
    let source = match random.u8(..12) {
        0 => plain.delimiter(';'),
        1 => plain.delimiter('\t'),
        2 => plain.quoting(false),
        3 => plain.skip_lines(1),
        4 => plain.decimal_comma(),
        5 => plain.columns(["a", "b", "c"]),
        6 => plain.raw_text(),
        _ => plain,
    };
    let whole = told(read::<T>(&source, 1, None));
    assert_same(&told(read::<T>(&source, 1, Some(&mut random))), &whole, &format!("reopened, limit {limit}"));
    fs::write(&file, in_pieces(&bytes, &mut random)).unwrap();
    let stops = random.bool().then_some(&mut random);
    assert_same(&told(read::<T>(&source, 1, stops)), &whole, &format!("in pieces, limit {limit}"));
}

/// All that a user gets to see, as text, since NaN is not equal to itself.
fn told<T: Debug>(Outcome { records, mut rejects, error }: Outcome<T>) -> Vec<String> {
    // The poll that finds the end may also have the last reject, and loses it if the file as a whole is refused.
    if error.as_ref().is_some_and(|error| error.starts_with("cannot read")) {
        rejects.clear();
    }
    let complaints = rejects.iter().map(ToString::to_string).chain(error).map(|mut complaint| {
        // Of a record that is too long, it shows as much as had arrived.
        complaint.truncate(complaint.find("raises the limit").unwrap_or(complaint.len()));
        complaint
    });
    records.iter().map(|record| format!("{record:?}")).chain(complaints).collect()
}
