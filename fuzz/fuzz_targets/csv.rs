#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| stream_dsl_fuzz::csv::check(input));
