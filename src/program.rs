//! A job as a whole program: flags, signals, messages and an exit code.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clap::Parser;
use signal_hook::consts::{SIGINT, SIGTERM};
use stream_operators::log;

use crate::{BoxError, Flags, Job};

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
    /// In a job that takes checkpoints, Ctrl-C or SIGTERM takes a last one and stops; a second exits at once.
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
        if let Some(path) = &flags.inspect_checkpoint {
            return stream_runtime::inspect_checkpoint(path, flags.inspect_stage.as_deref(), &mut io::stdout());
        }
        let (plan, job) = (flags.plan, flags.apply(self)?);
        if let Some(format) = plan {
            return match writeln!(io::stdout(), "{}", job.stream_graph()?.plan(format).trim_end()) {
                Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                    Err(format!("cannot print the plan: {error}").into())
                }
                _ => Ok(()),
            };
        }
        let stop = Arc::new(AtomicBool::new(false));
        // Without checkpoints a stop would leave the output short, so there a signal ends the process as it does any.
        for signal in [SIGINT, SIGTERM].into_iter().filter(|_| job.takes_checkpoints()) {
            signal_hook::flag::register_conditional_default(signal, stop.clone())?;
            signal_hook::flag::register(signal, stop.clone())?;
        }
        let result = job.execute_until(stop.clone());
        // Gives signals their usual effect again.
        stop.store(true, Relaxed);
        let left = result?.leftover_records;
        if left > 0 {
            log::tell(&format!("{left} records are in no result, as their windows ended short of their count"));
        }
        Ok(())
    }
}
