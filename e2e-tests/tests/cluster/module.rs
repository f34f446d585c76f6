//! The module as a file, and under a host that misbehaves.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use vipam_e2e::{load_balancer, module};
use vipam_webhook::Module;
use wasmparser::{Parser, Payload};

#[test]
fn it_imports_only_wapc_and_wasi_and_carries_its_metadata() {
    let wasm = fs::read(module()).unwrap();
    let mut imports = Vec::new();
    let mut metadata = Vec::new();
    for payload in Parser::new(0).parse_all(&wasm) {
        match payload.unwrap() {
            Payload::ImportSection(section) => {
                imports.extend(section.into_imports().map(|import| import.unwrap().module))
            }
            Payload::CustomSection(section) if section.name() == "io.kubewarden.metadata" => {
                metadata.push(section.data())
            }
            _ => {}
        }
    }
    imports.sort_unstable();
    imports.dedup();
    assert_eq!(imports, ["wapc", "wasi_snapshot_preview1"]);
    assert_eq!(metadata.len(), 1);
    assert_eq!(serde_json::from_slice::<Value>(metadata[0]).unwrap()["protocolVersion"], "v1");
    assert!(wasm.len() <= 1 << 20, "{} bytes", wasm.len());
}

#[test]
fn bad_input_gets_a_verdict_within_the_limits_and_never_a_trap() {
    let module = Module::new(&fs::read(module()).unwrap(), Duration::from_secs(30), 64 << 20).unwrap();
    let call = |operation, payload: &[u8], list: &'static str| {
        let host = move |_: &str, _: &str, _: &[u8]| {
            if list.is_empty() { Err("no route to host".into()) } else { Ok(list.into()) }
        };
        String::from_utf8(module.call(operation, payload, host).unwrap()).unwrap()
    };
    let settings = json!({"clusterIPFamilies": ["IPv4"], "cidr-global": "192.0.2.0/24"});
    let create =
        |object: Value| json!({"request": {"operation": "CREATE", "object": object}, "settings": settings}).to_string();
    let asking = |text: String| {
        create(load_balancer("a/b", "metadata: {annotations: {kube-vip.io/loadbalancerIPs: HERE}}"))
            .replace("HERE", &text)
    };
    let plain = create(load_balancer("a/b", ""));
    let empty = r#"{"items":[]}"#;
    let deep = "[".repeat(500_000) + &"]".repeat(500_000);

    assert_eq!(call("protocol_version", b"", ""), "\"v1\"");
    for (payload, list, expected) in [
        (plain.clone(), empty, "\"accepted\":true"),
        (plain.clone(), "", "no route to host"),
        (plain.clone(), "{}", "not a whole list"),
        (plain.clone(), r#"{"items":[{"spec":{"type":"LoadB"#, "unreadable"),
        (plain.replace("192.0.2.0/24", "oops"), empty, "the settings are invalid"),
        (plain.replace("\"spec\":{", &format!("\"spec\":{{\"deep\":{deep},")), empty, "recursion limit"),
        ("{\"request\":".into(), empty, "cannot read the admission request"),
        (
            json!({"request": {"operation": "CREATE", "kind": {"kind": "Pod"}}, "settings": settings}).to_string(),
            empty,
            "handles only Services",
        ),
        (create(Value::Null), empty, "it is missing"),
        (create(load_balancer("a/b", "spec: {ports: {port: many}}")), empty, "spec.ports"),
        (asking("x".repeat(1 << 20)), empty, "neither an address nor a hostname"),
        (asking(",".repeat(1 << 18)), empty, "the limit for one Service is 32"),
    ] {
        let verdict = call("validate", payload.as_bytes(), list);
        assert!(verdict.contains(expected) && verdict.len() < 2_000, "expected {expected:?}: {verdict:.500}");
    }

    let pools = |count: u32, each: u32| {
        let entries =
            |pool: u32| (0..each).map(|entry| format!("2001:db8:{pool:x}:{entry:x}::/120")).collect::<Value>();
        json!({"pools": (0..count).map(|pool| json!({"name": pool, "addresses": entries(pool)})).collect::<Value>()})
            .to_string()
    };
    let ipv6 = load_balancer("a/b", "spec: {ipFamilies: [IPv6]}");
    let request = json!({"operation": "CREATE", "object": ipv6});
    let at_the_limit = format!(r#"{{"request":{request},"settings":{}}}"#, pools(4_096, 16));
    assert!(call("validate", at_the_limit.as_bytes(), empty).contains("\"addresses\":\"2001:db8:"));
    for (settings, expected) in [
        (pools(4_096, 16), "\"valid\":true"),
        (pools(4_097, 1), "the limit is 4096"),
        (pools(2, 40_000), "more than 65536"),
        (format!("{{\"pools\":{deep}}}"), "recursion limit"),
        ("[]".into(), "expected a map"),
    ] {
        assert!(call("validate_settings", settings.as_bytes(), "").contains(expected), "{expected}");
    }
}
