//! Sources and sinks in S3.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::child::Child;
use crate::kills::faulty;
use crate::proxy::{Action, Proxy};
use crate::server::{command, new_prefix, proxy, succeeds, tests, wait_until_it_says};

tests![
    each_format_works_in_each_storage_through_faults,
    folders_and_globs_are_listed_in_pages,
    a_large_object_is_uploaded_in_parts_and_fetched_once,
    a_watched_folder_gives_each_object_once,
    an_object_that_is_replaced_while_it_is_read_fails_the_job,
    mistakes_are_named_and_change_nothing,
    of_two_jobs_that_start_in_one_folder_at_once_one_fails,
    #[cfg(feature = "parquet")]
    only_the_columns_of_the_type_are_fetched,
];

pub const FORMATS: &[&str] = &[
    "txt",
    "csv",
    "jsonl",
    #[cfg(feature = "parquet")]
    "parquet",
];

pub fn copy(options: &str, from: &str, to: &str, folder: &Path, flags: &str, proxy: &Proxy) -> Command {
    let mut command = command(&format!("copy {options}"), folder, flags, proxy);
    command.env("FROM", from).env("TO", to);
    command
}

/// The numbers of the rows there, sorted.
pub fn numbers_in(from: &str, proxy: &Proxy) -> Vec<u64> {
    let folder = tempfile::tempdir().unwrap();
    succeeds(&mut copy("one", from, "numbers:out", folder.path(), "--parallelism 2", proxy));
    let mut numbers = Vec::from_iter(
        std::fs::read_to_string(folder.path().join("out")).unwrap().lines().map(|it| it.parse().unwrap()),
    );
    numbers.sort_unstable();
    numbers
}

/// The objects that the proxy has seen made, and not deleted, in a folder.
pub fn objects_in(folder: &str, proxy: &Proxy) -> Vec<String> {
    let objects = proxy.seen.objects.lock().unwrap();
    objects.iter().filter_map(|object| Some(object.strip_prefix(&folder["s3:/".len()..])?.to_owned())).collect()
}

fn fails(command: &mut Command, parts: &[&str]) {
    let mut child = Child::spawn(command, 0);
    assert!(
        !child.wait().success() && parts.iter().all(|part| child.log().contains(part)),
        "{parts:?}: {}",
        child.log()
    );
}

fn each_format_works_in_each_storage_through_faults() {
    let (proxy, folder) = (faulty(), tempfile::tempdir().unwrap());
    for format in FORMATS {
        for (options, storage) in ["one", "gzip partitions"]
            .into_iter()
            .flat_map(|it| [(it, new_prefix()), (it, folder.path().display().to_string())])
        {
            // A key is taken as it is written.
            let place = format!("{format}:{storage}/{format} 100%25 {options}");
            succeeds(&mut copy(options, "numbers:0..500", &place, folder.path(), "--parallelism 2", &proxy));
            assert_eq!(numbers_in(&place, &proxy), Vec::from_iter(0..500), "{place}");
        }
    }
}

fn folders_and_globs_are_listed_in_pages() {
    let (proxy, folder, prefix) = (proxy(|_| Action::Page), tempfile::tempdir().unwrap(), new_prefix());
    for (number, key) in
        ["in/a.csv", "in/b.csv", "in/c.txt", "in/d/e.csv", "in/_f.csv", "in/.g/h.csv", "inner/i.csv", "in/[j].csv"]
            .iter()
            .enumerate()
    {
        succeeds(&mut copy(
            "one",
            &format!("numbers:{number}..{}", number + 1),
            &format!("csv:{prefix}/{key}"),
            folder.path(),
            "",
            &proxy,
        ));
    }
    for (path, numbers) in [
        ("in", &[0, 1, 2, 3, 7][..]),
        ("in/", &[0, 1, 2, 3, 7]),
        ("in/**", &[0, 1, 2, 3, 7]),
        ("in/[a-b].csv", &[0, 1]),
        ("in/[j].csv", &[7]),
        ("in*/**/?.csv", &[0, 1, 3, 6]),
        ("in/_f.csv", &[4]),
    ] {
        assert_eq!(numbers_in(&format!("csv:{prefix}/{path}"), &proxy), numbers, "{path}");
    }
}

