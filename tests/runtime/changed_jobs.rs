//! A savepoint, restored into a job that is no longer quite the one that took it.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;
use stream_dsl::{Key, Record};
use tempfile::{TempDir, tempdir};

use crate::support::*;

/// Holds the savepoint that a job took after the first 60 of 100 numbers.
struct Saved(TempDir);

impl Saved {
    fn by(job: impl FnOnce(DataStream<u32>) -> Job) -> Self {
        let (saved, tap) = (Self(tempdir().unwrap()), Tap::new(0..100, 60));
        save(job(source(tap.clone())).parallelism(3), &tap, &saved.path());
        saved
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("savepoint")
    }

    /// The last count of each key.
    fn totals<K: Record + Ord>(&self, counts: DataStream<(K, u32)>, set: impl FnOnce(Job) -> Job) -> Vec<u32> {
        BTreeMap::from_iter(results(counts, |job| set(job.restore(self.path())))).into_values().collect()
    }

    fn refusal<T: Record>(&self, stream: DataStream<T>) -> String {
        error_of(Job::new().add(stream.discard()).restore(self.path()))
    }
}

fn numbers() -> DataStream<u32> {
    source(Tap::new(0..100, ALL))
}

fn count_by<K: Key>(numbers: DataStream<u32>, key: fn(u32) -> K) -> DataStream<(K, u32)> {
    stream! { numbers |> map(move |n| (key(n), 1u32)) |> key_by(0) |> sum(1) }
}

fn digit(n: u32) -> u32 {
    n % 10
}

fn saved_counts() -> Saved {
    Saved::by(|numbers| Job::new().add(count_by(numbers, digit).discard()))
}

#[test]
fn totals_go_on_at_any_parallelism_and_maximum() {
    let saved = saved_counts();
    for parallelism in [1, 2, 3, 16] {
        assert_eq!(
            saved.totals(count_by(numbers(), digit), |job| job.parallelism(parallelism).max_parallelism(17)),
            [10; 10]
        );
    }
}

#[test]
fn totals_go_on_after_a_new_stateless_stage_or_a_new_uid() {
    let saved = saved_counts();
    assert_eq!(saved.totals(count_by(numbers().filter(|n| *n < 90), digit), |job| job), [9; 10]);
    assert_eq!(saved.totals(count_by(numbers().uid("in"), digit).uid("counts"), |job| job), [10; 10]);
}

#[test]
fn totals_go_on_when_the_keys_hash_has_changed() {
    #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
    struct Rehashed(u32);

    impl Hash for Rehashed {
        fn hash<H: Hasher>(&self, hasher: &mut H) {
            ("salt", self.0).hash(hasher);
        }
    }

    assert_eq!(saved_counts().totals(count_by(numbers(), |n| Rehashed(n % 10)), |job| job.parallelism(3)), [10; 10]);
}

#[test]
fn enum_string_and_tuple_keys_are_restored_on_two_processes_with_branches_reordered() {
    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    enum Kind {
        Even,
        Odd(bool),
    }

    let branches = |numbers: DataStream<u32>, kept: &Collected<(String, u32)>, reversed: bool| {
        let kinds =
            || count_by(numbers.clone(), |n| if n % 2 == 0 { Kind::Even } else { Kind::Odd(n % 4 == 1) }).uid("kinds");
        let mut branches: [&dyn Fn() -> DataStream<(String, u32)>; 3] = [
            &|| kinds().map(|(key, count)| (format!("{key:?}"), count)),
            &|| count_by(numbers.clone(), |n| format!("k{}", n % 2)).uid("strings"),
            &|| {
                count_by(numbers.clone(), |n| (n % 2, 'x'))
                    .name("tuples")
                    .map(|(key, count)| (format!("{key:?}"), count))
            },
        ];
        if reversed {
            branches.reverse();
        }
        branches.into_iter().fold(Job::new(), |job, branch| job.add(branch().collect_into(kept)))
    };
    let (saved, kept) = (Saved::by(|numbers| branches(numbers, &Collected::new(), false)), Collected::new());
    crate::cluster::on_processes(2, &branches(numbers(), &kept, true).restore(saved.path()).parallelism(4));
    assert_eq!(Vec::from_iter(BTreeMap::from_iter(kept.take()).into_values()), [50, 50, 50, 25, 25, 50, 50]);
}

#[test]
fn two_stateful_stages_of_one_name_are_refused_at_the_start() {
    let (folder, numbers) = (tempdir().unwrap(), numbers());
    let job = Job::new().add(count_by(numbers.clone(), digit).discard()).add(count_by(numbers, digit).discard());
    assert_has(
        &error_of(job.clone().checkpoint_dir(folder.path())),
        &["Keyed Aggregation", "changed_jobs.rs", ".uid("],
    );
    execute(job).unwrap();
}

