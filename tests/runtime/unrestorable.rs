//! State that can be written and never read fails the checkpoint, and not the restore.

use serde::{Deserialize, Serialize};
use stream_dsl::prelude::*;
use stream_dsl::{JobError, Record};
use tempfile::tempdir;

use crate::support::*;

const KEYS: u32 = 20_000;

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Small { id: u64 },
    Wide { id: u128 },
}

/// Takes a savepoint of the stages that `keep` adds, and restores it.
fn save_and_restore<T: Record>(keep: impl Fn(DataStream<u32>) -> DataStream<T>) -> Result<(), JobError> {
    let (folder, tap) = (tempdir().unwrap(), Tap::new(0..KEYS, KEYS as usize));
    let job = |tap| Job::new().add(keep(source(tap)).uid("kept").discard()).parallelism(1);
    let running = job(tap.clone()).checkpoint_dir(folder.path().join("saved")).spawn()?;
    wait_until(|| tap.dry.get() > 0 || running.has_ended());
    let saved = within_deadline(|| running.stop())?.metrics.checkpoint_history.pop().unwrap().path;
    execute(job(Tap::new(0..KEYS, ALL)).restore(saved)).expect("what was saved is restored");
    Ok(())
}

/// One key in many has the `rare` state.
fn keep_state<S: Record>(usual: fn() -> S, rare: fn() -> S) -> Result<(), JobError> {
    save_and_restore(|numbers| {
        numbers.key_by(|n| *n).process(move |n, state: &mut Option<S>, ctx| {
            *state = Some(if n == 12_345 { rare() } else { usual() });
            ctx.emit(());
        })
    })
}

#[track_caller]
fn assert_refused(result: Result<(), JobError>, pieces: &[&str]) {
    assert_has(&result.unwrap_err().to_string(), pieces);
}

#[test]
fn one_wide_integer_inside_a_tag_fails_the_checkpoint() {
    let refused = keep_state(|| (1u128, Tagged::Small { id: 1 }), || (1, Tagged::Wide { id: 1 }));
    assert_refused(refused, &["unrestorable.rs", "could not be restored", "Tagged", "128-bit"]);
    keep_state(|| (1, Tagged::Small { id: 1 }), || (u128::MAX, Tagged::Small { id: 1 })).unwrap();
}

#[test]
fn so_it_does_in_windows_broadcast_tables_and_the_keys_of_timers() {
    let wide = |numbers: DataStream<u32>| {
        stream! { numbers |> watermarks(|_| 0, bounded(0s)) |> map(|n| Tagged::Wide { id: n.into() }) |> key_by(|_| 0u8) }
    };
    let refusals = [
        save_and_restore(|numbers| stream! { wide(numbers) |> window(tumbling(1s)) |> reduce(|first, _| first) }),
        save_and_restore(|numbers| stream! { wide(numbers) |> window(session(1s)) |> reduce(|first, _| first) }),
        save_and_restore(|numbers| {
            stream! {
                numbers
                    |> with_broadcast(numbers, |_, table: &mut Option<Tagged>| *table = Some(Tagged::Wide { id: 1 }))
                    |> process(|n, _, ctx| ctx.emit(n))
            }
        }),
        save_and_restore(|numbers| {
            #[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
            #[serde(untagged)]
            enum Id {
                Wide(u128),
            }
            stream! {
                numbers |> watermarks(|_| 0, bounded(0s)) |> key_by(|_| Id::Wide(1))
                    |> process_with_timers(|_, _: &mut Option<()>, ctx| ctx.set_timer(9), |time, _, ctx| ctx.emit(time))
            }
        }),
    ];
    refusals.into_iter().for_each(|refused| assert_refused(refused, &["128-bit"]));
}

#[test]
fn one_entry_that_skips_a_field_without_a_default_fails_the_checkpoint() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Basket {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        items: Vec<u8>,
        total: u8,
    }

    let refused = keep_state(|| Basket { items: vec![1], total: 1 }, || Basket { items: Vec::new(), total: 0 });
    assert_refused(refused, &["missing field `items`", "#[serde(default)]"]);
}

#[test]
fn a_key_that_reads_back_as_another_fails_the_checkpoint() {
    #[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct Partial {
        #[serde(skip)]
        id: u32,
    }

    let refused = save_and_restore(|numbers| stream! { numbers |> key_by(|n| Partial { id: *n }) |> reduce(|a, _| a) });
    assert_refused(refused, &["Partial", "reads back as another key"]);
}

#[test]
fn state_is_restored_up_to_the_limit_of_nesting_and_refused_beyond() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Chain {
        next: Vec<Chain>,
    }

    fn chain(links: usize) -> Chain {
        (1..links).fold(Chain { next: Vec::new() }, |next, _| Chain { next: vec![next] })
    }

    keep_state(|| chain(1), || chain(499)).unwrap();
    assert_refused(keep_state(|| chain(1), || chain(501)), &["more than 1000 levels"]);
}
