//! A job that copies files is killed again and again, at other parallelisms. `KILLS` asks for more.

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use crate::child::{Child, entries};
use crate::files::{FORMATS, copy, numbers_in, objects_in};
use crate::kills::{faulty, seed};
use crate::proxy::Action;
use crate::server::{new_prefix, proxy, succeeds, tests};

tests![files_in_s3_are_exact_through_faults_and_kills, files_in_a_folder_are_exact_through_kills];

const ROWS: u64 = 40_000;

fn files_in_s3_are_exact_through_faults_and_kills() {
    survive(&new_prefix());
}

fn files_in_a_folder_are_exact_through_kills() {
    survive(tempfile::tempdir().unwrap().path().to_str().unwrap());
}

fn survive(storage: &str) {
    let wanted: usize = std::env::var("KILLS").map_or(12, |kills| kills.parse().expect("a number"));
    let (faulty, sound, scratch) = (faulty(), proxy(|_| Action::Pass), tempfile::tempdir().unwrap());
    let (mut random, mut kills, mut resumes) = (Rng::with_seed(seed()), 0, 0);
    let inputs = [FORMATS[1], FORMATS[FORMATS.len() - 1]].map(|format| format!("{format}:{storage}/in-{format}"));
    for input in &inputs {
        // Large enough for subtasks to share it.
        succeeds(
            copy("one", &format!("numbers:0..{ROWS}"), input, scratch.path(), "--parallelism 1", &sound)
                .env("WIDTH", "100"),
        );
    }
    let options = ["partitions open gzip", "one", "partitions", "open"];
    for round in 0.. {
        let (format, options) =
            (FORMATS[FORMATS.len() - 1 - round / 2 % FORMATS.len()], options[(round + round / 8) % 4]);
        let (folder, output) = (tempfile::tempdir().unwrap(), format!("{storage}/out-{round}"));
        let case = format!("seed {}, round {round}, {format} {options}", seed());
        for (run, parallelism) in [2, 4, 1, 3].into_iter().cycle().enumerate() {
            // Requests for checkpoints mark the moments, wherever the files are.
            let flags = format!(
                "--checkpoint-dir {}-{round} --checkpoint-interval 10ms --parallelism {parallelism}",
                saved_in(storage)
            );
            let last_request = faulty.seen.requests.load(Relaxed) + random.usize(15..120);
            let mut job = copy(
                &format!("slow {options}"),
                &inputs[round % 3 % 2],
                &format!("{format}:{output}"),
                folder.path(),
                &flags,
                &faulty,
            );
            let mut child = Child::spawn(&mut job, 0);
            let ended = child.wait_unless(|| run < 6 && faulty.seen.requests.load(Relaxed) >= last_request);
            if ended.is_none() {
                child.kill();
            }
            let status = child.wait();
            assert!(status.success() || status.signal() == Some(9), "{case}: {}", child.log());
            resumes += usize::from(child.log().contains("resuming from"));
            if ended.is_some() {
                break;
            }
            kills += 1;
        }
        assert!(
            numbers_in(&format!("{format}:{output}"), &sound) == Vec::from_iter(0..ROWS),
            "{case}: rows are lost or doubled"
        );
        let left = match storage.starts_with("s3://") {
            true => objects_in(storage, &faulty),
            false => [storage, &output]
                .iter()
                .flat_map(|it| entries(it.as_ref()))
                .map(|it| it.display().to_string())
                .collect(),
        };
        let is_draft =
            |name: &&String| name.contains(".pending") || name.contains(".sealed") || name.contains(".stream-dsl-");
        assert_eq!(left.iter().find(is_draft), None, "{case}");
        if round >= 3 && kills >= wanted && resumes >= wanted / 2 {
            break;
        }
    }
}

fn saved_in(storage: &str) -> String {
    format!("s3://{}/saved-{}", crate::server::setting("S3_TEST_BUCKET"), storage.rsplit('/').next().unwrap())
}
