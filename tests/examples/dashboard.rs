//! This example never ends and goes by the clock, so its metrics stand in for its results.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::example::{DEADLINE, Example};

#[test]
fn dashboard_shows_balances_and_late_payments_reaching_their_sinks() {
    for parallelism in [1, 4] {
        let job = Example("dashboard").start_at(parallelism, &["--ui=127.0.0.1:0"]);
        let mut notices = std::iter::from_fn(|| job.errors.recv_timeout(DEADLINE).ok());
        let address = notices.find_map(|line| Some(line.split_once("http://")?.1.to_owned())).unwrap();
        let started = Instant::now();
        loop {
            let metrics = metrics(&address);
            let (balances, late) = (records_in(&metrics, "Ledger"), records_in(&metrics, "Corrections"));
            if balances.len() == parallelism && !balances.contains(&0.0) && late.iter().sum::<f64>() > 0.0 {
                break;
            }
            assert!(started.elapsed() < DEADLINE, "{metrics}");
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

fn metrics(address: &str) -> String {
    let (mut connection, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    connection.set_read_timeout(Some(DEADLINE)).unwrap();
    let request = format!("GET /metrics HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n");
    connection.write_all(request.as_bytes()).unwrap();
    connection.read_to_string(&mut reply).unwrap();
    reply
}

/// For each subtask of the stage.
fn records_in(metrics: &str, stage: &str) -> Vec<f64> {
    let lines = metrics.lines().filter(|line| line.contains("records_in_total{") && line.contains(stage));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
}
