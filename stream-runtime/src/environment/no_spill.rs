//! Stands in for `spill` without the feature `disk-state`.

use std::sync::Arc;

use stream_graph_core::JobSettings;
use stream_operators::state::Budget;

use crate::JobError;

pub(crate) fn budget(settings: &JobSettings, _workers: usize) -> Result<Option<Arc<Budget>>, JobError> {
    let flag = match (&settings.state_memory, &settings.state_dir) {
        (None, None) => return Ok(None),
        (Some(_), None) => "`--state-memory`",
        (None, Some(_)) => "`--state-dir`",
        (Some(_), Some(_)) => "`--state-memory` and `--state-dir`",
    };
    Err(JobError::setup(format!(
        "this program was built without state on disk; turn on the feature `disk-state` of stream-dsl, or leave {flag} out"
    )))
}
