//! The rules, one scenario a test.

mod alone;
mod bad_input;
mod cluster_ip;
mod create;
mod docs;
mod families;
mod formats;
mod guard;
mod kube_vip;
mod layers;
mod lists;
mod manifests;
mod memory;
mod ownership;
mod peers;
mod pools;
mod recheck;
mod reservations;
mod settings;
mod sharing;
mod siblings;
#[path = "../support/mod.rs"]
mod support;
mod tenants;
mod update;
