//! See [`vipam_fuzz::list`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| vipam_fuzz::list(input));