/// It counts the bytes that are asked for, and decides by the first line of a request.
fn counting(decide: impl Fn(&str) -> Action + Send + Sync + 'static) -> (Proxy, Arc<AtomicU64>) {
    let asked = Arc::new(AtomicU64::new(0));
    let counted = asked.clone();
    let proxy = proxy(move |request| {
        if let Some((from, to)) =
            request.header("range").and_then(|range| range.strip_prefix("bytes=")?.split_once('-'))
        {
            counted.fetch_add(to.parse::<u64>().unwrap() + 1 - from.parse::<u64>().unwrap(), Relaxed);
        }
        decide(&request.first_line)
    });
    (proxy, asked)
}

fn a_large_object_is_uploaded_in_parts_and_fetched_once() {
    let completions = Arc::new(AtomicU64::new(0));
    let seen = completions.clone();
    let (proxy, asked) = counting(move |line| {
        let is_completion = line.starts_with("POST") && line.contains("uploadId=");
        if is_completion && seen.fetch_add(1, Relaxed) == 0 { Action::DenySuccess } else { Action::Pass }
    });
    let (folder, place) = (tempfile::tempdir().unwrap(), format!("csv:{}/large", new_prefix()));
    succeeds(copy("one", "numbers:0..40000", &place, folder.path(), "", &proxy).env("WIDTH", "500"));
    assert_eq!(completions.load(Relaxed), 2);
    asked.store(0, Relaxed);
    assert!(numbers_in(&place, &proxy) == Vec::from_iter(0..40_000));
    assert!(asked.load(Relaxed) < 30_000_000, "{asked:?} bytes for an object of 20 MB");
}

#[cfg(feature = "parquet")]
fn only_the_columns_of_the_type_are_fetched() {
    let ((proxy, asked), folder, object) = (counting(|_| Action::Pass), tempfile::tempdir().unwrap(), new_prefix());
    succeeds(
        copy("one", "numbers:0..2000", &format!("parquet:{object}"), folder.path(), "", &proxy).env("WIDTH", "500"),
    );
    asked.store(0, Relaxed);
    let log = succeeds(command("greatest", folder.path(), "", &proxy).env("FROM", format!("parquet:{object}")));
    assert!(log.contains("1999") && asked.load(Relaxed) < 50_000, "{asked:?} bytes of 1 MB: {log}");
}

fn a_watched_folder_gives_each_object_once() {
    for format in FORMATS.iter().rev().take(2) {
        let is_away = Arc::new(AtomicBool::new(false));
        let away = is_away.clone();
        let refusal = || Action::Answer(403, String::new());
        let watchers = proxy(move |request| {
            if away.load(Relaxed) && request.first_line.contains("list-type") { refusal() } else { Action::Pass }
        });
        let (proxy, folder, inbox) =
            (proxy(|_| Action::Pass), tempfile::tempdir().unwrap(), format!("{format}:{}", new_prefix()));
        let put = |numbers: &str, options: &str, name: &str| {
            let elsewhere = tempfile::tempdir().unwrap();
            succeeds(&mut copy(
                options,
                &format!("numbers:{numbers}"),
                &format!("{inbox}/{name}"),
                elsewhere.path(),
                "--parallelism 1",
                &proxy,
            ));
        };
        let start = |flags| Child::spawn(&mut copy("watch", &inbox, "log:", folder.path(), flags, &watchers), 0);
        let (log, mut rows) = (folder.path().join("log-0"), Vec::new());
        let mut stop = |mut job: Child| {
            job.signal("TERM");
            assert!(job.wait().success(), "{}", job.log());
            rows.extend(job.log().lines().filter(|line| line.starts_with("row ")).map(str::to_owned));
        };
        let mut job = start("--checkpoint-dir saved --parallelism 2");
        put("1..2", "one", "a");
        wait_until_it_says(&mut job, &log, "row 1.");
        is_away.store(true, Relaxed);
        wait_until_it_says(&mut job, &log, "will look again");
        put("2..3", "partitions", "parts");
        is_away.store(false, Relaxed);
        wait_until_it_says(&mut job, &log, "row 2.");
        stop(job);
        put("3..4", "overwrite one", "a");
        let mut job = start("--checkpoint-dir saved --parallelism 1");
        wait_until_it_says(&mut job, &log, "row 3.");
        put("4..5", "overwrite", "parts");
        wait_until_it_says(&mut job, &log, "row 4.");
        stop(job);
        assert_eq!(rows, ["row 1.", "row 2.", "row 3.", "row 4."]);
    }
}

