//! A connector's password is not served, even when its failure is shown as a warning.

use std::net::{SocketAddr, TcpListener};

use stream_dsl::RestartPolicy;
use stream_dsl::prelude::*;

use crate::http::get;
use crate::support::wait_until;

const PASSWORD: &str = "s3cr3t-w0rd";

/// Runs a job against a server that never answers, until the job has failed and waits to restart.
fn assert_keeps_its_secret(job: impl FnOnce(SocketAddr) -> Job) {
    let (server, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let job = job(server.local_addr().unwrap()).parallelism(1).checkpoint_dir(folder.path());
    let job = job.restart_policy(RestartPolicy::attempts(1).back_off(Millis::hours(1)));
    let running = job.ui("127.0.0.1:0").spawn().unwrap();
    wait_until(|| get(&running, "/status.json").body.contains("restart 1 of 1"));
    for path in ["/", "/status.json", "/metrics", "/health"] {
        let body = get(&running, path).body;
        assert!(!body.contains(PASSWORD), "{path}: {body}");
    }
    running.stop().unwrap_err();
}

#[cfg(feature = "postgres")]
#[test]
fn no_password_of_postgres_is_served() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Item {
        id: i64,
    }

    assert_keeps_its_secret(|server| {
        let changes = postgres_changes::<Item>(format!("postgres://ada:{PASSWORD}@{server}/shop"), "items");
        Job::new().add(source(changes.timeout(Millis::seconds(1))).discard())
    });
    assert_keeps_its_secret(|server| {
        let table = postgres_sink(format!("postgres://ada@{server}/shop?password={PASSWORD}"), "items");
        Job::new().add(source(elements([Item { id: 1 }])).sink(table.timeout(Millis::seconds(1))))
    });
}

#[cfg(feature = "kafka")]
#[test]
fn no_password_of_kafka_is_served() {
    let cluster = |server: SocketAddr| {
        let cluster = KafkaCluster::new(server.to_string()).timeout(Millis::seconds(1));
        let cluster = cluster.set("security.protocol", "SASL_PLAINTEXT").set("sasl.mechanism", "PLAIN");
        cluster.set("sasl.username", "ada").set("sasl.password", PASSWORD)
    };
    assert_keeps_its_secret(|server| Job::new().add(source(kafka(cluster(server), ["orders"])).discard()));
    assert_keeps_its_secret(|server| Job::new().add(source(elements([1])).sink(kafka_sink(cluster(server), "totals"))));
}

#[cfg(feature = "http")]
#[test]
fn no_token_of_a_webhook_is_served() {
    assert_keeps_its_secret(|server| {
        let hook = http_sink(format!("http://{server}/hooks/{PASSWORD}")).header("Authorization", PASSWORD);
        Job::new().add(source(elements([1])).sink(hook.timeout(Millis::new(100)).retry_for(Millis::new(100))))
    });
}
