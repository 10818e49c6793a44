//! `--inspect-checkpoint`, given to a program whose own job is another, and would never end.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc::channel;

use libtest_mimic::Trial;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stream_dsl::prelude::*;
use stream_dsl::{JobHandle, Record};

use crate::child::command;

/// It is given an empty folder.
type Test = fn(&Path);

pub fn trials() -> impl Iterator<Item = Trial> {
    let tests: [(&str, Test); 8] = [
        ("a_summary_has_stages_keys_and_positions", a_summary_has_stages_keys_and_positions),
        ("only_live_entries_are_shown", only_live_entries_are_shown),
        ("any_value_becomes_json", any_value_becomes_json),
        ("an_annotation_stands_beside_its_value", an_annotation_stands_beside_its_value),
        ("a_running_job_is_not_disturbed", a_running_job_is_not_disturbed),
        ("earlier_formats_are_shown", earlier_formats_are_shown),
        ("a_closed_pipe_ends_it_quietly", a_closed_pipe_ends_it_quietly),
        ("mistakes_and_damage_are_named", mistakes_and_damage_are_named),
    ];
    tests.into_iter().map(|(name, test)| {
        Trial::test(format!("inspect::{name}"), move || {
            test(tempfile::tempdir()?.path());
            Ok(())
        })
    })
}

/// Its standard output, or else its error.
fn inspect(path: &Path, stage: Option<&str>) -> Result<String, String> {
    let mut command = command("endless", Path::new("."), "--inspect-checkpoint");
    let output = command.arg(path).args(stage.iter().flat_map(|stage| ["--inspect-stage", stage])).output().unwrap();
    let [text, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!format!("{text}{error}").contains(|letter: char| letter.is_control() && letter != '\n'));
    assert_eq!(output.status.code(), Some(if error.is_empty() { 0 } else { 1 }), "{error}");
    if error.is_empty() { Ok(text) } else { Err(error) }
}

/// The lines of one of a stage's tables, sorted by their text.
fn rows(path: &Path, stage: &str, table: &str) -> Vec<Value> {
    let text = inspect(path, Some(stage)).unwrap();
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
        .into_iter()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|it| it["table"] == table)
        .collect()
}

/// Starts a job in which `piece` has a result for each record. The function returns once its records are through.
fn start<T: Record, U: Record>(
    folder: &Path,
    piece: impl FnOnce(DataStream<T>) -> DataStream<U>,
) -> (JobHandle, impl Fn(Vec<T>)) {
    let ((sender, input), (done, results)) = (channel_source(), channel());
    let job = stream_job! { piece(source(input)) |> for_each(move |_| done.send(()).unwrap()) };
    let feed = move |records: Vec<T>| {
        let count = records.into_iter().map(|record| assert!(sender.send(record).is_ok())).count();
        assert_eq!(results.iter().take(count).count(), count);
    };
    (job.parallelism(2).checkpoint_dir(folder).spawn().unwrap(), feed)
}

fn save<T: Record, U: Record>(folder: &Path, records: Vec<T>, piece: impl FnOnce(DataStream<T>) -> DataStream<U>) {
    let (running, feed) = start(folder, piece);
    feed(records);
    running.stop().unwrap();
}

fn counted(numbers: DataStream<u32>) -> DataStream<(u32, u32)> {
    stream! { numbers |> map(|n| (n, 1u32)) |> key_by(0) |> sum(1).name("Count").uid("counts") }
}

