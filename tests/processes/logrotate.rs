//! The real logrotate against a writer that never stops, while the job that follows the log is killed again and again.
//!
//! `ROTATIONS=300 cargo test --test processes logrotate` runs the long version.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;
use libtest_mimic::Trial;

use crate::child::{Child, command};
use crate::tools::{has_noted_its_input, installed, rotate};

const MODES: [(&str, &str); 6] = [
    ("create", "create"),
    ("compress", "create\ncompress"),
    ("delaycompress", "create\ncompress\ndelaycompress"),
    ("olddir", "nocreate\ncompress\ndelaycompress\nolddir old\ncreateolddir"),
    ("copytruncate", "copytruncate"),
    ("copytruncate_compress", "copytruncate\ncompress"),
];

pub fn trials() -> impl Iterator<Item = Trial> {
    let rotations = std::env::var("ROTATIONS").map_or(20, |value| value.parse().expect("a number"));
    MODES.into_iter().zip(1..).map(move |((name, rules), seed)| {
        Trial::test(format!("logrotate::{name}"), move || {
            installed("logrotate").inspect(|program| follows(program, rules, rotations, &mut Rng::with_seed(seed)));
            Ok(())
        })
    })
}

/// Opens the log again when it finds the file `reopen`, as a server does at a signal. Returns how many lines it wrote.
fn write(folder: &Path, is_over: &AtomicBool) -> u64 {
    let open = || File::options().append(true).create(true).open(folder.join("logs/app.log")).unwrap();
    let (mut log, mut count) = (open(), 0);
    while !is_over.load(SeqCst) {
        log.write_all(format!("{count} GET /index.html 200\n").as_bytes()).unwrap();
        count += 1;
        std::thread::sleep(Duration::from_micros(200));
        if count % 20 == 0 && folder.join("reopen").exists() {
            log = open();
            fs::remove_file(folder.join("reopen")).unwrap();
        }
    }
    // A last one, which no rotation can drop.
    log.write_all(format!("{count} GET /last.html 200\n").as_bytes()).unwrap();
    count + 1
}

fn numbers(text: &str) -> Vec<u64> {
    text.lines().map(|line| line.split_once(" GET /").unwrap().0.parse().unwrap()).collect()
}

fn numbers_in(folder: &Path) -> Vec<u64> {
    let of_file = |path: &Path| {
        let (mut file, mut text) = (File::open(path).unwrap(), String::new());
        let is_packed = path.extension().is_some_and(|end| end == "gz");
        if is_packed {
            flate2::read::GzDecoder::new(file).read_to_string(&mut text)
        } else {
            file.read_to_string(&mut text)
        }
        .unwrap();
        numbers(&text)
    };
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { numbers_in(&path) } else { of_file(&path) }).collect()
}

fn follows(logrotate: &Path, rules: &str, rotations: u32, random: &mut Rng) {
    let (folder, is_over, truncates) =
        (tempfile::tempdir().unwrap(), AtomicBool::new(false), rules.contains("copytruncate"));
    let (folder, log) = (folder.path(), folder.path().join("logs/app.log"));
    fs::create_dir(folder.join("logs")).unwrap();
    File::create(&log).unwrap();
    let reopen = folder.join("reopen").display().to_string();
    let signal = format!("postrotate\ntouch '{reopen}'\nwhile [ -e '{reopen}' ]; do sleep 0.002; done\nendscript");
    let rules = format!("rotate {rotations}\n{rules}\n{}", if truncates { "" } else { &signal });
    let start = |parallelism: usize| {
        let flags = format!("--parallelism {parallelism} --checkpoint-dir saved --checkpoint-interval 30ms");
        Child::spawn(&mut command(if truncates { "follow with gaps" } else { "follow" }, folder, &flags), 0)
    };
    let is_running = |job: &mut Child| assert!(job.wait_unless(|| true).is_none(), "{}", job.log());

    let (mut job, mut kills) = (Some(start(2)), 0);
    job.as_mut().unwrap().wait_unless(|| has_noted_its_input(&folder.join("saved")));
    let written = std::thread::scope(|scope| {
        let writer = scope.spawn(|| write(folder, &is_over));
        let rotator = scope.spawn(|| {
            let mut random = Rng::with_seed(rotations.into());
            for _ in 0..rotations {
                std::thread::sleep(Duration::from_millis(random.u64(..150)));
                rotate(logrotate, &log, &rules);
            }
        });
        let killed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            while !rotator.is_finished() {
                std::thread::sleep(Duration::from_millis(random.u64(..700)));
                job.take().iter_mut().for_each(is_running);
                std::thread::sleep(Duration::from_millis(random.u64(..300)));
                (job, kills) = (Some(start(random.usize(1..4))), kills + 1);
            }
        }));
        let rotated = rotator.join();
        is_over.store(true, SeqCst);
        killed.and(rotated).and(writer.join()).unwrap()
    });

    let (mut job, output) = (job.unwrap(), || fs::read_to_string(folder.join("out.txt")).unwrap());
    job.wait_unless(|| output().ends_with("last.html 200\n"));
    is_running(&mut job);
    job.signal("TERM");
    assert!(job.wait().success(), "{}", job.log());
    let (read, kept) = (numbers(&output()), numbers_in(&folder.join("logs")));
    let unique: HashSet<_> = read.iter().copied().collect();
    assert_eq!(unique.len(), read.len(), "lines were read twice: {}", job.log());
    assert_eq!(kept.iter().find(|number| !unique.contains(number)), None, "a line was not read: {}", job.log());
    assert!(truncates || kept.len() as u64 == written);
    assert_eq!(read.windows(2).find(|pair| pair[0] > pair[1]), None, "lines are out of order");
    let (dropped, read) = (written - kept.len() as u64, read.len());
    eprintln!(
        "{rotations} rotations, {kills} kills: {written} lines written, {dropped} dropped by logrotate, {read} read"
    );
}
