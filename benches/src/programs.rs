//! Builds the contestants' programs, and gives the commands that start them.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::options::{Allocator, Options, Strings};

/// What has to be built before a section can run.
#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    Ours,
    Footprint,
    Spill,
    Tutorial,
    /// `tutorial`, with Parquet and S3.
    Lake,
    Postgres,
    DuckDb,
    Peers,
    Flink,
    Released,
}

/// Builds those of the programs that are in the workspace, and gives their folder.
pub fn build(
    workspace: &Path,
    target: &Path,
    programs: &[Program],
    options: &Options,
    disk_state: bool,
) -> Result<PathBuf> {
    let binaries = Vec::from_iter(programs.iter().filter_map(|program| match program {
        Program::Ours => Some(("ours", "ours")),
        Program::Footprint => Some(("ours", "footprint")),
        Program::Spill => Some(("ours", "spill")),
        Program::Tutorial | Program::Lake => Some(("ours", "tutorial")),
        Program::Postgres => Some(("ours", "postgres")),
        Program::Peers => Some(("peers", "peers")),
        Program::Flink | Program::Released | Program::DuckDb => None,
    }));
    if binaries.is_empty() {
        return Ok(built(target, !options.quick));
    }
    let mut build = cargo_build(workspace, target, !options.quick);
    for (package, name) in binaries {
        build.args(["--package", package, "--bin", name]);
        if let Allocator::Mimalloc = options.allocator {
            build.arg(format!("--features={package}/mimalloc"));
        }
    }
    build.args(disk_state.then_some("--features=ours/disk-state"));
    let has_connectors = programs.iter().any(|program| matches!(program, Program::Lake | Program::Postgres));
    build.args(has_connectors.then_some("--features=ours/connectors"));
    if let Strings::Compact = options.strings {
        build.arg("--features=workloads/compact_str");
    }
    ensure!(build.status().context("cannot run cargo")?.success(), "{} does not build", workspace.display());
    Ok(built(target, !options.quick))
}

pub fn command(folder: &Path, program: &str) -> Command {
    Command::new(folder.join(format!("{program}{EXE_SUFFIX}")))
}

/// The benchmark's own folder.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn target() -> PathBuf {
    let chosen = std::env::var_os("CARGO_TARGET_DIR").and_then(|folder| std::path::absolute(folder).ok());
    chosen.unwrap_or_else(|| root().join("target"))
}

/// Where [`cargo_build`] puts programs.
pub fn built(target: &Path, release: bool) -> PathBuf {
    target.join(if release { "release" } else { "debug" })
}

pub fn cargo_build(package: &Path, target: &Path, release: bool) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(package).args(["build", "--quiet", "--target-dir"]).arg(target);
    command.args(release.then_some("--release"));
    command
}