fn a_summary_has_stages_keys_and_positions(folder: &Path) {
    let (input, saved) = (folder.join("in.txt"), folder.join("saved"));
    fs::write(&input, "a\nb\na\n").unwrap();
    let job = stream_job! {
        source(text_files(&input)).uid("input") |> map(|word| (word, 1u64)) |> key_by(0)
            |> sum(1).name("Count\u{1b}[2J\n").uid("counts") |> write_text(folder.join("out.txt")).uid("output")
    };
    job.name("Words\u{9b}").parallelism(1).checkpoint_dir(&saved).execute().unwrap();
    let summary = inspect(&saved, None).unwrap();
    let expected = [
        "job       \"Words\\u{9b}\"\nformat    3\nprogress  finished\n",
        "stage \"Count\\u{1b}[2J\\n\" (uid \"counts\")\n  kind: sum\n  values: 2 entries, ",
        "(uid \"input\")\n  kind: source\n  splits: 1 entry, ",
        &format!("ended at {{\"path\":{input:?},"),
        "(uid \"output\")\n  kind: sink\n  promises: 1 entry, ",
    ];
    assert!(expected.iter().all(|text| summary.contains(text)), "{summary}");
    let split = &rows(&saved, "input", "splits")[0]["value"];
    assert_eq!((&split["position"]["path"], &split["ended"]), (&json!(input), &json!(true)));
    assert!(rows(&saved, "output", "promises")[0]["value"].is_object());
    assert_eq!(inspect(&saved, Some("counts")), inspect(&saved, Some("Count\u{1b}[2J\n")));
}

