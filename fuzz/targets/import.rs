//! See [`vipam_fuzz::import`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| vipam_fuzz::import(input));
