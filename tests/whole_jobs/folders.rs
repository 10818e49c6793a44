//! Many files, and files that come and go.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use flate2::Compression;
use flate2::write::GzEncoder;
use stream_dsl::prelude::*;

use crate::support::*;

#[test]
fn files_that_are_moved_in_in_order_are_not_late() {
    for parallelism in PARALLELISMS {
        let folder = Folder::new();
        let seconds = stream! { source(json_lines(folder.path("in")).watch(5ms)) |> watermarks(time_of, bounded(2s)) };
        let job = Live::start(at(parallelism), by_minute(seconds));
        (0..20).for_each(|minute| folder.move_in(&format!("{minute:02}"), minute * 60..(minute + 1) * 60));
        let counts = job.next(19);
        assert_eq!((job.stop().1.late_records, counts), (0, full_minutes(19)));
    }
}

/// Other tests have files open too, but in other folders. It finds none where there is no `/proc`.
fn open_files_in(folder: &Path) -> usize {
    let descriptors = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    descriptors.filter(|it| fs::read_link(it.path()).is_ok_and(|file| file.starts_with(folder))).count()
}

const FILES: i64 = 3000;
const LINES: i64 = 20;

fn assert_counted_with_few_open(folder: &Folder) {
    for parallelism in [1, 4] {
        let (files, most_open) = (folder.path("in").canonicalize().unwrap(), Arc::new(AtomicUsize::new(0)));
        let most = most_open.clone();
        let seconds = source(json_lines::<i64>(&files)).inspect(move |second| {
            if second % 199 == 0 {
                most.fetch_max(open_files_in(&files), SeqCst);
            }
        });
        assert!(results(parallelism, by_minute(in_order(seconds))) == full_minutes(FILES * LINES / 60));
        assert!(most_open.load(SeqCst) < 200, "{most_open:?} files were open at parallelism {parallelism}");
    }
}

#[test]
fn thousands_of_small_files_are_counted_with_few_open() {
    let folder = Folder::new();
    // The order of the names is not that of the times.
    (0..FILES).for_each(|file| _ = folder.file(&format!("in/{file}"), file * LINES..(file + 1) * LINES));
    assert_counted_with_few_open(&folder);
}

#[test]
fn thousands_of_gzip_files_that_overlap_in_time_are_counted_with_few_open() {
    let folder = Folder::new();
    for file in 0..FILES {
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(lines((0..LINES).map(|line| line * FILES + file)).as_bytes()).unwrap();
        fs::write(folder.path(&format!("in/{file}.gz")), packed.finish().unwrap()).unwrap();
    }
    assert_counted_with_few_open(&folder);
}

fn mentions(saved: &Path, name: &str) -> bool {
    match fs::read_dir(saved) {
        Ok(mut inside) => inside.any(|entry| mentions(&entry.unwrap().path(), name)),
        Err(_) => String::from_utf8_lossy(&fs::read(saved).unwrap()).contains(name),
    }
}

#[test]
fn a_deleted_file_is_forgotten_and_its_name_is_read_when_it_comes_again() {
    for parallelism in PARALLELISMS {
        let folder = Folder::new();
        let start = || {
            let seconds = source(json_lines(folder.path("in")).watch(Millis::new(5))).uid("files");
            Live::start(folder.job(parallelism), in_order(seconds))
        };
        let mut savepoints = (0..).map(|number| folder.path(&format!("savepoint-{number}")));
        let mut remembers = |job: &Live<i64>, name| {
            let path = savepoints.next().unwrap();
            job.handle.savepoint(&path).unwrap();
            mentions(&path, name)
        };

        let mut job = start();
        folder.move_in("lasting", [0]);
        assert_eq!(job.next(1), [0]);
        for resumes in [false, true, false] {
            folder.move_in("passing", [1]);
            assert_eq!(job.next(1), [1]);
            assert!(remembers(&job, "passing"));
            fs::remove_file(folder.path("in/passing")).unwrap();
            wait_until(|| !remembers(&job, "passing"));
            assert!(remembers(&job, "lasting"));
            if resumes {
                assert_eq!(job.stop().0, [0; 0]);
                job = start();
            }
        }
        assert_eq!(job.stop().0, [0; 0]);
    }
}