fn only_live_entries_are_shown(folder: &Path) {
    let (saved, savepoint) = (folder.join("saved"), folder.join("savepoint"));
    let (running, feed) = start(&saved, |records: DataStream<(u32, Option<u32>)>| {
        stream! {
            records |> key_by(0) |> process(|(_, value), state: &mut Option<u32>, ctx| {
                *state = value;
                ctx.emit(());
            }).uid("latest")
        }
    });
    feed((1000..2000).map(|key| (key, Some(0))).collect());
    running.savepoint(&savepoint).unwrap();
    feed(vec![(1000, None), (1001, Some(7))]);
    running.stop().unwrap();
    let row = |key: u32, value: u32| json!({ "table": "values", "key": key, "value": value });
    assert_eq!(rows(&savepoint, "latest", "values"), Vec::from_iter((1000..2000).map(|key| row(key, 0))));
    let expected = (1001..2000).map(|key| row(key, if key == 1001 { 7 } else { 0 }));
    assert_eq!(rows(&saved, "latest", "values"), Vec::from_iter(expected));
    assert!(inspect(&saved, None).unwrap().contains("values: 999 entries"));
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Shape {
    Dot,
    Line(u8),
}

#[derive(Clone, Serialize, Deserialize)]
struct Everything {
    wide: (u128, i128, i64),
    floats: (f32, f64, f64, f64, f64),
    maybe: (Option<Option<bool>>, Option<()>),
    text: String,
    bytes: std::ffi::CString,
    by_number: BTreeMap<i8, Vec<u8>>,
    by_pair: BTreeMap<(String, u8), u8>,
    by_shape: BTreeMap<Shape, BTreeMap<u8, u8>>,
}

fn any_value_becomes_json(folder: &Path) {
    let value = Everything {
        wide: (u128::MAX, i128::MIN, -1),
        floats: (0.1, 1e300, f64::NAN, f64::INFINITY, f64::NEG_INFINITY),
        maybe: (Some(Some(true)), None),
        text: "é\"\\\n\u{1b}\u{9b}".to_owned(),
        bytes: c"a\xff".to_owned(),
        by_number: [(-1, vec![]), (2, vec![3, 200])].into(),
        by_pair: [(("a".to_owned(), 1), 2)].into(),
        by_shape: [(Shape::Dot, [].into()), (Shape::Line(1), [(2, 3)].into())].into(),
    };
    save(folder, vec![value], |all| stream! { all |> key_by(|_| ('k', 1u8)) |> reduce(|_, last| last).uid("last") });
    let expected = concat!(
        r#"{"table":"values","key":["k",1],"value":{"#,
        r#""wide":[340282366920938463463374607431768211455,-170141183460469231731687303715884105728,-1],"#,
        r#""floats":[0.1,1e300,"NaN","inf","-inf"],"maybe":[true,null],"text":"é\"\\\n\u001b\u009b","#,
        r#""bytes":[97,255],"by_number":{"-1":[],"2":[3,200]},"by_pair":{"[\"a\",1]":2},"#,
        r#""by_shape":{"Dot":{},"{\"Line\":1}":{"2":3}}}}"#,
        "\n"
    );
    assert_eq!(inspect(folder, Some("last")).unwrap(), expected);
    assert_eq!(rows(folder, "last", "values").len(), 1);
}

fn an_annotation_stands_beside_its_value(folder: &Path) {
    // An `f32` cannot hold the first key's sum, so the 1 is carried.
    let records = vec![(0u8, 16_777_216f32), (0, 1.0), (1, 0.5), (1, 1.0)];
    save(folder, records, |all| stream! { all |> key_by(0) |> sum(1).uid("sums") });
    let expected = [
        json!({ "table": "values", "key": 0, "value": 16_777_216.0, "annotations": [1.0] }),
        json!({ "table": "values", "key": 1, "value": 1.5 }),
    ];
    assert_eq!(rows(folder, "sums", "values"), expected);
}

fn a_running_job_is_not_disturbed(folder: &Path) {
    let saved = folder.join("saved");
    let (running, feed) = start(&saved, counted);
    feed(vec![5]);
    running.savepoint(folder.join("savepoint")).unwrap();
    let before = inspect(&saved, Some("counts")).unwrap();
    feed(vec![5]);
    running.stop().unwrap();
    assert_eq!(before.lines().count(), 1);
    assert_ne!(inspect(&saved, Some("counts")).unwrap(), before);
}

fn earlier_formats_are_shown(_: &Path) {
    for format in [1, 2] {
        let stored = Path::new("tests/runtime/stored").join(format!("format-{format}"));
        for path in ["streaming", "batch", "files/saved"].map(|name| stored.join(name)) {
            let summary = inspect(&path, None).unwrap();
            assert!(summary.contains(&format!("format    {format}\n")), "{summary}");
            for uid in summary.lines().filter_map(|line| line.split_once("(uid \"")?.1.strip_suffix("\")")) {
                // Each line is JSON.
                assert_eq!(rows(&path, uid, "no such table"), [] as [Value; 0]);
            }
        }
        let streaming = stored.join("streaming");
        assert_eq!(rows(&streaming, "fold", "values").len(), 3);
        assert!(rows(&streaming, "sliding", "slices").iter().any(|row| row["time"].is_i64()));
    }
}

fn a_closed_pipe_ends_it_quietly(folder: &Path) {
    // Far more than a pipe holds.
    save(folder, (0..20_000).collect(), counted);
    let mut command = command("endless", folder, "--inspect-checkpoint . --inspect-stage counts");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(first.starts_with(r#"{"table":"values","key":"#), "{first}");
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

fn mistakes_and_damage_are_named(folder: &Path) {
    let fails = |path: &Path, stage, reason: &str| {
        let error = inspect(path, stage).unwrap_err();
        assert!(error.contains(reason), "{error}");
    };
    fails(&folder.join("missing"), None, "missing: there is no checkpoint there");
    assert_eq!(folder.read_dir().unwrap().count(), 0);
    fails(Path::new("gs://bucket/state"), None, "give a folder");
    save(folder, vec![1], |numbers| stream! { counted(numbers) |> key_by(0) |> max(1).name("Count").uid("most") });
    fails(
        folder,
        Some("count"),
        "one of these:\n  \"Source: Channel\"\n  \"Count\" (uid \"counts\")\n  \"Count\" (uid \"most\")",
    );
    fails(folder, Some("Count"), "several stages are called \"Count\"; give the uid of one");
    for segment in folder.join("segments").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        fs::write(&segment, Vec::from_iter(fs::read(&segment).unwrap().iter().map(|byte| !byte))).unwrap();
    }
    fails(folder, None, ".seg is damaged");
    fails(folder, Some("counts"), "cannot inspect");
}
