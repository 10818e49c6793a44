//! `http_sink` against a receiver on loopback. This binary is both the tests and the jobs that they kill.
//!
//! `KILLS=500 cargo test --features http --test webhooks kills` runs the long version; `SEED` picks other moments.

#[cfg(unix)]
#[allow(dead_code, reason = "it is shared with other tests")]
#[path = "../processes/child.rs"]
mod child;
#[cfg(unix)]
mod jobs;
#[cfg(unix)]
mod kills;
#[cfg(unix)]
#[path = "../processes/ports.rs"]
mod ports;
#[cfg(unix)]
mod receiver;
#[cfg(unix)]
mod recipe;
#[cfg(unix)]
mod refusals;
#[cfg(unix)]
mod sending;
#[cfg(unix)]
#[allow(dead_code, reason = "it is shared with other tests")]
#[path = "../runtime/support.rs"]
mod support;
#[cfg(unix)]
mod tls;
#[cfg(unix)]
#[allow(dead_code, reason = "it is shared with other tests")]
#[path = "../examples/tools.rs"]
mod tools;

use std::process::ExitCode;

/// Lists tests under their own names.
#[cfg(unix)]
macro_rules! tests {
    ($($test:ident),* $(,)?) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            let module = module_path!().trim_start_matches("webhooks::");
            vec![$(libtest_mimic::Trial::test(format!("{module}::{}", stringify!($test)), || {
                $test();
                Ok(())
            })),*]
        }
    };
}
#[cfg(unix)]
use tests;

fn main() -> ExitCode {
    #[cfg(unix)]
    {
        if let Ok(name) = std::env::var(jobs::JOB) {
            return jobs::named(&name).main();
        }
        let trials = [sending::trials(), refusals::trials(), tls::trials(), kills::trials(), recipe::trials()]
            .into_iter()
            .flatten();
        libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials.collect()).exit_code()
    }
    #[cfg(not(unix))]
    {
        eprintln!("these tests need Unix signals");
        ExitCode::SUCCESS
    }
}