fn an_object_that_is_replaced_while_it_is_read_fails_the_job() {
    let (writers, place) = (proxy(|_| Action::Pass), format!("csv:{}", new_prefix()));
    let target = place.clone();
    let put = move |numbers| {
        let folder = tempfile::tempdir().unwrap();
        succeeds(copy("overwrite one", numbers, &target, folder.path(), "", &writers).env("WIDTH", "500"));
    };
    put("numbers:1000..2000");
    let put = Mutex::new(Some(put));
    let readers = proxy(move |request| {
        if request.header("range").is_some_and(|range| !range.starts_with("bytes=0-")) {
            put.lock().unwrap().take().inspect(|put| put("numbers:2000..3000"));
        }
        Action::Pass
    });
    let folder = tempfile::tempdir().unwrap();
    fails(&mut copy("one", &place, "numbers:out", folder.path(), "", &readers), &[&place[4..], "was replaced"]);
}

fn mistakes_are_named_and_change_nothing() {
    let (proxy, folder, prefix) = (proxy(|_| Action::Pass), tempfile::tempdir().unwrap(), new_prefix());
    let job = |options, from: &str, to: &str| {
        copy(options, &from.replace('@', &prefix), &to.replace('@', &prefix), folder.path(), "", &proxy)
    };
    succeeds(&mut job("", "numbers:0..9", "csv:@/parts"));
    succeeds(&mut job("one", "numbers:0..9", "csv:@/one"));
    let before = objects_in(&prefix, &proxy);
    fails(&mut job("", "csv:@/missing", "csv:@/out"), &["/missing`", "no object has this name"]);
    fails(&mut job("", "csv:@/*.missing", "csv:@/out"), &["no object has this name"]);
    fails(&mut job("", "csv:s3://no-such-bucket/in", "csv:@/out"), &["there is no bucket `no-such-bucket`"]);
    fails(&mut job("one", "csv:@/one", "csv:s3://no-such-bucket/out"), &["there is no bucket `no-such-bucket`"]);
    fails(&mut job("follow", "csv:@/one", "csv:@/out"), &["cannot be followed"]);
    fails(&mut job("", "csv:@/one", "csv:@/parts"), &["already holds parts"]);
    fails(&mut job("one", "csv:@/parts", "csv:@/one"), &["already exists"]);
    fails(&mut job("overwrite", "csv:@/parts", "csv:@/parts"), &["give another path"]);
    fails(&mut job("overwrite one", "csv:@/one", "csv:@/one"), &["give another path"]);
    fails(&mut job("watch", "csv:@", "csv:@/out"), &["give another path"]);
    fails(job("", "csv:@/one", "csv:@/out").env("AWS_SECRET_ACCESS_KEY", "wrong"), &["credentials"]);
    assert_eq!(objects_in(&prefix, &proxy), before);
}

fn of_two_jobs_that_start_in_one_folder_at_once_one_fails() {
    let (others, place) = (proxy(|_| Action::Pass), format!("csv:{}", new_prefix()));
    let target = place.clone();
    let other = Mutex::new(Some(move || {
        succeeds(&mut copy("", "numbers:0..9", &target, tempfile::tempdir().unwrap().path(), "", &others))
    }));
    // The other job runs whole between this one's look at the folder and its first write.
    let proxy = proxy(move |request| {
        if request.word(0) == "PUT" {
            other.lock().unwrap().take().inspect(|run| drop(run()));
        }
        Action::Pass
    });
    let folder = tempfile::tempdir().unwrap();
    fails(&mut copy("", "numbers:10..19", &place, folder.path(), "", &proxy), &["another job"]);
    assert_eq!(numbers_in(&place, &proxy), Vec::from_iter(0..9));
}
