//! The jobs that the children run, in their working folder.

use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use stream_dsl::prelude::*;
use stream_dsl::{Promise, Sink, SinkWriter, Subtask};

pub const JOB: &str = "STREAM_DSL_TEST_JOB";

pub fn run(job: &str) -> ExitCode {
    match job {
        "mixed" => mixed().main(),
        "three" => stream_job! { source(sequence(1..=3)) |> write_text("out.txt") }.main(),
        "logged" => {
            tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(std::io::stderr).init();
            run("three")
        }
        "lines" => stream_job! { source(stdin_lines()) |> sink(Announcer::default()) }.main(),
        "endless" => stream_job! {
            source(sequence(0..u64::MAX)) |> map(|n| (n % 50, 1u64)) |> key_by(0) |> sum(1) |> discard()
        }
        .main(),
        "words" => {
            // As a program with `#[tokio::main]` would.
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            runtime
                .block_on(async { count_words() })
                .inspect_err(|error| eprintln!("{error:?}"))
                .map_or(1, |()| 0)
                .into()
        }
        #[cfg(feature = "parquet")]
        "greatest" => crate::file_jobs::greatest().main(),
        _ => crate::file_jobs::named(job).main(),
    }
}

/// It gives the same lines however records interleave, and is slow enough for several checkpoints.
fn mixed() -> Job {
    let numbers = source(sequence(1..=20_000u64)).inspect(|n| {
        if n % 10 == 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
    });
    stream_job! {
        let timed = numbers |> watermarks(|n| *n, bounded(0s));
        let sums = timed |> map(|n| (n % 97, 1u64)) |> key_by(0) |> sum(1) |> map(|row| format!("{row:?}"));
        let windows = timed |> key_by(|n| n % 13) |> window(sliding(300ms, 100ms)) |> count()
            |> map(|row| format!("{} {} {}", row.key, row.start, row.value));
        sums |> union(windows) |> write_text("out.txt");
    }
}

/// Says how often each of WORDS has come so far, and takes a SAVEPOINT. Each key is padded by WIDTH.
fn count_words() -> Result<(), BoxError> {
    let variable = |name| std::env::var(name).ok();
    let padding = " ".repeat(variable("WIDTH").map_or(Ok(0), |width| width.parse())?);
    let ((words, input), (counted, counts)) = (channel_source::<String>(), mpsc::channel());
    let job = stream_job! {
        source(input) |> map(move |word| (word + &padding, 1u64)) |> key_by(0) |> sum(1).uid("counts")
            |> for_each(move |(word, count)| counted.send(format!("{}={count}", word.trim_end())).unwrap())
    };
    let job = variable("RESTORE").into_iter().fold(job.parallelism(2), Job::restore);
    let running = variable("CHECKPOINT_DIR").into_iter().fold(job, Job::checkpoint_dir).spawn()?;
    for word in variable("WORDS").unwrap_or_default().split_whitespace() {
        let _ = words.send(word.to_owned());
        loop {
            match counts.recv_timeout(Duration::from_millis(20)) {
                Ok(count) => break eprintln!("{count}"),
                Err(_) if running.has_ended() => return Ok(running.wait().map(drop)?),
                Err(_) => {}
            }
        }
    }
    variable("SAVEPOINT").map_or(Ok(()), |path| running.savepoint(path))?;
    Ok(running.stop().map(drop)?)
}

/// Says what it commits.
#[derive(Default)]
struct Announcer(Vec<String>);

impl Sink<String> for Announcer {
    type Writer = Self;

    fn open(&self, _: Subtask) -> Result<Self, BoxError> {
        Ok(Self::default())
    }

    fn makes_promises(&self) -> bool {
        true
    }

    fn recover(&self, _: &[Promise]) -> Result<(), BoxError> {
        Ok(())
    }
}

impl SinkWriter<String> for Announcer {
    fn write(&mut self, lines: Vec<String>) -> Result<(), BoxError> {
        self.0.extend(lines);
        Ok(())
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        Promise::new(&std::mem::take(&mut self.0)).map(Some)
    }

    fn commit(&mut self, promise: Promise) -> Result<(), BoxError> {
        promise.read::<Vec<String>>()?.iter().for_each(|line| eprintln!("committed {line}"));
        Ok(())
    }
}
