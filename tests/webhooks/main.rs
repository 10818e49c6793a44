//! Tests of webhooks.

fn main() {}
