//! `lookup` and `.reload_every`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;
use tempfile::TempDir;

use crate::refusal;
use crate::rig::{Rig, assert_mentions, assert_one_warning, ms, sorted};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Owner {
    ip: String,
    name: String,
}

fn table(rows: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("owners.csv");
    fs::write(&path, format!("ip,name\n{rows}")).unwrap();
    (folder, path)
}

fn names(addresses: DataStream<(String,)>, path: &Path) -> DataStream<Option<String>> {
    stream! {
        addresses
            |> lookup(.0, csv_files::<Owner>(path), .ip).reload_every(1min)
            |> map(|(_, owner)| owner.map(|owner| owner.name))
    }
}

fn ask(rig: &mut Rig<(String,), Option<String>>, addresses: &str) -> String {
    let found = rig.send(addresses.chars().map(|ip| (ip.to_string(),)));
    Vec::from_iter(found.iter().map(|name| name.as_deref().unwrap_or("-"))).join(" ")
}

#[test]
fn a_reload_replaces_the_table_as_a_whole_when_its_time_comes() {
    let (_folder, path) = table("a,Ann\nb,Bob\n");
    let mut rig = Rig::new(|addresses| names(addresses, &path));
    assert_eq!(ask(&mut rig, "abc"), "Ann Bob -");
    fs::write(&path, "ip,name\nb,Bea\nc,Cy\n").unwrap();
    rig.wait(59_999);
    assert_eq!(ask(&mut rig, "abc"), "Ann Bob -");
    rig.wait(1);
    assert_eq!(ask(&mut rig, "abc"), "- Bea Cy");
    assert_eq!(rig.warnings(), [""; 0]);
}

#[test]
fn a_table_that_cannot_be_read_leaves_the_old_one_until_it_is_mended() {
    let damages = [
        (Some("ip,name\na,Al\na,Amy\n"), "second row with the key \"a\""),
        (Some("ip,name\na,Al\nb,\"Bob"), "owners.csv:3"),
        (Some(""), "is empty"),
        (Some("ip,na"), "no whole header"),
        (Some("\n"), "no whole header"),
        (Some("\u{feff}"), "no whole header"),
        (None, "owners.csv"),
    ];
    for (text, cause) in damages {
        let (_folder, path) = table("a,Ann\n");
        let mut rig = Rig::new(|addresses| names(addresses, &path));
        assert_eq!(ask(&mut rig, "a"), "Ann");
        text.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
        rig.wait(60_000);
        assert_eq!(ask(&mut rig, "a"), "Ann");
        assert_one_warning(&rig.warnings(), &["Lookup(CSV", "keeps its old table", cause]);
        assert_eq!(rig.harness.report().metrics.counter("failed reloads"), 1);
        fs::write(&path, "ip,name\na,Ada\n").unwrap();
        rig.wait(60_000);
        assert_eq!(ask(&mut rig, "a"), "Ada");
        fs::write(&path, "").unwrap();
        rig.wait(60_000);
        rig.wait(60_000);
        assert_eq!(rig.warnings().len(), 2, "each outage is told once");
    }
}

#[test]
fn one_emptied_file_among_several_leaves_the_old_table() {
    let (folder, path) = table("a,Ann\n");
    fs::write(folder.path().join("more.csv"), "ip,name\nb,Bob\n").unwrap();
    let mut rig = Rig::new(|addresses| names(addresses, folder.path()));
    assert_eq!(ask(&mut rig, "ab"), "Ann Bob");
    fs::write(path, "").unwrap();
    rig.wait(60_000);
    assert_eq!(ask(&mut rig, "ab"), "Ann Bob");
    assert_one_warning(&rig.warnings(), &["owners.csv is empty"]);
}

#[test]
fn a_table_that_is_being_written_as_the_job_starts_is_read_again() {
    let ((_folder, path), out) = (table("a,Ann\n"), Collected::new());
    let (written, is_finished) = (path.clone(), std::sync::Once::new());
    let finish_writing = move |owner: &Owner| {
        is_finished.call_once(|| fs::write(&written, "ip,name\na,Ann\nb,Bob\n").unwrap());
        owner.ip.clone()
    };
    let job = stream_job! {
        source(elements(["b".to_owned()]))
            |> lookup(String::clone, csv_files::<Owner>(&path), finish_writing)
            |> map(|(_, owner)| owner.is_some())
            |> collect_into(&out)
    };
    job.execute().unwrap();
    assert_eq!(out.take(), [true]);
}

