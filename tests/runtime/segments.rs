//! Checkpoints of state that is large enough to be saved as a base and changes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use stream_dsl::prelude::*;
use stream_dsl::{Cluster, JobError, JobHandle};
use tempfile::{TempDir, tempdir};

use crate::ports::hosts;
use crate::support::*;

const KEYS: usize = 20_000;

/// Counts each key, in a record of about 60 bytes. The input has every key in turn, round after round.
struct Counting {
    folder: TempDir,
    tap: Tap<usize>,
    kept: Collected<(usize, u32, String)>,
}

impl Counting {
    fn new(rounds: usize) -> Self {
        Self {
            folder: tempdir().unwrap(),
            tap: Tap::new((0..rounds * KEYS).map(|n| n % KEYS), 0),
            kept: Collected::new(),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn job_without_folder(&self) -> Job {
        let job = stream_job! {
            source(self.tap.clone()) |> map(|key| (key, 1u32, "x".repeat(40))) |> key_by(0) |> reduce(|a, b| (a.0, a.1 + b.1, a.2)).uid("counts")
                |> collect_into(&self.kept)
        };
        job.parallelism(2)
    }

    fn job(&self) -> Job {
        self.job_without_folder().checkpoint_dir(self.path("saved")).checkpoint_interval(Millis::hours(1))
    }

    fn read_up_to(&self, count: usize) {
        self.tap.release(count);
        wait_until(|| self.tap.furthest() >= count);
    }

    /// Returns that checkpoint, and how many bytes it wrote.
    fn checkpoint_at(&self, running: &JobHandle, count: usize) -> (PathBuf, u64) {
        self.read_up_to(count);
        let _ = fs::remove_dir_all(self.path("savepoint"));
        running.savepoint(self.path("savepoint")).unwrap();
        let checkpoint = running.report().metrics.checkpoint_history.pop().unwrap();
        (checkpoint.path, checkpoint.bytes)
    }

    /// Runs the rest of the input, which must give every key its full count.
    fn assert_finishes(&self, job: Job, rounds: u32) {
        self.kept.take();
        self.tap.release(ALL);
        execute(job).unwrap();
        self.assert_counts(rounds);
    }

    fn assert_counts(&self, rounds: u32) {
        let last = BTreeMap::from_iter(self.kept.take().into_iter().map(|(key, count, _)| (key, count)));
        assert!(last.len() == KEYS && last.values().all(|count| *count == rounds));
    }
}

fn stop(running: JobHandle) -> PathBuf {
    within_deadline(|| running.stop()).unwrap().metrics.checkpoint_history.pop().unwrap().path
}

fn bytes_in(folder: &Path) -> u64 {
    // A merge may rename a file meanwhile.
    names_in(folder).iter().filter_map(|name| folder.join(name).metadata().ok()).map(|file| file.len()).sum()
}

fn largest(files: Vec<PathBuf>) -> PathBuf {
    files.into_iter().max_by_key(|file| file.metadata().unwrap().len()).unwrap()
}

fn flip_a_bit(file: &Path, at: fn(usize) -> usize) {
    let mut bytes = fs::read(file).unwrap();
    let at = at(bytes.len());
    bytes[at] ^= 1;
    fs::write(file, bytes).unwrap();
}

#[test]
fn small_changes_write_few_bytes_and_restore_at_another_parallelism() {
    for parallelism in [1, 5] {
        let counting = Counting::new(3);
        let running = counting.job().spawn().unwrap();
        let (_, all) = counting.checkpoint_at(&running, KEYS);
        for step in 1..=3 {
            let (_, bytes) = counting.checkpoint_at(&running, KEYS + step * KEYS / 100);
            assert!(bytes * 100 < all * 3, "1% of the keys took {bytes} of {all} bytes");
        }
        stop(running);
        counting.assert_finishes(counting.job().parallelism(parallelism), 3);
    }
}

#[test]
fn the_folder_stays_a_small_multiple_of_the_state() {
    let counting = Counting::new(14);
    let running = counting.job().keep_checkpoints(1).spawn().unwrap();
    let (_, all) = counting.checkpoint_at(&running, KEYS);
    for count in (5..=48).map(|quarters| quarters * KEYS / 4) {
        // A merge takes its time, and a later checkpoint takes it up.
        wait_until(|| {
            counting.checkpoint_at(&running, count);
            bytes_in(&counting.path("saved/segments")) < 4 * all
        });
    }
    let latest = stop(running);
    assert_eq!(names_in(&counting.path("saved/segments")).len(), segments_of(&latest).len());
    counting.assert_finishes(counting.job().parallelism(3), 14);
}

#[test]
fn many_small_changes_do_not_pile_up_as_files() {
    let counting = Counting::new(3);
    let running = counting.job().keep_checkpoints(1).spawn().unwrap();
    for count in KEYS..KEYS + 100 {
        counting.checkpoint_at(&running, count);
    }
    wait_until(|| segments_of(&counting.checkpoint_at(&running, KEYS + 100).0).len() < 75);
    stop(running);
    counting.assert_finishes(counting.job().parallelism(3), 3);
}

#[test]
fn a_moved_savepoint_needs_no_checkpoint_folder_and_a_folder_that_it_starts_does_not_need_it() {
    let counting = Counting::new(3);
    let running = counting.job().spawn().unwrap();
    counting.checkpoint_at(&running, KEYS);
    counting.checkpoint_at(&running, KEYS + 100);
    stop(running);
    fs::remove_dir_all(counting.path("saved")).unwrap();
    fs::rename(counting.path("savepoint"), counting.path("moved")).unwrap();
    counting.assert_finishes(counting.job_without_folder().restore(counting.path("moved")).parallelism(3), 3);

    // It fails before a checkpoint of its own.
    let failing = stream_job! {
        source(counting.tap.clone()) |> map(|key| (key, 1u32, String::new())) |> key_by(0) |> reduce(|a, b| (a.0, a.1 + b.1, a.2)).uid("counts")
            |> for_each(|_| panic!("too soon"))
    };
    assert_has(
        &error_of(failing.checkpoint_dir(counting.path("saved")).restore(counting.path("moved"))),
        &["too soon"],
    );
    fs::remove_dir_all(counting.path("moved")).unwrap();
    counting.assert_finishes(counting.job(), 3);
}

#[test]
fn a_cluster_restores_a_savepoint_and_resumes_from_its_checkpoints() {
    let counting = Counting::new(3);
    let spawn_all = |job: Job| {
        let hosts = hosts(2);
        [0, 1].map(|process| job.clone().cluster(Cluster::new(&hosts, process)).spawn().unwrap())
    };
    let finish = |job: Job| {
        counting.kept.take();
        spawn_all(job.parallelism(3)).into_iter().for_each(|it| _ = within_deadline(|| it.wait()).unwrap());
        counting.assert_counts(3);
    };
    let [first, second] = spawn_all(counting.job());
    counting.checkpoint_at(&first, KEYS);
    counting.checkpoint_at(&first, KEYS + 100);
    stop(first);
    within_deadline(|| second.wait()).unwrap();
    counting.tap.release(ALL);
    finish(counting.job_without_folder().restore(counting.path("savepoint")));
    finish(counting.job());
}

#[test]
fn a_checkpoint_that_is_copied_alone_says_what_it_lacks() {
    let counting = Counting::new(1);
    let running = counting.job().spawn().unwrap();
    counting.read_up_to(100);
    let latest = stop(running);
    fs::rename(latest, counting.path("alone")).unwrap();
    let error = error_of(counting.job_without_folder().restore(counting.path("alone")));
    assert_has(&error, &[".seg is missing", "copy the whole checkpoint folder", "savepoint"]);
}

#[test]
fn damage_to_a_base_names_a_checkpoint_that_does_without_it_and_drops_no_state() {
    let damages: [fn(&Path); 4] = [
        |file| fs::remove_file(file).unwrap(),
        |file| fs::write(file, &fs::read(file).unwrap()[..1000]).unwrap(),
        |file| flip_a_bit(file, |length| length / 2),
        |file| flip_a_bit(file, |length| length - 1),
    ];
    for damage in damages {
        let counting = Counting::new(3);
        let job = || counting.job().keep_checkpoints(5);
        let running = job().spawn().unwrap();
        counting.read_up_to(KEYS / 2);
        let sound = stop(running);
        let running = job().spawn().unwrap();
        counting.checkpoint_at(&running, KEYS);
        counting.read_up_to(KEYS + 100);
        let base = largest(segments_of(&stop(running)));
        damage(&base);
        for job in [job(), job().drop_state("counts")] {
            let Err(JobError::Restore { problem, .. }) = execute(job) else { panic!("it must be refused") };
            assert_has(&problem, &[&base.display().to_string(), &format!("--restore {}`", sound.display())]);
            assert!(!problem.contains("--drop-state"), "{problem}");
        }
        counting.assert_finishes(job().restore(&sound), 3);
    }
}

#[test]
fn damage_that_no_checkpoint_escapes_says_so() {
    let counting = Counting::new(2);
    let running = counting.job().keep_checkpoints(2).spawn().unwrap();
    counting.checkpoint_at(&running, KEYS);
    flip_a_bit(&largest(segments_of(&stop(running))), |length| length / 2);
    assert_has(&error_of(counting.job()), &[".seg is damaged", "there is no older one"]);

    let segments = counting.path("savepoint/segments");
    flip_a_bit(&largest(names_in(&segments).iter().map(|name| segments.join(name)).collect()), |length| length / 2);
    let error = error_of(counting.job_without_folder().restore(counting.path("savepoint")));
    assert_has(&error, &["savepoint/segments", ".seg is damaged", "a whole checkpoint or savepoint"]);
}

#[test]
fn a_segment_that_is_lost_under_a_running_job_fails_one_checkpoint_and_is_written_again() {
    let counting = Counting::new(3);
    let running = counting.job().spawn().unwrap();
    let base = largest(segments_of(&counting.checkpoint_at(&running, KEYS).0));
    fs::remove_file(&base).unwrap();
    let error = running.savepoint(counting.path("failed")).unwrap_err().to_string();
    assert_has(&error, &[&base.display().to_string(), "is missing"]);
    stop(running);
    counting.assert_finishes(counting.job(), 3);
}

#[test]
fn what_a_crash_left_half_written_goes_when_the_job_starts() {
    let counting = Counting::new(2);
    let running = counting.job().spawn().unwrap();
    counting.read_up_to(100);
    stop(running);
    let needed = names_in(&counting.path("saved/segments"));
    for orphan in [".checkpoint-2.pending", "segments/1-2-0-0.seg", "segments/1-2-1-7.seg.tmp", "segments/1-1-0m-0.seg"]
    {
        fs::write(counting.path("saved").join(orphan), "half").unwrap();
    }
    fs::write(counting.path("saved/segments/notes.txt"), "not the job's").unwrap();
    let running = counting.job().spawn().unwrap();
    counting.read_up_to(200);
    assert_eq!(names_in(&counting.path("saved/segments")), [needed, vec!["notes.txt".to_owned()]].concat());
    stop(running);
}

#[test]
fn a_savepoint_is_refused_as_the_checkpoint_folder_and_stays_whole() {
    let counting = Counting::new(2);
    let running = counting.job().spawn().unwrap();
    counting.checkpoint_at(&running, KEYS);
    stop(running);
    let savepoint = counting.path("savepoint");
    let error = error_of(counting.job().checkpoint_dir(&savepoint));
    assert_has(&error, &["is a savepoint", &format!("`--restore {}`", savepoint.display())]);
    assert_eq!(names_in(&savepoint), ["manifest", "segments"]);
    counting.assert_finishes(counting.job_without_folder().restore(savepoint), 2);
}

#[test]
fn an_interrupted_savepoint_is_replaced_unless_its_folder_holds_something_else() {
    for job in [Counting::job, Counting::job_without_folder] {
        let counting = Counting::new(2);
        let (running, savepoint) = (job(&counting).spawn().unwrap(), counting.path("savepoint"));
        counting.read_up_to(KEYS);
        fs::create_dir_all(savepoint.join("segments")).unwrap();
        for left in ["manifest.tmp", "segments/0-0-0-0.seg", "segments/0-0-9-1.seg.tmp"] {
            fs::write(savepoint.join(left), "half").unwrap();
        }
        for other in ["manifest", "notes.txt", "segments/0-0-notes.txt", "segments/1-4-0-0.seg"] {
            fs::write(savepoint.join(other), "precious").unwrap();
            assert_has(&running.savepoint(&savepoint).unwrap_err().to_string(), &["already exists"]);
            fs::remove_file(savepoint.join(other)).unwrap();
        }
        running.savepoint(&savepoint).unwrap();
        within_deadline(|| running.stop()).unwrap();
        assert!(!savepoint.join("segments/0-0-9-1.seg.tmp").exists());
        counting.assert_finishes(counting.job_without_folder().restore(savepoint), 2);
    }
}

#[test]
fn what_failed_checkpoints_leave_goes_before_the_next_try() {
    let counting = Counting::new(2);
    let running = counting.job().spawn().unwrap();
    let (first, all) = counting.checkpoint_at(&running, KEYS);
    let number: u64 = first.to_str().unwrap().rsplit('-').next().unwrap().parse().unwrap();
    for failing in number + 1..number + 6 {
        // A folder is in the way of its manifest.
        fs::write(counting.path(&format!("saved/.checkpoint-{failing}.pending")), "").unwrap();
        fs::create_dir_all(counting.path(&format!("saved/checkpoint-{failing}/manifest.tmp"))).unwrap();
        assert_has(&running.savepoint(counting.path("failed")).unwrap_err().to_string(), &["manifest"]);
        assert!(bytes_in(&counting.path("saved/segments")) < all * 5 / 2);
    }
    stop(running);
    counting.assert_finishes(counting.job().restore(first), 2);
}

#[test]
fn a_checkpoint_that_could_not_begin_does_not_make_the_next_one_whole() {
    let counting = Counting::new(3);
    let running = counting.job().spawn().unwrap();
    let (_, all) = counting.checkpoint_at(&running, KEYS);
    fs::rename(counting.path("saved"), counting.path("away")).unwrap();
    assert_has(&running.savepoint(counting.path("failed")).unwrap_err().to_string(), &["removed or emptied"]);
    fs::rename(counting.path("away"), counting.path("saved")).unwrap();
    let (_, bytes) = counting.checkpoint_at(&running, KEYS + 100);
    assert!(bytes * 10 < all, "it took {bytes} of {all} bytes");
    stop(running);
    counting.assert_finishes(counting.job(), 3);
}
