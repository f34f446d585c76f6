//! The chart's Pods under a real kubelet, and beside the real neighbours where variables name them.
//! `scripts/node-tests.sh` leaves out, and names, the tests whose programs are missing.

mod announcers;
mod chart;
mod explain;
mod flux;
mod install;
mod kube_vip;
mod kubewarden;
mod load;
mod migration;
mod registry;
mod workloads;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use vipam_e2e::{Node, Output, binary, module, program, source, yaml};

const IMAGE: &str = "registry.example.com/vipam/vipam";

fn required(variable: &str) -> PathBuf {
    program(variable).unwrap_or_else(|| panic!("{variable} is not set"))
}

/// One pool with the range of each of the node's families.
fn settings(node: &Node) -> Value {
    json!({"pools": [{"name": "lan", "addresses": node.networks.iter().map(|network| network.pool).collect::<Value>()}]})
}

/// Installs or upgrades the release `vipam`, and waits for its Pods. `values` is YAML.
fn helm_upgrade(node: &Node, chart: &Path, settings: &Value, values: &str) -> Output {
    let mut values = yaml(&format!("{{{values}}}"));
    values["settings"] = settings.clone();
    let chart = chart.display().to_string();
    let arguments =
        ["upgrade", "--install", "vipam", &chart, "-n", "vipam", "--create-namespace", "--wait", "--timeout=4m"];
    node.helm(&[&arguments[..], &["--values=-"]].concat(), &values.to_string())
}

fn load_image(node: &Node) {
    let tag = format!("{IMAGE}:v{}", env!("CARGO_PKG_VERSION"));
    node.load_vipam(&tag, binary("vipam").parent().unwrap(), &module());
}

/// The webhook from this checkout's chart, once its image is loaded.
fn install_webhook(node: &Node, settings: &Value, values: &str) -> Output {
    let values = format!("runtime: webhook, image: {{repository: {IMAGE}}}, {values}");
    let output = helm_upgrade(node, &source("deploy/helm/vipam"), settings, &values).exits(0);
    node.wait_until_policy_answers();
    output
}

/// Runs the commands that the notes after an install give, and returns what the last one prints.
fn follow_notes(node: &Node, install: &Output) -> String {
    let commands = install.stdout.lines().filter(|line| line.starts_with("  kubectl "));
    let outputs: Vec<_> = commands.map(|line| vipam_e2e::run(node.command("sh").args(["-c", line]), "").ok()).collect();
    assert_eq!(outputs.len(), 2, "{}", install.stdout);
    outputs[1].clone()
}
