use std::fmt::Debug;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use stream_dsl::connectors::FileSource;
use stream_dsl::prelude::*;
use stream_dsl::{JobError, JobHandle, JobReport, Record, Sink, Source};

/// Turns a hang into a failure.
pub const DEADLINE: Duration = Duration::from_secs(60);

pub const BAD: OutputTag<Rejected> = OutputTag::new("bad");

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }
}

pub fn append(path: &Path, content: impl AsRef<[u8]>) {
    fs::File::options().append(true).open(path).unwrap().write_all(content.as_ref()).unwrap();
}

pub fn text_of(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// With a byte order mark.
pub fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
}

pub fn numbered_lines(count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("line {number:06} of the café's file")).collect()
}

pub fn sorted<T: Ord>(mut records: Vec<T>) -> Vec<T> {
    records.sort();
    records
}

pub fn read_at<S: Source>(parallelism: usize, input: S) -> Result<Vec<S::Record>, String> {
    let records = Collected::new();
    let job = Job::new().add(source(input).collect_into(&records)).parallelism(parallelism);
    job.execute().map(|_| records.take()).map_err(|error| error.to_string())
}

#[track_caller]
pub fn read<S: Source>(input: S) -> Vec<S::Record> {
    read_at(1, input).unwrap()
}

/// The records and the rejects.
pub fn sift<F, T: Record>(parallelism: usize, files: FileSource<F>) -> Result<(Vec<T>, Vec<Rejected>), String>
where
    FileSource<F>: Source<Record = T>,
{
    let (records, rejects) = (Collected::new(), Collected::new());
    let job = stream_job! {
        let input = source(files.rejects_to(BAD));
        input |> collect_into(&records);
        input |> side_output(BAD) |> collect_into(&rejects);
    };
    job.parallelism(parallelism).execute().map(|_| (records.take(), rejects.take())).map_err(|error| error.to_string())
}

pub fn write<T: Record>(records: impl IntoIterator<Item = T>, to: impl Sink<T>) -> Result<(), String> {
    let job = Job::new().add(source(elements(records)).sink(to)).parallelism(1);
    job.execute().map(drop).map_err(|error| error.to_string())
}

#[track_caller]
pub fn assert_fails<T: Debug, E: ToString>(result: Result<T, E>, parts: &[&str]) {
    let message = result.map_err(|error| error.to_string()).unwrap_err();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

/// A job that is still reading.
pub struct Live<T> {
    handle: Option<JobHandle>,
    records: Receiver<T>,
}

impl<T: Record + Debug> Live<T> {
    pub fn start(input: impl Source<Record = T>, settings: impl FnOnce(Job) -> Job) -> Self {
        let (sender, records) = channel();
        let job = Job::new().add(source(input).for_each(move |record| sender.send(record).unwrap()));
        Self { handle: settings(job.parallelism(2)).spawn().map(Some).unwrap(), records }
    }

    /// Waits until it has found its input, which a savepoint shows.
    pub fn started(self) -> Self {
        self.handle.as_ref().unwrap().savepoint(Folder::new().path("savepoint")).unwrap();
        self
    }

    #[track_caller]
    pub fn next(&mut self, count: usize) -> Vec<T> {
        let records: Result<_, _> = (0..count).map(|_| self.records.recv_timeout(DEADLINE)).collect();
        records.unwrap_or_else(|error| panic!("{error}: {:?}", self.handle.take().map(JobHandle::stop)))
    }

    pub fn wait(self) -> Result<JobReport, JobError> {
        self.handle.unwrap().wait()
    }

    /// Also checks that nothing else came.
    #[track_caller]
    pub fn stop(self) {
        self.handle.unwrap().stop().unwrap();
        let rest: Vec<_> = self.records.try_iter().collect();
        assert!(rest.is_empty(), "{rest:?}");
    }
}

/// What the jobs that this thread starts say to their user.
pub struct Said {
    text: Arc<(Mutex<String>, Condvar)>,
    _listening: tracing::subscriber::DefaultGuard,
}

struct Heard(Arc<(Mutex<String>, Condvar)>);

impl Write for Heard {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.0.lock().unwrap().push_str(&String::from_utf8_lossy(bytes));
        self.0.1.notify_all();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Said {
    pub fn listen() -> Self {
        let text = Arc::<(Mutex<String>, Condvar)>::default();
        let shared = text.clone();
        let subscriber = tracing_subscriber::fmt().with_writer(move || Heard(shared.clone())).finish();
        Self { text, _listening: tracing::subscriber::set_default(subscriber) }
    }

    pub fn text(&self) -> String {
        self.text.0.lock().unwrap().clone()
    }

    /// Waits for a line that has all these parts.
    #[track_caller]
    pub fn wait_for(&self, parts: &[&str]) {
        let lacks = |text: &mut String| !text.lines().any(|line| parts.iter().all(|part| line.contains(part)));
        let (text, waited) = self.text.1.wait_timeout_while(self.text.0.lock().unwrap(), DEADLINE, lacks).unwrap();
        assert!(!waited.timed_out(), "{parts:?} is not in: {text}");
    }
}

/// Waits for what gives no signal of its own.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let began = std::time::Instant::now();
    while !holds() {
        assert!(began.elapsed() < DEADLINE, "it never came to that");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Deleted ones count too.
#[cfg(target_os = "linux")]
pub fn open_files_in(folder: &Path) -> usize {
    let open = fs::read_dir("/proc/self/fd").unwrap().filter_map(|entry| entry.ok()?.path().read_link().ok());
    open.filter(|path| path.starts_with(folder)).count()
}
