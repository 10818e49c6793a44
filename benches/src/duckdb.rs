//! Installs DuckDB from PyPI into cargo's target folder, and gives the command that runs its job.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::programs::{root, target};

const VERSION: &str = "2.0.1";

pub struct DuckDb(PathBuf);

impl DuckDb {
    pub fn install() -> Result<Self> {
        let folder = target().join(format!("duckdb-{VERSION}"));
        if !folder.join("duckdb").exists() {
            let mut pip = Command::new("python3");
            pip.args(["-m", "pip", "install", "--quiet", &format!("duckdb=={VERSION}"), "--target"]).arg(&folder);
            ensure!(pip.status().context("DuckDB needs `python3`")?.success(), "cannot install DuckDB");
        }
        Ok(Self(folder))
    }

    pub fn contestant(&self) -> Command {
        let mut python = Command::new("python3");
        python.env("PYTHONPATH", &self.0).arg(root().join("duckdb/takings.py"));
        python
    }
}
