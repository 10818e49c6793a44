//! Where warnings and notices go.

use std::path::Path;

use stream_dsl::prelude::*;
use tracing::Level;

use crate::programs::{count_with_one_late, program};

fn standard_error(arguments: &[&str]) -> (bool, String) {
    let output = program(arguments).output().unwrap();
    (output.status.success(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn without_a_subscriber_warnings_go_to_standard_error() {
    for name in ["late", "execute late"] {
        let (has_worked, text) = standard_error(&[name]);
        assert!(
            has_worked && text.starts_with("warning: ") && text.contains("late") && text.lines().count() == 1,
            "{text}"
        );
    }
}

#[test]
fn a_late_record_fails_a_program_unless_a_flag_drops_it() {
    let (has_worked, text) = standard_error(&["late by default"]);
    assert!(!has_worked && text.starts_with("error: ") && text.contains("--drop-late"), "{text}");
    let (has_worked, text) = standard_error(&["late by default", "--drop-late"]);
    assert!(has_worked && text.starts_with("warning: "), "{text}");
}

#[test]
fn an_endless_job_says_that_a_late_record_would_fail_it() {
    let (has_worked, text) = standard_error(&["late without end"]);
    assert!(has_worked && ["tumbling(1s)", "late_to", "--drop-late"].iter().all(|it| text.contains(it)), "{text}");
    assert_eq!(standard_error(&["late without end", "--drop-late"]), (true, String::new()));
}

#[test]
fn without_a_subscriber_notices_go_to_standard_error() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = ["late", "--checkpoint-dir", folder.path().to_str().unwrap()];
    assert!(!standard_error(&arguments).1.contains("wrote"));
    assert!(standard_error(&arguments).1.starts_with("the job has already finished"));
}

/// What a subscriber at this level hears of a job that is run twice.
fn heard_at(level: Level) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| Path::join(folder.path(), name);
    let subscriber =
        tracing_subscriber::fmt().with_max_level(level).with_writer(std::fs::File::create(path("log")).unwrap());
    let job = Job::new()
        .drop_late()
        .add(count_with_one_late(source(sequence(0..2))))
        .parallelism(1)
        .checkpoint_dir(path("saved"));
    tracing::subscriber::with_default(subscriber.finish(), || (job.execute().unwrap(), job.execute().unwrap()));
    std::fs::read_to_string(path("log")).unwrap()
}

#[test]
fn a_subscriber_hears_what_it_asks_for() {
    let events = ["WARN stream_dsl: ", "INFO stream_dsl: the job has already finished", "DEBUG stream_dsl: wrote "];
    for (level, expected) in [(Level::DEBUG, [true; 3]), (Level::WARN, [true, false, false])] {
        let log = heard_at(level);
        assert_eq!(events.map(|event| log.contains(event)), expected, "{log}");
    }
}

#[test]
fn an_unusable_ui_flag_is_a_clear_error() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for (address, advice) in [(&*taken, "another port"), ("8081", "such as 127.0.0.1:8081")] {
        let (has_worked, text) = standard_error(&["late", "--ui", address]);
        let expected = if cfg!(feature = "ui") { [address, advice] } else { ["without the dashboard", "feature `ui`"] };
        assert!(!has_worked && text.starts_with("error: ") && expected.iter().all(|it| text.contains(it)), "{text}");
    }
}
