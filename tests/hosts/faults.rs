//! Links and hosts fail while the job runs, and its output is exact all the same.

use std::process::ExitStatus;

use libtest_mimic::Trial;

use crate::child::{Child, trials_of};
use crate::network::{ALL, HOSTS, Network};

pub fn trials() -> Vec<Trial> {
    let tests: [(&str, fn()); _] = [
        ("a_link_is_cut", cut_link),
        ("a_host_freezes", frozen_host),
        ("the_first_process_is_killed", killed_first_process),
        ("under_the_units_settings_the_job_comes_back_after_a_reboot", reboot),
        ("a_savepoint_in_s3_takes_the_place_of_lost_checkpoints", savepoint),
    ];
    trials_of("faults", &tests)
}

fn running(job: &str) -> (Network, [Child; 3]) {
    let network = Network::new();
    let mut children = ALL.map(|host| network.start(job, host, ""));
    network.wait_for_progress(&mut children);
    (network, children)
}

fn finish_resumed(network: &Network, children: [Child; 3]) {
    let log = network.finish(children);
    assert!(log.contains("resuming from s3://"), "{log}");
}

fn cut_link() {
    let (network, mut children) = running("restarts");
    network.unplug(1);
    for host in ALL {
        network.wait_until_it_says(host, &mut children[host], "has been silent");
    }
    network.plug_in(1);
    finish_resumed(&network, children);
}

fn frozen_host() {
    let (network, mut children) = running("restarts");
    children[2].signal("STOP");
    for host in [0, 1] {
        network.wait_until_it_says(host, &mut children[host], "process 2 (host-2:7000) has been silent");
    }
    children[2].signal("CONT");
    finish_resumed(&network, children);
}

fn killed_first_process() {
    let (network, mut children) = running("restarts");
    for _ in 0..2 {
        children[0].kill();
        children[0].wait();
        children[0] = network.start("restarts", 0, "");
        network.wait_for_progress(&mut children);
    }
    assert!(children[1].log().contains("process 0 (host-0:7000)"), "{}", children[1].log());
    finish_resumed(&network, children);
}

fn savepoint() {
    let (network, mut children) = running("exits");
    let checkpoints = network.checkpoints();
    network.run_to_end("exits", 2, &format!("--checkpoint-dir {checkpoints} --savepoint-to {checkpoints}-copy"));
    network.wait_for_progress(&mut children);
    drop(children);
    let flags =
        format!("--hosts {HOSTS} --parallelism 5 --restore {checkpoints}-copy --checkpoint-dir {checkpoints}-new");
    finish_resumed(&network, ALL.map(|host| network.run("exits", host, &format!("{flags} --process {host}"))));
}

fn unit_setting(name: &str) -> &'static str {
    let mut lines = include_str!("../../deploy/stream-job.service").lines();
    lines.find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap()
}

fn unit_restarts_after(status: ExitStatus) -> bool {
    match unit_setting("Restart") {
        "always" => true,
        "on-failure" => !status.success(),
        _ => false,
    }
}

/// The test stands in for systemd, and does what the unit says.
fn reboot() {
    let network = Network::new();
    let start = |host: usize| {
        let (_program, flags) = unit_setting("ExecStart").split_once(' ').unwrap();
        let flags = flags.replace("${HOSTS}", HOSTS).replace("${PROCESS}", &host.to_string());
        network.run(
            "exits",
            host,
            &flags.replace("${PARALLELISM}", "3").replace("${CHECKPOINTS}", &network.checkpoints()),
        )
    };
    let mut children = ALL.map(start);
    network.wait_for_progress(&mut children);
    children[1].signal("TERM");
    let statuses = children.each_mut().map(Child::wait);
    assert!(statuses.iter().all(ExitStatus::success), "{statuses:?}");
    network.unplug(1);
    for host in [0, 2] {
        assert!(unit_restarts_after(statuses[host]), "the unit leaves host {host} down");
        children[host] = start(host);
    }
    network.plug_in(1);
    children[1] = start(1);
    finish_resumed(&network, children);
}
