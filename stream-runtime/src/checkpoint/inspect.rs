//! Shows what a checkpoint holds. It writes nothing to storage, and knows none of the job's types.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use stream_operators::BoxError;
use stream_operators::codec::{Bytes, JsonText, from_bytes};
use stream_operators::log::printable;
use stream_operators::operator::Outcome;
use stream_operators::sink::SINK_STATE;
use stream_operators::source::StoredSplit;
use stream_operators::state::{Entry, GROUPS, SavedTables, tag};

use super::contents::{RunStatus, State};
use super::fault::Fault;
use super::listing::Listing;
use super::manifest::Text;
use super::names::MANIFEST;
use super::open::Checkpoint;
use super::owners::{Owner, SOURCE_STATE};
use super::paths::at;
use super::tables::StoredTables;
use super::way_out::with_way_out;
use crate::environment::Environment;

/// Prints a summary of a checkpoint or savepoint, or of the latest in a folder; or one stage's state as JSON Lines.
pub fn inspect_checkpoint(path: &Path, stage: Option<&str>, out: &mut dyn Write) -> Result<(), BoxError> {
    stream_graph_core::check_checkpoint_place(path)?;
    let environment = Environment::real();
    let path = find(&environment, path).map_err(|problem| format!("cannot inspect {problem}"))?;
    let unreadable = |fault: &Fault| {
        printable(&format!("cannot inspect {}: {}", path.display(), with_way_out(&*environment.storage, &path, fault)))
    };
    let checkpoint = Checkpoint::read(&environment, &path).map_err(|fault| unreadable(&fault))?;
    let mut out = BufWriter::new(out);
    let printed = match stage {
        Some(stage) => print_stage(&checkpoint, owner_called(&checkpoint, stage)?, &mut out),
        None => print_summary(&checkpoint, Text::read(&*environment.storage, &path)?.format, &mut out),
    };
    let Err(error) = printed.and_then(|()| Ok(out.flush()?)) else { return Ok(()) };
    if let Some(fault) = checkpoint.segments.fault.get() {
        return Err(unreadable(fault).into());
    }
    match error.downcast_ref::<io::Error>().map(io::Error::kind) {
        // The reader has seen enough, as `head` does.
        Some(ErrorKind::BrokenPipe) => Ok(()),
        _ => Err(format!("cannot print the state in {}: {error}", path.display()).into()),
    }
}

/// The checkpoint that `path` is, or the latest in it.
fn find(environment: &Environment, path: &Path) -> Result<PathBuf, String> {
    let way_out = "name a checkpoint folder, a checkpoint in one, or a savepoint";
    let names = match environment.storage.list(path) {
        Err(error) if error.kind() == ErrorKind::NotADirectory => {
            Err(io::Error::other(format!("it is a file; {way_out}")))
        }
        listed => listed,
    };
    let names = at(path, names)?;
    if names.iter().any(|name| name == MANIFEST) {
        return Ok(path.to_owned());
    }
    let latest = Listing::new(&*environment.storage, path, names)?.latest();
    latest.ok_or_else(|| format!("{}: there is no checkpoint there; {way_out}", path.display()))
}

fn describe(owner: &Owner) -> String {
    match &owner.uid {
        Some(uid) => format!("{:?} (uid {uid:?})", owner.name),
        None => format!("{:?}", owner.name),
    }
}

fn owner_called<'c>(checkpoint: &'c Checkpoint, stage: &str) -> Result<&'c Owner, String> {
    let all: BTreeSet<_> = checkpoint.states.keys().map(|(owner, _)| owner).collect();
    let list = |owners: &[&Owner]| owners.iter().map(|owner| format!("\n  {}", describe(owner))).collect::<String>();
    let (all, path) = (Vec::from_iter(all), checkpoint.path.display());
    if let Some(owner) = all.iter().rev().find(|owner| owner.label() == stage) {
        return Ok(owner);
    }
    match Vec::from_iter(all.iter().copied().filter(|owner| owner.name == stage))[..] {
        [owner] => Ok(owner),
        [] if all.is_empty() => Err(format!("no stage has state in {path}")),
        [] => {
            Err(format!("no stage {stage:?} has state in {path}; give the name or uid of one of these:{}", list(&all)))
        }
        ref alike => Err(format!("several stages are called {stage:?}; give the uid of one:{}", list(alike))),
    }
}

