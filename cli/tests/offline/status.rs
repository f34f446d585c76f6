//! `vipam status`

use serde_json::{Value, json};

use crate::{folder, service, vipam};

#[test]
fn status_counts_exactly_and_explains_an_address() {
    let status = |arguments: &str| {
        vipam(
            &format!("status --services tests/data/manifests.yaml --settings - {arguments}"),
            "pools: [{name: lan, addresses: [192.0.2.196/30, 192.0.2.200, 192.0.2.255, '2001:db8::/32'], exclude: 192.0.2.196, reservations: {a/b: 192.0.2.197}}]",
        )
    };
    let pools = serde_json::from_str::<Value>(&status("-o json").stdout).unwrap()["pools"].take();
    assert_eq!([&pools[0]["size"], &pools[0]["used"], &pools[0]["free"]], ["6", "1", "2"]);
    assert_eq!(pools[1]["free"], (1u128 << 96).to_string());
    status("--map").has(0, "192.0.2.196  x r . . #").has(0, "too large to draw");
    for (address, text) in [
        ("192.0.2.200", "is held by default/ssh on 22/TCP and default/web on 80/TCP"),
        ("192.0.2.196", "is excluded"),
        ("192.0.2.197", "is reserved for a/b"),
        ("192.0.2.198", "is free"),
        ("192.0.2.255", "on request only"),
        ("203.0.113.1", "is in no pool"),
    ] {
        status(address).has(0, text);
    }
}

#[test]
fn status_shows_quotas_and_finds_a_service_by_its_name() {
    let holder = |key, last: u8, labels| {
        let mut holder = service(key, 80, labels);
        holder["spec"]["loadBalancerIP"] = format!("192.0.2.{last}").into();
        holder
    };
    let services = json!([
        holder("a/web", 1, json!({"team": "red"})),
        holder("a/ssh", 2, json!({"team": "red"})),
        holder("b/web", 3, json!({}))
    ]);
    let folder =
        folder(&[("settings.yaml", "pools: [{name: lan, addresses: 192.0.2.0/28, quota: {max: 2, perLabel: team}}]")]);
    let status = |arguments: &str| {
        vipam(
            &format!("status --settings {}/settings.yaml --services - {arguments}", folder.path().display()),
            services.to_string(),
        )
    };
    status("").has(0, "a           team=red   2 of 2").has(0, "b           -          1 of 2");
    assert!(!status("-n b").stdout.contains("team=red"));
    for name in ["ssh", "a/ssh"] {
        status(name).has(0, "192.0.2.2 (pool lan) is held by a/ssh on 80/TCP");
    }
    status("web").has(2, "may be a/web, b/web");
    status("web -n b -o json").has(0, "\"address\": \"192.0.2.3\"");
    status("192.0.2.300").has(2, "neither an address nor the name of a Service");
}

#[test]
fn csv_has_one_row_for_each_address_and_no_formula() {
    let holder = |key: &str, port| {
        let mut holder = service(key, port, json!({}));
        holder["spec"]["loadBalancerIP"] = "192.0.2.210".into();
        holder
    };
    let status = "status -o csv --settings ../examples/home-lab.yaml --services -";
    let output = vipam(status, json!([holder("=a/\"x\"", 80), holder("b/y", 22)]).to_string());
    let expected = [
        "address,status,description",
        "192.0.2.200/32,reserved,Service ingress/controller",
        "192.0.2.210/32,active,\"Service =a/\"\"x\"\", b/y\"",
    ];
    assert_eq!(output.stdout.lines().collect::<Vec<_>>(), expected);
    vipam("check -o csv ../examples/home-lab.yaml", "").has(2, "only for the overview");
}

#[test]
fn status_shows_a_teams_quota() {
    let namespace =
        |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"team": "red"}}});
    let holder = |key, address: &str| {
        let mut holder = service(key, 80, json!({}));
        holder["spec"]["loadBalancerIP"] = address.into();
        holder
    };
    let objects = json!([namespace("a"), namespace("b"), holder("a/web", "192.0.2.1"), holder("b/web", "192.0.2.2")]);
    let pools = "pools: [{name: lan, addresses: 192.0.2.0/28, quota: {max: 3, perNamespaceLabel: team}}]";
    let folder = folder(&[("settings.yaml", pools)]);
    for filter in ["", " -n b"] {
        let arguments = format!("status --settings {}/settings.yaml --services -{filter}", folder.path().display());
        vipam(&arguments, objects.to_string()).has(0, "a,b         team=red   2 of 3");
    }
}
