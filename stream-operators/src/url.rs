//! Tells a URL from a local path, for inputs, outputs and checkpoints alike.

use std::path::Path;

/// Whether `path` starts with a scheme, as `s3://bucket` does. The file system must not be asked about such a path.
pub fn is_url(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    let scheme = bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
    bytes[scheme..].starts_with(b"://")
}
