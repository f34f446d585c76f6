//! See [`vipam_fuzz::request`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| vipam_fuzz::request(input));
