//! The input files, generated from a fixed seed.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fastrand::Rng;
use tempfile::TempDir;
use workloads::Order;
use workloads::nexmark::{STANDARD_RATE, write_events};

use crate::Bench;

const SEED: u64 = 1;
const VOCABULARY: usize = 50_000;
const LINE_WIDTH: usize = 72;
const ORDERS: u64 = 2_000_000;
const SALES: u64 = 5_000_000;
const SHOPS: u32 = 200;

/// The top of the vocabulary, roughly in order of frequency.
const COMMON_WORDS: &str = "the of and to a in that was he it is for with as his I on be at by had not this but from \
    or have an they which you were her all she there would their we him been has when who will no more if out so up \
    said what its about than into them can only other time new some could these two may first then do any like my now \
    over such our man me even most made after also did many before must through back years where much your way well";

/// The user's text, or 100 MB of English words.
pub fn text(bench: &Bench) -> Result<PathBuf> {
    if let Some(path) = &bench.options.text {
        return path.canonicalize().with_context(|| format!("cannot read {}", path.display()));
    }
    let bytes = bench.scaled(100_000_000);
    generate(bench, &format!("text-{bytes}.txt"), |out| write_text(out, bytes))
}

/// The text, so many times over.
pub fn long_text(bench: &Bench, times: usize) -> Result<PathBuf> {
    let text = text(bench)?;
    generate_in(bench.scratch.path(), "long-text.txt", |out| (0..times).try_for_each(|_| append(&text, out)))
}

pub fn csv(bench: &Bench) -> Result<PathBuf> {
    generate(bench, &format!("orders-{}.csv", bench.scaled(ORDERS)), |out| {
        let mut writer = csv::Writer::from_writer(out);
        orders(bench).try_for_each(|order| writer.serialize(order))?;
        Ok(writer.flush()?)
    })
}

pub fn json_lines(bench: &Bench) -> Result<PathBuf> {
    generate(bench, &format!("orders-{}.jsonl", bench.scaled(ORDERS)), |out| {
        orders(bench).try_for_each(|order| Ok(writeln!(out, "{}", serde_json::to_string(&order)?)?))
    })
}

