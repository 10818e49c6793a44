//! `/metrics`.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::http::{HOSTILE, Watched, get, scrape};
use crate::support::total;

/// [`HOSTILE`] as the value of a label.
const LABEL: &str = concat!(r#""</script><img src=x onerror=\"document.title='broken'\">\\\"} 1\n&amp;"#, "\u{202e}\"");

#[test]
fn it_has_the_same_numbers_as_the_handle_and_the_report() {
    let watched = Watched::start();
    let (reply, metrics) = (get(&watched.running, "/metrics"), watched.running.metrics());
    assert!(reply.head.contains("Content-Type: text/plain; version=0.0.4"));
    let values = |start: &str| {
        let lines = reply.body.lines().filter(|line| line.starts_with(&format!("stream_dsl_{start}")));
        Vec::from_iter(lines.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()))
    };
    let of_window = |name| values(&format!("{name}{{stage={LABEL},"));
    let scraped = ["records_in_total", "records_out_total", "late_records_total", "keys"]
        .map(|it| of_window(it).iter().sum::<f64>() as u64);
    assert_eq!(scraped, [5, 1, 1, 3]);
    for metrics in [metrics, watched.running.stop().unwrap().metrics] {
        let window = total(&metrics, HOSTILE);
        assert_eq!([window.records_in, window.records_out, window.late_records, window.keys.unwrap()], scraped);
    }
    assert_eq!(of_window("watermark_timestamp_seconds"), [1_700_000_022.999; 2]);
    assert_eq!(values("rejected_records_total{stage=\"Check\""), [1.0]);
    assert_eq!(values(&format!("job_info{{name={LABEL}}}")), [1.0]);
    assert!(reply.body.contains(&format!("subtask=\"0\",name={LABEL}}} 5\n")), "{}", reply.body);
    assert!(values("checkpoints_total")[0] >= 2.0 && values("last_checkpoint_size_bytes")[0] > 0.0);
}

#[test]
#[ignore = "needs promtool; .ci/dashboard runs it"]
fn promtool_finds_nothing_wrong() {
    let promtool_accepts = |text: &str| {
        let mut promtool = Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
        promtool.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
        promtool.wait().unwrap().success()
    };
    let watched = Watched::start();
    let text = get(&watched.running, "/metrics").body;
    for name in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        let needs_budget = name.starts_with("stream_dsl_state_") && !cfg!(feature = "disk-state");
        assert!(
            needs_budget || text.contains(&format!("\n{name}")),
            "{name} has no sample, so promtool would not look at it"
        );
    }
    assert!(promtool_accepts(&text), "{text}");
    assert!(!promtool_accepts(&text.replace(LABEL, &format!("\"{HOSTILE}\""))), "it misses a name that is not escaped");
    watched.running.stop().unwrap();
}

#[test]
fn the_alerts_go_by_metrics_that_are_served() {
    let watched = Watched::start();
    let names = include_str!("../../deploy/alerts.yaml").split("stream_dsl_").skip(1);
    let names =
        Vec::from_iter(names.filter_map(|rest| rest.split(|c: char| !c.is_ascii_lowercase() && c != '_').next()));
    assert!(names.len() >= 4);
    names.iter().for_each(|name| assert!(!scrape(&watched.running, name).is_empty(), "{name}"));
    watched.running.stop().unwrap();
}
