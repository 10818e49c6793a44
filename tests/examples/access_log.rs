//! The example behind a real nginx, whose log is rotated while the job is killed again and again.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use crate::example::{DEADLINE, Example};
use crate::tools::{has_noted_its_input, installed, rotate};

struct Nginx(Child);

impl Nginx {
    fn start(program: &Path, folder: &Path, port: u16) -> Self {
        let scratch =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path scratch;"));
        let settings = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
             http {{ {} access_log logs/access.log; server {{ listen 127.0.0.1:{port};
                 if ($arg_fail) {{ return 503; }} return 200; }} }}",
            scratch.concat()
        );
        fs::write(folder.join("nginx.conf"), settings).unwrap();
        Self(Command::new(program).args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder).spawn().unwrap())
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < DEADLINE, "it never came to that");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The requests and errors of each path, and whether any path has two rows for one time.
fn totals(output: &Path) -> (BTreeMap<String, (u64, u64)>, bool) {
    let (text, mut totals, mut rows) = (fs::read_to_string(output).unwrap_or_default(), BTreeMap::new(), Vec::new());
    for line in text.split_inclusive('\n').skip(1).filter_map(|line| line.strip_suffix('\n')) {
        let [path, start, _, "on_time", requests, share] = line.split(',').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (total, requests): (&mut (u64, u64), u64) =
            (totals.entry(path.to_owned()).or_default(), requests.parse().unwrap());
        *total = (total.0 + requests, total.1 + (share.parse::<f64>().unwrap() * requests as f64).round() as u64);
        rows.push((start, path));
    }
    (totals, crate::example::sorted(rows).windows(2).any(|pair| pair[0] == pair[1]))
}

#[test]
fn access_log_counts_each_request_once_through_rotations_and_kills() {
    let (Some(nginx), Some(logrotate)) = (installed("nginx"), installed("logrotate")) else { return };
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let [log, output, saved] = ["logs/access.log", "out.csv", "saved"].map(|name| folder.path().join(name));
    fs::create_dir(folder.path().join("logs")).unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let nginx = Nginx::start(&nginx, folder.path(), port);
    wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());

    let [log_name, output_name, saved_name] = [&log, &output, &saved].map(|path| path.to_str().unwrap());
    let flags = ["--every=1s", "--patience=3s", "--checkpoint-interval=50ms", "--checkpoint-dir", saved_name];
    let start =
        |parallelism| Example("access_log").start_at(parallelism, &[&[log_name, output_name], &flags[..]].concat());
    // Debian's own rules for nginx.
    let rules =
        format!("rotate 50\ncompress\ndelaycompress\ncreate\npostrotate\nkill -USR1 {}\nendscript", nginx.0.id());
    let (mut job, mut sent) = (Some(start(1)), BTreeMap::<String, (u64, u64)>::new());
    wait_until(|| has_noted_its_input(&saved));

    for round in 0..40 {
        for _ in 0..100 {
            let (path, fails) = (format!("/page/{}", random.u8(..5)), random.u8(..4) == 0);
            let mut connection = TcpStream::connect(("127.0.0.1", port)).unwrap();
            write!(connection, "GET {path}?fail={} HTTP/1.0\r\n\r\n", u8::from(fails)).unwrap();
            connection.read_to_end(&mut Vec::new()).unwrap();
            let total = sent.entry(path).or_default();
            *total = (total.0 + 1, total.1 + u64::from(fails));
            std::thread::sleep(Duration::from_micros(random.u64(..2000)));
        }
        if round % 4 == 1 {
            let mut killed = job.take().unwrap();
            assert!(!killed.has_ended(), "{:?}", Vec::from_iter(killed.errors.try_iter()));
        }
        if random.bool() {
            rotate(&logrotate, &log, &rules);
        }
        if round % 4 == 2 {
            job = Some(start(random.usize(1..4)));
        }
    }
    let requests = |totals: &BTreeMap<String, (u64, u64)>| totals.values().map(|total| total.0).sum::<u64>();
    let mut job = job.unwrap();
    job.wait_until(|| requests(&totals(&output).0) >= requests(&sent));
    assert_eq!(totals(&output), (sent, false), "{:?}", Vec::from_iter(job.errors.try_iter()));
}
