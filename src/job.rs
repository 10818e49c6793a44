//! A job: its sinks, its settings and the ways to run it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use stream_runtime::Launch;

use crate::progress::ProgressDisplay;
use crate::{Cluster, GraphError, JobError, JobHandle, JobReport, JobSettings, Millis, Mode, RestartPolicy};
use crate::{StreamGraph, StreamSink};

/// A stream job: its sinks, the stages that feed them, and its settings. Nothing runs until [`execute`](Self::execute),
/// [`spawn`](Self::spawn) or [`main`](Self::main), and a job can be run any number of times.
///
/// [`stream_job!`](crate::stream_job) makes one, and so does [`add`](Self::add) without the macro:
///
/// ```
/// use stream_dsl::prelude::*;
///
/// let squares = Collected::new();
/// let job = Job::new().add(source(sequence(1..=3u32)).map(|n| n * n).collect_into(&squares));
/// job.name("Squares").parallelism(1).execute()?;
/// assert_eq!(squares.take(), [1, 4, 9]);
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone, Default)]
#[must_use = "a job does nothing until `execute`, `spawn` or `main` runs it"]
pub struct Job {
    sinks: Vec<StreamSink>,
    settings: JobSettings,
    parallelism: Option<usize>,
    cluster: Option<Cluster>,
    ui: Option<String>,
}

/// Leaves the parameters out, as they may hold secrets.
impl std::fmt::Debug for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Job").field("name", &self.settings.name).finish_non_exhaustive()
    }
}

impl Job {
    /// A job with no sinks yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a sink, and with it every stage that it reads.
    #[allow(clippy::should_implement_trait, reason = "`job + sink` would read worse")]
    pub fn add(mut self, sink: StreamSink) -> Self {
        self.sinks.push(sink);
        self
    }

    fn with(mut self, change: impl FnOnce(&mut JobSettings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// Names the job in plans and checkpoints.
    pub fn name(self, name: impl Into<String>) -> Self {
        self.with(|settings| settings.name = name.into())
    }

    /// Attaches a named value of your own to the job's graph. The dashboard shows the name but not the value. All
    /// processes of a cluster must give the same parameters.
    pub fn parameter(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|settings| drop(settings.parameters.insert(key.into(), value.into())))
    }

    /// Sets the parallelism of stages that give none, over all processes. The default is the machine's cores, times
    /// the number of processes, up to the maximum parallelism.
    ///
    /// Each slot sharing group has a thread for each subtask of its widest stage. A process has at most 256 such
    /// threads, or four for each core if that is more.
    pub fn parallelism(mut self, parallelism: usize) -> Self {
        self.parallelism = Some(parallelism);
        self
    }

    /// Sets the maximum parallelism of stages that give none.
    pub fn max_parallelism(self, maximum: usize) -> Self {
        self.with(|settings| settings.max_parallelism = Some(maximum))
    }

    /// Chooses streaming, which is the default, batch or automatic mode.
    pub fn mode(self, mode: Mode) -> Self {
        self.with(|settings| settings.mode = mode)
    }

    /// Lets windows and joins drop late records, which they count and warn of once. By default a late record fails the
    /// job, unless its window has `late_to`.
    ///
    /// ```
    /// use stream_dsl::prelude::*;
    ///
    /// let job = stream_job! {
    ///     source(elements([1_000, 11_000, 2_000]))
    ///         |> watermarks(|time| *time, bounded(0s))
    ///         |> window_all(tumbling(10s))
    ///         |> count()
    ///         |> discard()
    /// };
    /// let job = job.parallelism(1);
    /// assert!(job.execute().is_err());
    /// assert_eq!(job.drop_late().execute()?.late_records, 1);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn drop_late(self) -> Self {
        self.with(|settings| settings.drop_late = true)
    }

