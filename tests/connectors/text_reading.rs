use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use stream_dsl::Source;
use stream_dsl::prelude::*;

use crate::support::{Folder, Said, assert_fails, gzip, numbered_lines, read, read_at, sift, sorted, utf16};

#[test]
fn every_way_to_save_a_text_gives_the_same_lines() {
    let folder = Folder::new();
    let forms = [
        b"caf\xc3\xa9\n\nend\n".to_vec(),
        "\u{feff}café\r\n\r\nend".into(),
        "café\r\rend\r".into(),
        utf16("café\r\n\r\nend\r\n", u16::to_le_bytes),
        utf16("café\n\nend", u16::to_be_bytes),
        gzip("\u{feff}café\n\nend\n"),
        gzip(utf16("café\n\nend", u16::to_le_bytes)),
        [gzip("café\n\ne"), gzip("nd\n")].concat(),
        [gzip("café\n\nend\n"), vec![0; 100_000]].concat(),
        "café\r\r\n\r\r\nend\r".into(),
        "\u{feff}café\n\u{feff}\n\u{feff}end".into(),
        [utf16("café\n\n", u16::to_le_bytes), utf16("end", u16::to_le_bytes)].concat(),
    ];
    for form in forms {
        assert_eq!(read(text_files(folder.file("in", &form))), ["café", "", "end"], "{form:?}");
    }
}

#[test]
fn tiny_files_are_read() {
    let folder = Folder::new();
    for (content, lines) in [("", &[][..]), ("\u{feff}", &[]), ("a", &["a"]), ("\n", &[""]), ("a\nb", &["a", "b"])] {
        assert_eq!(read(text_files(folder.file("in", content))), lines);
    }
}

#[test]
fn one_large_file_is_shared_by_all_workers_and_each_line_is_read_once() {
    let (folder, lines) = (Folder::new(), numbered_lines(20_000));
    for end in ["\n", "\r\n", "\r"] {
        let path = folder.file("large", format!("\u{feff}{}", lines.join(end)));
        for parallelism in [1, 2, 7] {
            assert_eq!(text_files(&path).splits(parallelism).unwrap().len(), parallelism);
            assert_eq!(sorted(read_at(parallelism, text_files(&path)).unwrap()), lines);
        }
    }
}

#[test]
fn lines_longer_than_a_range_are_read_once() {
    let (folder, lines) = (Folder::new(), ["a".repeat(700_000), "b".to_owned(), "c".repeat(300_000)]);
    assert_eq!(sorted(read_at(7, text_files(folder.file("in", lines.join("\n")))).unwrap()), lines);
}

#[test]
fn a_missing_file_is_named_before_anything_runs() {
    let (folder, ran) = (Folder::new(), Arc::new(AtomicBool::new(false)));
    let (paths, flag) = ([folder.file("here", "a"), folder.path("gone.txt")], ran.clone());
    let job = stream_job! { source(text_files(paths)) |> for_each(move |_| flag.store(true, Ordering::SeqCst)) };
    assert_fails(job.execute(), &["gone.txt"]);
    assert!(!ran.load(Ordering::SeqCst));
    assert_fails(read_at(1, text_files(folder.path("*.log"))), &["*.log", "no file"]);
}

#[test]
fn bytes_that_are_not_utf8_are_placed_in_any_range() {
    let folder = Folder::new();
    let good = numbered_lines(19_000).join("\r\n");
    let path = folder.file("mixed.txt", [good.as_bytes(), b"\r\nna\xefve\r\nlast"].concat());
    for parallelism in [1, 4] {
        assert_fails(read_at(parallelism, text_files(&path)), &["mixed.txt:19001:3", "not UTF-8", ".encoding("]);
    }
}

#[test]
fn another_encoding_is_read_when_it_is_named() {
    let folder = Folder::new();
    assert_eq!(read(text_files(folder.file("in", b"caf\xe9 \x80")).encoding("windows-1252")), ["café €"]);
    assert_eq!(read(text_files(folder.file("in", "\u{feff}café")).encoding("windows-1252")), ["café"]);
    assert_fails(read_at(1, text_files(folder.path("in")).encoding("klingon")), &["\"klingon\" is not an encoding"]);

    let unmarked = folder.file("in", &utf16("café", u16::to_le_bytes)[2..]);
    assert_fails(read_at(1, text_files(&unmarked)), &[".encoding(\"utf-16le\")"]);
    assert_eq!(read(text_files(&unmarked).encoding("utf-16le")), ["café"]);
}

