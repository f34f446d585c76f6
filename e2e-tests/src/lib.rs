//! A real etcd and kube-apiserver on loopback, with the policy behind them: for the demo, the tests and the benchmarks.
//!
//! Only a [`Node`] has a kubelet. Elsewhere nothing runs in the cluster, and the policy's host is a local process.
#![allow(missing_docs)] // Scaffolding that nothing outside this crate uses.

mod api;
mod control_plane;
mod etcd;
mod fleet;
mod host;
mod lab;
mod metallb;
mod network;
mod node;
mod pki;
mod process;
mod proxy;
mod recheck;
mod slow;

use std::path::PathBuf;

pub use api::{Api, Reply, addresses, load_balancer};
pub use control_plane::ControlPlane;
pub use fleet::Fleet;
pub use host::{Host, HostKind};
pub use lab::Lab;
pub use metallb::{MetalLb, has_status};
pub use network::Network;
pub use node::{Node, isolated};
pub use pki::Pki;
pub use process::{Output, Process, eventually, free_port, in_parallel, run};
pub use proxy::Proxy;
pub use recheck::Recheck;
pub use slow::SlowWebhook;

/// A path in the repository.
pub fn source(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// The README's first YAML block that has `text`.
pub fn readme_block(text: &str) -> String {
    let readme = std::fs::read_to_string(source("README.md")).unwrap();
    let mut blocks = readme.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
    blocks.find(|block| block.contains(text)).unwrap().to_owned()
}

/// The program or folder that an environment variable names.
pub fn program(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// A file of the unpacked release that `VIPAM_ARTIFACTS` names, which takes the place of the one built here.
fn released(name: &str) -> Option<PathBuf> {
    Some(PathBuf::from(std::env::var_os("VIPAM_ARTIFACTS")?).join(name))
}

/// One of the workspace's binaries, built with the same profile as the caller.
pub fn binary(name: &str) -> PathBuf {
    let this = std::env::current_exe().expect("the running program has a path");
    let found = this.ancestors().skip(1).take(2).map(|folder| folder.join(name)).find(|path| path.is_file());
    released(name).or(found).unwrap_or_else(|| panic!("{name} is not built; use the Makefile's targets"))
}

pub fn module() -> PathBuf {
    let path = released("annotated-policy.wasm").unwrap_or_else(|| source("annotated-policy.wasm"));
    assert!(path.is_file(), "annotated-policy.wasm is not built; use the Makefile's targets");
    path
}

pub fn yaml(text: &str) -> serde_json::Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{error}"))
}
