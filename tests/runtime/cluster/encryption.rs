//! What those who lack the secret can do to a cluster: on the way between its processes, or at its port.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use stream_dsl::prelude::*;
use stream_dsl::{Cluster, JobError, JobHandle, JobReport, RestartPolicy};

use super::proxy::Connection::{Control, Data};
use super::proxy::{Fault, GREETINGS, Harm, Proxy};
use super::{SECRET, member, trivial};
use crate::ports::hosts;
use crate::support::*;

const MARK: &str = "confidential";
const RECORDS: u32 = 6_000;

type Outcomes = [Result<JobReport, JobError>; 2];

fn record(n: u32) -> String {
    format!("{MARK} {n}")
}

/// Records cross in both directions.
fn crossing() -> DataStream<String> {
    source(sequence(0..RECORDS)).map(record).rebalance().map(|text| text)
}

fn all_records() -> Vec<String> {
    sorted((0..RECORDS).map(record).collect())
}

fn wait_for_both(both: [JobHandle; 2]) -> Outcomes {
    both.map(|running| within_deadline(|| running.wait()))
}

/// The second process calls the first at the proxy's address.
fn through_proxy(job: Job, secret: &str, fault: Option<Fault>) -> (Outcomes, Arc<Proxy>) {
    let mut hosts = hosts(3);
    let behind = hosts.pop().unwrap();
    let proxy = Proxy::start(&hosts[0], &behind, fault);
    let clusters = [Cluster::new(&hosts, 0).listen(behind), Cluster::new(&hosts, 1)];
    (wait_for_both(clusters.map(|it| job.clone().parallelism(2).cluster(it.secret(secret)).spawn().unwrap())), proxy)
}

#[test]
fn with_a_secret_neither_records_nor_control_messages_can_be_read() {
    // The last record fails the job, and control carries the reason.
    let job = stream_job! {
        crossing() |> try_map(|text| if text == record(RECORDS - 1) { Err(text.into()) } else { Ok(()) }) |> discard()
    };
    for (secret, is_readable) in [("", true), (SECRET, false)] {
        let (outcomes, proxy) = through_proxy(job.clone(), secret, None);
        outcomes.into_iter().for_each(|outcome| assert_has(&outcome.unwrap_err().to_string(), &[MARK]));
        let shows_mark = |both: &[Vec<u8>; 2]| String::from_utf8_lossy(&both.concat()).contains(MARK);
        assert_eq!(Vec::from_iter(proxy.seen.lock().unwrap().iter().map(shows_mark)), [is_readable; 2]);
    }
}

/// The first attempt must fail for this reason, and the second must leave the exact output.
fn fails_one_attempt(fault: Fault, reason: &str) {
    let (folder, seen) = (tempfile::tempdir().unwrap(), Collected::new());
    let (records, out) = (crossing(), folder.path().join("out.txt"));
    let job = stream_job! { records |> collect_into(&seen); records |> write_text(&out) };
    let policy = RestartPolicy::attempts(3).back_off(Millis::new(1));
    let job = job.checkpoint_dir(folder.path().join("saved")).restart_policy(policy);
    let (outcomes, _) = through_proxy(job, SECRET, Some(fault));
    let reports = outcomes.map(|outcome| outcome.unwrap_or_else(|error| panic!("{fault:?}: {error}")));
    let warnings = reports.each_ref().map(|report| report.warnings.join("\n")).join("\n");
    assert!(reports.iter().all(|it| it.restarts > 0) && warnings.contains(reason), "{fault:?}: {warnings}");
    let lines = std::fs::read_to_string(out).unwrap().lines().map(str::to_owned).collect();
    let mut seen = sorted(seen.take());
    seen.dedup();
    assert!(sorted(lines) == all_records() && seen == all_records(), "{fault:?}");
}

