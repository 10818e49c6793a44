//! A plain HTTP client, and a job with a dashboard to aim it at.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use stream_dsl::JobHandle;
use stream_dsl::prelude::*;

use crate::fixtures::Behind;
use crate::support::{DEADLINE, total, wait_until};

/// Text that would break out of HTML, a script, a label of Prometheus or a line.
pub const HOSTILE: &str = "</script><img src=x onerror=\"document.title='broken'\">\\\"} 1\n&amp;\u{202e}";

pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

pub fn exchange(address: SocketAddr, request: &str) -> Reply {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    let (mut stream, mut head, mut body) = (BufReader::new(stream), String::new(), String::new());
    while stream.read_line(&mut head).unwrap() > 2 {}
    let length = head.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    stream.take(length.unwrap()).read_to_string(&mut body).unwrap();
    Reply { status: head[9..12].parse().unwrap(), head, body }
}

pub fn get(running: &JobHandle, path: &str) -> Reply {
    let address = running.ui_address().unwrap();
    exchange(address, &format!("GET {path} HTTP/1.1\r\nHost: {address}\r\n\r\n"))
}

/// The values at `/metrics` of the lines that start so, after the common prefix.
pub fn scrape(running: &JobHandle, start: &str) -> Vec<f64> {
    let (body, start) = (get(running, "/metrics").body, format!("stream_dsl_{start}"));
    let lines = body.lines().filter(|line| line.starts_with(&start));
    lines.map(|line| line.rsplit_once(' ').unwrap().1.parse().unwrap()).collect()
}

/// A job with [`HOSTILE`] wherever a user's text can go, and with a reading of every kind. It has come to rest.
pub struct Watched {
    pub running: JobHandle,
    _input: stream_dsl::connectors::ChannelSender<i64>,
    _checkpoints: tempfile::TempDir,
}

impl Watched {
    pub fn start() -> Self {
        const BAD: OutputTag<i64> = OutputTag::new(HOSTILE);
        let ((input, seconds), checkpoints) = (channel_source::<i64>(), tempfile::tempdir().unwrap());
        let job = stream_job! {
            let good = source(seconds).name(HOSTILE)
                |> try_map_to(BAD, |n| if n < 0 { Err(n) } else { Ok(n) }).name("Check").parallelism(1);
            good |> side_output(BAD) |> discard();
            source(sequence(1..=10)) |> discard();
            source(Behind::default()) |> discard();
            good |> watermarks(|n| 1_700_000_000_000 + 1_000 * n, bounded(0s)).parallelism(1)
                |> process(|n, ctx| { ctx.count(HOSTILE, 1); ctx.emit(n) }).name("Tally").parallelism(1)
                |> key_by(|n| *n)
                |> window(tumbling(10s))
                |> count().name(HOSTILE)
                |> discard().name("End")
        };
        let job = job.name(HOSTILE).parameter(HOSTILE, HOSTILE).parameter("db.password", "hunter2").parallelism(2);
        let job = job.checkpoint_dir(checkpoints.path()).checkpoint_interval(Millis::new(300));
        let running = job.drop_late().ui("127.0.0.1:0").spawn().unwrap();
        [1, -1, 21, 22, 23, 2].into_iter().for_each(|n| input.send(n).unwrap());
        wait_until(|| total(&running.metrics(), HOSTILE).late_records == 1);
        let seen = running.report().checkpoints;
        wait_until(|| running.report().checkpoints >= seen + 2);
        Self { running, _input: input, _checkpoints: checkpoints }
    }
}
