//! Finds the files that paths, folders and globs stand for.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{DirEntry, Metadata};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use stream_operators::BoxError;
use stream_operators::log::tell;

use super::errors::cannot_read;
use super::file_id::FileId;

/// The most names that a message lists.
const NAMES_SHOWN: usize = 5;

pub(crate) struct Listed {
    pub path: PathBuf,
    pub metadata: Metadata,
    pub is_link: bool,
}

/// What may be missing without an error.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MayLack {
    Nothing,
    /// A glob need not match yet.
    Matches,
    /// Files come and go while a job runs.
    Anything,
}

pub(super) struct Listing {
    /// Each once, in the order of the paths and then by name.
    pub files: Vec<Listed>,
    may_lack: MayLack,
    passed_over: Vec<PathBuf>,
    /// Paths that may have been meant as names, each with a match.
    doubtful_globs: Vec<(PathBuf, PathBuf)>,
}

pub(super) fn list(paths: &[PathBuf], may_lack: MayLack) -> Result<Listing, BoxError> {
    let mut listing = Listing { files: Vec::new(), may_lack, passed_over: Vec::new(), doubtful_globs: Vec::new() };
    for path in paths {
        match path.metadata() {
            Ok(metadata) if metadata.is_dir() => listing.add_folder(path)?,
            Ok(metadata) => listing.files.push(Listed { path: path.clone(), metadata, is_link: path.is_symlink() }),
            Err(_) if is_pattern(path) => listing.add_glob(path)?,
            Err(error) if error.kind() == NotFound && may_lack == MayLack::Anything => {}
            Err(error) => return Err(cannot_read(path.display(), error)),
        }
    }
    listing.files = without_repeats(listing.files);
    Ok(listing)
}

impl Listing {
    /// Tells the user what was left out or guessed.
    pub fn tell_remarks(&self) {
        for (glob, found) in &self.doubtful_globs {
            let (glob, found) = (glob.display(), found.display());
            tell(&format!("no file is named `{glob}`, so it is taken for a glob, which matches `{found}`"));
        }
        if self.passed_over.is_empty() {
            return;
        }
        // Another of the paths may lead there.
        let mut seen: HashSet<_> = self.files.iter().flat_map(|file| file.path.ancestors()).collect();
        let passed_over: Vec<_> = self.passed_over.iter().filter(|path| is_input(path) && seen.insert(path)).collect();
        let names: Vec<_> = passed_over.iter().take(NAMES_SHOWN).map(|path| format!("`{}`", path.display())).collect();
        let more = passed_over.len() - names.len();
        let names = names.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() };
        if !passed_over.is_empty() {
            tell(&format!(
                "passing over {names}: a folder's hidden names, links to folders and pipes are read only if you name them"
            ));
        }
    }

    fn add_glob(&mut self, pattern: &Path) -> Result<(), BoxError> {
        let (found, before) = (matches(pattern)?, self.files.len());
        if found.is_empty() && self.may_lack == MayLack::Nothing {
            return Err(cannot_read(pattern.display(), "no file has this name or matches it as a pattern"));
        }
        found.into_iter().try_for_each(|(path, is_link)| self.add_found(path, is_link))?;
        if let Some(first) = self.files.get(before).filter(|_| !pattern.to_string_lossy().contains(['*', '?'])) {
            self.doubtful_globs.push((pattern.to_owned(), first.path.clone()));
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path) -> Result<(), BoxError> {
        for (name, entry) in entries_of(folder)? {
            let (path, is_link) = (folder.join(&name), is_link(&entry));
            // A link to a folder could lead in a circle.
            if is_hidden(&name) || is_link && path.is_dir() {
                self.passed_over.push(path);
            } else {
                self.add_found(path, is_link)?;
            }
        }
        Ok(())
    }

    fn add_found(&mut self, path: PathBuf, is_link: bool) -> Result<(), BoxError> {
        match path.metadata() {
            Ok(metadata) if metadata.is_dir() => self.add_folder(&path)?,
            Ok(metadata) if metadata.is_file() => self.files.push(Listed { path, metadata, is_link }),
            // A pipe might never end, so it is read only when it is named.
            Ok(_) => self.passed_over.push(path),
            Err(error) if error.kind() == NotFound && (!is_link || self.may_lack == MayLack::Anything) => {}
            Err(error) => return Err(cannot_read(path.display(), error)),
        }
        Ok(())
    }
}

