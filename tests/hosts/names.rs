//! Hosts whose own name does not lead to them.

use libtest_mimic::Trial;

use crate::child::trials_of;
use crate::network::{ALL, Network};

pub fn trials() -> Vec<Trial> {
    let tests: [(&str, fn()); _] = [
        ("a_host_whose_name_is_loopback_to_itself_is_reached", loopback_name),
        ("a_host_waits_until_its_name_leads_to_it", late_name),
        ("a_name_that_never_comes_is_an_error_with_a_way_out", listen_address),
    ];
    trials_of("names", &tests)
}

/// As on Debian.
fn loopback_name() {
    let network = Network::new();
    ALL.into_iter().for_each(|host| network.set_own_address(host, Some("127.0.1.1")));
    network.finish(ALL.map(|host| network.start("exits", host, "")));
}

/// As in a new pod, whose name has no address yet, or still that of the last.
fn late_name() {
    let network = Network::new();
    network.set_own_address(0, None);
    network.set_own_address(1, Some(&network.address_of(99)));
    let mut children = ALL.map(|host| network.start("exits", host, ""));
    for host in [0, 1] {
        network.wait_until_it_says(host, &mut children[host], "trying again");
        network.set_own_address(host, Some(&network.address_of(host)));
    }
    network.finish(children);
}

fn listen_address() {
    let network = Network::new();
    ALL.into_iter().for_each(|host| network.set_own_address(host, None));
    let mut alone = network.start("exits", 0, "--connect-timeout 200ms");
    assert_eq!(alone.wait().code(), Some(1));
    let error = alone.log().lines().last().unwrap().to_owned();
    assert!(error.contains("cannot listen on host-0:7000") && error.contains("--cluster-listen"), "{error}");
    network.finish(ALL.map(|host| network.start("exits", host, "--cluster-listen 0.0.0.0:7000")));
}
