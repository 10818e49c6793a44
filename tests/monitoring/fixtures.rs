//! Jobs in the conditions that an operator must be able to tell apart.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::Waker;
use std::time::Duration;

use stream_dsl::prelude::*;
use stream_dsl::{Cluster, JobHandle, ReadStatus, Sink, SinkWriter, Source, SourceOutput, Split, SplitReader, Subtask};

use crate::support::{Gate, wait_until};

pub fn free_addresses<const N: usize>() -> [String; N] {
    [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|it| it.local_addr().unwrap().to_string())
}

/// What starts process 0 or 1 of a cluster of two, with a dashboard.
pub fn pair(job: Job) -> impl Fn(usize) -> JobHandle {
    let hosts = free_addresses::<2>();
    move |process| job.clone().ui("127.0.0.1:0").cluster(Cluster::new(&hosts, process)).spawn().unwrap()
}

pub fn stop_all(processes: [JobHandle; 2]) {
    processes.into_iter().for_each(|running| drop(running.stop().unwrap()));
}

pub fn dawdle<T>(_: T) {
    std::thread::sleep(Duration::from_millis(1));
}

/// A sink whose subtask 0 opens only once it has passed the gate, as if it had much to restore.
#[derive(Clone, Default)]
pub struct SlowToOpen {
    pub gate: Gate,
    is_opening: Arc<AtomicBool>,
}

impl SlowToOpen {
    pub fn wait_until_opening(&self) {
        wait_until(|| self.is_opening.load(Relaxed));
    }
}

impl Sink<u64> for SlowToOpen {
    type Writer = Self;

    fn open(&self, subtask: Subtask) -> Result<Self, BoxError> {
        if subtask.index() == 0 {
            self.is_opening.store(true, Relaxed);
            self.gate.pass();
        }
        Ok(self.clone())
    }
}

impl SinkWriter<u64> for SlowToOpen {
    fn write(&mut self, _: Vec<u64>) -> Result<(), BoxError> {
        Ok(())
    }
}

/// A cluster of two whose checkpoints all fail, until it is mended.
pub struct Unsaved {
    pub processes: [JobHandle; 2],
    obstacle: PathBuf,
    folder: tempfile::TempDir,
}

impl Unsaved {
    pub fn start() -> Self {
        let (folder, end) = (tempfile::tempdir().unwrap(), SlowToOpen::default());
        let job = Job::new().add(source(sequence(0u64..)).inspect(|n| dawdle(n)).sink(end.clone()));
        let start = pair(job.parallelism(2).checkpoint_dir(folder.path()).checkpoint_interval(Millis::new(200)));
        let closed = end.gate.close();
        let processes = [0, 1].map(start);
        end.wait_until_opening();
        let obstacle = folder.path().join("segments");
        fs::create_dir_all(&obstacle).unwrap();
        fs::rename(&obstacle, folder.path().join("aside")).unwrap();
        fs::write(&obstacle, "no folder").unwrap();
        drop(closed);
        wait_until(|| processes[0].metrics().failed_checkpoints > 0);
        Self { processes, obstacle, folder }
    }

    pub fn mend(&self) {
        fs::remove_file(&self.obstacle).unwrap();
        // The job may be quicker to make it anew.
        let _ = fs::rename(self.folder.path().join("aside"), &self.obstacle);
    }

    pub fn stop(self) {
        stop_all(self.processes);
    }
}

/// Two splits that give nothing, and each say that they are so many records behind.
#[derive(Clone, Default)]
pub struct Behind {
    pub records: Arc<AtomicU64>,
    trickles: bool,
}

impl Behind {
    pub fn by(records: u64) -> Self {
        Self { records: Arc::new(records.into()), trickles: false }
    }

    /// Each split gives a record now and then after all, as one on a slow network would.
    pub fn trickling(self) -> Self {
        Self { trickles: true, ..self }
    }
}

impl Source for Behind {
    type Record = u64;
    type Position = ();
    type Reader = Self;

    fn name(&self) -> String {
        "Behind".to_owned()
    }

    fn is_bounded(&self) -> bool {
        false
    }

    fn splits(&self, _: usize) -> Result<Vec<Split<()>>, BoxError> {
        Ok(vec![Split::new("first", ()), Split::new("second", ())])
    }

    fn open(&self, _: Split<()>, waker: Waker) -> Result<Self, BoxError> {
        if self.trickles {
            let source = Arc::downgrade(&self.records);
            std::thread::spawn(move || {
                while source.strong_count() > 0 {
                    std::thread::sleep(Duration::from_millis(20));
                    waker.wake_by_ref();
                }
            });
        }
        Ok(self.clone())
    }
}

impl SplitReader for Behind {
    type Record = u64;
    type Position = ();

    fn poll(&mut self, out: &mut SourceOutput<u64>) -> Result<ReadStatus, BoxError> {
        if self.trickles {
            out.emit(self.records.fetch_sub(1, Relaxed));
        }
        Ok(ReadStatus::Pending)
    }

    fn position(&self) {}

    fn lag(&self) -> Option<u64> {
        Some(self.records.load(Relaxed))
    }
}

/// Keeps 1,000 bytes for each of so many keys in its stage "Hoard", and then idles.
pub fn hoarding(keys: u64) -> Job {
    stream_job! {
        source(sequence(0..keys).then(Behind::default()))
            |> key_by(|n| *n)
            |> process(|n, kept: &mut Option<String>, ctx| { *kept = Some("x".repeat(1_000)); ctx.emit(n) }).name("Hoard")
            |> discard()
    }
}