#[test]
fn the_table_is_in_no_checkpoint_and_may_change_while_the_job_is_down() {
    let (_folder, path) = table(&String::from_iter((0..5_000).map(|n| format!("{n},Number {n}\n"))));
    let mut rig = Rig::new(|addresses| names(addresses, &path));
    assert_eq!(ask(&mut rig, "7a"), "Number 7 -");
    fs::write(&path, "ip,name\na,Ann\n").unwrap();
    assert!(rig.restart() < 200);
    assert_eq!(ask(&mut rig, "7a"), "- Ann");
}

#[test]
fn a_process_reads_the_table_once_in_either_mode() {
    for mode in [Mode::Streaming, Mode::Batch] {
        let (out, rows_read) = (Collected::new(), Arc::new(AtomicUsize::new(0)));
        let counter = rows_read.clone();
        let job = stream_job! {
            source(sequence(0..6_000u32))
                |> lookup(|n| n * 2, sequence(0..5_000u32), move |row| (counter.fetch_add(1, SeqCst), *row).1)
                |> filter_map(|(n, row)| Some((n, row?)))
                |> collect_into(&out)
        };
        job.parallelism(3).mode(mode).execute().unwrap();
        assert_eq!(sorted(out.take()), Vec::from_iter((0..2_500).map(|n| (n, n * 2))));
        assert_eq!(rows_read.load(SeqCst), 5_000);
    }
}

#[test]
fn keys_may_be_paths_tuples_or_closures_and_records_keep_their_time() {
    let mut rig = Rig::keyed(|pairs| {
        stream! {
            pairs
                |> lookup((.0, .1), elements([('a', 1i64, "both".to_owned())]), (.0, .1))
                |> lookup(.0.0, elements(["a".to_owned()]), |text| text.chars().next().unwrap())
                |> process(|((_, both), first), ctx| ctx.emit((ctx.timestamp(), both.is_some(), first.is_some())))
        }
    });
    assert_eq!(rig.at(5, ('a', 1)), [(5, true, true)]);
    assert_eq!(rig.at(6, ('a', 2)), [(6, false, true)]);
}

#[test]
fn a_repeated_key_fails_the_job_and_is_named() {
    let (_folder, path) = table("a,Ann\nb,Bob\na,Al\n");
    let job = Job::new().add(names(source(elements([("a".to_owned(),)])), &path).discard());
    assert_mentions(
        &job.execute().unwrap_err().to_string(),
        &["Lookup", "second row with the key \"a\", as row 3 of", "owners.csv"],
    );
}

#[test]
fn a_missing_table_fails_the_job_before_its_output_is_touched() {
    let (folder, output) = table("a,Ann\n");
    let names = names(source(elements([("a".to_owned(),)])), &folder.path().join("missing.csv"));
    let error = Job::new().add(names.write_json_lines(file(&output).overwrite())).execute().unwrap_err();
    assert_mentions(&error.to_string(), &["Lookup", "missing.csv"]);
    assert_eq!(fs::read_to_string(output).unwrap(), "ip,name\na,Ann\n");
}

#[test]
fn a_job_may_not_write_over_its_table() {
    let (_folder, path) = table("a,Ann\n");
    let names = names(source(elements([("a".to_owned(),)])), &path);
    let error = Job::new().add(names.write_json_lines(file(&path).overwrite())).execute().unwrap_err();
    assert_mentions(&error.to_string(), &["would write", "Lookup", "reads"]);
}

#[test]
fn an_empty_table_is_pointed_out() {
    let (_folder, path) = table("");
    let mut rig = Rig::new(|addresses| names(addresses, &path));
    assert_eq!(ask(&mut rig, "a"), "-");
    assert_one_warning(&rig.warnings(), &["no rows"]);
    for (rows, name) in [("a,Ann\n", "Ann"), ("", "-")] {
        fs::write(&path, format!("ip,name\n{rows}")).unwrap();
        rig.wait(60_000);
        assert_eq!(ask(&mut rig, "a"), name);
    }
    assert_eq!(rig.warnings().len(), 2);
}

#[test]
fn what_cannot_work_is_refused() {
    const BAD: OutputTag<Rejected> = OutputTag::new("bad");
    let by_text = |pairs: KeyedStream<_, (char, _)>, table| pairs.lookup(|it| it.0.to_string(), table, String::clone);
    assert_mentions(&refusal(|pairs| by_text(pairs, text_files("t").follow())), &["no end", "reload_every"]);
    assert_mentions(&refusal(|pairs| by_text(pairs, text_files("t").rejects_to(BAD))), &["remove `.rejects_to`"]);
    assert_mentions(&refusal(|pairs| by_text(pairs, text_files("t")).reload_every(ms(0))), &["1ms or more"]);
    assert_mentions(&refusal(|pairs| pairs.map(|it| it).reload_every(ms(1))), &["option of `lookup`"]);
}
