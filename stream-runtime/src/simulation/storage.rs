//! A file system in memory whose writes fail or tear, and which forgets in a power cut what was never synced.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Component, Path};
use std::sync::Mutex;

use fastrand::Rng;

use crate::environment::FileSystem;
use crate::lock;

pub(super) struct FaultyStorage(Mutex<Tree>);

struct Tree {
    /// The first is the root.
    nodes: Vec<Node>,
    random: Rng,
    failure_rate: f64,
    /// How many more changes it makes before the machine dies in the middle of one.
    changes_left: Option<u64>,
    is_dead: bool,
}

#[derive(Default)]
struct Node {
    bytes: Vec<u8>,
    names: BTreeMap<String, usize>,
    synced_names: BTreeMap<String, usize>,
}

fn names_in(path: &Path) -> impl Iterator<Item = &str> {
    path.components().filter_map(|part| if let Component::Normal(name) = part { name.to_str() } else { None })
}

impl FaultyStorage {
    pub(super) fn new(random: Rng) -> Self {
        Self(Mutex::new(Tree {
            nodes: vec![Node::default()],
            random,
            failure_rate: 0.0,
            changes_left: None,
            is_dead: false,
        }))
    }

    pub(super) fn switch_on(&self, failure_rate: f64, changes_left: Option<u64>) {
        let mut tree = lock(&self.0);
        (tree.failure_rate, tree.changes_left, tree.is_dead) = (failure_rate, changes_left, false);
    }

    pub(super) fn is_dead(&self) -> bool {
        lock(&self.0).is_dead
    }

    /// From now on it changes nothing. In a power cut, each change to a name that was never synced may be lost.
    pub(super) fn die(&self, is_power_cut: bool) {
        let Tree { nodes, random, is_dead, .. } = &mut *lock(&self.0);
        *is_dead = true;
        for Node { names, synced_names, .. } in nodes.iter_mut().filter(|_| is_power_cut) {
            names.retain(|name, node| synced_names.get(name) == Some(node) || random.bool());
            for (name, node) in synced_names.iter().filter(|_| random.bool()) {
                names.insert(name.clone(), *node);
            }
            synced_names.clone_from(names);
        }
    }
}

impl Tree {
    fn find(&self, path: &Path) -> io::Result<usize> {
        names_in(path)
            .try_fold(0, |node, name| self.nodes[node].names.get(name).copied().ok_or(ErrorKind::NotFound.into()))
    }

    /// The folder of a path, and its name there.
    fn place(&self, path: &Path) -> io::Result<(usize, String)> {
        let name = names_in(path).last().ok_or(ErrorKind::InvalidInput)?;
        Ok((self.find(path.parent().unwrap_or(path))?, name.to_owned()))
    }

    fn find_or_add(&mut self, folder: usize, name: &str) -> usize {
        let new = self.nodes.len();
        let node = *self.nodes[folder].names.entry(name.to_owned()).or_insert(new);
        self.nodes.resize_with(new.max(node + 1), Node::default);
        node
    }

    fn check(&mut self) -> io::Result<()> {
        self.is_dead |= self.changes_left == Some(0);
        self.changes_left.iter_mut().for_each(|left| *left = left.saturating_sub(1));
        if self.is_dead || self.random.f64() < self.failure_rate {
            Err(io::Error::other("a simulated fault"))
        } else {
            Ok(())
        }
    }
}

impl FileSystem for FaultyStorage {
    fn exists(&self, path: &Path) -> bool {
        lock(&self.0).find(path).is_ok()
    }

    fn read(&self, file: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
        let tree = lock(&self.0);
        let bytes = &tree.nodes[tree.find(file)?].bytes;
        let [start, end] = [range.start, range.end].map(|at| at.min(bytes.len() as u64) as usize);
        Ok(bytes[start..end].to_vec())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let tree = lock(&self.0);
        Ok(tree.nodes[tree.find(folder)?].names.keys().cloned().collect())
    }

    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        let mut tree = lock(&self.0);
        tree.check()?;
        names_in(folder).fold(0, |node, name| tree.find_or_add(node, name));
        Ok(())
    }

    fn write(&self, file: &Path, bytes: &[u8], may_replace: bool) -> io::Result<()> {
        let (mut tree, mut bytes) = (lock(&self.0), bytes.to_vec());
        if tree.is_dead {
            return tree.check();
        }
        if !may_replace && tree.find(file).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let ((folder, name), result) = (tree.place(file)?, tree.check());
        if result.is_err() {
            bytes.truncate(tree.random.usize(..=bytes.len()));
        }
        let node = tree.find_or_add(folder, &name);
        tree.nodes[node].bytes = bytes;
        result
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let mut tree = lock(&self.0);
        tree.check()?;
        let node = tree.find(folder)?;
        tree.nodes[node].synced_names = tree.nodes[node].names.clone();
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut tree = lock(&self.0);
        tree.check()?;
        let ((old_folder, old_name), (folder, name)) = (tree.place(from)?, tree.place(to)?);
        let node = tree.nodes[old_folder].names.remove(&old_name).ok_or(ErrorKind::NotFound)?;
        tree.nodes[folder].names.insert(name, node);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut tree = lock(&self.0);
        let Ok((folder, name)) = tree.place(path) else { return Ok(()) };
        tree.check()?;
        tree.nodes[folder].names.remove(&name);
        Ok(())
    }
}
