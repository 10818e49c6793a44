//! Watching a job: its metrics, its logs, its dashboard and its progress bar.

#[cfg(feature = "ui")]
mod browser;
#[cfg(feature = "ui")]
mod fixtures;
#[cfg(feature = "ui")]
mod health;
#[cfg(feature = "ui")]
mod http;
#[cfg(feature = "ui")]
mod legibility;
mod logs;
mod metrics;
mod programs;
#[cfg(unix)]
mod progress;
#[cfg(feature = "ui")]
mod prometheus;
#[cfg(all(feature = "ui", any(feature = "http", feature = "kafka", feature = "postgres")))]
mod secrets;
#[cfg(feature = "ui")]
mod server;
mod support;
mod times;
#[cfg(all(unix, feature = "ui"))]
mod verdicts;
#[cfg(feature = "ui")]
mod webdriver;
