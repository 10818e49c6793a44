//! Whole programs, for tests of what reaches standard error. This binary starts itself to run them.

use std::io::Read;
use std::process::{Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use clap::Parser;
use stream_dsl::RestartPolicy;
use stream_dsl::prelude::*;

pub const BACK_OFF: Duration = Duration::from_secs(4);
const PROGRAM: &str = "MONITORING_PROGRAM";

#[derive(Parser)]
struct Arguments {
    name: String,
    #[command(flatten)]
    flags: stream_dsl::Flags,
}

/// The program of this name, with these flags. Those that dawdle do so until their standard input is closed.
pub fn program(arguments: &[&str]) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", "--nocapture", "programs::run"]).env(PROGRAM, arguments.join("\n"));
    command.env("TERM", "xterm").env_remove("NO_COLOR").stdin(Stdio::null());
    command
}

/// Its second record is late, which a job that drops it warns of.
pub fn count_with_one_late(numbers: DataStream<u32>) -> StreamSink {
    stream! {
        numbers |> watermarks(|n| 1_700_000_000_000 - 60_000 * i64::from(*n), bounded(0s))
            |> window_all(tumbling(1s)) |> count() |> discard()
    }
}

/// The first 5,000 of 10,000 numbers pass at once, and the others crawl until standard input is closed.
fn dawdle(numbers: DataStream<u32>) -> DataStream<u32> {
    static HURRIES: AtomicBool = AtomicBool::new(false);
    std::thread::spawn(|| HURRIES.store(std::io::stdin().read_to_end(&mut Vec::new()).is_ok(), Relaxed));
    numbers.inspect(|n| {
        if (5_000..10_000).contains(n) && !HURRIES.load(Relaxed) {
            std::thread::sleep(Duration::from_micros(if *n < 7_000 { 150 } else { 20_000 }));
        }
    })
}

#[test]
#[ignore = "other tests start it as a process"]
fn run() {
    let Ok(arguments) = std::env::var(PROGRAM) else { return };
    let Arguments { name, flags } = Arguments::parse_from(["program"].into_iter().chain(arguments.lines()));
    let numbers = || dawdle(source(sequence(0..10_000)));
    let give_up = |n: u32| -> Result<(), BoxError> { if n < 10_000 { Ok(()) } else { Err("enough".into()) } };
    let job = Job::new().parallelism(1);
    let job = match &*name {
        "late" | "execute late" => job.drop_late().add(count_with_one_late(source(sequence(0..2)))),
        "late by default" => job.add(count_with_one_late(source(sequence(0..2)))),
        "late without end" => {
            let (sender, numbers) = channel_source();
            sender.send(0).unwrap();
            job.add(count_with_one_late(source(numbers)))
        }
        "crawl" => {
            job.add(source(sequence(0u64..)).for_each(|_| std::thread::sleep(Duration::from_millis(1))).name("Crawl"))
        }
        "dawdle" => job.add(numbers().discard()),
        "dawdle, then warn" => job.drop_late().add(count_with_one_late(numbers().filter_map(|n| n.checked_sub(9_998)))),
        "dawdle and print" => job.add(numbers().filter(|n| *n == 0).print()),
        "fail, then dawdle" => {
            let has_failed = AtomicBool::new(false);
            let write = move |_| if has_failed.swap(true, Relaxed) { Ok(()) } else { Err("once".into()) };
            job.add(numbers().try_for_each(write)).restart_policy(RestartPolicy::attempts(1).back_off(BACK_OFF))
        }
        "dawdle over the result" => job.add(stream! {
            source(sequence(0..10i64)) |> watermarks(|n| *n, bounded(0s)) |> window_all(tumbling(1d)) |> count()
                |> for_each(|_| drop(std::io::stdin().read_to_end(&mut Vec::new())))
        }),
        "dawdle without end" => job.add(dawdle(source(sequence(0..))).try_for_each(give_up)),
        "dawdle through too many to measure" => {
            job.add(dawdle(source(sequence(0..u128::MAX)).map(|n| n as u32)).try_for_each(give_up))
        }
        other => panic!("there is no program {other:?}"),
    };
    let has_worked =
        if name == "execute late" { job.execute().is_ok() } else { job.main_with(flags) == ExitCode::SUCCESS };
    std::process::exit(if has_worked { 0 } else { 1 });
}