fn side_by_side(faults: impl IntoIterator<Item = (Fault, &'static str)>) {
    std::thread::scope(|scope| {
        faults.into_iter().for_each(|(fault, reason)| drop(scope.spawn(move || fails_one_attempt(fault, reason))));
    });
}

#[test]
fn a_frame_that_is_changed_repeated_or_cut_fails_the_attempt_and_alters_no_result() {
    let harms = [Harm::Change(2), Harm::Change(17), Harm::Repeat, Harm::LeaveOut, Harm::Shorten];
    for (connection, from_caller) in [(Control, true), (Control, false), (Data, true), (Data, false)] {
        let fault = |harm| Fault { connection, from_caller, frame: 2, harm };
        let damaged = harms.map(|harm| (fault(harm), "changed, repeated or lost"));
        side_by_side(damaged.into_iter().chain([(fault(Harm::Close), "broken")]));
    }
}

#[test]
fn a_connection_that_stalls_while_the_other_lives_does_not_hang_the_job() {
    let fault = |connection, harm| Fault { connection, from_caller: false, frame: 2, harm };
    side_by_side([
        (fault(Data, Harm::Swallow), "silent"),
        (fault(Data, Harm::Promise), "changed, repeated or lost"),
        (fault(Control, Harm::Promise), "changed, repeated or lost"),
    ]);
}

#[test]
fn a_cut_that_the_first_process_cannot_see_does_not_hang_a_stop() {
    let job = stream_job! { source(sequence(0..u64::MAX)) |> rebalance() |> discard() }.parallelism(3);
    let mut hosts = hosts(4);
    let behind = hosts.pop().unwrap();
    let fault = Fault { connection: Data, from_caller: true, frame: 2, harm: Harm::Close };
    let proxy = Proxy::start(&hosts[1], &behind, Some(fault));
    let clusters = [Cluster::new(&hosts, 0), Cluster::new(&hosts, 1).listen(behind), Cluster::new(&hosts, 2)];
    let [first, second, third] = clusters.map(|it| job.clone().cluster(it.secret(SECRET)).spawn().unwrap());
    wait_until(|| proxy.has_struck.load(SeqCst) && !first.report().startup.is_zero());
    assert_has(&within_deadline(|| first.stop()).unwrap_err().to_string(), &["process 2", "broken"]);
    assert!(wait_for_both([second, third]).iter().all(Result::is_err));
}

#[test]
fn a_spoilt_greeting_is_tried_again() {
    for (from_caller, frame) in [(true, 0), (false, 0), (true, 1), (false, 1)] {
        let (kept, fault) =
            (Collected::new(), Fault { connection: Control, from_caller, frame, harm: Harm::Change(9) });
        let (outcomes, proxy) = through_proxy(Job::new().add(crossing().collect_into(&kept)), SECRET, Some(fault));
        outcomes.into_iter().for_each(|outcome| drop(outcome.unwrap()));
        assert!(proxy.has_struck.load(SeqCst) && proxy.seen.lock().unwrap().len() > 2);
        assert!(sorted(kept.take()) == all_records());
    }
}

#[test]
fn records_longer_than_a_frame_and_more_frames_than_one_key_serves_arrive_whole() {
    let kept = Collected::new();
    let long = |length: usize| String::from_iter((0..length).map(|at| char::from(b'a' + (at % 23) as u8)));
    let lengths = [65_400, 65_519, 65_535, 65_536, 300_000, 1_200_000];
    let job = stream_job! {
        source(elements(lengths)) |> map(long) |> broadcast() |> map(|text| text) |> collect_into(&kept);
        // Half of its hops go to the other process, each in a frame of its own.
        let head = source(sequence(0..1u32)) |> iterate();
        let hopped = head |> key_by(|n| *n) |> map(|n| n + 1);
        hopped |> filter(|n| *n < 5_000) |> close_with(head);
        hopped |> filter(|n| *n == 5_000) |> map(|n| n.to_string()) |> collect_into(&kept);
    };
    let (outcomes, _) = through_proxy(job, SECRET, None);
    outcomes.into_iter().for_each(|outcome| drop(outcome.unwrap()));
    let expected = [lengths, lengths].concat().into_iter().map(long).chain(["5000".to_owned()]);
    assert!(sorted(kept.take()) == sorted(expected.collect()));
}

/// All that the other end sends before it hangs up.
fn answer_on(mut stream: TcpStream) -> Vec<u8> {
    let mut answer = Vec::new();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    let _ = stream.read_to_end(&mut answer);
    answer
}

#[test]
fn strangers_learn_nothing_and_keep_nobody_out() {
    let (_, earlier) = through_proxy(trivial(), SECRET, None);
    let recording = earlier.seen.lock().unwrap()[0][1].clone();
    let (hosts, job) = (hosts(2), trivial());
    let first = member(&job, &hosts, 0).spawn().unwrap();
    wait_until(|| TcpStream::connect(&hosts[0]).is_ok());
    let say = |bytes: &[u8]| {
        let mut stream = TcpStream::connect(&hosts[0]).unwrap();
        stream.write_all(bytes).unwrap();
        stream
    };
    for rubbish in [&b"GET /an/address/that/is/long/enough HTTP/1.1\r\nHost: stray\r\n\r\n"[..], &[0; 48], &[0xff; 999]]
    {
        assert_eq!(answer_on(say(rubbish)), b"");
    }
    // A recording gets one fresh public key, and not the claim that would follow.
    let replay = || {
        let stream = say(&recording);
        let _ = stream.shutdown(Shutdown::Write);
        answer_on(stream).len()
    };
    assert_eq!([replay(), replay()], [GREETINGS[0], 0]);
    // They never hang up, so the second process can only get in past them.
    let lingering: Vec<_> = (0..300).map(|number| say(&recording[..number % 2])).collect();
    let second = member(&job, &hosts, 1).spawn().unwrap();
    wait_for_both([first, second]).into_iter().for_each(|outcome| drop(outcome.unwrap()));
    assert!(lingering.into_iter().all(|stream| answer_on(stream).is_empty()));
}
