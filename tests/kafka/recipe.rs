//! The recipe "History and then Kafka" of `docs/recipes.md`.

#[allow(dead_code, reason = "it is shared with other tests")]
#[path = "../examples/example.rs"]
mod example;

use std::fs;

use example::{Running, recipe};

use crate::broker::{Broker, record};
use crate::jobs::sorted;

/// 2025-03-01T00:00:00Z
const END_OF_HISTORY: i64 = 1_740_787_200_000;

#[test]
fn the_recipe_counts_each_sale_once_from_files_and_the_topic_across_a_kill() {
    // The mock cannot find an offset by time.
    let Some(broker) = Broker::real() else { return };
    let (topic, folder) = (broker.create("sales", 2, &[]), tempfile::tempdir().unwrap());
    let sale = |shop: &str, cents: u64| format!("{{\"shop\":\"{shop}\",\"cents\":{cents}}}\n");
    let produce = |partition, time, sale: String| {
        broker.produce([record(&topic, &sale).partition(partition).timestamp(END_OF_HISTORY + time)]);
    };
    fs::create_dir(folder.path().join("history")).unwrap();
    fs::write(folder.path().join("history/january.jsonl"), sale("Oslo", 1)).unwrap();
    fs::write(folder.path().join("history/february.jsonl"), sale("Lima", 2)).unwrap();
    // The topic still has the last sale of the files.
    produce(0, -1, sale("Lima", 2));
    produce(0, 0, sale("Lima", 10));
    produce(1, 5, sale("Oslo", 20));

    let rows = || {
        let text = fs::read_to_string(folder.path().join("totals.csv")).unwrap_or_default();
        sorted(text.lines().skip(1).map(str::to_owned))
    };
    // With one subtask, no message can overtake a line of the files. Dropping the job kills it.
    let run_until = |count| {
        let mut command = recipe("history_then_kafka", folder.path(), 1);
        let mut job = Running::start(command.env("KAFKA_BROKERS", &broker.address).arg("--checkpoint-interval=20ms"));
        job.wait_until(|| rows().len() >= count);
    };
    run_until(4);
    assert_eq!(rows(), ["Lima,12", "Lima,2", "Oslo,1", "Oslo,21"]);
    produce(1, 9, sale("Oslo", 100));
    run_until(5);
    assert_eq!(rows(), ["Lima,12", "Lima,2", "Oslo,1", "Oslo,121", "Oslo,21"]);
}
