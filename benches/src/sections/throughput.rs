use anyhow::Result;
use workloads::Work;

use super::NUMBERS;
use crate::contestants::Contestant::{Flink, Ours, OursEncrypted, OursInProcesses, Peer};
use crate::figures::{Target, report};
use crate::race::{Entry, race};
use crate::{Bench, inputs};

pub fn words(bench: &Bench) -> Result<()> {
    let work = Work::Words(inputs::text(bench)?);
    one_worker(bench, "words", &work)?;
    let lending = Entry::new("plain loop that makes no string for a word", Peer("lending-loop"), &work, 1);
    let [ours, plain, timely, renoir, by_hand, flink] = two_worker_entries(&work);
    let [entries @ .., lending] =
        race(bench, "words, 2 workers", [ours, plain, timely, renoir, by_hand, flink, lending])?;
    report_two_workers(&entries, Target::AtMost(1.0), 5.0);
    report("time of the loop without strings / ours", &lending.over(&entries[0]), Target::None);
    Ok(())
}

pub fn numbers(bench: &Bench) -> Result<()> {
    let work = Work::Numbers(bench.scaled(NUMBERS));
    one_worker(bench, "numbers", &work)?;
    report_two_workers(&race(bench, "numbers, 2 workers", two_worker_entries(&work))?, Target::None, 25.0);
    Ok(())
}

fn one_worker(bench: &Bench, job: &str, work: &Work) -> Result<()> {
    let entries = race(bench, &format!("{job}, 1 worker"), rust_entries(work, 1))?;
    report_rust(&entries, [Target::AtMost(1.2), Target::None, Target::None]);
    Ok(())
}

fn rust_entries(work: &Work, workers: usize) -> [Entry; 5] {
    [
        Entry::new("stream-dsl", Ours, work, workers),
        Entry::new("plain loop, one thread", Peer("loop"), work, 1),
        Entry::new("timely", Peer("timely"), work, workers),
        Entry::new("Renoir", Peer("renoir"), work, workers),
        Entry::new("Renoir, keyed by hand", Peer("renoir-by-hand"), work, workers),
    ]
}

fn two_worker_entries(work: &Work) -> [Entry; 6] {
    let [ours, plain, timely, renoir, by_hand] = rust_entries(work, 2);
    [ours, plain, timely, renoir, by_hand, Entry::new("Flink", Flink, work, 2)]
}

fn report_rust([ours, plain, timely, renoir, by_hand]: &[Entry; 5], [to_plain, to_timely, to_renoir]: [Target; 3]) {
    report("our time / the plain loop's", &ours.over(plain), to_plain);
    report("our time / timely's", &ours.over(timely), to_timely);
    report("Renoir's time / ours", &renoir.over(ours), to_renoir);
    report("Renoir's time, keyed by hand / ours", &by_hand.over(ours), Target::None);
}

fn report_two_workers([in_rust @ .., flink]: &[Entry; 6], to_timely: Target, lead_over_flink: f64) {
    let [ours, ..] = in_rust;
    report_rust(in_rust, [Target::None, to_timely, Target::None]);
    report("Flink's time / ours", &flink.over(ours), Target::AtLeast(lead_over_flink));
    report("our peak memory, MB", &ours.peak_megabytes(), Target::AtMost(50.0));
}

pub fn processes(bench: &Bench) -> Result<()> {
    for (job, work) in [("words", Work::Words(inputs::text(bench)?)), ("numbers", Work::Numbers(bench.scaled(NUMBERS)))]
    {
        let entries = [
            Entry::new("2 threads", Ours, &work, 2),
            Entry::new("2 processes", OursInProcesses, &work, 2),
            Entry::new("2 processes, encrypted", OursEncrypted, &work, 2),
        ];
        let [threads, processes, encrypted] = race(bench, &format!("{job}, in processes"), entries)?;
        report("throughput of processes / of threads", &threads.over(&processes), Target::AtLeast(0.85));
        report("throughput encrypted / in the clear", &processes.over(&encrypted), Target::AtLeast(0.85));
    }
    Ok(())
}
