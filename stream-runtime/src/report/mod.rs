//! What a job has to say about its run.

mod job;
mod reporter;

pub use job::{JobOutcome, JobReport, Phase};
pub(crate) use reporter::Reporter;
