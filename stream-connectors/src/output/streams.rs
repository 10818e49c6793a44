//! Outputs that cannot be cut back: devices, pipes and the standard streams.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::STANDARD_OUTPUT;

const OUTPUT_NAMES: [&str; 3] = [STANDARD_OUTPUT, "/dev/fd/1", "/proc/self/fd/1"];
const ERROR_NAMES: [&str; 3] = ["/dev/stderr", "/dev/fd/2", "/proc/self/fd/2"];

fn is_among(path: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| path == Path::new(name))
}

pub(super) fn is_stream(path: &Path) -> bool {
    // These lead to a regular file when the shell has redirected them.
    let is_descriptor = is_among(path, &OUTPUT_NAMES) || is_among(path, &ERROR_NAMES) || path.starts_with("/dev/fd");
    is_descriptor || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// The same for every name of standard output.
pub(super) fn usual_name(path: &Path) -> PathBuf {
    if is_among(path, &OUTPUT_NAMES) { STANDARD_OUTPUT.into() } else { path.to_owned() }
}

/// A standard stream may be a socket, as under systemd, and that cannot be opened by its name.
pub(super) fn open(path: &Path) -> io::Result<File> {
    #[cfg(unix)]
    {
        use std::os::fd::AsFd;
        if is_among(path, &OUTPUT_NAMES) {
            return io::stdout().as_fd().try_clone_to_owned().map(File::from);
        }
        if is_among(path, &ERROR_NAMES) {
            return io::stderr().as_fd().try_clone_to_owned().map(File::from);
        }
    }
    File::options().append(true).open(path)
}
