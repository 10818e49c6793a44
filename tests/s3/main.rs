//! Checkpoints and files in S3: `.ci/s3 cargo test --features s3 --test s3`. `SEED` picks other faults and kills.
//!
//! The client reads the environment, so each job runs in a child process. This binary is both the tests and the jobs.

#[cfg(unix)]
#[allow(dead_code, reason = "it is shared with other tests")]
#[path = "../processes/child.rs"]
mod child;
#[cfg(unix)]
mod file_jobs;
#[cfg(unix)]
mod file_kills;
#[cfg(unix)]
mod files;
#[cfg(unix)]
mod jobs;
#[cfg(unix)]
mod kills;
#[cfg(unix)]
#[path = "../processes/ports.rs"]
mod ports;
#[cfg(unix)]
mod proxy;
#[cfg(unix)]
mod refusals;
#[cfg(unix)]
mod saving;
#[cfg(unix)]
mod server;

use std::process::ExitCode;

#[cfg(unix)]
fn main() -> ExitCode {
    use libtest_mimic::{Arguments, Trial};

    if let Ok(name) = std::env::var(jobs::JOB) {
        return jobs::run(&name);
    }
    let has_server = std::env::var_os(server::SERVER).is_some();
    if !has_server {
        assert!(std::env::var_os("STREAM_DSL_NEEDS_TOOLS").is_none(), "there is no S3 server; run this under .ci/s3");
        eprintln!("skipped: there is no S3 server; run this under .ci/s3");
    }
    let trials = [files::TESTS, file_kills::TESTS, kills::TESTS, refusals::TESTS, saving::TESTS]
        .concat()
        .into_iter()
        .map(|(name, test)| {
            let run = move || {
                test();
                Ok(())
            };
            Trial::test(name, run).with_ignored_flag(!has_server)
        });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

#[cfg(not(unix))]
fn main() -> ExitCode {
    eprintln!("these tests need Unix signals");
    ExitCode::SUCCESS
}
