//! A database for one test, seen through `psql`.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

pub const URL: &str = "POSTGRES_TEST_URL";

/// Lists functions with their names.
macro_rules! tests {
    ($($name:ident),* $(,)?) => { pub const TESTS: &[(&str, fn())] = &[$((stringify!($name), $name)),*]; };
}
pub(crate) use tests;

pub fn program(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("POSTGRES_TEST_PROGRAMS").expect("run this under .ci/postgres")).join(name)
}

pub struct Database {
    pub url: String,
}

impl Database {
    /// On the server that `.ci/postgres` has started.
    pub fn new(schema: &str) -> Self {
        Self::on(&std::env::var(URL).unwrap(), schema)
    }

    pub fn on(server: &str, schema: &str) -> Self {
        let name = format!("test_{:x}", fastrand::u64(..));
        Self { url: format!("{server}/postgres") }.sql(&format!("CREATE DATABASE {name}"));
        let database = Self { url: format!("{server}/{name}") };
        database.sql(schema);
        database
    }

    pub fn psql(&self) -> Command {
        let mut psql = Command::new(program("psql"));
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1", &self.url]);
        psql.env("PGTZ", "UTC").env("PGCLIENTENCODING", "UTF8");
        psql
    }

    /// Runs statements as one transaction, and gives the rows as lines of `a|b`.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        let output = self.psql().args(["--command", statements]).output().unwrap();
        assert!(output.status.success(), "{statements}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    #[track_caller]
    pub fn number(&self, query: &str) -> i64 {
        self.sql(query).parse().unwrap()
    }

    #[track_caller]
    pub fn wait_until(&self, condition: &str) {
        wait_until(condition, || self.sql(&format!("SELECT {condition}")) == "t");
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never came to this: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
