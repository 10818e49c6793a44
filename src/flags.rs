//! The flags that every job's program takes.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::{Cluster, Job, Millis, Mode, PlanFormat};

const CHECKPOINTS: &str = "Checkpoints";
const DISK: &str = "State on disk";
const CLUSTER: &str = "Cluster";

const CHECKPOINT_DIR_HELP: &str = if cfg!(feature = "s3") {
    "Take checkpoints in this folder or at s3://bucket/prefix, and resume from the latest that is there"
} else {
    "Take checkpoints in this folder, and resume from the latest that is there"
};

/// The standard flags, for a program to flatten into its own with `#[command(flatten)]` and hand to
/// [`Job::main_with`]. A flag that is given overrides the job's own setting.
///
/// ```
/// use clap::Parser;
/// use stream_dsl::prelude::*;
///
/// #[derive(Parser)]
/// struct Arguments {
///     #[arg(long)]
///     up_to: u64,
///     #[command(flatten)]
///     flags: stream_dsl::Flags,
/// }
///
/// let arguments = Arguments::parse_from(["count", "--up-to", "3", "--parallelism", "1"]);
/// let job = stream_job! { source(sequence(1..=arguments.up_to)) |> print() };
/// assert_eq!(job.main_with(arguments.flags), std::process::ExitCode::SUCCESS);
/// ```
///
/// # Sizes
///
/// `--state-memory` needs a unit, in upper or lower case. `MB` and `M` are 1,000,000 bytes, and `MiB` and `Mi` are
/// 1,048,576. K, G and T go alike.
///
/// # Inspecting a checkpoint
///
/// `--inspect-checkpoint` counts the live entries of each table. Its bytes also count the entries that were replaced
/// and are still stored. With `--inspect-stage`, each line is one entry, in no set order:
///
/// | Field | Holds |
/// |---|---|
/// | `table` | `values`, `timers`, `slices` or another table; `splits` for a source and `promises` for a sink |
/// | `key` | The key, or the name of a split. A table without keys, such as `watermark`, has lines from each subtask |
/// | `time` | The time of a timer or the start of a window's slice, unless it is 0 |
/// | `value` | The value as `serde_json` writes it, except that NaN and infinity are `"NaN"`, `"inf"` and `"-inf"`, and that a map's key which is no string becomes a string of its JSON |
/// | `annotations` | What the library keeps beside the value, if anything, such as what a sum of `f32` has rounded off |
// The flags of a feature that is not built in are hidden, and still taken, so that the error can name the feature.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Job options")]
#[group(skip)]
pub struct Flags {
    /// How many subtasks run each stage, over all processes [default: one for each core]
    #[arg(long, value_name = "N")]
    parallelism: Option<NonZeroUsize>,
    /// Give results as they come (streaming), once at the end (batch), or by whether the input ends (automatic)
    #[arg(long, value_parser = mode_parser())]
    mode: Option<Mode>,
    /// Drop records that are too late for a window or join, and count them, where they would fail the job
    #[arg(long)]
    drop_late: bool,
    /// On SIGTERM or Ctrl-C, end the input, so that open windows fire. The job has then finished
    #[arg(long)]
    drain_on_stop: bool,
    /// Print the job's plan and exit: text, json, dot, mermaid or svg
    #[arg(long, value_name = "FORMAT")]
    pub(crate) plan: Option<PlanFormat>,
    /// Serve a dashboard and Prometheus metrics at this address, such as 127.0.0.1:8081
    #[arg(long, value_name = "ADDRESS", hide = !cfg!(feature = "ui"))]
    ui: Option<String>,
    #[arg(long, value_name = "DIR", help = CHECKPOINT_DIR_HELP, help_heading = CHECKPOINTS)]
    checkpoint_dir: Option<PathBuf>,
    /// The time between checkpoints [default: 10s]
    #[arg(long, value_name = "DURATION", help_heading = CHECKPOINTS)]
    checkpoint_interval: Option<Millis>,
    /// Start from this checkpoint or savepoint
    #[arg(long, value_name = "PATH", help_heading = CHECKPOINTS)]
    restore: Option<PathBuf>,
    /// Start without the saved state of the stage with this uid or name, if it cannot be restored; may be repeated
    #[arg(long, value_name = "STAGE", help_heading = CHECKPOINTS)]
    drop_state: Vec<String>,
    /// Write the latest complete checkpoint as a savepoint at this new path, and exit; the job may be running
    #[arg(long, value_name = "PATH", conflicts_with_all = ["plan", "inspect_checkpoint"], help_heading = CHECKPOINTS)]
    pub(crate) savepoint_to: Option<PathBuf>,
    /// Print what this checkpoint or savepoint holds, or the latest in this folder, and exit
    #[arg(long, value_name = "PATH", conflicts_with = "plan", help_heading = CHECKPOINTS)]
    pub(crate) inspect_checkpoint: Option<PathBuf>,
    /// Print the saved state of the stage with this uid or name, as JSON Lines
    #[arg(long, value_name = "STAGE", requires = "inspect_checkpoint", help_heading = CHECKPOINTS)]
    pub(crate) inspect_stage: Option<String>,
    /// Keep this much state in memory and the rest on disk, such as 512MB or 2GiB [default: half of the memory limit]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = DISK, hide = !cfg!(feature = "disk-state"))]
    state_memory: Option<usize>,
    /// Put the state that does not fit in memory in this folder [default: $TMPDIR or /var/tmp]
    #[arg(long, value_name = "DIR", help_heading = DISK, hide = !cfg!(feature = "disk-state"))]
    state_dir: Option<PathBuf>,
    /// Run as one of these processes, the same list for each; they share the secret in STREAM_DSL_SECRET
    #[arg(long, value_name = "A:PORT,B:PORT", value_delimiter = ',', requires = "process", help_heading = CLUSTER)]
    hosts: Vec<String>,
    /// Which of the hosts this process is, from 0
    #[arg(long, value_name = "I", requires = "hosts", help_heading = CLUSTER)]
    process: Option<usize>,
    /// Listen at this address, such as 0.0.0.0:7000 [default: this process's entry in --hosts]
    #[arg(long, value_name = "ADDRESS", requires = "hosts", help_heading = CLUSTER)]
    cluster_listen: Option<String>,
    /// How long to wait for the other processes [default: 60s]
    #[arg(long, value_name = "DURATION", requires = "hosts", help_heading = CLUSTER)]
    connect_timeout: Option<Millis>,
}