    /// Makes a stop end the input, so that open windows fire. The job has then finished and cannot be resumed. In a
    /// cluster, every process must have this setting.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// let ((times, input), counts) = (channel_source::<i64>(), Collected::new());
    /// let job = stream_job! {
    ///     source(input)
    ///         |> watermarks(|time| *time, bounded(0s))
    ///         |> window_all(tumbling(1h))
    ///         |> count()
    ///         |> map(|row| row.value)
    ///         |> collect_into(&counts)
    /// };
    /// let running = job.drain_on_stop().spawn()?;
    /// times.send(1)?;
    /// running.stop()?;
    /// assert_eq!(counts.take(), [1]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn drain_on_stop(self) -> Self {
        self.with(|settings| settings.drain_on_stop = true)
    }

    /// Sets how long a sink may keep output in a buffer. The default is 100 ms.
    pub fn buffer_timeout(self, timeout: impl Into<Millis>) -> Self {
        self.with(|settings| settings.buffer_timeout = timeout.into())
    }

    /// Puts every stage in a chain of its own, so that records pass between stages through queues.
    pub fn disable_chaining(self) -> Self {
        self.with(|settings| settings.chaining = false)
    }

    /// Refuses the job if a stage has no `uid`.
    pub fn require_uids(self) -> Self {
        self.with(|settings| settings.require_uids = true)
    }

    /// Sets how long an input may hold event time back before the job warns. The default is 10 seconds.
    pub fn stall_warning(self, after: impl Into<Millis>) -> Self {
        self.with(|settings| settings.stall_warning = after.into())
    }

    /// Takes checkpoints in this folder, and resumes from the latest that is there.
    ///
    /// A checkpoint holds source positions, keyed and broadcast state, windows, timers, watermarks and the records
    /// inside loops. It first waits for the records under way, up to 65,536 for each subtask, and for the requests of
    /// `map_async`. The job warns if that takes over 10 seconds.
    ///
    /// # State that cannot be saved
    ///
    /// State is read back as it is saved, and the job fails if it could not be restored:
    ///
    /// - A type does not read what it writes, or a key reads back as another key.
    /// - A 128-bit integer stands inside serde's `tag`, `untagged` or `flatten`.
    /// - A value is nested more than 1,000 levels deep.
    ///
    /// Of a large table, only the values with a new set of fields or variants are read back, and one in 128 of the
    /// others. Records inside a loop are not.
    ///
    /// # Two jobs on one folder
    ///
    /// The newer job takes the folder over, once its inputs, its outputs and about 1,000 rows of each table have passed
    /// their checks. The older job fails at its next checkpoint, or at its next write to a single output file. It
    /// publishes no more part files, but may leave a hidden one behind.
    ///
    /// On Unix, a job locks an output file for each write. If the older job is frozen just then, the newer one fails
    /// after 5 seconds, and you must kill the frozen one.
    pub fn checkpoint_dir(self, dir: impl Into<PathBuf>) -> Self {
        self.with(|settings| settings.checkpoints.dir = Some(dir.into()))
    }

    /// Sets the time from the end of one checkpoint to the start of the next. The default is 10 seconds.
    pub fn checkpoint_interval(self, interval: impl Into<Millis>) -> Self {
        self.with(|settings| settings.checkpoints.interval = interval.into())
    }

    /// Sets how many checkpoints stay in the folder. The default is 3.
    pub fn keep_checkpoints(self, count: usize) -> Self {
        self.with(|settings| settings.checkpoints.keep = count)
    }

    /// Starts from this checkpoint or savepoint, and takes exactly-once files back to that moment. Before it cuts any
    /// output back, the job reads all the state once to see that it is sound.
    ///
    /// A job with a [checkpoint folder](Self::checkpoint_dir) copies the state there, and needs `path` only that once.
    /// If it is started again with the same `path`, it goes on from its own latest checkpoint.
    ///
    /// A renamed field in a field path looks like another field, and is refused. Write it as a closure for one run.
    /// Loops and `watermarks` stages without a uid find their state by the source above them.
    pub fn restore(self, path: impl Into<PathBuf>) -> Self {
        self.with(|settings| settings.checkpoints.restore = Some(path.into()))
    }

    /// Lets the job start without the saved state of the stage with this uid or name, if that cannot be restored.
    ///
    /// For a source or sink, that means that its saved position does not fit, as when a file has changed. Any other
    /// error, such as a damaged checkpoint, still fails the job and keeps the state.
    pub fn drop_state(self, stage: impl Into<String>) -> Self {
        self.with(|settings| settings.checkpoints.drop_state.push(stage.into()))
    }

    /// After a failure, resumes from the last checkpoint without leaving the process. By default a job does not.
    ///
    /// The wait doubles with each restart in a row, up to 32 times its first length, and a complete checkpoint starts
    /// the count again. There is no restart after a late record, a checkpoint that cannot be restored, or another job's
    /// takeover of the folder. Nor is there one if a worker of the failed run is still stuck after a minute.
    pub fn restart_policy(self, policy: RestartPolicy) -> Self {
        self.with(|settings| settings.checkpoints.restart = policy)
    }

    /// Sets how many bytes of state this process keeps in memory. The rest goes to disk. The default is half of the
    /// process's memory limit. Without the feature `disk-state`, the job is refused.
    ///
    /// State gets 11/16 of this, and the cache and filters of the disk store get the rest, but at least a megabyte for
    /// each worker. A key's list of open windows, and about 200 bytes for each slice of time in them, stay in memory.
    /// Once a sliding window has spilled, each firing reads all of its slices, so its cost grows with the overlap.
    ///
    /// ```
    /// # #[cfg(feature = "disk-state")] {
    /// use stream_dsl::prelude::*;
    ///
    /// let counts = Collected::new();
    /// let twice = source(sequence(0..20_000u64)).map(|n| (n % 10_000, 1u64));
    /// let numbers = twice.key_by(|row| row.0).reduce(|a, b| (a.0, a.1 + b.1));
    /// Job::new().add(numbers.collect_into(&counts)).state_memory(64 * 1024).execute()?;
    /// assert_eq!(counts.take().iter().filter(|(_, count)| *count == 2).count(), 10_000);
    /// # }
    /// # Ok::<(), stream_dsl::JobError>(())
    /// ```
    pub fn state_memory(self, bytes: usize) -> Self {
        self.with(|settings| settings.state_memory = Some(bytes))
    }

    /// Sets the folder for the state that does not fit in memory, and makes it if it is missing. Nothing stays there
    /// after the job. The default is `$TMPDIR`, or else `/var/tmp`, since `/tmp` is often held in memory. Without the
    /// feature `disk-state`, the job is refused.
    ///
    /// The files go into a hidden folder `.stream-dsl-state-…` that only the job's user can read. They are sparse, so
    /// `du` gives their size and `ls` does not. The space of removed state is used again.
    ///
    /// ```
    /// # #[cfg(feature = "disk-state")] {
    /// use stream_dsl::prelude::*;
    ///
    /// let scratch = tempfile::tempdir()?;
    /// let job = Job::new().add(source(sequence(0..10_000u64)).key_by(|n| *n).reduce(|a, b| a + b).discard());
    /// job.state_memory(64 * 1024).state_dir(scratch.path()).execute()?;
    /// assert_eq!(scratch.path().read_dir()?.count(), 0);
    /// # }
    /// # Ok::<(), stream_dsl::prelude::BoxError>(())
    /// ```
    pub fn state_dir(self, dir: impl Into<PathBuf>) -> Self {
        self.with(|settings| settings.state_dir = Some(dir.into()))
    }

    /// Runs the job as one process of several.
    pub fn cluster(mut self, cluster: Cluster) -> Self {
        self.cluster = Some(cluster);
        self
    }

    /// Serves a dashboard, `/metrics` and `/health` at this `host:port` while the job runs. Anyone who can reach the
    /// address can read them. Without the feature `ui`, the job is refused.
    ///
    /// ```
    /// # #[cfg(feature = "ui")] {
    /// use stream_dsl::prelude::*;
    ///
    /// let job = stream_job! { source(sequence(1u64..)) |> discard() };
    /// let running = job.ui("127.0.0.1:0").spawn()?;
    /// assert!(running.ui_address().is_some_and(|address| address.port() > 0));
    /// running.stop()?;
    /// # }
    /// # Ok::<(), stream_dsl::JobError>(())
    /// ```
    pub fn ui(mut self, address: impl Into<String>) -> Self {
        self.ui = Some(address.into());
        self
    }

    /// Checks the job and returns its graph, without running it.
    pub fn stream_graph(&self) -> Result<StreamGraph, GraphError> {
        let mut settings = self.settings.clone();
        let cores = settings.parallelism * self.cluster.as_ref().map_or(1, Cluster::processes);
        settings.parallelism = self.parallelism.unwrap_or(cores.min(settings.max_parallelism.unwrap_or(cores)).max(1));
        stream_graph_core::generate(&self.sinks, &settings)
    }

    /// Runs the job to its end.
    ///
    /// A bounded job shows a progress bar on the terminal after a second, unless it prints its results there. To run
    /// without the bar, call `spawn()?.wait()`.
    pub fn execute(&self) -> Result<JobReport, JobError> {
        self.execute_until(Arc::default())
    }

    /// Starts the job in the background. [`JobHandle`] has an example.
    pub fn spawn(&self) -> Result<JobHandle, JobError> {
        self.launch(&self.stream_graph()?, Arc::default())?.start()
    }

    pub(crate) fn execute_until(&self, stop: Arc<AtomicBool>) -> Result<JobReport, JobError> {
        let graph = self.stream_graph()?;
        let launch = self.launch(&graph, stop)?;
        let _bar = ProgressDisplay::show(&graph, launch.monitor());
        launch.start()?.wait()
    }

    fn launch(&self, graph: &StreamGraph, stop: Arc<AtomicBool>) -> Result<Launch, JobError> {
        let launch = || Launch::new(&graph.job_graph(), self.cluster.clone(), stop);
        match &self.ui {
            None => launch(),
            #[cfg(feature = "ui")]
            Some(address) => crate::ui::serve(address, graph, self.cluster.as_ref(), launch),
            #[cfg(not(feature = "ui"))]
            Some(_) => Err(JobError::setup(
                "this program was built without the dashboard; turn on the feature `ui` of stream-dsl, or leave `--ui` out"
                    .to_owned(),
            )),
        }
    }

    pub(crate) fn checkpoint_folder(&self) -> Option<&Path> {
        self.settings.checkpoints.dir.as_deref()
    }

    pub(crate) fn stops_without_loss(&self) -> bool {
        self.checkpoint_folder().is_some() || self.settings.drain_on_stop
    }
}
