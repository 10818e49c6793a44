//! Runs a task as one of the contestants.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use workloads::nexmark::Nexmark;
use workloads::{Outcome, Task, Work};

use crate::duckdb::DuckDb;
use crate::flink::Flink;
use crate::options::Options;
use crate::programs::{self, Program, root, target};
use crate::release;
use crate::resident::Resident;

const SECRET: &str = "the secret of two processes on loopback";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Contestant {
    Ours,
    /// With a process for each worker.
    OursInProcesses,
    /// The same, with a secret.
    OursEncrypted,
    /// The `footprint` program.
    OursWithSystemAllocator,
    /// The `spill` program.
    OursOnDisk,
    /// The `tutorial` program.
    Tutorial,
    DuckDb,
    /// The last release's `ours`.
    Released,
    /// One of the ways of the `peers` program.
    Peer(&'static str),
    /// Always resident, so that its JVM is warm.
    Flink,
}

pub struct Contestants {
    programs: PathBuf,
    released: Option<PathBuf>,
    pub flink: Option<Flink>,
    duckdb: Option<DuckDb>,
    residents: RefCell<HashMap<Contestant, Resident>>,
}

impl Contestants {
    pub fn build(needed: &[Program], options: &Options) -> Result<Self> {
        // Two builds, or cargo would give `disk-state` to all programs once one has it.
        let (on_disk, others) = needed.iter().partition::<Vec<_>, _>(|program| **program == Program::Spill);
        programs::build(root(), &target(), &on_disk, options, true)?;
        let programs = programs::build(root(), &target(), &others, options, options.disk_state)?;
        let released = needed.contains(&Program::Released).then(|| release::build(options)).transpose()?;
        let wants_flink = needed.contains(&Program::Flink) && !options.no_flink;
        let flink = if wants_flink { Flink::build(options.quick)? } else { None };
        if wants_flink && flink.is_none() {
            println!("Flink is left out, as there is no `javac`.");
        }
        let duckdb = needed.contains(&Program::DuckDb).then(DuckDb::install).transpose()?;
        Ok(Self { programs, released, flink, duckdb, residents: RefCell::default() })
    }

    /// Runs the task in a new process.
    pub fn run(&self, contestant: Contestant, task: &Task) -> Result<Outcome> {
        let outcome = match contestant {
            Contestant::OursInProcesses | Contestant::OursEncrypted => self.run_in_processes(contestant, task),
            _ => finish(self.start(contestant, task)?),
        };
        outcome.with_context(|| format!("{contestant:?} failed at {task:?}"))
    }

    /// Runs the task in the contestant's long-lived process.
    pub fn run_resident(&self, contestant: Contestant, task: &Task) -> Result<Outcome> {
        let mut residents = self.residents.borrow_mut();
        let resident = match residents.entry(contestant) {
            Entry::Occupied(resident) => resident.into_mut(),
            Entry::Vacant(place) => place.insert(Resident::start(self.command(contestant, &task.work)?)?),
        };
        let mut outcome = resident.run(task).with_context(|| format!("{contestant:?} failed at {task:?}"))?;
        // What an allocator has kept from earlier tasks would hide this one's needs.
        outcome.peak_bytes.take_if(|_| contestant != Contestant::Flink);
        Ok(outcome)
    }

    pub fn end_residents(&self) {
        self.residents.borrow_mut().clear();
    }

    pub fn command(&self, contestant: Contestant, work: &Work) -> Result<Command> {
        Ok(match contestant {
            Contestant::Ours => programs::command(&self.programs, "ours"),
            Contestant::OursInProcesses | Contestant::OursEncrypted => {
                let mut ours = programs::command(&self.programs, "ours");
                ours.env("STREAM_DSL_SECRET", if contestant == Contestant::OursEncrypted { SECRET } else { "" });
                ours
            }
            Contestant::OursWithSystemAllocator => programs::command(&self.programs, "footprint"),
            Contestant::OursOnDisk => programs::command(&self.programs, "spill"),
            Contestant::Tutorial => {
                let mut tutorial = programs::command(&self.programs, "tutorial");
                tutorial.envs(s3_settings().into_iter().flatten());
                tutorial
            }
            Contestant::DuckDb => self.duckdb.as_ref().context("it is not installed")?.contestant(),
            Contestant::Released => programs::command(self.released.as_ref().context("it is not built")?, "ours"),
            Contestant::Peer(way) => {
                let mut peers = programs::command(&self.programs, "peers");
                peers.arg(way);
                peers
            }
            Contestant::Flink => {
                let held = if let Work::Nexmark(Nexmark { held: Some(count), .. }) = work { *count } else { 0 };
                self.flink.as_ref().context("Flink is left out")?.contestant(held)
            }
        })
    }

    fn run_in_processes(&self, contestant: Contestant, task: &Task) -> Result<Outcome> {
        let hosts = free_addresses(task.workers)?;
        let start = |process| self.start(contestant, &Task { cluster: Some((hosts.clone(), process)), ..task.clone() });
        let children = (0..task.workers).map(start).collect::<Result<Vec<_>>>()?;
        let mut whole = Outcome::default();
        for part in children.into_iter().map(finish).collect::<Vec<_>>() {
            let part = part?;
            whole.tally.merge(part.tally);
            whole.elapsed = whole.elapsed.max(part.elapsed);
            whole.peak_bytes = part.peak_bytes.map(|bytes| bytes + whole.peak_bytes.unwrap_or(0));
        }
        Ok(whole)
    }

    fn start(&self, contestant: Contestant, task: &Task) -> Result<Child> {
        let mut command = self.command(contestant, &task.work)?;
        command.arg(serde_json::to_string(task)?);
        Ok(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?)
    }
}

/// Those of the server that `.ci/s3` starts.
fn s3_settings() -> Option<[(&'static str, String); 4]> {
    let setting = |name| std::env::var(name).ok();
    Some([
        ("AWS_ENDPOINT_URL", format!("http://{}", setting("S3_TEST_SERVER")?)),
        ("AWS_ALLOW_HTTP", "true".to_owned()),
        ("AWS_ACCESS_KEY_ID", setting("S3_TEST_KEY")?),
        ("AWS_SECRET_ACCESS_KEY", setting("S3_TEST_SECRET")?),
    ])
}

fn finish(child: Child) -> Result<Outcome> {
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn free_addresses(count: usize) -> Result<Vec<String>> {
    let listeners = (0..count).map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).collect::<Result<Vec<_>, _>>()?;
    listeners.iter().map(|listener| Ok(listener.local_addr()?.to_string())).collect()
}
