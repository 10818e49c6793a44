//! Compiles the jobs in `flink/`, and gives the commands that start a JVM for them.

use std::env::{join_paths, split_paths};
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::programs::{root, target};

const VERSION: &str = "2.3.0";
const WARM_UP_SECONDS: u32 = 4;
const BASE_HEAP_MEGABYTES: usize = 3000;
/// For Nexmark's queries 18 and 19, which keep millions of bids.
const STATE_MEGABYTES: usize = 2500;
const BYTES_PER_HELD_EVENT: usize = 450;

pub struct Flink {
    class_path: OsString,
    warm_up_seconds: u32,
}

impl Flink {
    /// Gives nothing where there is no Java.
    pub fn build(quick: bool) -> Result<Option<Self>> {
        if !Command::new("javac").arg("-version").output().is_ok_and(|output| output.status.success()) {
            return Ok(None);
        }
        let mut install = Command::new(root().join("../tests/flink/install"));
        let installed = install.arg(VERSION).stderr(Stdio::inherit()).output().context("cannot install Flink")?;
        ensure!(installed.status.success(), "cannot install Flink; `--no-flink` runs the rest");
        let jars = format!("{}/*", String::from_utf8(installed.stdout)?.trim_end());
        let classes = target().join("flink");
        let warm_up_seconds = if quick { 0 } else { WARM_UP_SECONDS };
        let flink = Self { class_path: join_paths([classes, jars.into()])?, warm_up_seconds };
        flink.compile(&root().join("flink")).map(Some)
    }

    /// The same with its Kafka connector, which Maven gets.
    pub fn with_kafka(&self) -> Result<Self> {
        let (sources, jars) = (root().join("flink/kafka"), target().join("flink-kafka"));
        let mut maven = Command::new("mvn");
        maven.args(["--quiet", "--batch-mode", "dependency:copy-dependencies"]).current_dir(&sources);
        let status = maven.arg(format!("-DoutputDirectory={}", jars.display())).status().context("cannot run Maven")?;
        ensure!(status.success(), "cannot get Flink's Kafka connector; `--no-flink` runs the rest");
        let class_path = join_paths(split_paths(&self.class_path).chain([jars.join("*")]))?;
        Self { class_path, ..*self }.compile(&sources)
    }

    fn compile(self, sources: &Path) -> Result<Self> {
        let mut compile = Command::new("javac");
        compile.args(["-proc:none", "-cp"]).arg(&self.class_path).arg("-d").arg(target().join("flink"));
        for file in sources.read_dir()? {
            compile.args(Some(file?.path()).filter(|path| path.extension().is_some_and(|ending| ending == "java")));
        }
        ensure!(compile.status()?.success(), "Flink's jobs do not compile; they need Java 17 or later");
        Ok(self)
    }

    /// Set for throughput, with room for so many held events.
    pub fn contestant(&self, held: usize) -> Command {
        let heap = BASE_HEAP_MEGABYTES + STATE_MEGABYTES + held * BYTES_PER_HELD_EVENT / 1_000_000;
        let mut java = self.java();
        java.args([format!("-Xms{heap}m"), format!("-Xmx{heap}m"), format!("-Xmn{}m", BASE_HEAP_MEGABYTES / 2)]);
        java.args(["-XX:+UseParallelGC", "-XX:+AlwaysPreTouch"]);
        java.args(cfg!(target_os = "linux").then_some("-XX:+UseTransparentHugePages"));
        java.arg("Contestant").arg(self.warm_up_seconds.to_string());
        java
    }

    /// Set for a quick start.
    pub fn first_result(&self) -> Command {
        let mut java = self.java();
        java.args(["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "FirstResult"]);
        java
    }

    /// With the heap that a task manager has by default, as its resident memory is measured.
    pub fn kafka_copy(&self) -> Command {
        let mut java = self.java();
        java.args(["-Xmx512m", "-XX:+UseParallelGC", "KafkaCopy"]);
        java
    }

    fn java(&self) -> Command {
        let mut java = Command::new("java");
        // The JVM's own warnings would go to standard output, among the results.
        java.args(["-Xlog:disable", "-Xlog:all=warning:stderr", "-Dorg.apache.logging.log4j.level=OFF"]);
        java.arg("-cp").arg(&self.class_path);
        java
    }
}
