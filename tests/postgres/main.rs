//! Tests of postgres.

fn main() {}
