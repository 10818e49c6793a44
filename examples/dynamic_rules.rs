//! Watches temperatures against limits that change while the job runs. The limits are broadcast state, and keyed
//! state keeps a sensor from raising the same alarm twice.
//!
//! ```sh
//! cargo run --example dynamic_rules
//! ```

use std::collections::HashMap;

use clap::Parser;
use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;

#[derive(Clone, Serialize, Deserialize)]
struct Reading {
    room: String,
    degrees: i32,
}

/// Sets a room's limit, or lifts it.
#[derive(Clone, Serialize, Deserialize)]
struct Rule {
    room: String,
    limit: Option<i32>,
}

fn alarms(readings: DataStream<Reading>, rules: DataStream<Rule>) -> DataStream<String> {
    stream! {
        readings
            |> key_by(.room)
            |> with_broadcast(rules, |Rule { room, limit }, limits: &mut HashMap<String, i32>| {
                match limit {
                    Some(limit) => limits.insert(room, limit),
                    None => limits.remove(&room),
                };
            })
            |> process(|Reading { room, degrees }, limits, raised_for: &mut Option<i32>, ctx| {
                let broken = limits.get(&room).copied().filter(|limit| degrees > *limit);
                if let Some(limit) = broken.filter(|_| broken != *raised_for) {
                    ctx.emit(format!("the {room} has {degrees} degrees, above its limit of {limit}"));
                }
                *raised_for = broken;
            })
    }
}

fn reading(degrees: i32) -> Reading {
    Reading { room: "cellar".into(), degrees }
}

fn rule(limit: Option<i32>) -> Rule {
    Rule { room: "cellar".into(), limit }
}

#[derive(Parser)]
struct Arguments {
    /// How many subtasks run each stage
    #[arg(long, value_name = "N", default_value_t = 2)]
    parallelism: usize,
}

fn main() -> Result<(), BoxError> {
    let Arguments { parallelism } = Arguments::parse();
    let ((sensor, readings), (operator, rules)) = (channel_source(), channel_source());
    let (raise, raised) = std::sync::mpsc::channel();
    let job = stream_job! {
        alarms(source(readings), source(rules)) |> try_for_each(move |alarm| Ok(raise.send(alarm)?))
    };
    let running = job.name("Dynamic Rules").parallelism(parallelism).spawn()?;
    for limit in [18, 15, 12] {
        println!("the limit is now {limit}");
        operator.send(rule(Some(limit)))?;
        // Rules and readings race, so the sensor goes on until the new limit has taken effect.
        loop {
            sensor.send(reading(20))?;
            if let Ok(alarm) = raised.recv_timeout(std::time::Duration::from_millis(100)) {
                break println!("{alarm}");
            }
        }
    }
    drop((sensor, operator));
    running.wait()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use stream_dsl::JobError;
    use stream_dsl::testing::Harness;

    use super::*;

    #[test]
    fn each_limit_raises_one_alarm_until_it_is_lifted() -> Result<(), JobError> {
        let mut harness = Harness::new();
        let ((sensor, readings), (operator, rules)) = (harness.input(), harness.input());
        let raised = harness.output(alarms(readings, rules));
        for limit in [Some(25), Some(18), Some(15), None] {
            harness.send(&operator, rule(limit))?;
            harness.send_all(&sensor, [reading(20), reading(21)])?;
        }
        let expected = [18, 15].map(|limit| format!("the cellar has 20 degrees, above its limit of {limit}"));
        assert_eq!(raised.take(), expected);
        Ok(())
    }
}
