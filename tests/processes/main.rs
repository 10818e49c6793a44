//! Jobs in real processes, which are killed, stopped and frozen. This binary is both the tests and the jobs.
//!
//! `KILLS=1000 cargo test --features disk-state --test processes kills` runs the long version; `SEED` picks other
//! moments.

#[cfg(unix)]
mod child;
#[cfg(unix)]
mod fuse;
#[cfg(unix)]
mod inspect;
#[cfg(unix)]
mod jobs;
#[cfg(unix)]
mod kills;
#[cfg(unix)]
mod logrotate;
#[cfg(unix)]
mod operating;
#[cfg(unix)]
mod ports;
#[cfg(unix)]
mod signals;
#[cfg(unix)]
mod spilling;
#[cfg(unix)]
#[path = "../examples/tools.rs"]
mod tools;
#[cfg(unix)]
mod upgrades;

use std::process::ExitCode;

#[cfg(unix)]
fn main() -> ExitCode {
    if let Ok(name) = std::env::var(jobs::JOB) {
        let code = jobs::named(&name).main();
        signals::linger_if_asked();
        return code;
    }
    let trials = kills::trials()
        .chain(signals::trials())
        .chain(spilling::trials())
        .chain(logrotate::trials())
        .chain(inspect::trials())
        .chain(operating::trials())
        .chain(upgrades::trials())
        .collect();
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code()
}

#[cfg(not(unix))]
fn main() -> ExitCode {
    eprintln!("these tests need Unix signals");
    ExitCode::SUCCESS
}
