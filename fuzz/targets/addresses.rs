//! See [`vipam_fuzz::addresses`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| vipam_fuzz::addresses(input));
