//! See [`vipam_fuzz::settings`].
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| vipam_fuzz::settings(input));
