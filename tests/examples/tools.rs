//! Real programs that some tests need.

use std::path::{Path, PathBuf};
use std::process::Command;

/// `None`, with a word of that, on a machine that lacks it. `.ci/run` installs them all, and has that be a failure.
pub fn installed(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut paths = std::env::split_paths(&folders).chain(["/usr/sbin".into()]).map(|folder| folder.join(name));
    let found = paths.find(|path| path.is_file());
    if found.is_none() {
        assert!(std::env::var_os("STREAM_DSL_NEEDS_TOOLS").is_none(), "`{name}` is not installed");
        // Past the test runner, which would hide it.
        std::io::Write::write_all(&mut std::io::stderr(), format!("skipped: `{name}` is not installed\n").as_bytes())
            .unwrap();
    }
    found
}

/// Has logrotate rotate `log` now, by these rules.
pub fn rotate(logrotate: &Path, log: &Path, rules: &str) {
    let folder = log.parent().unwrap().parent().unwrap();
    let (settings, state) = (folder.join("logrotate.conf"), folder.join("logrotate.state"));
    std::fs::write(&settings, format!("\"{}\" {{\n{rules}\n}}\n", log.display())).unwrap();
    let output = Command::new(logrotate).arg("--force").arg("--state").args([state, settings]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Whether a job has a checkpoint beyond the one that it makes before it reads.
pub fn has_noted_its_input(saved: &Path) -> bool {
    let names = saved.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    names.into_iter().any(|name| name != "checkpoint-0" && name.to_string_lossy().starts_with("checkpoint-"))
}
