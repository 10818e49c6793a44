//! A job on three hosts, which are network namespaces, with checkpoints in S3 and no shared folder:
//! `.ci/hosts cargo test --features s3 --test hosts`. This binary is both the tests and the job.

#[cfg(unix)]
#[allow(dead_code, reason = "it is shared with other tests")]
#[path = "../processes/child.rs"]
mod child;
#[cfg(unix)]
mod faults;
#[cfg(unix)]
mod jobs;
#[cfg(unix)]
mod names;
#[cfg(unix)]
mod network;

use std::process::ExitCode;

#[cfg(unix)]
fn main() -> ExitCode {
    if let Ok(name) = std::env::var(jobs::JOB) {
        return jobs::named(&name).main();
    }
    // Only there may the tests change the network.
    let is_apart = std::env::var_os("STREAM_DSL_TEST_NETWORK").is_some();
    if !is_apart {
        assert!(std::env::var_os("STREAM_DSL_NEEDS_TOOLS").is_none(), "run this under .ci/hosts");
        eprintln!("skipped: these tests need a network of their own; run them under .ci/hosts");
    }
    let trials = faults::trials().into_iter().chain(names::trials()).map(|trial| trial.with_ignored_flag(!is_apart));
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials.collect()).exit_code()
}

#[cfg(not(unix))]
fn main() -> ExitCode {
    eprintln!("these tests need Linux");
    ExitCode::SUCCESS
}
