//! Patterns give the matches that Apache Flink's CEP library gives. See `flink/README.md`.

#[path = "flink/cases.rs"]
mod cases;

use serde::Deserialize;
use stream_dsl::patterns::{Many, Members, One, PatternStream, StepKind};
use stream_dsl::prelude::*;
use stream_dsl::testing::Harness;

/// A time, a key and a letter.
type Event = (i64, u8, char);
/// For each step, the times of its events.
type Match = Vec<Vec<i64>>;
type Pattern<Earlier, Last> = PatternStream<u8, Event, Earlier, Last>;

#[derive(Clone, Deserialize)]
struct Case {
    name: String,
    steps: Vec<Step>,
    within: i64,
    skip: Option<String>,
    input: Vec<Event>,
    flink: Vec<Match>,
}

#[derive(Clone, Deserialize)]
struct Step {
    op: String,
    letters: String,
    least: Option<usize>,
    most: Option<usize>,
    #[serde(default)]
    consecutive: bool,
    #[serde(default)]
    optional: bool,
}

impl Step {
    fn fits(&self) -> impl Fn(&Event) -> bool + use<> {
        let letters = self.letters.clone();
        move |event| letters.contains(event.2)
    }

    /// Every member is a `Vec`, so that a pattern's type depends only on their number.
    fn repeat<E: Members>(&self, pattern: Pattern<E, One>) -> Pattern<E, Many> {
        let pattern = match (self.least, self.most) {
            (Some(least), Some(most)) => pattern.times(least..=most),
            (Some(least), None) => pattern.times(least..),
            _ => pattern.times(usize::from(!self.optional)..=1),
        };
        if self.consecutive { pattern.consecutive() } else { pattern }
    }
}

/// Writes a function for each number of members so far, which adds the other steps.
macro_rules! levels {
    ($last:ident) => {
        fn $last<E: Members, L: StepKind>(_: Pattern<E, L>, _: &[Step], _: &Case) -> DataStream<Match> {
            panic!("the case has too many steps")
        }
    };
    ($level:ident $next:ident $($later:ident)*) => {
        fn $level<E: Members, L: StepKind>(pattern: Pattern<E, L>, steps: &[Step], case: &Case) -> DataStream<Match> {
            let [step, rest @ ..] = steps else { return finish(pattern, case) };
            let pattern = match step.op.as_str() {
                "not_next" => return $level(pattern.not_next(step.fits()), rest, case),
                "not_followed_by" => return $level(pattern.not_followed_by(step.fits()), rest, case),
                "next" => pattern.next(step.fits()),
                "followed_by" => pattern.followed_by(step.fits()),
                "followed_by_any" => pattern.followed_by_any(step.fits()),
                other => panic!("there is no step {other}"),
            };
            $next(step.repeat(pattern), rest, case)
        }

        levels!($next $($later)*);
    };
}

levels!(after_one after_two after_three after_four after_five);

fn finish<E: Members, L: StepKind>(pattern: Pattern<E, L>, case: &Case) -> DataStream<Match> {
    let pattern = pattern.within(Millis::new(case.within));
    let pattern = match case.skip.as_deref() {
        Some("to_next") => pattern.skip_to_next(),
        Some("past_match") => pattern.skip_past_match(),
        _ => pattern,
    };
    let is_negative = Vec::from_iter(case.steps.iter().map(|step| step.op.starts_with("not_")));
    pattern.matches().map(move |found| {
        let members: Vec<Vec<Event>> = serde_json::from_value(serde_json::to_value(found).unwrap()).unwrap();
        let mut times = members.iter().map(|events| events.iter().map(|event| event.0).collect());
        is_negative.iter().map(|&is_negative| if is_negative { Vec::new() } else { times.next().unwrap() }).collect()
    })
}

fn play(case: &Case, mode: Mode, restarts: bool) -> Vec<Match> {
    let mut harness = Harness::new().mode(mode);
    let (input, events) = harness.input::<Event>();
    let keyed = stream! { events |> watermarks(.0, bounded(8ms)) |> key_by(1) };
    let first = &case.steps[0];
    let output = harness.output(after_one(first.repeat(keyed.pattern(first.fits())), &case.steps[1..], case));
    for event in &case.input {
        harness.send(&input, *event).unwrap();
        if restarts {
            harness.restart().unwrap();
        }
    }
    harness.end().unwrap();
    assert_eq!((harness.keys(), harness.timers()), (0, 0));
    sorted(output.take())
}

fn sorted(mut matches: Vec<Match>) -> Vec<Match> {
    matches.sort();
    matches
}

/// Whether Flink has only kept another of the matches that start with one event and are complete at the same moment.
fn is_a_tie(case: &Case, ours: &[Match], flinks: &[Match]) -> bool {
    let all = play(&Case { skip: None, ..case.clone() }, Mode::Batch, false);
    let ends_in_silence = case.steps.last().is_some_and(|step| step.op == "not_followed_by");
    let ends = |found: &Match| (found[0][0], found.concat().pop().filter(|_| !ends_in_silence));
    case.skip.is_some() && ours.iter().map(ends).eq(flinks.iter().map(ends)) && flinks.iter().all(|it| all.contains(it))
}

/// Gives the case's name if it is a tie.
fn compare(case: &Case, mode: Mode, restarts: bool) -> Option<String> {
    let (ours, flinks) = (play(case, mode, restarts), sorted(case.flink.clone()));
    if ours != flinks && is_a_tie(case, &ours, &flinks) {
        return Some(case.name.clone());
    }
    cases::assert_same("the matches", &ours, &flinks);
    None
}

fn compare_all(how: &str, check: fn(&Case) -> Option<String>) {
    let results = cases::check_all("patterns.jsonl.gz", check);
    let ties = Vec::from_iter(results.iter().flatten());
    cases::report(&format!(
        "compared {} patterns with Flink {how}; it breaks a tie otherwise in {ties:?}",
        results.len()
    ));
    if std::env::var_os("FLINK_CASES").is_none() {
        assert_eq!(ties, ["patterns-2-224", "patterns-2-250", "patterns-2-256"]);
    }
}

#[test]
fn in_streaming_mode() {
    compare_all("in streaming mode", |case| compare(case, Mode::Streaming, false));
}

#[test]
fn with_a_restart_after_every_event() {
    compare_all("with a restart after every event", |case| compare(case, Mode::Streaming, true));
}

#[test]
fn in_batch_mode() {
    compare_all("in batch mode", |case| compare(case, Mode::Batch, false));
}