#[test]
fn damaged_utf16_is_an_error_and_not_a_replacement_character() {
    let folder = Folder::new();
    let path = folder.file("in", [utf16("one\nt", u16::to_le_bytes), vec![0x00, 0xd8, b'o', 0]].concat());
    assert_fails(read_at(1, text_files(path)), &["in:2:2"]);
}

#[test]
fn files_that_hold_no_text_are_bad_records() {
    let folder = Folder::new();
    let tar = [&b"notes.txt"[..], &[0; 248], b"ustar", &[0; 250], b"a line\n", &[0; 1529]].concat();
    let starts =
        [&b"PK\x03\x04\x14\0\0\0"[..], b"BZh91AY&SY\xc1\0", b"\xfd7zXZ\0", b"\xff\xfe\0\0a\0\0\0", &tar, &gzip(&tar)];
    for start in starts {
        let path = folder.file("in.bin", start);
        assert_fails(read_at(1, text_files(&path)), &["in.bin:1:", "not text", "unpack an archive", "spreadsheet"]);
        assert_fails(read_at(1, csv_files::<Vec<String>>(&path)), &["in.bin:1:", "not text"]);
    }
    let packed = gzip(numbered_lines(1000).join("\n"));
    assert_fails(read_at(1, text_files(folder.file("cut.gz", &packed[..packed.len() / 2]))), &["cut.gz"]);
}

#[test]
fn zstd_needs_its_feature() {
    // One frame with one raw block.
    let folder = Folder::new();
    let lines = read_at(1, text_files(folder.file("in.zst", b"\x28\xb5\x2f\xfd\x20\x04\x21\0\0a\nb\n")));
    if cfg!(feature = "zstd") {
        assert_eq!(lines.unwrap(), ["a", "b"]);
    } else {
        assert_fails(lines, &["`zstd` feature"]);
    }
}

#[test]
fn folders_and_globs_give_each_visible_file_once_in_order() {
    let folder = Folder::new();
    for name in ["b.log", "a.log", "c.txt", "deep/d.log", ".hidden.log", "_SUCCESS", "~$lock.txt"] {
        folder.file(&format!("in/{name}"), name);
    }
    assert_eq!(read(text_files(folder.path("in"))), ["a.log", "b.log", "c.txt", "deep/d.log"]);
    let all = sorted(read(text_files(folder.path("in/**/*"))));
    assert_eq!(all, ["_SUCCESS", "a.log", "b.log", "c.txt", "deep/d.log", "~$lock.txt"]);
    assert_eq!(read(text_files(folder.path("in/**/*.log"))), ["a.log", "b.log", "deep/d.log"]);
    assert_eq!(read(text_files(["in/./b.log", "in/*.log"].map(|name| folder.path(name)))), ["b.log", "a.log"]);
    assert_eq!(read(text_files(folder.file("report [1].txt", "no pattern"))), ["no pattern"]);
}

#[test]
fn a_line_above_the_limit_is_refused_and_the_rest_is_read() {
    let folder = Folder::new();
    let text = format!("{}\n{}\r\nthree\n{}", "a".repeat(100), "b".repeat(1_000_000), "d".repeat(101));
    for content in [text.clone().into_bytes(), gzip(&text)] {
        let files = text_files(folder.file("in", content)).max_record_size(100);
        assert_fails(read_at(1, files.clone()), &["in:2:1", "longer than 100 bytes", ".max_record_size("]);
        let (lines, rejects) = sift(1, files).unwrap();
        assert_eq!(lines, ["a".repeat(100).as_str(), "three"]);
        assert!(matches!(&rejects[..], [two, four] if two.text.len() < 300 && four.place.ends_with("in:4:1")));
    }
}

