//! Tests of hosts.

fn main() {}
