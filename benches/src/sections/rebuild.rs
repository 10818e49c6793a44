//! Writes one long job as a package for each library, changes a constant in one closure, and times `cargo build`.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::Bench;
use crate::figures::{Samples, Target, report};
use crate::programs::{built, cargo_build, root, target};

/// The job is so many groups of ten stages: eight maps and filters, then a key and a rolling sum.
const GROUPS: usize = 5;

struct Library {
    package: &'static str,
    dependency: String,
    /// A program that prints how many results it got, with `STAGES` in place of the stages.
    program: &'static str,
    /// What stands before each stage.
    link: &'static str,
    keyed_sum: &'static str,
}

fn ours() -> Result<Library> {
    Ok(Library {
        package: "long-job",
        dependency: format!("stream-dsl = {{ path = {} }}", serde_json::to_string(&root().join(".."))?),
        program: "use stream_dsl::prelude::*;
            fn main() {
                let results = Collected::new();
                let job = stream_job! {
                    source(sequence(0..10_000u64)) |> map(|n| (n, n)) STAGES |> collect_into(&results)
                };
                job.parallelism(1).execute().unwrap();
                println!(\"{}\", results.take().len());
            }",
        link: "|> ",
        keyed_sum: "key_by(0) |> sum(1)",
    })
}

fn renoir() -> Library {
    Library {
        package: "long-job-in-renoir",
        dependency: "renoir = { version = \"0.6\", default-features = false, features = [\"timestamp\"] }".to_owned(),
        program: "use renoir::prelude::*;
            fn main() {
                let context = StreamContext::new(RuntimeConfig::local(1).unwrap());
                let results = context.stream_par_iter(0..10_000u64).map(|n| (n, n)) STAGES .collect_vec();
                context.execute_blocking();
                println!(\"{}\", results.get().unwrap().len());
            }",
        link: ".",
        keyed_sum: "group_by(|r| r.0).rich_map({ let mut sum = 0; move |(_, r)| { sum += r.1; sum } }).unkey()",
    }
}

pub fn run(bench: &Bench) -> Result<()> {
    let libraries = [ours()?, renoir()];
    let profiles = [("debug", false, 1.0), ("release", true, 0.333)];
    for (profile, release, limit) in profiles.into_iter().take(if bench.options.quick { 1 } else { 2 }) {
        println!("\nrebuild of a {}-stage job, {profile}", 10 * GROUPS);
        libraries.iter().try_for_each(|library| library.create(release))?;
        let mut times = [Vec::new(), Vec::new()];
        for edit in 1..=bench.rounds {
            for (library, times) in libraries.iter().zip(&mut times) {
                times.push(library.build(edit, release)?);
            }
            let [ours, renoir] = [libraries[0].output(release)?, libraries[1].output(release)?];
            ensure!(ours == renoir, "our job gave {ours} results, but Renoir's gave {renoir}");
        }
        let [ours, renoir] = times.map(Samples::from_iter);
        report("stream-dsl, s", &ours, Target::None);
        report("Renoir, s", &renoir, Target::None);
        report("our time / Renoir's", &ours.over(&renoir), Target::AtMost(limit));
    }
    Ok(())
}

impl Library {
    /// Writes the package, and builds it and its dependencies for the first time.
    fn create(&self, release: bool) -> Result<()> {
        let Self { package, dependency, .. } = self;
        let folder = target().join(package);
        fs::create_dir_all(folder.join("src"))?;
        let manifest =
            format!("[workspace]\n[package]\nname = \"{package}\"\nedition = \"2024\"\n[dependencies]\n{dependency}\n");
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
        self.build(0, release).map(drop)
    }

    /// Gives the seconds that the build took.
    fn build(&self, edit: usize, release: bool) -> Result<f64> {
        let folder = target().join(self.package);
        let stages: String = (0..GROUPS).map(|group| self.group(group, edit)).collect();
        fs::write(folder.join("src/main.rs"), self.program.replace("STAGES", &stages))?;
        let started = Instant::now();
        ensure!(cargo_build(&folder, &target(), release).status()?.success(), "{} does not build", folder.display());
        Ok(started.elapsed().as_secs_f64())
    }

    fn group(&self, group: usize, edit: usize) -> String {
        let stateless = (0..8).map(|stage| {
            let constant = 10 * (group + 1) + stage + if (group, stage) == (GROUPS / 2, 0) { 100 * edit } else { 0 };
            match stage % 2 {
                0 => format!("map(|r| ((r.0 + {constant}) % 1000, r.1 % 997 + {constant}))"),
                _ => format!("filter(|r| r.1 % {constant} != 0)"),
            }
        });
        stateless.chain([self.keyed_sum.to_owned()]).map(|stage| format!("\n{}{stage}", self.link)).collect()
    }

    fn output(&self, release: bool) -> Result<u64> {
        let output = Command::new(built(&target(), release).join(format!("{}{EXE_SUFFIX}", self.package))).output()?;
        ensure!(output.status.success(), "{} failed: {}", self.package, String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?.trim().parse()?)
    }
}
