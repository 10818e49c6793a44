//! Logs in a real folder, which are written and rotated one small step at a time.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fastrand::Rng;

use crate::shape::Row;

/// One call of the file system, by the writer or by the program that rotates.
#[derive(Debug)]
enum Step {
    Append(PathBuf, Vec<u8>),
    Rename(PathBuf, PathBuf),
    /// Makes the file, or truncates it.
    Empty(PathBuf),
    /// Sets the time of a compressed file to that of its original, and removes that.
    Replace(PathBuf, PathBuf),
    /// Waits until so many of the log's rows have been committed.
    Remove(PathBuf, usize),
}

pub struct Log {
    pub path: PathBuf,
    pub rows: Vec<Row>,
    steps: VecDeque<Step>,
    clock: SystemTime,
}

/// A rotated file, with how many rows the log had by its end.
struct Older {
    stamp: usize,
    text: Vec<u8>,
    is_packed: bool,
    rows: usize,
}

impl Log {
    /// With `cuts_lines`, the writer may stop in the middle of a line.
    pub fn new(folder: &Path, key: u8, cuts_lines: bool, random: &mut Rng) -> Self {
        let path = folder.join(format!("app-{key}.log"));
        // Far ahead, so that the machine's own clock makes no file look old.
        let clock = SystemTime::UNIX_EPOCH + Duration::from_secs(4_000_000_000);
        File::create(&path).unwrap();
        let mut log = Self { path, rows: Vec::new(), steps: VecDeque::new(), clock };
        let (truncates, counts_up, kept) = (random.bool(), random.bool(), random.usize(1..6));
        let packed_from = random.choice([0, 1, usize::MAX]).unwrap();
        let mut older = VecDeque::<Older>::new();
        for rotation in 0..random.usize(1..9) {
            let mut text = log.write(&log.path.clone(), key, cuts_lines, random);
            for file in older.iter_mut().rev().filter(|_| counts_up) {
                let from = log.name_of(file);
                file.stamp += 1;
                log.steps.push_back(Step::Rename(from, log.name_of(file)));
            }
            let mut file = Older {
                stamp: if counts_up { 1 } else { 20240301 + rotation },
                text: Vec::new(),
                is_packed: false,
                rows: 0,
            };
            let (path, name) = (log.path.clone(), log.name_of(&file));
            if truncates {
                let copied = random.usize(..=text.len());
                log.steps.push_back(Step::Append(name.clone(), text[..copied].to_vec()));
                text.extend(log.write(&path, key, cuts_lines, random));
                log.steps.extend([Step::Append(name, text[copied..].to_vec()), Step::Empty(path)]);
            } else {
                log.steps.extend([Step::Rename(path.clone(), name.clone()), Step::Empty(path)]);
                text.extend(log.write(&name, key, false, random));
            }
            (file.text, file.rows) = (text, log.rows.len());
            older.push_front(file);
            older
                .iter_mut()
                .skip(packed_from)
                .filter(|file| !file.is_packed)
                .for_each(|file| log.compress(file, random));
            if let Some(oldest) = older.pop_back_if(|_| rotation >= kept) {
                log.steps.push_back(Step::Remove(log.name_of(&oldest), oldest.rows));
            }
        }
        log.write(&log.path.clone(), key, cuts_lines, random);
        log
    }

    fn name_of(&self, file: &Older) -> PathBuf {
        self.path.with_added_extension(format!("{}{}", file.stamp, if file.is_packed { ".gz" } else { "" }))
    }

    fn write(&mut self, path: &Path, key: u8, cuts_lines: bool, random: &mut Rng) -> Vec<u8> {
        let mut all = Vec::new();
        for _ in 0..random.u8(..4) {
            let mut text = Vec::new();
            for _ in 0..random.u8(1..12) {
                let time = self.rows.last().map_or(0, |last| last.time) + random.i64(1..9);
                self.rows.push(Row { key, time, value: 1 });
                writeln!(text, "{}", serde_json::to_string(&self.rows.last()).unwrap()).unwrap();
            }
            // Half of a first line could as well be the start of the next file.
            let cut = if cuts_lines && !all.is_empty() { random.usize(..text.len()) } else { 0 };
            self.steps.extend([&text[..cut], &text[cut..]].map(|part| Step::Append(path.to_owned(), part.to_vec())));
            all.extend(text);
        }
        all
    }

    fn compress(&mut self, file: &mut Older, random: &mut Rng) {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&file.text).unwrap();
        let (packed, plain) = (encoder.finish().unwrap(), self.name_of(file));
        file.is_packed = true;
        let (name, cut) = (self.name_of(file), random.usize(..packed.len()));
        self.steps.extend([&packed[..cut], &packed[cut..]].map(|part| Step::Append(name.clone(), part.to_vec())));
        self.steps.push_back(Step::Replace(plain, name));
    }

    pub fn is_over(&self) -> bool {
        self.steps.is_empty()
    }

    /// Takes the next step, if it can.
    pub fn go_on(&mut self, is_committed: impl Fn(&[Row]) -> bool) -> bool {
        let is_due = |step: &mut Step| !matches!(*step, Step::Remove(_, rows) if !is_committed(&self.rows[..rows]));
        let Some(step) = self.steps.pop_front_if(is_due) else { return false };
        self.clock += Duration::from_millis(10);
        match step {
            Step::Append(path, bytes) => {
                let mut file = File::options().append(true).create(true).open(path).unwrap();
                file.write_all(&bytes).and_then(|()| file.set_modified(self.clock))
            }
            Step::Rename(from, to) => fs::rename(from, to),
            Step::Empty(path) => File::create(path).unwrap().set_modified(self.clock),
            Step::Replace(plain, packed) => {
                let modified = plain.metadata().unwrap().modified().unwrap();
                File::options()
                    .write(true)
                    .open(packed)
                    .unwrap()
                    .set_modified(modified)
                    .and_then(|()| fs::remove_file(plain))
            }
            Step::Remove(path, _) => fs::remove_file(path),
        }
        .unwrap();
        true
    }
}
