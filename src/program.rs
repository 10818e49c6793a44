//! A job as a whole program: flags, signals, messages and an exit code.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use clap::Parser;
use signal_hook::consts::{SIGINT, SIGTERM};
use stream_operators::log;

use crate::{BoxError, Flags, Job};

/// A signal that follows the first within this time is its echo: `timeout` signals the process and then its group.
const ECHO: Duration = Duration::from_millis(500);
const SIGNAL_POLL: Duration = Duration::from_millis(50);

/// Runs a stream job.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    flags: Flags,
}

impl Job {
    /// Reads the standard [`Flags`] from the command line, runs the job, reports any error on standard error, and
    /// gives the exit code for `main` to return.
    ///
    /// In a job that takes checkpoints, Ctrl-C or SIGTERM takes a last one and stops; another, half a second or
    /// more later, exits at once. A job without checkpoints is killed by the signal, unless it has
    /// [`drain_on_stop`](Self::drain_on_stop). This holds for process 1 of a container too.
    ///
    /// ```
    /// use stream_dsl::prelude::*;
    ///
    /// fn main() -> std::process::ExitCode {
    ///     stream_job! { source(sequence(1..=3)) |> print() }.main()
    /// }
    /// ```
    #[must_use = "return the exit code from `main`, or a failed job will look like a success"]
    pub fn main(self) -> ExitCode {
        self.main_with(Arguments::parse().flags)
    }

    /// Like [`main`](Self::main), for a program that has flags of its own. [`Flags`] has an example.
    #[must_use = "return the exit code from `main`, or a failed job will look like a success"]
    pub fn main_with(self, flags: Flags) -> ExitCode {
        match self.run_with(flags) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                // If standard error is closed too, the exit code is all that is left.
                let _ = writeln!(io::stderr(), "error: {}", log::printable(&error.to_string()));
                ExitCode::FAILURE
            }
        }
    }

    fn run_with(self, flags: Flags) -> Result<(), BoxError> {
        let signals = Signals::new()?;
        if let Some(path) = &flags.inspect_checkpoint {
            return stream_runtime::inspect_checkpoint(path, flags.inspect_stage.as_deref(), &mut io::stdout());
        }
        let (plan, savepoint, job) = (flags.plan, flags.savepoint_to.clone(), flags.apply(self)?);
        if let Some(to) = savepoint {
            let dir = job.checkpoint_folder().ok_or("`--savepoint-to` copies a checkpoint; add `--checkpoint-dir`")?;
            let copied = stream_runtime::save_latest_checkpoint(dir, &to)?;
            log::tell(&format!("saved {} as {}", copied.display(), to.display()));
            return Ok(());
        }
        if let Some(format) = plan {
            return match writeln!(io::stdout(), "{}", job.stream_graph()?.plan(format).trim_end()) {
                Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                    Err(format!("cannot print the plan: {error}").into())
                }
                _ => Ok(()),
            };
        }
        let stop = Arc::default();
        // A stop that would leave the output incomplete must not look like a success, so the signal stays fatal.
        let caught = job.stops_without_loss().then(|| signals.catch_first(&stop)).transpose()?;
        let result = job.execute_until(stop);
        drop(caught);
        let left = result?.leftover_records;
        if left > 0 {
            log::tell(&format!("{left} records are in no result, as their windows ended short of their count"));
        }
        Ok(())
    }
}

/// What Ctrl-C and SIGTERM do.
struct Signals {
    are_fatal: Arc<AtomicBool>,
}

impl Signals {
    const BOTH: [i32; 2] = [SIGINT, SIGTERM];

    /// Lets both signals end the process. Process 1 of a container needs a handler for that, or the kernel drops them.
    fn new() -> io::Result<Self> {
        let are_fatal = Arc::new(AtomicBool::new(true));
        for signal in Self::BOTH.into_iter().filter(|_| is_first_process()) {
            signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, are_fatal.clone())?;
        }
        Ok(Self { are_fatal })
    }

    /// Makes the first signal set `stop`. Signals are fatal again after its echo, or once the sender is dropped.
    fn catch_first(self, stop: &Arc<AtomicBool>) -> io::Result<Sender<()>> {
        self.are_fatal.store(false, Relaxed);
        for signal in Self::BOTH {
            signal_hook::flag::register(signal, stop.clone())?;
            if !is_first_process() {
                signal_hook::flag::register_conditional_default(signal, self.are_fatal.clone())?;
            }
        }
        let ((running, ended), stop) = (channel(), stop.clone());
        std::thread::Builder::new().name("signals".to_owned()).spawn(move || {
            while !stop.load(Relaxed) && ended.recv_timeout(SIGNAL_POLL) == Err(RecvTimeoutError::Timeout) {}
            if stop.load(Relaxed) {
                std::thread::sleep(ECHO);
            }
            self.are_fatal.store(true, Relaxed);
        })?;
        Ok(running)
    }
}

fn is_first_process() -> bool {
    std::process::id() == 1
}
