//! Finds the files that paths, folders and globs stand for.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use stream_operators::BoxError;

use super::errors::cannot_read;

/// One path, or an array, slice or `Vec` of them. Each names a file, a named pipe, a folder or a glob.
// Not `IntoIterator`, which would take one `&Path` for the list of its components.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a path or a list of paths",
    note = "collect an iterator into a `Vec` first"
)]
pub trait Paths: sealed::Sealed {}

mod sealed {
    pub trait Sealed {
        fn into_paths(self) -> Vec<std::path::PathBuf>;
    }
}

macro_rules! paths {
    (one: $($one:ty),*; lists: $([$($parameters:tt)*] $list:ty),*) => {
        $(impl Paths for $one {}
        impl sealed::Sealed for $one {
            fn into_paths(self) -> Vec<PathBuf> {
                vec![self.into()]
            }
        })*
        $(impl<P: AsRef<Path>, $($parameters)*> Paths for $list {}
        impl<P: AsRef<Path>, $($parameters)*> sealed::Sealed for $list {
            fn into_paths(self) -> Vec<PathBuf> {
                self.iter().map(|path| path.as_ref().to_owned()).collect()
            }
        })*
    };
}

paths! {
    one: &str, String, &String, &Path, PathBuf, &PathBuf;
    lists: [] Vec<P>, [] &Vec<P>, [] &[P], [const N: usize] [P; N], [const N: usize] &[P; N]
}

/// Each file once, in the order of `paths` and then by name. With `more_may_come`, a glob need not match yet.
pub(super) fn list(paths: &[PathBuf], more_may_come: bool) -> Result<Vec<(PathBuf, Metadata)>, BoxError> {
    let mut files = Vec::new();
    for path in paths {
        let pattern = path.to_str().filter(|text| is_pattern(text));
        match (path.metadata(), pattern) {
            (Ok(metadata), _) if metadata.is_dir() => add_folder(path, &mut files)?,
            (Ok(metadata), _) => files.push((path.clone(), metadata)),
            (Err(_), Some(pattern)) => {
                if !add_matches(pattern, &mut files)? && !more_may_come {
                    return Err(cannot_read(pattern, "no file has this name or matches it as a pattern"));
                }
            }
            (Err(error), None) => return Err(cannot_read(path.display(), error)),
        }
    }
    Ok(without_repeats(files))
}

/// A file's own name wins over a link to it, which may lead elsewhere at the next look.
fn without_repeats(files: Vec<(PathBuf, Metadata)>) -> Vec<(PathBuf, Metadata)> {
    let found: Vec<_> = files.iter().map(|(path, _)| (identity(path), path.is_symlink())).collect();
    let named: HashSet<_> = found.iter().filter(|(_, is_link)| !is_link).map(|(file, _)| file).collect();
    let mut seen = HashSet::new();
    let kept = found.iter().map(|(file, is_link)| !(*is_link && named.contains(file)) && seen.insert(file));
    files.into_iter().zip(kept).filter_map(|(file, is_kept)| is_kept.then_some(file)).collect()
}

/// The folders in which `path` stands for any file that may come: `in` for `in`, `in/*` and `in/**/*`.
pub(super) fn whole_folders(path: &Path) -> Vec<PathBuf> {
    let is_wildcard = |path: &Path| path.ends_with("*") || path.ends_with("**");
    let folder = path.ancestors().find(|path| !is_wildcard(path)).filter(|path| !path.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    match folder.to_str().filter(|text| is_pattern(text) && !folder.exists()) {
        Some(pattern) => matches(pattern).into_iter().flatten().flatten().filter(|path| path.is_dir()).collect(),
        None if folder.is_file() => Vec::new(),
        None => vec![folder.to_owned()],
    }
}

/// Whether [`list`] would find a file at `file`, which need not exist.
pub(super) fn would_list(paths: &[PathBuf], file: &Path) -> bool {
    let file = resolved(file);
    let is_in_sight = |below: &Path| !below.iter().any(is_hidden);
    paths.iter().any(|path| {
        let is_literal = |start: &&Path| start.exists() || !start.to_str().is_some_and(is_pattern);
        let start = path.ancestors().find(is_literal).unwrap_or(path);
        let Ok(below) = file.strip_prefix(resolved(start)) else { return false };
        let pattern = path.strip_prefix(start).ok().and_then(Path::to_str).filter(|pattern| !pattern.is_empty());
        let Some(Ok(pattern)) = pattern.map(glob::Pattern::new) else { return is_in_sight(below) };
        let options = glob::MatchOptions { require_literal_separator: true, ..match_options() };
        // A pattern may match a folder, which is then read.
        let mut found = below.ancestors().filter(|found| found.file_name().is_some());
        found.any(|found| pattern.matches_path_with(found, options) && below.strip_prefix(found).is_ok_and(is_in_sight))
    })
}

/// The real path of as much as exists, and then the rest.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned());
    let real = path.ancestors().find_map(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)));
    real.unwrap_or(path)
}

/// Unpublished parts, other tools' markers, and the lock files of Office.
fn is_hidden(name: &OsStr) -> bool {
    [".", "_", "~$"].iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
}

fn match_options() -> glob::MatchOptions {
    glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() }
}

fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

fn matches(pattern: &str) -> Result<glob::Paths, glob::PatternError> {
    glob::glob_with(pattern, match_options())
}

/// The same for all the usual spellings of a path.
pub(super) fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn add_matches(pattern: &str, files: &mut Vec<(PathBuf, Metadata)>) -> Result<bool, BoxError> {
    let mut matched = false;
    for path in matches(pattern).map_err(|error| cannot_read(pattern, error))? {
        add_found(path.map_err(|error| cannot_read(pattern, error))?, files)?;
        matched = true;
    }
    Ok(matched)
}

fn add_folder(folder: &Path, files: &mut Vec<(PathBuf, Metadata)>) -> Result<(), BoxError> {
    let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = match entries {
        // It was there a moment ago, and a watch must outlive that.
        Err(error) if error.kind() == NotFound => return Ok(()),
        entries => entries.map_err(|error| cannot_read(folder.display(), error))?,
    };
    entries.sort_by_cached_key(|entry| entry.file_name());
    for entry in entries {
        // A link to a folder could lead in a circle.
        let path = entry.path();
        if !(is_hidden(&entry.file_name()) || path.is_symlink() && path.is_dir()) {
            add_found(path, files)?;
        }
    }
    Ok(())
}

fn add_found(path: PathBuf, files: &mut Vec<(PathBuf, Metadata)>) -> Result<(), BoxError> {
    match path.metadata() {
        Ok(metadata) if metadata.is_dir() => add_folder(&path, files)?,
        Ok(metadata) if metadata.is_file() => files.push((path, metadata)),
        // A pipe might never end, so it is read only when it is named.
        Ok(_) => {}
        Err(error) if error.kind() == NotFound && !path.is_symlink() => {}
        Err(error) => return Err(cannot_read(path.display(), error)),
    }
    Ok(())
}
