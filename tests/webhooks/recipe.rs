//! The recipe "Follow a log and alert" of `docs/recipes.md`.

#[allow(dead_code, reason = "it is shared with other tests")]
#[path = "../examples/example.rs"]
mod example;

use std::fs;

use example::{Running, recipe};
use serde_json::{Value, json};

use crate::receiver::{Receiver, status};

crate::tests![alerts_for_each_bad_minute_through_a_rotation_and_in_silence];

fn alerts_for_each_bad_minute_through_a_rotation_and_in_silence() {
    let (receiver, folder) = (Receiver::new(|_| status(200)), tempfile::tempdir().unwrap());
    let log = folder.path().join("app.log");
    let lines = |count, time, service, level| {
        format!("{}\n", json!({ "time": format!("2025-03-01T{time}Z"), "service": service, "level": level }))
            .repeat(count)
    };
    let first = [
        lines(10, "12:00:05", "cart", "error"),
        lines(9, "12:00:10", "search", "error"),
        lines(20, "12:00:20", "search", "info"),
        lines(4, "12:01:30", "search", "error"),
    ];
    fs::write(&log, first.concat()).unwrap();
    let mut job = Running::start(recipe("alert", folder.path(), 2).env("WEBHOOK_URL", receiver.url()));
    job.wait_until(|| receiver.count.get() >= 1);

    fs::rename(&log, folder.path().join("app.log.1")).unwrap();
    // The first of these are late, and only the clock ends the minute of the others.
    fs::write(&log, lines(10, "12:00:30", "search", "error") + &lines(7, "12:01:59", "search", "error")).unwrap();
    job.wait_until(|| receiver.count.get() >= 2);

    let alert = |service, minute: u8, errors: u8| {
        let [start, end] = [minute, minute + 1].map(|minute| format!("2025-03-01T12:0{minute}:00.000Z"));
        json!({ "key": service, "start": start, "end": end, "firing": "on_time", "value": errors })
    };
    let alerts = Vec::from_iter(receiver.seen().iter().map(|seen| seen.body.parse::<Value>().unwrap()));
    assert_eq!(alerts, [alert("cart", 0, 10), alert("search", 1, 11)]);
}
