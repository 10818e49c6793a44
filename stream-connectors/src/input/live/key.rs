//! One spelling for each name.

use std::collections::HashMap;
use std::ffi::OsString;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use crate::input::listing::resolved;

/// A name in the real path of its folder. Its bytes are far quicker to compare and hash than a path's components.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key(OsString);

impl Key {
    /// One that no file has.
    pub fn set_apart(self) -> Self {
        Self(self.join("-").into())
    }
}

impl Deref for Key {
    type Target = Path;

    fn deref(&self) -> &Path {
        self.0.as_ref()
    }
}

/// Remembers the real paths of folders.
#[derive(Default)]
pub(super) struct Keys(HashMap<OsString, PathBuf>);

impl Keys {
    pub fn of(&mut self, path: &Path) -> Key {
        let (folder, name) = (folder_of(path), path.file_name().unwrap_or_default());
        if let Some(real) = self.0.get(folder.as_os_str()) {
            return Key(real.join(name).into());
        }
        Key(self.0.entry(folder.into()).or_insert(resolved(folder)).join(name).into())
    }
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}
