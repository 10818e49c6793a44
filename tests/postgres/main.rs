//! The Postgres connectors: `.ci/postgres cargo test --features postgres --test postgres`. `SEED` picks other kills, and
//! `KILLS` sets how many each kill test does.
//!
//! This binary is both the tests and the jobs that they kill.

mod changes;
#[allow(dead_code, reason = "it is shared with other tests")]
#[path = "../processes/child.rs"]
mod child;
mod database;
#[cfg(feature = "parquet")]
mod example;
#[cfg(feature = "parquet")]
#[allow(dead_code, reason = "it is a program too")]
#[path = "../../examples/hourly_orders.rs"]
mod hourly_orders;
mod jobs;
mod kills;
mod logins;
#[path = "../processes/ports.rs"]
mod ports;
mod proxy;
#[cfg(feature = "parquet")]
mod recipe;
mod recovery;
mod running;
mod server;
mod sink;
mod slots;
mod types;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

fn main() -> ExitCode {
    if let Ok(name) = std::env::var(jobs::JOB) {
        return jobs::run(&name);
    }
    let is_skipped = std::env::var_os(database::URL).is_none();
    if is_skipped {
        const WHY: &str = "there is no PostgreSQL; run this under .ci/postgres";
        assert!(std::env::var_os("STREAM_DSL_NEEDS_TOOLS").is_none(), "{WHY}");
        eprintln!("skipped: {WHY}");
    }
    let all = [
        changes::TESTS,
        #[cfg(feature = "parquet")]
        example::TESTS,
        kills::TESTS,
        logins::TESTS,
        #[cfg(feature = "parquet")]
        recipe::TESTS,
        recovery::TESTS,
        sink::TESTS,
        slots::TESTS,
        types::TESTS,
    ];
    let trial = |&(name, test): &(&str, fn())| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    let trials = all.into_iter().flatten().map(|test| trial(test).with_ignored_flag(is_skipped));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