#[test]
fn state_with_no_owner_is_refused_by_name_until_it_is_dropped() {
    let (saved, renamed) = (saved_counts(), || count_by(numbers(), digit).name("renamed"));
    assert_has(&saved.refusal(renamed()), &["savepoint", "no stage takes", "--drop-state \"Keyed Aggregation\""]);
    assert_eq!(saved.totals(renamed(), |job| job.drop_state("Keyed Aggregation")), [4; 10]);
}

#[test]
fn drop_state_leaves_state_alone_that_can_be_restored() {
    assert_eq!(saved_counts().totals(count_by(numbers(), digit), |job| job.drop_state("Keyed Aggregation")), [10; 10]);
}

#[test]
fn state_of_another_kind_is_refused() {
    let greatest = stream! { numbers() |> map(|n| (n % 10, n)) |> key_by(0) |> max(1) };
    assert_has(&saved_counts().refusal(greatest), &["`sum`", "`max`", "changed_jobs.rs", "--drop-state"]);
}

#[derive(Clone, Serialize, Deserialize)]
struct Sale {
    user: u32,
    shop: u32,
    cents: u32,
    items: u32,
}

fn sales(numbers: DataStream<u32>) -> DataStream<Sale> {
    numbers.map(|n| Sale { user: n % 10, shop: n % 2, cents: 1, items: 2 })
}

#[test]
fn state_under_another_key_or_field_is_refused_until_it_is_dropped() {
    let saved =
        Saved::by(|numbers| stream_job! { sales(numbers) |> key_by(.user) |> sum(.cents).uid("t") |> discard() });
    let by_shop =
        || stream! { sales(numbers()) |> key_by(.shop) |> sum(.cents).uid("t") |> map(|it| (it.shop, it.cents)) };
    assert_has(&saved.refusal(by_shop()), &["key `.user`", "now `.shop`", "changed_jobs.rs", "--drop-state \"t\""]);
    assert_eq!(saved.totals(by_shop(), |job| job.drop_state("t")), [20; 2]);
    let items = stream! { sales(numbers()) |> key_by(.user) |> sum(.items).uid("t") };
    assert_has(&saved.refusal(items), &["field `.cents`", "now `.items`", "--drop-state"]);
    let by_closure =
        stream! { sales(numbers()) |> key_by(|it| it.user) |> sum(.cents).uid("t") |> map(|it| (it.user, it.cents)) };
    assert_eq!(saved.totals(by_closure, |job| job), [10; 10]);
}