/// Five sales a second, up to 30 seconds out of order, in six columns.
pub fn sales(bench: &Bench, is_csv: bool) -> Result<PathBuf> {
    let (mut words, mut random, count) = (Words::new(), Rng::with_seed(SEED), bench.scaled(SALES));
    generate(bench, &format!("sales-{count}.{}", if is_csv { "csv" } else { "jsonl" }), |out| {
        if is_csv {
            writeln!(out, "id,time,shop,customer,item,cents")?;
        }
        for id in 0..count {
            let second = id / 5 + random.u64(..30);
            let (day, hour, minute) = (1 + second / 86_400, second / 3600 % 24, second / 60 % 60);
            let time = format!("2024-03-{day:02}T{hour:02}:{minute:02}:{:02}Z", second % 60);
            let (shop, customer) =
                (format!("shop-{}", random.u32(..SHOPS)), format!("customer-{}", random.u32(..100_000)));
            let (item, cents) = ([(); 6].map(|()| words.draw()).join(" "), random.u32(100..100_000));
            if is_csv {
                writeln!(out, "{id},{time},{shop},{customer},{item},{cents}")?;
            } else {
                let start = format!(r#""id":{id},"time":"{time}","shop":"{shop}""#);
                writeln!(out, r#"{{{start},"customer":"{customer}","item":"{item}","cents":{cents}}}"#)?;
            }
        }
        Ok(())
    })
}

/// A new folder of files that each have so many lines.
pub fn small_files(bench: &Bench, files: u64, lines: u64) -> Result<TempDir> {
    let folder = TempDir::with_prefix_in("files", &bench.scratch)?;
    for file in 0..files {
        let text = String::from_iter((0..lines).map(|line| format!("this is line {line} of file {file}\n")));
        fs::write(folder.path().join(format!("{file}.log")), text)?;
    }
    Ok(folder)
}

pub fn nexmark_events(bench: &Bench) -> Result<PathBuf> {
    // A quick run's few events must still span many windows.
    let rate = if bench.options.quick { STANDARD_RATE / 100 } else { STANDARD_RATE };
    let events = bench.options.events.get();
    generate(bench, &format!("nexmark-{events}-at-{rate}.jsonl"), |out| write_events(out, events, rate))
}

/// The name must tell inputs of different sizes apart, as they may be kept from run to run.
fn generate(bench: &Bench, name: &str, write: impl FnOnce(&mut BufWriter<File>) -> Result<()>) -> Result<PathBuf> {
    generate_in(bench.options.inputs.as_deref().unwrap_or(bench.scratch.path()), name, write)
}

fn generate_in(folder: &Path, name: &str, write: impl FnOnce(&mut BufWriter<File>) -> Result<()>) -> Result<PathBuf> {
    let (path, unfinished) = (folder.join(name), folder.join(format!("{name}.unfinished")));
    if !path.exists() {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let mut out = BufWriter::new(File::create(&unfinished)?);
        write(&mut out)?;
        // Or the kernel would write it out while a contestant is being timed.
        out.into_inner()?.sync_all()?;
        fs::rename(unfinished, &path)?;
    }
    Ok(path)
}

fn append(path: &Path, out: &mut impl Write) -> Result<()> {
    std::io::copy(&mut File::open(path)?, out)?;
    Ok(())
}

/// Sentences in wrapped lines.
fn write_text(out: &mut impl Write, bytes: u64) -> Result<()> {
    let (mut words, mut random) = (Words::new(), Rng::with_seed(SEED));
    let (mut line, mut written, mut starts_sentence) = (String::new(), 0, true);
    while written < bytes {
        let word = words.draw();
        if line.len() + word.len() > LINE_WIDTH {
            writeln!(out, "{}", line.trim_end())?;
            written += line.len() as u64;
            line.clear();
        }
        let start = line.len();
        line.push_str(word);
        if starts_sentence {
            line[start..=start].make_ascii_uppercase();
        }
        let gap = match random.u8(..16) {
            0 => ". ",
            1 => ", ",
            _ => " ",
        };
        line.push_str(gap);
        starts_sentence = gap == ". ";
    }
    Ok(())
}

fn orders(bench: &Bench) -> impl Iterator<Item = Order> {
    let (mut words, mut random) = (Words::new(), Rng::with_seed(SEED));
    (0..bench.scaled(ORDERS)).map(move |id| Order {
        id,
        time: 1_700_000_000_000 + 10 * id as i64,
        customer: format!("customer-{}", random.u32(..100_000)),
        // A comma, so that one item in ten needs quotes in CSV.
        item: [words.draw(), words.draw(), words.draw()].join(if id % 10 == 0 { ", " } else { " " }),
        quantity: random.u32(1..20),
        price: f64::from(random.u32(100..100_000)) / 100.0,
        paid: random.bool(),
    })
}

/// English words by Zipf's law: the word of rank `r` comes with a frequency in proportion to `1 / r`.
struct Words {
    by_rank: Vec<&'static str>,
    cumulative_weights: Vec<f64>,
    random: Rng,
}

impl Words {
    fn new() -> Self {
        let mut random = Rng::with_seed(SEED + 1);
        let common: Vec<_> = COMMON_WORDS.split(' ').collect();
        let mut rare = random_word::all(random_word::Lang::En).to_vec();
        rare.retain(|word| word.len() > 2 && word.is_ascii() && !common.contains(word));
        // Shorter words tend to be more frequent.
        rare.sort_by_cached_key(|word| (word.len() * 1000 + random.usize(..8000), *word));
        let by_rank: Vec<_> = common.into_iter().chain(rare).take(VOCABULARY).collect();
        let add_weight = |total: &mut f64, rank| {
            *total += 1.0 / rank as f64;
            Some(*total)
        };
        Self { cumulative_weights: (1..=by_rank.len()).scan(0.0, add_weight).collect(), by_rank, random }
    }

    fn draw(&mut self) -> &'static str {
        let point = self.random.f64() * self.cumulative_weights[self.by_rank.len() - 1];
        self.by_rank[self.cumulative_weights.partition_point(|weight| *weight < point)]
    }
}