fn mode_parser() -> impl TypedValueParser<Value = Mode> {
    PossibleValuesParser::new(["streaming", "batch", "automatic"]).map(|name| match &*name {
        "batch" => Mode::Batch,
        "automatic" => Mode::Automatic,
        _ => Mode::Streaming,
    })
}

fn size(text: &str) -> Result<usize, &'static str> {
    match parse_size::parse_size(text).map(usize::try_from) {
        Ok(Ok(0)) => Err("the size must be more than 0, such as 512MB or 2GiB"),
        // A bare `512` is far more likely to be meant as megabytes than as bytes.
        Ok(Ok(_)) if !text.trim_end().ends_with(char::is_alphabetic) => {
            Err("the size needs a unit, as in 512MB or 2GiB")
        }
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(_)) | Err(parse_size::Error::PosOverflow) => {
            Err("the size is too large; write one such as 512MB or 2GiB")
        }
        Err(_) => Err("write a size such as 512MB or 2GiB (the units are B, KB, MB, GB, TB, KiB, MiB, GiB and TiB)"),
    }
}

impl Flags {
    pub(crate) fn apply(self, mut job: Job) -> Result<Job, &'static str> {
        job = with(job, self.parallelism.map(usize::from), Job::parallelism);
        job = with(job, self.mode, Job::mode);
        job = with(job, self.checkpoint_dir, Job::checkpoint_dir);
        job = with(job, self.checkpoint_interval, Job::checkpoint_interval);
        job = with(job, self.restore, Job::restore);
        job = with(job, self.state_memory, Job::state_memory);
        job = with(job, self.state_dir, Job::state_dir);
        job = with(job, self.ui, Job::ui);
        for stage in self.drop_state {
            job = job.drop_state(stage);
        }
        if self.drop_late {
            job = job.drop_late();
        }
        if self.drain_on_stop {
            job = job.drain_on_stop();
        }
        if let Some(process) = self.process {
            let cluster = with(Cluster::new(self.hosts, process), self.connect_timeout, Cluster::connect_timeout);
            job = job.cluster(with(cluster, self.cluster_listen, Cluster::listen));
        }
        if self.checkpoint_interval.is_some() && job.checkpoint_folder().is_none() {
            return Err("`--checkpoint-interval` has no use without a folder for checkpoints; add `--checkpoint-dir`");
        }
        Ok(job)
    }
}

/// Calls a builder's method if its flag was given.
fn with<B, V>(builder: B, flag: Option<V>, set: fn(B, V) -> B) -> B {
    match flag {
        Some(value) => set(builder, value),
        None => builder,
    }
}