/// Whether the user may have meant it to be read. Empty markers, Spark's checksums and our own notes are not worth a word.
fn is_input(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_ours = [".attempt", ".part-", ".stream-dsl-"].iter().any(|start| name.starts_with(start));
    !is_ours && !name.ends_with(".crc") && path.metadata().is_ok_and(|found| !found.is_file() || found.len() > 0)
}

/// By name. A folder that is not there has none: it may have been a moment ago, and a watch must outlive that.
pub(super) fn entries_of(folder: &Path) -> Result<Vec<(OsString, DirEntry)>, BoxError> {
    let named = |entry: std::io::Result<DirEntry>| entry.map(|entry| (entry.file_name(), entry));
    match Path::new(".").join(folder).read_dir().and_then(|entries| entries.map(named).collect::<Result<Vec<_>, _>>()) {
        Ok(mut entries) => {
            entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
            Ok(entries)
        }
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(Vec::new()),
        Err(error) => Err(cannot_read(folder.display(), error)),
    }
}

fn is_link(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_symlink())
}

/// A file's own name wins over a link to it, which may lead elsewhere at the next look.
fn without_repeats(files: Vec<Listed>) -> Vec<Listed> {
    let id = |file: &Listed| FileId::of(&file.metadata, &file.path);
    let mut counts = HashMap::<_, usize>::new();
    files.iter().for_each(|file| *counts.entry(id(file)).or_default() += 1);
    let real_paths: Vec<_> = files.iter().map(|file| (counts[&id(file)] > 1).then(|| identity(&file.path))).collect();
    let named: HashSet<_> = files.iter().zip(&real_paths).filter(|(file, _)| !file.is_link).map(|it| it.1).collect();
    let mut seen = HashSet::new();
    let mut kept = Vec::with_capacity(files.len());
    for (file, real) in files.into_iter().zip(&real_paths) {
        if real.is_none() || (!(file.is_link && named.contains(real)) && seen.insert(real)) {
            kept.push(file);
        }
    }
    kept
}

/// The folders in which `path` stands for any file that may come: `in` for `in`, `in/*` and `in/**/*`.
pub(super) fn whole_folders(path: &Path) -> Vec<PathBuf> {
    let is_wildcard = |path: &Path| path.ends_with("*") || path.ends_with("**");
    let folder = path.ancestors().find(|path| !is_wildcard(path)).filter(|path| !path.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    if is_pattern(folder) && !folder.exists() {
        return matches(folder).into_iter().flatten().map(|(path, _)| path).filter(|path| path.is_dir()).collect();
    }
    if folder.is_file() { Vec::new() } else { vec![folder.to_owned()] }
}

/// The folder of one of the paths, if `file` was in it and it is not there.
pub(super) fn absent_folder<'a>(paths: &'a [PathBuf], file: &Path) -> Option<&'a Path> {
    let mut folders = paths.iter().filter_map(|path| path.ancestors().find(|it| !is_pattern(it) && *it != file));
    folders.find(|folder| !folder.as_os_str().is_empty() && file.starts_with(folder) && !folder.exists())
}

/// Whether [`list`] would find a file at `file`, which need not exist.
pub(crate) fn would_list(paths: &[PathBuf], file: &Path) -> bool {
    let file = resolved(file);
    paths.iter().any(|path| {
        let is_literal = |start: &&Path| start.exists() || !is_pattern(start);
        let start = path.ancestors().find(is_literal).unwrap_or(path);
        file.strip_prefix(resolved(start)).is_ok_and(leads_to(path, start))
    })
}

