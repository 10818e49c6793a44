//! A server that one test has to itself, to restart it or to change its settings.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::database::{Database, program};
use crate::ports::hosts;

pub struct Server {
    folder: TempDir,
    pub address: String,
    /// The server refuses to run as root.
    is_root: bool,
}

impl Server {
    /// Not yet started, and with all other settings as `initdb` leaves them.
    pub fn new(settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        if is_root {
            succeed(Command::new("chown").arg("postgres").arg(folder.path()));
        }
        let server = Self { folder, address: hosts(1).remove(0), is_root };
        succeed(server.command(program("initdb")).args([
            "-A",
            "trust",
            "-N",
            "-U",
            "postgres",
            "-E",
            "UTF8",
            "--locale=C",
            "data",
        ]));
        let (host, port) = server.address.split_once(':').unwrap();
        let sockets = server.folder.path().display();
        let place = format!("listen_addresses = '{host}'\nport = {port}\nunix_socket_directories = '{sockets}'");
        server.configure("postgresql.auto.conf", &format!("{place}\n{settings}\n"));
        server
    }

    pub fn started(settings: &str) -> Self {
        let server = Self::new(settings);
        server.control(&["start"]);
        server
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn configure(&self, file: &str, text: &str) {
        std::fs::write(self.folder().join("data").join(file), text).unwrap();
    }

    pub fn database(&self, schema: &str) -> Database {
        Database::on(&format!("postgres://postgres@{}", self.address), schema)
    }

    /// `fast` shuts it down in order, and `immediate` is a crash.
    pub fn restart(&self, mode: &str) {
        self.control(&["restart", "--mode", mode]);
    }

    pub fn control(&self, arguments: &[&str]) {
        succeed(&mut self.pg_ctl(arguments));
    }

    fn pg_ctl(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(program("pg_ctl"));
        command.args(["--pgdata", "data", "--log", "log", "--wait"]).args(arguments);
        command
    }

    /// Runs in its folder, as its owner.
    pub fn command(&self, program: impl Into<PathBuf>) -> Command {
        let mut command = Command::new(if self.is_root { "runuser" } else { "env" });
        command.args(self.is_root.then_some(["-u", "postgres", "--"]).into_iter().flatten());
        command.arg(program.into()).current_dir(self.folder());
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.pg_ctl(&["stop", "--mode", "immediate"]).output();
    }
}

#[track_caller]
pub fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