#[test]
fn the_paths_of_windows_and_of_both_sides_of_a_join_are_compared() {
    let timed = |numbers| stream! { sales(numbers) |> watermarks(.items, bounded(0s)) };
    let saved = Saved::by(|numbers| {
        let sales = timed(numbers);
        stream_job! { sales |> key_by((.user, .shop)) |> window(tumbling(1s)) |> max(.cents) |> discard() }
    });
    let swapped = stream! { timed(numbers()) |> key_by((.shop, .user)) |> window(tumbling(1s)) |> max(.cents) };
    assert_has(&saved.refusal(swapped), &["`(.user, .shop)`", "`(.shop, .user)`"]);
    let items = stream! { timed(numbers()) |> key_by((.user, .shop)) |> window(tumbling(1s)) |> max(.items) };
    assert_has(&saved.refusal(items), &["`.cents`", "`.items`"]);

    let saved = Saved::by(|numbers| {
        let sales = timed(numbers);
        stream_job! { sales |> key_by(.user) |> join(sales |> key_by(.user), tumbling(1s)) |> discard() }
    });
    let sales = timed(numbers());
    let joined = stream! { sales |> key_by(.user) |> join(sales |> key_by(.shop), tumbling(1s)) };
    assert_has(&saved.refusal(joined), &["`.user`", "`.shop`"]);
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Before {
    count: u32,
}

fn count_in<S: Record + Default>(numbers: DataStream<u32>, count: fn(&mut S) -> &mut u32) -> DataStream<(u32, u32)> {
    stream! {
        numbers |> key_by(|n| n % 10) |> process(move |n, state: &mut Option<S>, ctx| {
            let count = count(state.get_or_insert_default());
            *count += 1;
            ctx.emit((n % 10, *count));
        }).uid("totals")
    }
}

fn saved_struct() -> Saved {
    Saved::by(|numbers| Job::new().add(count_in(numbers, |state: &mut Before| &mut state.count).discard()))
}

#[test]
fn a_state_type_may_gain_a_field_with_a_default() {
    #[derive(Clone, Default, Serialize, Deserialize)]
    struct After {
        #[serde(default)]
        currency: String,
        count: u32,
    }

    assert_eq!(saved_struct().totals(count_in(numbers(), |state: &mut After| &mut state.count), |job| job), [10; 10]);
}

#[test]
fn state_that_no_longer_parses_is_refused_until_it_is_dropped() {
    #[derive(Clone, Default, Serialize, Deserialize)]
    struct After {
        currency: String,
        count: u32,
    }

    let (saved, changed) = (saved_struct(), || count_in(numbers(), |state: &mut After| &mut state.count));
    assert_has(&saved.refusal(changed()), &["`currency`", "#[serde(default)]", "--drop-state \"totals\""]);
    assert_eq!(saved.totals(changed(), |job| job.drop_state("totals")), [4; 10]);
}

#[test]
fn a_saved_field_that_is_no_longer_read_is_warned_of() {
    #[derive(Clone, Default, Serialize, Deserialize)]
    struct After {
        #[serde(default)]
        total: u32,
    }

    let (saved, changed) = (saved_struct(), count_in(numbers(), |state: &mut After| &mut state.total));
    let warnings = execute(Job::new().add(changed.discard()).restore(saved.path())).unwrap().warnings;
    assert_eq!(warnings.len(), 1);
    assert_has(&warnings[0], &["KeyedProcess", "`count`"]);
}

#[test]
fn each_timer_fires_once_after_a_restore_although_its_key_never_comes_again() {
    let fired = |numbers: DataStream<u32>| {
        stream! {
            numbers |> watermarks(|n| *n, bounded(0s)) |> key_by(|n| *n < 60) |> process_with_timers(
                |n, _: &mut Option<()>, ctx| {
                    if (57..60).contains(&n) {
                        ctx.set_timer(i64::from(n) + 20);
                    }
                },
                |time, _, ctx| ctx.emit((time, ctx.watermark() < i64::MAX)),
            )
        }
    };
    let saved = Saved::by(|numbers| Job::new().add(fired(numbers).discard()));
    assert_eq!(
        results(fired(numbers()), |job| job.restore(saved.path()).parallelism(2)),
        [(77, true), (78, true), (79, true)]
    );
}

#[test]
fn state_that_two_stages_could_take_goes_to_the_one_that_claims_it() {
    let saved = saved_counts();
    let both = |uid: &str| {
        let numbers = numbers();
        count_by(numbers.clone(), digit).uid(uid).union([count_by(numbers, |_| 10)])
    };
    assert_has(&saved.refusal(both("old")), &["more than one stage", ".uid(\"Keyed Aggregation\")"]);
    assert_eq!(saved.totals(both("Keyed Aggregation"), |job| job), [[10; 10].as_slice(), &[40]].concat());
}

#[test]
fn keys_that_have_become_equal_are_refused() {
    #[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct Wide {
        parity: u32,
        digit: u32,
    }

    #[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct Narrow {
        parity: u32,
    }

    let saved =
        Saved::by(|numbers| Job::new().add(count_by(numbers, |n| Wide { parity: n % 2, digit: n % 10 }).discard()));
    assert_has(&saved.refusal(count_by(numbers(), |n| Narrow { parity: n % 2 })), &["two saved keys are now equal"]);
}

#[test]
fn drop_state_keeps_a_sources_position_through_a_passing_error() {
    use stream_dsl::{Source, Split, StateMismatch};

    struct Failing(Tap<u32>, fn() -> BoxError);

    impl Source for Failing {
        type Record = u32;
        type Position = usize;
        type Reader = Tap<u32>;

        fn is_bounded(&self) -> bool {
            true
        }

        fn splits(&self, parallelism: usize) -> Result<Vec<Split<usize>>, BoxError> {
            self.0.splits(parallelism)
        }

        fn resume(&self, _: Vec<Split<usize>>, _: usize) -> Result<Vec<Split<usize>>, BoxError> {
            Err(self.1())
        }

        fn open(&self, split: Split<usize>, waker: std::task::Waker) -> Result<Tap<u32>, BoxError> {
            self.0.open(split, waker)
        }
    }

    let saved = Saved::by(|numbers| Job::new().add(numbers.uid("numbers").discard()));
    let failing = |error| source(Failing(Tap::new(0..100, ALL), error)).uid("numbers");
    let dropping = |job: Job| job.restore(saved.path()).drop_state("numbers");

    let error = error_of(dropping(Job::new().add(failing(|| "the server is down".into()).discard())));
    assert!(error.contains("the server is down") && !error.contains("--drop-state"), "{error}");

    let changed = || failing(|| StateMismatch::new("the table is another").into());
    assert_has(&saved.refusal(changed()), &["the table is another", "--drop-state \"numbers\""]);
    assert_eq!(results(changed(), dropping).len(), 100);
}
