//! Why a job failed.

use std::any::Any;
use std::path::PathBuf;

use stream_graph_core::{GraphError, Stage};
use stream_operators::BoxError;
use stream_operators::log::printable;

/// A job that was refused or that failed. The message is complete: it includes those of its causes. Control
/// characters in it, other than line feeds, are escaped.
///
/// ```
/// use stream_dsl::JobError;
/// use stream_dsl::prelude::*;
///
/// let job = stream_job! {
///     source(text_lines("twelve")) |> try_map(|line| Ok(line.parse::<u32>()?)).name("Parse") |> discard()
/// };
/// let Err(JobError::Stage { stage, error, .. }) = job.execute() else { panic!("the stage fails") };
/// assert_eq!(stage.name(), "Parse");
/// assert!(error.is::<std::num::ParseIntError>());
/// ```
#[non_exhaustive]
pub enum JobError {
    /// The job has a mistake, and nothing ran.
    Graph(GraphError),
    /// A stage returned an error.
    #[non_exhaustive]
    Stage {
        /// The stage.
        stage: Stage,
        /// Its error, which can be downcast.
        error: BoxError,
    },
    /// A stage panicked.
    #[non_exhaustive]
    Panic {
        /// The stage.
        stage: Stage,
        /// The panic's message.
        message: String,
    },
    /// A checkpoint or savepoint cannot be restored.
    #[non_exhaustive]
    Restore {
        /// Its folder.
        path: PathBuf,
        /// What is wrong, and the way out.
        problem: String,
    },
    /// A checkpoint or savepoint cannot be taken.
    #[non_exhaustive]
    Checkpoint {
        /// What is wrong.
        message: String,
    },
    /// Another process of the cluster failed, cannot be reached, or has sent something damaged.
    #[non_exhaustive]
    Cluster {
        /// What is wrong.
        message: String,
    },
    /// The job cannot run here as it is set up.
    #[non_exhaustive]
    Setup {
        /// What is wrong.
        message: String,
    },
}

impl JobError {
    pub(crate) fn checkpoint(message: String) -> Self {
        Self::Checkpoint { message }
    }

    pub(crate) fn savepoint(problem: impl std::fmt::Display) -> Self {
        Self::checkpoint(format!("cannot take a savepoint: {problem}"))
    }

    pub(crate) fn of_stage(stage: &Stage, error: impl Into<BoxError>) -> Self {
        Self::Stage { stage: stage.clone(), error: error.into() }
    }

    pub(crate) fn cluster(message: String) -> Self {
        Self::Cluster { message }
    }

    #[doc(hidden)]
    pub fn setup(message: String) -> Self {
        Self::Setup { message }
    }
}

impl From<GraphError> for JobError {
    fn from(error: GraphError) -> Self {
        Self::Graph(error)
    }
}

impl std::error::Error for JobError {}

impl std::fmt::Display for JobError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let message = match self {
            Self::Graph(error) => error.to_string(),
            Self::Stage { stage, error } => format!("{stage} failed: {}", with_causes(&**error)),
            Self::Panic { stage, message } => format!("{stage} panicked: {message}"),
            Self::Restore { path, problem } => format!("cannot restore from {}: {problem}", path.display()),
            Self::Checkpoint { message } | Self::Cluster { message } | Self::Setup { message } => message.clone(),
        };
        f.write_str(&printable(&message))
    }
}

/// The message, since `main` and `unwrap` show errors through `Debug`.
impl std::fmt::Debug for JobError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
    causes.fold(error.to_string(), |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}

pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("(the panic has no message)").to_owned()
}

/// Runs the user's code of a stage, and blames that stage for an error or a panic.
pub(crate) fn in_stage<T>(stage: &Stage, run: impl FnOnce() -> Result<T, BoxError>) -> Result<T, JobError> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)) {
        Ok(result) => result.map_err(|error| JobError::of_stage(stage, error)),
        Err(panic) => Err(JobError::Panic { stage: stage.clone(), message: panic_message(&*panic) }),
    }
}
