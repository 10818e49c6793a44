//! The checks of our own parsers, on seeded inputs. The fuzzers in `fuzz/` run the same checks for longer.

mod checks;
mod found;

use std::panic::catch_unwind;

use checks::{REPEAT, SEED_LENGTH};
use fastrand::Rng;

const TEXT: &[&[u8]] = &[b"a", b"word", b"\n", b"\n", b"\r", b"\r", b"\r\n", "é".as_bytes(), "\u{feff}".as_bytes()];
const NOT_TEXT: &[&[u8]] = &[b"\0", b"\xff", b"\xe2\x82"];

/// Joins some of the pieces for each seed, and now and then repeats the last ones many times.
fn check_seeds(check: fn(&[u8]), seeds: u64, piece: impl Fn(&mut Rng) -> Vec<u8>) {
    for seed in 0..seeds {
        let mut random = Rng::with_seed(seed);
        let mut input = Vec::from_iter((0..SEED_LENGTH).map(|_| random.u8(..)));
        for _ in 0..random.usize(..40) {
            input.extend(if random.u8(..50) == 0 { vec![REPEAT, random.u8(..)] } else { piece(&mut random) });
        }
        assert!(catch_unwind(|| check(&input)).is_ok(), "seed {seed} fails, with the input {}", input.escape_ascii());
    }
}

/// State is decoded on workers, whose stack is larger than a test's.
fn on_a_workers_stack<T: Send + 'static>(work: fn() -> T) -> T {
    std::thread::Builder::new().stack_size(8 << 20).spawn(work).unwrap().join().unwrap()
}

fn text(random: &mut Rng) -> Vec<u8> {
    let pieces = if random.u8(..20) == 0 { NOT_TEXT } else { TEXT };
    random.choice(pieces).unwrap().to_vec()
}

#[test]
fn lines_are_those_of_a_plain_model() {
    check_seeds(checks::lines::check, 400, text);
}

#[test]
fn csv_reads_back_equal_and_the_same_however_it_arrives() {
    const CELLS: [&str; 18] = [
        "a,b,c\n", "x,1,2\n", ",", ",", ",\"", "\",", "\"", "\"\"", ";", "\t", "|", " ", "1", "-2.5", "3,000", "NA",
        "'", "=",
    ];
    check_seeds(checks::csv::check, 2000, |random| match random.u8(..8) {
        0 => checks::csv::NEXT_TEXT.to_string().into(),
        1..4 => text(random),
        _ => random.choice(CELLS).unwrap().into(),
    });
}

#[test]
fn the_codec_reads_values_back_and_refuses_other_bytes() {
    on_a_workers_stack(|| check_seeds(checks::codec::check, 2000, encoded));
}

fn encoded(random: &mut Rng) -> Vec<u8> {
    match random.u8(..4) {
        0 => vec![random.u8(..4)],
        // The tags.
        1 => vec![random.u8(0x80..0x93)],
        _ => (0..random.u8(..8)).map(|_| random.u8(..)).collect(),
    }
}
