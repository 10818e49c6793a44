//! Times whole processes, ours and `psql`, against the server that `.ci/postgres` starts.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::figures::{Samples, Target, report};
use crate::programs::{built, command, target};
use crate::{Bench, inputs};

const ROWS: u64 = 1_000_000;
const COLUMNS: &str = "time bigint, customer text, item text, quantity int, price float8, paid bool";
const TALLY: &str = "SELECT count(*), sum(hashtext(orders::text)) FROM orders";

pub fn run(bench: &Bench) -> Result<()> {
    let Ok(server) = std::env::var("POSTGRES_TEST_URL") else {
        println!("\nPostgres is left out, as there is no server; run the benchmark under `.ci/postgres`.");
        return Ok(());
    };
    let (url, rows, file) = (format!("{server}/postgres"), bench.scaled(ROWS), bench.scratch.path().join("rows.csv"));
    let lines = BufReader::new(File::open(inputs::csv(bench)?)?).lines().take(rows as usize + 1);
    std::fs::write(&file, lines.map(|line| Ok(line? + "\n")).collect::<Result<String>>()?)?;
    for (title, key) in [("a plain table", ""), ("a table with a primary key", "PRIMARY KEY")] {
        println!("\n{rows} rows appended to {title}");
        let (mut times, mut tallies) = ([Vec::new(), Vec::new()], Vec::new());
        for round in 0..bench.rounds {
            for turn in [round % 2, 1 - round % 2] {
                output(psql(
                    &url,
                    &format!("DROP TABLE IF EXISTS orders; CREATE TABLE orders (id bigint {key}, {COLUMNS})"),
                )?)?;
                output(psql(&url, "CHECKPOINT")?)?;
                let folder = TempDir::new_in(&bench.scratch)?;
                let contestant = if turn == 0 { ours(bench, &url, &file, folder.path()) } else { copy(&url, &file)? };
                let started = Instant::now();
                output(contestant)?;
                times[turn].push(started.elapsed().as_secs_f64());
                tallies.push(output(psql(&url, TALLY)?)?);
            }
        }
        let is_right = |tally: &String| *tally == tallies[0] && tally.starts_with(&format!("{rows}|"));
        ensure!(tallies.iter().all(is_right), "the tables differ: {tallies:?}");
        let [ours, copy] = times.map(Samples::from_iter);
        report("postgres_sink with checkpoints, 2 workers, s", &ours, Target::None);
        report("psql's \\copy, s", &copy, Target::None);
        report("our time / \\copy's", &ours.over(&copy), Target::AtMost(1.5));
    }
    Ok(())
}

fn ours(bench: &Bench, url: &str, file: &Path, checkpoints: &Path) -> Command {
    let mut ours = command(&built(&target(), !bench.options.quick), "postgres");
    ours.arg(url).args([file, checkpoints]);
    ours
}

fn copy(url: &str, file: &Path) -> Result<Command> {
    let mut copy = psql(url, "\\copy orders FROM pstdin (FORMAT csv, HEADER)")?;
    copy.stdin(File::open(file)?);
    Ok(copy)
}

fn psql(url: &str, statement: &str) -> Result<Command> {
    let programs = std::env::var_os("POSTGRES_TEST_PROGRAMS").context("run this under `.ci/postgres`")?;
    let mut psql = command(&PathBuf::from(programs), "psql");
    psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", url, "--command", statement]);
    Ok(psql)
}

fn output(mut command: Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