/// Says whether `path` stands for a file, given the file's way from `start`, which is what precedes any pattern.
pub(super) fn leads_to(path: &Path, start: &Path) -> impl Fn(&Path) -> bool {
    let pattern = path.strip_prefix(start).ok().and_then(Path::to_str).filter(|pattern| !pattern.is_empty());
    let pattern = pattern.filter(|pattern| *pattern != "**").and_then(|pattern| glob::Pattern::new(pattern).ok());
    let options = glob::MatchOptions { require_literal_separator: true, ..match_options() };
    move |below| {
        let is_in_sight = |below: &Path| !below.iter().any(is_hidden);
        let Some(pattern) = &pattern else { return is_in_sight(below) };
        // A pattern may match a folder, which is then read.
        let mut found = below.ancestors().filter(|found| found.file_name().is_some());
        found.any(|found| pattern.matches_path_with(found, options) && below.strip_prefix(found).is_ok_and(is_in_sight))
    }
}

/// The real path of as much as exists, and then the rest.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned());
    let real = path.ancestors().find_map(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)));
    real.unwrap_or(path)
}

/// Unpublished parts, other tools' markers, and the lock files of Office.
pub(super) fn is_hidden(name: &OsStr) -> bool {
    [".", "_", "~$"].iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
}

fn match_options() -> glob::MatchOptions {
    glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() }
}

pub(super) fn is_pattern(path: &Path) -> bool {
    path.to_str().is_some_and(|text| text.contains(['*', '?', '[']))
}

/// What a glob matches, and whether each is a link. The `glob` crate's own walk panics at a name that is not UTF-8.
fn matches(pattern: &Path) -> Result<Vec<(PathBuf, bool)>, BoxError> {
    let (mut found, mut parts) = (vec![(PathBuf::new(), false)], pattern.iter().peekable());
    while let Some(part) = parts.next() {
        if part == "**" {
            // At the end it stands for the folder, which is read with all that is below it.
            let mut seen = HashSet::new();
            let (above, is_last) = (std::mem::take(&mut found), parts.peek().is_none());
            for (folder, _) in above {
                add_tree(folder, !is_last, &mut seen, &mut found)?;
            }
        } else if is_pattern(part.as_ref()) {
            let glob = glob::Pattern::new(&part.to_string_lossy()).map_err(|it| cannot_read(pattern.display(), it))?;
            for (folder, _) in std::mem::take(&mut found) {
                let fits = |(name, _): &(OsString, _)| glob.matches_with(&name.to_string_lossy(), match_options());
                let entries = entries_of(&folder)?.into_iter().filter(fits);
                found.extend(entries.map(|(name, entry)| (folder.join(name), is_link(&entry))));
            }
        } else {
            let below = |(folder, _): (PathBuf, _)| {
                let path = folder.join(part);
                path.symlink_metadata().ok().map(|metadata| (path, metadata.is_symlink()))
            };
            found = found.into_iter().filter_map(below).collect();
        }
    }
    let here = |(path, is_link): (PathBuf, _)| (if path.as_os_str().is_empty() { ".".into() } else { path }, is_link);
    found.sort();
    Ok(found.into_iter().map(here).collect())
}

fn add_tree(
    folder: PathBuf,
    descends: bool,
    seen: &mut HashSet<PathBuf>,
    found: &mut Vec<(PathBuf, bool)>,
) -> Result<(), BoxError> {
    let real = identity(&Path::new(".").join(&folder));
    if !real.is_dir() || !seen.insert(real) {
        return Ok(());
    }
    for (name, entry) in if descends { entries_of(&folder)? } else { Vec::new() } {
        if !name.as_encoded_bytes().starts_with(b".") && entry.file_type().is_ok_and(|kind| !kind.is_file()) {
            add_tree(folder.join(name), true, seen, found)?;
        }
    }
    found.push((folder, false));
    Ok(())
}

/// The same for all the usual spellings of a path.
pub(crate) fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// What a split is called. Two paths that are not UTF-8 must not get one name.
pub(crate) fn name_of(path: &Path) -> String {
    path.to_str().map_or_else(|| format!("{path:?}"), str::to_owned)
}