fn print_summary(checkpoint: &Checkpoint, format: u32, out: &mut dyn Write) -> Outcome {
    let progress = match checkpoint.about.progress {
        RunStatus::Starting => "starting",
        RunStatus::Running => "running",
        RunStatus::Draining => "draining",
        RunStatus::Finished => "finished",
    };
    writeln!(out, "path      {:?}\njob       {:?}", checkpoint.path, checkpoint.about.job)?;
    writeln!(out, "format    {format}\nprogress  {progress}")?;
    for ((owner, kind), state) in &checkpoint.states {
        writeln!(out, "\nstage {}\n  kind: {}", describe(owner), kind.escape_debug())?;
        let tables = StoredTables { segments: &checkpoint.segments, state };
        for table in table_names(state) {
            let (mut entries, mut splits) = (0u64, BTreeMap::new());
            each_row(&tables, kind, table, &mut |row| {
                entries += 1;
                if let Row::Split(split) = row {
                    let mut position = JsonText { has_paths: true, ..JsonText::default() };
                    position.push_value(&split.position.0)?;
                    let ended = if split.ended { "ended " } else { "" };
                    splits.insert((split.name, entries), format!("{ended}at {}", position.text));
                }
                Ok(())
            })?;
            let (name, bytes) = (shown_name(kind, table).escape_debug(), tables.size(table).0);
            writeln!(out, "  {name}: {entries} {}, {bytes} bytes", if entries == 1 { "entry" } else { "entries" })?;
            splits.iter().try_for_each(|((name, _), position)| writeln!(out, "    {name:?} {position}"))?;
        }
    }
    Ok(())
}

fn print_stage(checkpoint: &Checkpoint, wanted: &Owner, out: &mut dyn Write) -> Outcome {
    let mut line = JsonText::default();
    for ((_, kind), state) in checkpoint.states.iter().filter(|((owner, _), _)| owner == wanted) {
        let tables = StoredTables { segments: &checkpoint.segments, state };
        for table in table_names(state) {
            each_row(&tables, kind, table, &mut |row| {
                write_line(shown_name(kind, table), &row, &mut line)?;
                Ok(writeln!(out, "{}", line.text)?)
            })?;
        }
    }
    Ok(())
}

fn table_names(state: &State) -> BTreeSet<&str> {
    state.parts.iter().flatten().map(|table| &*table.name).collect()
}

/// One stage may have two kinds of state that are each one value.
fn shown_name<'a>(kind: &'a str, table: &'a str) -> &'a str {
    match (kind, table) {
        (SOURCE_STATE, tag::VALUE) => "splits",
        (SINK_STATE, tag::VALUE) => "promises",
        (_, tag::VALUE) => kind,
        _ => table,
    }
}

/// What is shown as one entry. The positions of splits, and promises, are encoded values inside bytes.
enum Row<'a> {
    Entry(Entry<'a>),
    Split(StoredSplit),
    Promise(Bytes),
}

fn each_row(tables: &StoredTables<'_>, kind: &str, table: &str, visit: &mut dyn FnMut(Row<'_>) -> Outcome) -> Outcome {
    #[derive(Deserialize)]
    struct Source {
        splits: Vec<StoredSplit>,
    }

    let mut unpack = |entry: Entry<'_>| match (kind, table, entry.value) {
        (SOURCE_STATE, tag::VALUE, Some(value)) => {
            from_bytes::<Source>(value)?.splits.into_iter().try_for_each(|split| visit(Row::Split(split)))
        }
        (SINK_STATE, tag::VALUE, Some(value)) => {
            from_bytes::<Vec<Bytes>>(value)?.into_iter().try_for_each(|promise| visit(Row::Promise(promise)))
        }
        _ => visit(Row::Entry(entry)),
    };
    (0..tables.parts()).try_for_each(|part| tables.read(part, table, 0..GROUPS, &mut unpack))
}

fn write_line(table: &str, row: &Row<'_>, line: &mut JsonText) -> Outcome {
    line.text.replace_range(.., r#"{"table":"#);
    line.push_string(table);
    line.has_paths = !matches!(row, Row::Entry(_));
    match row {
        Row::Entry(Entry { time, key, value, .. }) => {
            if !key.is_empty() {
                line.text += r#","key":"#;
                line.push_value(key)?;
            }
            if *time != 0 {
                line.text += &format!(r#","time":{time}"#);
            }
            line.text += r#","value":"#;
            line.push_value(value.unwrap_or_default())?;
        }
        Row::Split(StoredSplit { name, position, ended, watermark }) => {
            line.text += r#","key":"#;
            line.push_string(name);
            line.text += r#","value":{"position":"#;
            line.push_value(&position.0)?;
            let watermark = if *watermark == i64::MIN { "null".to_owned() } else { watermark.to_string() };
            line.text += &format!(r#","ended":{ended},"watermark":{watermark}}}"#);
        }
        Row::Promise(value) => {
            line.text += r#","value":"#;
            line.push_value(&value.0)?;
        }
    }
    if !line.annotations.is_empty() {
        line.text += &format!(r#","annotations":[{}]"#, line.annotations.join(","));
        line.annotations.clear();
    }
    line.text.push('}');
    Ok(())
}
