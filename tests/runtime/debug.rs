//! What users hold can be printed, and shows no secret.

use stream_dsl::Cluster;
use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;

const SECRET: &str = "a secret of thirty-two characters";

#[test]
fn a_job_and_its_cluster_show_their_names_and_no_secret() {
    let cluster = Cluster::new(["127.0.0.1:7000"], 0).secret(SECRET);
    let job = Job::new().name("Totals").parameter("password", SECRET).cluster(cluster.clone());
    assert_eq!(format!("{job:?}"), r#"Job { name: "Totals", .. }"#);
    assert_eq!(format!("{cluster:?}"), r#"Cluster { hosts: ["127.0.0.1:7000"], process: 0, .. }"#);
}

#[test]
fn a_harness_shows_where_it_stands_though_its_records_cannot_be_printed() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Opaque;

    let mut harness = Harness::new();
    let (input, stream) = harness.input::<Opaque>();
    let output = harness.output(stream);
    harness.send_at(&input, 5, Opaque).unwrap();
    harness.watermark(&input, 7).unwrap();
    harness.advance_clock(Millis::seconds(1)).unwrap();
    assert_eq!(format!("{harness:?}"), "Harness { mode: Streaming, clock: 1000, .. }");
    assert_eq!(format!("{input:?}"), "TestInput { has_ended: false, .. }");
    assert_eq!(format!("{output:?}"), "TestOutput { records: 1, watermark: Some(7) }");
}
