//! The progress bar of a bounded job.

use std::io::{IsTerminal, stderr, stdout};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use stream_connectors::Print;
use stream_graph_core::work::Role;
use stream_operators::log;
use stream_runtime::{Monitor, Phase};

use crate::{NodeId, NodeKind, Sink, StageMetrics, StreamGraph};

const DELAY: Duration = Duration::from_secs(1);
const PERIOD: Duration = Duration::from_millis(200);
const STEPS: u64 = 10_000;

/// A terminal has room for one bar, however many jobs run.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Draws until it is dropped, and leaves nothing behind.
pub(crate) struct ProgressDisplay(Option<(Sender<()>, JoinHandle<()>)>);

impl ProgressDisplay {
    /// `None` if this job should have no bar.
    pub(crate) fn show(graph: &StreamGraph, monitor: Monitor) -> Option<Self> {
        if !stderr().is_terminal() || !leaves_room_for_bar(graph) || IS_TAKEN.swap(true, SeqCst) {
            return None;
        }
        let bar = ProgressBar::with_draw_target(Some(STEPS), ProgressDrawTarget::hidden());
        let logs_bar = bar.clone();
        log::make_room_with(Some(Arc::new(move |write| logs_bar.suspend(write))));
        let sources: Vec<_> = graph.nodes().filter(|it| it.kind() == NodeKind::Source).map(|it| it.id()).collect();
        let (alive, dropped) = channel();
        let thread = Builder::new().name("progress".to_owned()).spawn(move || draw(&bar, &monitor, &sources, &dropped));
        Some(Self(thread.ok().map(|thread| (alive, thread))))
    }
}

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.0.take() {
            drop(alive);
            // The job's own outcome matters more than a bar that failed.
            let _ = thread.join();
        }
        log::make_room_with(None);
        IS_TAKEN.store(false, SeqCst);
    }
}

/// Whether the job has an end, and writes nothing that may reach a terminal.
fn leaves_room_for_bar(graph: &StreamGraph) -> bool {
    graph.nodes().all(|node| match &node.work().role {
        Role::Source(source) => source.is_bounded(),
        Role::Sink(sink) if sink.name() == Sink::<()>::name(&Print) => !output_may_be_shown(),
        Role::Sink(sink) => !sink.files().iter().any(|path| may_be_shown(path)),
        _ => true,
    })
}

/// Only on Unix can a file be told from a pipe.
fn output_may_be_shown() -> bool {
    !cfg!(unix) || stdout().is_terminal() || may_be_shown(Path::new("/dev/stdout"))
}

/// What goes into a pipe or socket may come out on the terminal, as with `| cat`.
fn may_be_shown(path: &Path) -> bool {
    #[cfg(unix)]
    {
        use std::os::unix::fs::FileTypeExt;
        if path.metadata().is_ok_and(|it| it.file_type().is_fifo() || it.file_type().is_socket()) {
            return true;
        }
    }
    path.canonicalize()
        .is_ok_and(|real| ["/dev/tty", "/dev/pts/"].iter().any(|it| real.to_string_lossy().starts_with(it)))
}

fn draw(bar: &ProgressBar, monitor: &Monitor, sources: &[NodeId], dropped: &Receiver<()>) {
    let style = |template| ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let with_size = style("{percent:>3}% {bar:24.cyan/dim} {wide_msg}").progress_chars("━╸─");
    let without_size = style("{spinner:.cyan} {wide_msg}");
    let mut wait = DELAY;
    while dropped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
        let (fraction, message) = describe(monitor, sources);
        bar.set_style(if fraction.is_some() { &with_size } else { &without_size }.clone());
        bar.set_position((fraction.unwrap_or(0.0) * STEPS as f64) as u64);
        bar.set_message(message);
        if std::mem::replace(&mut wait, PERIOD) == DELAY {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        bar.tick();
    }
    bar.finish_and_clear();
}

/// The share of the input that has been read, if every source knows its own, and the words beside it.
fn describe(monitor: &Monitor, sources: &[NodeId]) -> (Option<f64>, String) {
    let (since, before) = match monitor.phase() {
        Phase::Starting => return (None, "starting".to_owned()),
        Phase::Connecting(peers) => return (None, format!("waiting for {}", peers.join(", "))),
        Phase::Restarting => return (None, "restarting".to_owned()),
        Phase::Running { since, before } => (since, before),
    };
    let of_sources = |stages: Vec<StageMetrics>| -> Vec<_> {
        stages.into_iter().filter(|it| sources.contains(&it.id) && !it.subtasks.is_empty()).map(|it| it.total).collect()
    };
    let (before, totals) = (of_sources(before), of_sources(monitor.report().metrics.stages));
    let [earlier, records] = [&before, &totals].map(|totals| totals.iter().map(|it| it.records_out).sum::<u64>());
    // Sources are read side by side, so the one that is furthest from its end says when the job will end.
    let shares: Option<Vec<_>> = totals.iter().map(|it| it.has_ended.then_some(1.0).or(it.progress)).collect();
    let fraction = shares.and_then(|shares| shares.into_iter().reduce(f64::min));
    // A share is of what this attempt has to read, so the time must be this attempt's too.
    let seconds = since.elapsed().as_secs_f64();
    let rate = HumanCount((records.saturating_sub(earlier) as f64 / seconds) as u64);
    let pace = match fraction {
        Some(1.0) => "finishing".to_owned(),
        Some(done) if done > 0.0 => format!("{rate}/s, {} left", in_words(seconds * (1.0 - done) / done)),
        _ => format!("{rate}/s, {} so far", in_words(seconds)),
    };
    (fraction, format!("{} records, {pace}", HumanCount(records)))
}

fn in_words(seconds: f64) -> String {
    match seconds.ceil() as u64 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h", seconds / 3600),
    }
}
