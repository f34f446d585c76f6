//! `vipam fixture`. `e2e-tests/kwctl` runs the module on what it writes.

use std::fs;

use crate::{service, vipam};

const EXAMPLE: &str = "../examples/kubewarden";

#[test]
fn the_example_is_current() {
    let folder = tempfile::tempdir().unwrap();
    let to = folder.path().display();
    vipam(&format!("fixture --settings {EXAMPLE}/policy.yaml {EXAMPLE}/service.yaml --default-rights --to {to}"), "")
        .has(0, &format!("interactions {to}/session.yml annotated-policy.wasm\n"));
    for name in ["request.json", "settings.json", "session.yml"] {
        let [made, kept] = [format!("{to}/{name}"), format!("{EXAMPLE}/fixture/{name}")].map(fs::read_to_string);
        assert_eq!(made.unwrap(), kept.unwrap(), "run `make generate`");
    }
}

#[test]
fn input_that_is_not_one_service_is_refused_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let command = format!("fixture --settings {EXAMPLE}/policy.yaml - --to {}/new", folder.path().display());
    let one = service("a/web", 80, serde_json::Value::Null);
    vipam(&command, "").has(2, "has 0 objects");
    vipam(&command, format!("[{one}, {one}]")).has(2, "has 2 objects");
    vipam(&command, "pools: []").has(2, "no Kubernetes object");
    vipam(&format!("{command} --old {EXAMPLE}/service.yaml"), one.to_string()).has(2, "another namespace or name");
    assert!(!folder.path().join("new").exists());
}
