//! Standard streams and exit codes, through the examples.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

use crate::support::{Folder, numbered_lines, sorted, text_of};

/// The executable of each example. Cargo does not build them for a single test target.
static EXAMPLES: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    let built = succeed(cargo.args(["build", "--message-format=json", "--example=wordcount", "--example=orders"]));
    let executable = |line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        Some((message["target"]["name"].as_str()?.to_owned(), message["executable"].as_str()?.to_owned()))
    };
    built.lines().filter_map(executable).collect()
});

fn wordcount() -> Command {
    Command::new(&EXAMPLES["wordcount"])
}

fn piped(command: &mut Command) -> std::process::Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_exits_with_error(output: Output, part: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && message.contains(part), "{message}");
}

#[test]
fn wordcount_counts_its_own_text_with_flinks_plan() {
    let counts = succeed(wordcount().arg("--parallelism=1"));
    assert!(counts.starts_with("(the,1)\n(rain,1)\n(fills,1)\n(the,2)\n"), "{counts}");

    let plan: serde_json::Value = succeed(wordcount().args(["--parallelism=1", "--plan=json"])).parse().unwrap();
    let describe = |node: &serde_json::Value| {
        format!("{} {} {}", node["id"], node["type"], node["predecessors"][0]["ship_strategy"]).replace('"', "")
    };
    assert_eq!(
        Vec::from_iter(plan["nodes"].as_array().unwrap().iter().map(describe)),
        [
            "1 Source: Collection Source null",
            "2 Flat Map FORWARD",
            "4 Keyed Aggregation HASH",
            "5 Sink: Print to Std. Out FORWARD"
        ]
    );
}

#[test]
fn wordcount_joins_its_inputs_and_repeats_nothing_when_run_again() {
    let folder = Folder::new();
    folder.file("a", "\u{feff}Été, été!\r\n");
    folder.file("b", "ÉTÉ 42");
    for _ in 0..2 {
        let arguments = ["--input=a", "--input=b", "--output=counts", "--checkpoint-dir=checkpoints"];
        assert_eq!(succeed(wordcount().current_dir(folder.path("")).args(arguments)), "");
        let counts = text_of(folder.path("counts"));
        assert_eq!(sorted(counts.lines().collect()), ["(42,1)", "(été,1)", "(été,2)", "(été,3)"]);
    }
}

#[test]
fn a_typed_line_gives_its_output_while_the_input_stays_open() {
    let mut job = piped(wordcount().args(["--input=-", "--parallelism=4"]));
    let (mut input, mut output) = (job.stdin.take().unwrap(), BufReader::new(job.stdout.take().unwrap()).lines());
    for count in 1..=3 {
        input.write_all(b"a\n").unwrap();
        assert_eq!(output.next().unwrap().unwrap(), format!("(a,{count})"));
    }
    input.write_all(b"unended").unwrap();
    drop(input);
    assert_eq!(output.next().unwrap().unwrap(), "(unended,1)");
    assert!(job.wait().unwrap().success());
}

#[test]
fn standard_input_that_is_not_utf8_is_placed() {
    let mut job = piped(wordcount().arg("--input=-"));
    job.stdin.take().unwrap().write_all(b"one\nt\xffo\n").unwrap();
    assert_exits_with_error(job.wait_with_output().unwrap(), "standard input:2:2");
}

#[test]
fn an_endless_job_ends_quietly_when_its_reader_leaves() {
    let mut job = piped(wordcount().arg("--input=-"));
    let mut input = job.stdin.take().unwrap();
    let feeder = std::thread::spawn(move || while input.write_all(b"more and more\n").is_ok() {});
    assert!(BufReader::new(job.stdout.take().unwrap()).lines().next().unwrap().unwrap().ends_with(",1)"));
    let output = job.wait_with_output().unwrap();
    assert_eq!((output.status.code(), String::from_utf8_lossy(&output.stderr).as_ref()), (Some(0), ""));
    feeder.join().unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn printing_to_a_full_disk_is_an_error() {
    let full = std::fs::File::create("/dev/full").unwrap();
    assert_exits_with_error(wordcount().stdout(full).output().unwrap(), "No space left");
}

#[test]
fn parallel_printing_never_mixes_lines() {
    let folder = Folder::new();
    let path = folder.file("in", numbered_lines(20_000).join("\n"));
    let counts = |parallelism| succeed(wordcount().args(["--parallelism", parallelism, "--input"]).arg(&path));
    let (alone, parallel) = (counts("1"), counts("6"));
    assert_eq!(alone.lines().count(), 7 * 20_000);
    assert!(sorted(parallel.lines().collect()) == sorted(alone.lines().collect()));
}

#[test]
fn the_orders_example_totals_its_sample_and_skips_bad_rows_on_request() {
    let orders = || Command::new(&EXAMPLES["orders"]);
    let totals = succeed(orders().args(["examples/data/orders.csv", "--parallelism=1"]));
    let last = r#"{"time":"2024-03-14T09:15:30.000Z","customer":"Bo Chen","last_item":"paper cup","spent":300.0}"#;
    assert_eq!((totals.lines().count(), totals.lines().last()), (3, Some(last)));

    let folder = Folder::new();
    let spoilt = folder.file("in.csv", text_of("examples/data/orders.csv") + "Total,,,1204,,\n");
    assert_exits_with_error(orders().arg(&spoilt).output().unwrap(), "in.csv:6:1");
    assert_eq!(succeed(orders().arg(&spoilt).args(["--skip-bad", "--parallelism=1"])), totals);
}

#[cfg(unix)]
#[test]
fn the_same_standard_input_is_counted_once_across_a_stop() {
    let folder = Folder::new();
    let start =
        || piped(wordcount().args(["--input=-", "--parallelism=1", "--checkpoint-dir"]).arg(folder.path("saved")));
    let feed = |job: &mut std::process::Child, lines| {
        let mut input = job.stdin.take().unwrap();
        std::thread::spawn(move || input.write_all("a\n".repeat(lines).as_bytes()).map(|()| input).unwrap())
    };
    let mut job = start();
    let open_input = feed(&mut job, 100_000);
    let mut output = BufReader::new(job.stdout.take().unwrap()).lines();
    assert!(output.any(|line| line.unwrap() == "(a,100000)"));
    succeed(Command::new("sh").args(["-c", "kill $0", &job.id().to_string()]));
    assert!(job.wait().unwrap().success());
    drop(open_input);

    let mut job = start();
    drop(feed(&mut job, 100_002));
    assert_eq!(String::from_utf8(job.wait_with_output().unwrap().stdout).unwrap(), "(a,100001)\n(a,100002)\n");
}
