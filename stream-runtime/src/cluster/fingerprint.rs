//! Checksums of all that two processes must agree on.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Read};
use std::sync::OnceLock;

use snow::params::HashChoice;
use snow::resolvers::{CryptoResolver, DefaultResolver};

use crate::layout::Layout;

#[derive(Clone, Copy)]
pub(super) struct Fingerprint {
    pub(super) binary: u32,
    pub(super) job: [u8; 32],
}

impl Fingerprint {
    pub(super) fn of(layout: &Layout, hosts: &[String]) -> Self {
        static BINARY: OnceLock<u32> = OnceLock::new();
        // Closures and the hashing of keys are not in the graph, but they are in the binary.
        let binary = *BINARY.get_or_init(|| checksum_of_binary().unwrap_or(0));
        let (graph, settings) = (&layout.graph, layout.graph.settings());
        let (name, parameters, has_checkpoints) =
            (&settings.name, &settings.parameters, settings.checkpoints.dir.is_some());
        let mut text = format!("{hosts:?} {name:?} {parameters:?} {:?} {has_checkpoints} {graph:?}", graph.mode());
        let _ = write!(text, "{}", settings.drain_on_stop);
        for node in graph.nodes() {
            let (parallelism, group, chain) =
                (node.parallelism(), node.slot_sharing_group(), layout.chain_of(node.id()));
            let _ = write!(text, "{parallelism} {group:?} {chain} {:?} {:?};", node.uid(), node.output_type());
        }
        Self { binary, job: digest(text.as_bytes()) }
    }
}

pub(super) fn digest(bytes: &[u8]) -> [u8; 32] {
    let mut hash = DefaultResolver.resolve_hash(&HashChoice::Blake2s).expect("snow is built with BLAKE2");
    let mut digest = [0; 32];
    hash.input(bytes);
    hash.result(&mut digest);
    digest
}

fn checksum_of_binary() -> io::Result<u32> {
    // On Linux this link holds even when the file has been replaced since the process started.
    let mut file = File::open("/proc/self/exe").or_else(|_| File::open(std::env::current_exe()?))?;
    let (mut checksum, mut buffer) = (crc32fast::Hasher::new(), vec![0; 1 << 20]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(checksum.finalize()),
            count => checksum.update(&buffer[..count]),
        }
    }
}
