//! Exports the last release from git, and builds the `ours` that it came with.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::options::Options;
use crate::programs::{self, Program, root, target};

/// Its `ours` reads today's tasks, so the JSON of the works that it runs must stay as it is.
const COMMIT: &str = "baeb4f2";

/// Gives the folder of the program.
pub fn build(options: &Options) -> Result<PathBuf> {
    let tree = target().join("released").join(COMMIT);
    if !tree.exists() {
        export(&tree).with_context(|| format!("cannot export commit {COMMIT}; a shallow clone may lack it"))?;
    }
    // A target folder of its own, as cargo would take its packages for this tree's.
    programs::build(&tree.join("benches"), &tree.join("benches/target"), &[Program::Ours], options, false)
}

fn export(tree: &Path) -> Result<()> {
    fs::create_dir_all(target().join("released"))?;
    // Moved into place at the end, so that an interrupted export is not taken for a whole one.
    let staging = TempDir::new_in(target())?;
    let (archive, files) = (staging.path().join("tree.tar"), staging.path().join("tree"));
    fs::create_dir(&files)?;
    run(Command::new("git").current_dir(root().join("..")).args(["archive", COMMIT, "--output"]).arg(&archive))?;
    run(Command::new("tar").current_dir(&files).arg("-xf").arg(&archive))?;
    Ok(fs::rename(files, tree)?)
}

fn run(command: &mut Command) -> Result<()> {
    ensure!(command.status().with_context(|| format!("cannot run {command:?}"))?.success(), "{command:?} failed");
    Ok(())
}
