//! `--state-memory` and `--state-dir`.

use clap::Parser;
use stream_dsl::prelude::*;

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    _flags: stream_dsl::Flags,
}

fn job() -> Job {
    stream_job! { source(sequence(0..100u64)) |> key_by(|n| n % 10) |> reduce(|a, b| a + b) |> discard() }
}

fn refusal(job: Job) -> String {
    job.execute().unwrap_err().to_string()
}

#[test]
fn sizes_are_read_as_people_write_them() {
    let parse = |size: &str| Arguments::try_parse_from(["job", &format!("--state-memory={size}")]).map(drop);
    for size in ["512MB", "2GiB", "64m", "1.5G", "256Mi", "512 mb", "1B"] {
        assert!(parse(size).is_ok(), "{size}");
    }
    let bad = [("512", "needs a unit"), ("0MB", "more than 0"), ("99999999TB", "too large"), ("-1GB", "units are")];
    for (size, advice) in bad.into_iter().chain(["", "lots", "50%", "12XB", "MB"].map(|size| (size, "units are"))) {
        let error = parse(size).unwrap_err().to_string();
        assert!(error.contains("--state-memory") && error.contains(advice), "{error}");
    }
}

#[test]
fn no_memory_and_a_url_are_refused() {
    assert!(refusal(job().state_memory(0)).contains("the memory for state is 0"));
    assert!(refusal(job().state_dir("s3://bucket/state")).contains("give a folder"));
}

#[cfg(not(feature = "disk-state"))]
#[test]
fn both_need_the_feature() {
    for (job, flag) in [(job().state_memory(1 << 20), "`--state-memory`"), (job().state_dir("state"), "`--state-dir`")]
    {
        let error = refusal(job);
        assert!(error.contains("feature `disk-state`") && error.contains(flag), "{error}");
    }
}

#[cfg(feature = "disk-state")]
#[test]
fn a_folder_that_cannot_be_used_is_an_error_at_the_start() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for dir in [file.path().to_owned(), file.path().join("below"), "".into()] {
        let error = job().state_dir(&dir).spawn().unwrap_err().to_string();
        assert!(error.contains(&format!("in {}:", dir.display())) && error.contains("`--state-dir`"), "{error}");
    }
}

#[cfg(feature = "disk-state")]
#[test]
fn a_job_whose_state_fits_puts_nothing_in_the_folder() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path().join("not/there/yet");
    let watched = dir.clone();
    let job = stream_job! {
        source(sequence(0..100u64))
            |> key_by(|n| n % 10)
            |> reduce(|a, b| a + b)
            |> for_each(move |_| assert_eq!(watched.read_dir().unwrap().count(), 0))
    };
    job.state_dir(dir).execute().unwrap();
}
