//! The rules, one scenario a test.

mod bad_input;
mod create;
mod docs;
mod families;
mod guard;
mod kube_vip;
mod pools;
mod settings;
mod sharing;
#[path = "../support/mod.rs"]
mod support;
mod update;