#[cfg(unix)]
#[test]
fn an_endless_line_is_refused_at_the_default_limit() {
    assert_fails(read_at(1, text_files("/dev/zero")), &["/dev/zero:1:1", "longer than 67108864 bytes"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_name_need_not_be_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let folder = Folder::new();
    for name in [b"a\xfe", b"a\xff"] {
        std::fs::write(folder.path("").join(std::ffi::OsStr::from_bytes(name)), "line").unwrap();
    }
    assert_eq!(read(text_files(folder.path(""))), ["line", "line"]);
}

#[test]
fn a_start_that_comes_in_pieces_is_kept() {
    // Each member of a gzip file is a read of its own.
    let folder = Folder::new();
    for pieces in [&["ab", "cdef\n"][..], &["a", "b", "c", "def\n"], &["abc", "def"]] {
        let bytes: Vec<_> = pieces.iter().flat_map(gzip).collect();
        assert_eq!(read(text_files(folder.file("in", bytes))), ["abcdef"]);
    }
}

#[cfg(unix)]
#[test]
fn a_file_and_a_link_to_it_are_read_once_under_the_name_of_the_file() {
    let folder = Folder::new();
    let log = folder.file("server.log", "line");
    std::os::unix::fs::symlink(&log, folder.path("current")).unwrap();
    assert_eq!(read(text_files(folder.path(""))), ["line"]);
    assert_eq!(text_files(folder.path("")).files(), [log]);
    assert_eq!(read(text_files(folder.path("cur*"))), ["line"]);
}

#[test]
fn a_lone_carriage_return_is_text_in_a_file_whose_lines_end_in_line_feeds() {
    let (folder, mut lines) = (Folder::new(), numbered_lines(20_000));
    lines.iter_mut().step_by(3).for_each(|line| line.push_str(" 50%\r100%"));
    for (end, parallelism) in [("\n", 1), ("\r\n", 1), ("\n", 5)] {
        assert!(sorted(read_at(parallelism, text_files(folder.file("in", lines.join(end)))).unwrap()) == lines);
    }
    assert_fails(read_at(1, text_files(folder.file("in", b"a\rb\nc\rd\xff\n"))), &["in:2:4"]);
}

#[cfg(feature = "zstd")]
#[test]
fn zstd_may_start_with_a_skippable_frame_and_have_a_long_window() {
    let folder = Folder::new();
    // As `pzstd` writes it: each frame comes after one that holds its length.
    let parallel = b"\x50\x2a\x4d\x18\x04\0\0\0\x0d\0\0\0\x28\xb5\x2f\xfd\x20\x04\x21\0\0a\nb\n".repeat(2);
    assert_eq!(read(text_files(folder.file("in", parallel))), ["a", "b", "a", "b"]);
    let window_of_2_gib = b"\x28\xb5\x2f\xfd\x00\xa8\x21\0\0a\nb\n";
    assert_eq!(read(text_files(folder.file("in", window_of_2_gib))), ["a", "b"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_glob_takes_the_top_folder_links_and_names_that_are_not_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let folder = Folder::new();
    folder.file("logs/top.log", "top");
    folder.file("logs/deep/er/low.log", "low");
    std::fs::write(folder.path("logs").join(std::ffi::OsStr::from_bytes(b"caf\xe9.log")), "odd").unwrap();
    std::os::unix::fs::symlink(folder.path("logs"), folder.path("logs/deep/circle")).unwrap();
    for glob in ["logs/**", "logs/**/*.log", "l*/**/*"] {
        assert_eq!(read(text_files(folder.path(glob))), ["odd", "low", "top"], "{glob}");
    }
    assert_eq!(read(text_files(folder.path("logs/*.log"))), ["odd", "top"]);
}

#[cfg(unix)]
#[test]
fn the_job_says_what_it_passed_over_and_what_it_took_for_a_glob() {
    let folder = Folder::new();
    for name in ["in/a.txt", "in/_2024/a.txt", "elsewhere/b.txt", "r1.txt"] {
        folder.file(name, name);
    }
    folder.file("in/_SUCCESS", "");
    std::os::unix::fs::symlink(folder.path("elsewhere"), folder.path("in/link")).unwrap();

    let said = Said::listen();
    assert_eq!(read(text_files([folder.path("in"), folder.path("r[1].txt")])), ["in/a.txt", "r1.txt"]);
    said.wait_for(&["passing over", "in/_2024`", "in/link`"]);
    said.wait_for(&["r[1].txt`", "taken for a glob", "r1.txt`"]);
    assert!(!said.text().contains("_SUCCESS"));

    let said = Said::listen();
    assert_eq!(read(text_files(["in", "in/_2024", "in/link"].map(|name| folder.path(name)))).len(), 3);
    assert_eq!(said.text(), "");
}

#[test]
fn each_record_can_come_with_its_file_and_line() {
    let (folder, lines) = (Folder::new(), numbered_lines(20_000));
    let path = folder.file("in", lines.join("\n"));
    let records = sorted(read_at(3, text_files(&path).with_origin()).unwrap());
    assert!(
        records
            .into_iter()
            .map(|(origin, line)| (origin.path, origin.line, line))
            .eq((1..).zip(lines).map(|(number, line)| (path.clone(), number, line)))
    );

    let rows = read(csv_files::<(u8, String)>(folder.file("in", "1~\"a\nb\"\n\n2~c")).with_origin().delimiter('~'));
    assert_eq!(Vec::from_iter(rows.iter().map(|(origin, row)| (origin.line, row.0))), [(1, 1), (4, 2)]);
}
