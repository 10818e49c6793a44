//! What a graph carries about the whole job.

use std::path::Path;

use stream_dsl::prelude::*;

use crate::{job, numbers};

#[test]
fn the_graph_carries_the_jobs_name_parameters_and_checkpoint_settings() {
    let job = job([numbers().discard()]).name("nightly").parameter("region", "north");
    let job = job.checkpoint_dir("state").checkpoint_interval(Millis::seconds(3)).restore("saved");
    let graph = job.stream_graph().unwrap();
    let (settings, checkpoints) = (graph.settings(), &graph.settings().checkpoints);
    assert_eq!((&*settings.name, &*settings.parameters["region"]), ("nightly", "north"));
    assert_eq!(checkpoints.dir.as_deref(), Some(Path::new("state")));
    assert_eq!(checkpoints.interval, Millis::seconds(3));
    assert_eq!(checkpoints.restore.as_deref(), Some(Path::new("saved")));
}

#[test]
fn automatic_mode_is_batch_only_if_every_source_is_bounded() {
    let modes = |stream: DataStream<u64>| {
        let graph = job([stream.discard()]).mode(Mode::Automatic).stream_graph().unwrap();
        (graph.settings().mode, graph.mode())
    };
    let (_sender, live) = channel_source();
    assert_eq!(modes(numbers().union([numbers()])), (Mode::Automatic, Mode::Batch));
    assert_eq!(modes(numbers().union([source(live)])), (Mode::Automatic, Mode::Streaming));
}

#[test]
fn a_url_is_no_folder_for_checkpoints() {
    let job = job([numbers().discard()]);
    for job in [job.clone().checkpoint_dir("gs://bucket/state"), job.restore("gs://bucket/state")] {
        let error = job.stream_graph().unwrap_err().to_string();
        assert!(error.contains("gs://bucket/state") && error.contains("give a folder"), "{error}");
    }
}

#[test]
fn a_mistyped_url_does_not_become_a_local_folder() {
    let error = job([numbers().discard()]).checkpoint_dir("s3:/bucket/state").stream_graph().unwrap_err().to_string();
    assert!(error.contains("write s3://bucket/prefix"), "{error}");
}

#[cfg(not(feature = "s3"))]
#[test]
fn a_place_in_s3_needs_the_feature() {
    let job = job([numbers().discard()]);
    for job in [job.clone().checkpoint_dir("s3://bucket/state"), job.restore("s3://bucket/state")] {
        let error = job.execute().unwrap_err().to_string();
        assert!(error.contains("s3://bucket/state") && error.contains("turn on the feature `s3`"), "{error}");
    }
}
