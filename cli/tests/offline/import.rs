//! `vipam import`

use serde_json::{Value, json};

use crate::{Output, PLAN, planned, service, vipam};

#[test]
fn metallb_keeps_its_order_selectors_and_zero() {
    let import = vipam("import tests/data/metallb.yaml", "");
    import.has(0, "the field \"novelty\"").has(0, "a full pool denies");
    let services = (0..5).map(|number| service(&format!("shop/s{number}"), 80, json!({"tier": "web"})));
    assert_eq!(planned(&import.stdout, services), ["198.51.100.1", "192.0.2.2", "192.0.2.1", "192.0.2.0", "denied"]);

    let pinned = vipam("import --pin tests/data/metallb.yaml", "").stdout;
    assert_eq!(
        planned(&pinned, ["other/first", "shop/dns"].map(|key| service(key, 53, json!({})))),
        ["192.0.2.0", "192.0.2.1"]
    );
}

#[test]
fn cilium_keeps_back_each_cidrs_ends_and_its_pseudo_labels() {
    let import = vipam("import tests/data/cilium.yaml", "");
    import.has(0, "the selector on io.kubernetes.service.name");
    let web = |key: String| service(&key, 80, json!({"tier": "web"}));
    let mut addresses = planned(&import.stdout, (0..6).map(|number| web(format!("shop/s{number}"))));
    addresses.sort();
    assert_eq!(addresses, ["192.0.2.1", "192.0.2.2", "192.0.2.5", "192.0.2.6", "192.0.2.9", "denied"]);
    assert_eq!(planned(&import.stdout, [web("other/s".into()), service("shop/s", 80, json!({}))]), ["denied"; 2]);
}

#[test]
fn kube_router_keeps_its_ranges_and_class() {
    let settings: Value =
        serde_json::from_str(&vipam("import -o json tests/data/kube-router.yaml", "").stdout).unwrap();
    assert_eq!(settings["pools"][0]["addresses"], json!(["192.0.2.0/31", "2001:db8::/64"]));
    assert_eq!((&settings["classless"], &settings["classes"][1]), (&json!(false), &json!("kube-router")));
}

#[test]
fn kube_vips_keys_mean_the_same_as_keys_and_as_pools() {
    let services = [("qa/a", 80), ("shop/b", 22), ("dev/c", 80), ("dev/d", 22), ("qa/e", 25), ("qa/f", 21)]
        .map(|(key, port)| service(key, port, json!({})));
    for flag in ["", "--pin"] {
        let import = vipam(&format!("import tests/data/kube-vip.yaml {flag}"), "");
        let expected = ["192.0.2.10", "192.0.2.10", "198.51.100.1", "denied", "192.0.2.9", "denied"];
        assert_eq!(planned(&import.has(0, "range-qa has no effect").stdout, services.clone()), expected);
    }
}

#[test]
fn a_misspelt_kind_is_not_skipped_in_silence() {
    vipam("import tests/data/metallb.yaml -", "{apiVersion: metallb.io/v1beta1, kind: IpAddressPool}")
        .has(0, "IpAddressPool");
    vipam("import tests/data/metallb.yaml -", "{apiVersion: metallb.io/v1beta1, Kind: IPAddressPool}")
        .has(0, "missing (apiVersion metallb.io/v1beta1)");
    let crowd: String = ('A'..'G').map(|kind| format!("{{apiVersion: v1, kind: {kind}}}\n---\n")).collect();
    vipam("import tests/data/metallb.yaml -", crowd + "{apiVersion: purelb.io/v1, kind: Servicegroup}")
        .has(0, "Servicegroup");
    vipam("import tests/data/metallb.yaml -", "{apiVersion: v1, kind: ConfigMap, metadata: {name: config}}")
        .has(0, "the ConfigMap \"config\"");
    vipam(&format!("{PLAN} -"), "{apiVersion: v1, kind: service, spec: {type: LoadBalancer}}").has(0, "skipped");
}

#[test]
fn a_pin_goes_to_the_services_own_pool_or_is_reported() {
    let import = |source: Value, namespace: &str| {
        let mut holder = service(&format!("{namespace}/web"), 80, json!({}));
        holder["status"] = json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}});
        vipam("import --pin -o json -", json!([source, holder]).to_string())
    };
    let data = json!({"cidr-global": "192.0.2.0/24", "interface-global": "eth0", "interface-dev": "eth1"});
    for (namespace, interface) in [("prod", "eth0"), ("dev", "eth1")] {
        let output = import(json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data}), namespace);
        let settings: Value = serde_json::from_str(&output.stdout).unwrap();
        let pinned = settings["pools"].as_array().unwrap().iter().find(|pool| pool["reservations"].is_object());
        assert_eq!(pinned.unwrap()["interface"], interface);
    }
    let spec = json!({"disabled": true, "blocks": [{"cidr": "192.0.2.0/24"}]});
    let disabled = json!({"apiVersion": "cilium.io/v2", "kind": "CiliumLoadBalancerIPPool", "metadata": {"name": "old"}, "spec": spec});
    import(disabled, "prod").has(0, "prod/web gets no reservation of 192.0.2.7, which is in a draining pool");
}

fn settings(import: &Output) -> Value {
    serde_json::from_str(&import.stdout).unwrap_or_else(|_| panic!("{import:?}"))
}

fn import(documents: &[&str]) -> Output {
    vipam("import -o json -", documents.join("\n---\n"))
}

fn pool(addresses: &str) -> String {
    format!(
        "{{apiVersion: metallb.io/v1beta1, kind: IPAddressPool, metadata: {{name: lan}}, spec: {{addresses: [{addresses}]}}}}"
    )
}

fn workload(container: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: DaemonSet, metadata: {{name: it}}, spec: {{template: {{spec: {{containers: [{container}]}}}}}}}}"
    )
}

fn holder(key: &str, port: u16, address: &str, annotations: Value) -> String {
    let mut holder = service(key, port, json!({}));
    holder["metadata"]["annotations"] = annotations;
    holder["status"] = json!({"loadBalancer": {"ingress": [{"ip": address}]}});
    holder.to_string()
}

#[test]
fn the_providers_variables_name_its_config_map() {
    let output = vipam("import -o json tests/data/provider.yaml", "");
    output.has(0, "the ConfigMap kube-system/kubevip, which the provider does not read");
    assert_eq!(settings(&output), json!({"range-global": "192.0.2.10-192.0.2.12", "cidr-closed": ""}));

    let pinned = vipam("import --pin tests/data/provider.yaml", "").stdout;
    assert_eq!(planned(&pinned, [service("closed/web", 80, json!({}))]), ["denied"]);
    let elsewhere = std::fs::read_to_string("tests/data/provider.yaml").unwrap().replace("value: pools", "value: gone");
    import(&[&elsewhere]).has(2, "reads the ConfigMap \"gone\"");
}

#[test]
fn the_providers_values_are_read_wherever_they_are() {
    let values = "{cm: {data: {cidr-global: 192.0.2.0/28}}, enableloadbalancerClass: true, extraEnv: {KUBEVIP_CUSTOM_LOADBALANCERCLASS_NAME: example.com/lb}}";
    for document in [
        values.to_owned(),
        format!("{{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: {{values: {values}}}}}"),
        format!("{{apiVersion: helm.cattle.io/v1, kind: HelmChart, spec: {{valuesContent: '{values}'}}}}"),
        format!(
            "{{apiVersion: argoproj.io/v1alpha1, kind: Application, spec: {{sources: [{{helm: {{valuesObject: {values}}}}}]}}}}"
        ),
    ] {
        let output = import(&[&document]);
        output.has(0, "kube-vip will not announce Services of the class example.com/lb");
        assert_eq!(
            settings(&output),
            json!({"cidr-global": "192.0.2.0/28", "classes": ["example.com/lb"], "classless": false})
        );
    }
    let kube_vip = workload("{name: kube-vip, args: [manager, --services, --lbClassName=example.com/lb]}");
    assert!(!import(&[values, &kube_vip]).stderr.contains("announce"));
}

#[test]
fn metallbs_legacy_format_is_read_wherever_it_is() {
    let config = "{address-pools: [{name: lan, protocol: layer2, addresses: [192.0.2.8/30], auto-assign: false}]}";
    let config_map =
        |key| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: it}}, data: {{{key}: '{config}'}}}}");
    for document in
        [config.to_owned(), format!("configInline: {config}"), config_map("config"), config_map("config.yaml")]
    {
        let pools = settings(&import(&[&document]))["pools"].take();
        assert_eq!(pools, json!([{"name": "lan", "addresses": ["192.0.2.8/30"], "autoAssign": false}]), "{document}");
    }
    let both = import(&[&config_map("config"), &pool("192.0.2.1/32")]);
    assert_eq!(settings(both.has(0, "does not read beside IPAddressPools"))["pools"].as_array().unwrap().len(), 1);
}

#[test]
fn purelb_openelb_and_harvester_keep_their_pools() {
    let output = vipam("import -o json tests/data/others.yaml", "");
    assert!(!output.stderr.contains("purelb.io/addresses"), "it is followed");
    let expected = json!([
        {"name": "default", "addresses": ["192.0.2.0/29", "2001:db8::/126"]},
        {"name": "spare", "addresses": ["192.0.2.8-192.0.2.9"], "autoAssign": false},
        {"name": "team", "addresses": ["198.51.100.10-198.51.100.20"], "interface": "eth1", "namespaces": ["team"]},
        {"name": "guests", "addresses": ["203.0.113.1-203.0.113.6", "203.0.113.20-203.0.113.30"],
         "exclude": ["203.0.113.1"], "namespaces": ["vms"], "priority": 5},
    ]);
    assert_eq!(settings(&output)["pools"], expected);
}

#[test]
fn an_allocator_that_is_not_in_charge_is_minded() {
    let router =
        |flag| workload(&format!("{{name: kube-router, args: [--loadbalancer-ip-range=198.51.100.0/28, {flag}]}}"));
    let count = |flag| settings(&import(&[&pool("192.0.2.0/28"), &router(flag)]))["pools"].as_array().unwrap().len();
    assert_eq!(["--run-loadbalancer", "--run-loadbalancer=false", "--run-router"].map(count), [2, 1, 1]);

    let classless =
        |other: &str| settings(&vipam("import -o json tests/data/cilium.yaml -", other))["classless"].take();
    let config_map = |ipam| format!("{{apiVersion: v1, kind: ConfigMap, data: {{default-lb-service-ipam: {ipam}}}}}");
    assert_eq!(classless(&config_map("lbipam")), Value::Null);
    assert_eq!([classless(&config_map("nodeipam")), classless("defaultLBServiceIPAM: none")], [false, false]);
    assert_eq!(classless(&format!("{}\n---\n{}", config_map("none"), pool("198.18.0.0/28"))), Value::Null);
}

#[test]
fn the_control_plane_and_the_nodes_keep_their_addresses() {
    let keys = "{apiVersion: v1, kind: ConfigMap, data: {range-global: 192.0.2.1-192.0.2.3}}";
    let node = "{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {addresses: [{address: 192.0.2.2}, {address: n1}]}}";
    for kube_vip in [
        workload(
            "{name: vip, image: 'example.com/kube-vip:v1', env: [{name: cp_enable, value: 'true'}, {name: address, value: 192.0.2.1}]}",
        ),
        "{apiVersion: v1, kind: Pod, spec: {containers: [{name: kube-vip, args: [--controlplane, --vip, 192.0.2.1]}]}}"
            .into(),
        "{config: {address: 192.0.2.1}, env: {cp_enable: true}}".into(),
    ] {
        let output = import(&[keys, node, &kube_vip]);
        output.has(0, "192.0.2.1 is excluded from the pools: kube-vip announces").has(0, "the address of node n1");
        assert_eq!(
            planned(&output.stdout, ["a/x", "a/y"].map(|key| service(key, 80, json!({})))),
            ["192.0.2.3", "denied"]
        );
    }
    // On a single node, a pool is often just that node's address.
    let output = import(&[&pool("192.0.2.2/32"), node, &holder("a/web", 80, "192.0.2.2", json!({}))]);
    assert_eq!(
        planned(&output.stdout, ["b/x", "a/web"].map(|key| service(key, 80, json!({})))),
        ["denied", "192.0.2.2"]
    );
}

#[test]
fn zero_and_255_stay_with_their_holders_and_go_to_nobody_else() {
    let output = import(&[&pool("198.18.0.255-198.18.1.1"), &holder("a/old", 80, "198.18.1.0", json!({}))]);
    let services = ["a/x", "a/y", "a/old"].map(|key| service(key, 80, json!({})));
    assert_eq!(planned(&output.has(0, "reserved for a/old").stdout, services), ["198.18.1.1", "denied", "198.18.1.0"]);
}

#[test]
fn metallbs_sharers_in_two_namespaces_stay_together() {
    let sharer = |key, port| holder(key, port, "192.0.2.5", json!({"metallb.io/allow-shared-ip": "edge"}));
    let output = import(&[&pool("192.0.2.0/28"), &sharer("a/web", 80), &sharer("b/ssh", 22)]);
    assert_eq!(
        planned(&output.stdout, [service("a/web", 80, json!({})), service("b/ssh", 22, json!({}))]),
        ["192.0.2.5"; 2]
    );
}

#[test]
fn a_pin_follows_a_peers_annotation_unless_the_service_has_another_address() {
    let mut asking = service("a/dns", 53, json!({}));
    asking["metadata"]["annotations"] = json!({"lbipam.cilium.io/ips": "192.0.2.7,2001:db8::7"});
    let live = holder("a/web", 80, "192.0.2.5", json!({"metallb.io/loadBalancerIPs": "192.0.2.6"}));
    let output = vipam(
        "import --pin -o json -",
        [pool("192.0.2.0/28, '2001:db8::/64'"), asking.to_string(), live].join("\n---\n"),
    );
    let reservations =
        settings(output.has(0, "asks for 192.0.2.6, but has another"))["pools"][0]["reservations"].take();
    assert_eq!(reservations, json!({"a/dns": ["192.0.2.7", "2001:db8::7"], "a/web": ["192.0.2.5"]}));
}

fn object(api_version: &str, kind: &str, name: &str, rest: &str) -> String {
    format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {name}}}, {rest}}}")
}

/// The name of each pool with the values of `keys`.
fn pools(import: &Output, keys: &[&str]) -> Value {
    let row = |pool: &Value| ["name"].iter().chain(keys).map(|key| pool[key].clone()).collect::<Value>();
    settings(import)["pools"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn metallbs_old_kind_and_its_charts_class_are_read() {
    let old =
        object("metallb.io/v1beta1", "AddressPool", "old", "spec: {protocol: layer2, addresses: [192.0.2.16/28]}");
    let output = import(&[&old, &pool("192.0.2.0/28"), "{loadBalancerClass: example.com/lb}"]);
    assert_eq!(pools(&output, &[]), json!([["old"], ["lan"]]));
    assert_eq!(
        (&settings(&output)["classes"][1], output.stderr.contains("protocol")),
        (&json!("example.com/lb"), false)
    );
}

#[test]
fn a_request_outside_the_pools_is_listed_with_what_becomes_of_it() {
    let mut asking = service("shop/db", 80, json!({}));
    asking["metadata"]["annotations"] = json!({"metallb.io/loadBalancerIPs": "198.51.100.1"});
    let output = import(&[&pool("192.0.2.1/32"), &asking.to_string()]);
    output.has(0, "198.51.100.1, which is in no pool, so its annotation is passed over");
    assert_eq!(planned(&output.stdout, [asking]), ["192.0.2.1"]);
}

#[test]
fn cilium_reads_a_block_as_cilium_does() {
    let pool = |name, rest: &str| object("cilium.io/v2", "CiliumLoadBalancerIPPool", name, rest);
    let output = import(&[
        &pool("both", "spec: {blocks: [{cidr: 192.0.2.0/28, start: 192.0.2.3, stop: 192.0.2.4}]}"),
        &pool(
            "late",
            "spec: {blocks: [{cidr: '', start: 192.0.2.9}]}, status: {conditions: [{type: cilium.io/PoolConflict, status: 'True'}]}",
        ),
    ]);
    let expected = json!([["both", ["192.0.2.0/28"], null], ["late", ["192.0.2.9"], true]]);
    assert_eq!(pools(output.has(0, "start and stop beside the cidr"), &["addresses", "draining"]), expected);
}

#[test]
fn purelb_keeps_its_charts_group_its_defaults_and_its_fences() {
    let values =
        "{defaultAnnouncer: other, serviceGroup: {create: true, spec: {local: {v4pool: {pool: 192.0.2.13/29}}}}}";
    let group = |name, last, keys| {
        object(
            "purelb.io/v2",
            "ServiceGroup",
            name,
            &format!("spec: {{local: {{multiPool: true, v4pool: {{pool: 192.0.2.{last}/32}}}}, {keys}}}"),
        )
    };
    let output = import(&[
        values,
        &group("x", 1, "namespaces: [a], enforceNamespaces: true"),
        &group("y", 2, "namespaces: [a], namespaceDefault: true"),
    ]);
    let mut found = settings(output.has(0, "the field \"multiPool\""));
    assert_eq!((&found["classless"], &found["classes"][2]), (&json!(false), &json!("purelb.io/purelbv2")));
    assert_eq!(found["pools"][0]["addresses"], json!(["192.0.2.13-192.0.2.15"]));
    found["classless"] = true.into();
    let addresses = planned(&found.to_string(), ["a/x", "a/y", "b/x"].map(|key| service(key, 80, json!({}))));
    assert!(addresses[..2] == ["192.0.2.2", "denied"] && addresses[2].starts_with("192.0.2.1"), "{addresses:?}");
}

#[test]
fn harvester_keeps_its_allocations_and_its_order() {
    let pool = |name, subnet, rest: &str| {
        object(
            "loadbalancer.harvesterhci.io/v1beta1",
            "IPPool",
            name,
            &format!("spec: {{ranges: [{{subnet: {subnet}}}], {rest}"),
        )
    };
    let output = import(&[
        &pool(
            "global",
            "192.0.2.0/29",
            "selector: {priority: 9, scope: [{namespace: '*', project: '*', guestCluster: '*'}]}}",
        ),
        &pool("bare", "192.0.2.8/29", "}, status: {allocated: {192.0.2.10: vms/web}}"),
    ]);
    let expected = json!([["global", -1, null, null], ["bare", null, false, {"vms/web": ["192.0.2.10"]}]]);
    assert_eq!(pools(&output, &["priority", "autoAssign", "reservations"]), expected);
}

#[test]
fn openelbs_lowest_priority_comes_first() {
    let eip = |name, last, priority| {
        let spec = format!("spec: {{address: 192.0.2.{last}, namespaces: [a], priority: {priority}}}");
        object("network.kubesphere.io/v1alpha2", "Eip", name, &spec)
    };
    let output = import(&[&eip("x", 1, 5), &eip("y", 2, -1), &eip("z", 3, 0)]);
    let services = ["a/x", "a/y", "a/z"].map(|key| service(key, 80, json!({})));
    assert_eq!(
        planned(&output.has(0, "--remove-finalizers").stdout, services),
        ["192.0.2.2", "192.0.2.3", "192.0.2.1"]
    );
}

#[test]
fn a_value_that_the_provider_does_not_understand_stays_off() {
    let data = "{cidr-global: 192.0.2.0/28, search-order: DESC, skip-end-ips-in-cidr: 'True', allow-share-global: 'yes', allow-share-a: 'True'}";
    let found = settings(&import(&[&format!("{{apiVersion: v1, kind: ConfigMap, data: {data}}}")]));
    let values = ["search-order", "skip-end-ips-in-cidr", "allow-share-global", "allow-share-a"].map(|key| &found[key]);
    assert_eq!(values, ["asc", "false", "false", "True"]);
}

#[test]
fn calicos_pools_for_load_balancers_are_read_and_those_for_pods_are_not() {
    let pool = |name, spec: &str| object("projectcalico.org/v3", "IPPool", name, &format!("spec: {{{spec}}}"));
    let output = import(&[
        &pool("pods", "cidr: 198.51.100.0/24, allowedUses: [Workload]"),
        &pool("plain", "cidr: 203.0.113.0/24"),
        &pool("lan", "cidr: 192.0.2.16/29, allowedUses: [LoadBalancer], blockSize: 29"),
        &pool("manual", "cidr: 192.0.2.24/29, allowedUses: [LoadBalancer], assignmentMode: Manual, disabled: true"),
    ]);
    assert_eq!(pools(&output, &["autoAssign", "draining"]), json!([["lan", null, null], ["manual", false, true]]));
    assert_eq!(settings(&output)["classes"][1], "calico");
}

#[test]
fn ciliums_small_blocks_keep_their_ends_beside_each_other() {
    let blocks = ["8/32", "9/32", "10/31", "12/30"].map(|end| json!({"cidr": format!("192.0.2.{end}")}));
    let spec = format!("spec: {}", json!({"allowFirstLastIPs": "No", "blocks": blocks}));
    let output = import(&[&object("cilium.io/v2", "CiliumLoadBalancerIPPool", "lan", &spec)]);
    let mut addresses = planned(&output.stdout, (0..7).map(|number| service(&format!("a/s{number}"), 80, json!({}))));
    addresses.sort();
    assert_eq!(addresses.join(" ").replace("192.0.2", ""), ".10 .11 .13 .14 .8 .9 denied");
}

#[test]
fn the_class_of_metallbs_operator_is_read() {
    let operator = object("metallb.io/v1beta1", "MetalLB", "metallb", "spec: {loadBalancerClass: example.com/lan}");
    let found = settings(&import(&[&operator, &pool("192.0.2.0/28")]));
    assert_eq!((&found["classes"][1], &found["classless"]), (&json!("example.com/lan"), &json!(false)));
}

#[test]
fn two_tenants_on_one_address_are_not_both_pinned_to_it() {
    let aged = |key, port, month| {
        let mut holder: Value = serde_json::from_str(&holder(key, port, "192.0.2.5", json!({}))).unwrap();
        holder["metadata"]["creationTimestamp"] = format!("2026-0{month}-01T00:00:00Z").into();
        holder.to_string()
    };
    let input = [pool("192.0.2.0/28"), aged("games/arena", 7777, 5), aged("shop/web", 80, 3)].join("\n---\n");
    let output = vipam("import --pin -o json -", input);
    let found = settings(output.has(0, "games/arena gets no reservation"));
    assert_eq!(found["pools"][0]["reservations"], json!({"shop/web": ["192.0.2.5"]}));
}

#[test]
fn vipams_own_keys_become_pools_that_give_the_same_addresses() {
    let keys = "cidr-global: '192.0.2.0/28,2001:db8::/64', cidr-dev: [198.51.100.0/29], range-qa: 203.0.113.1-203.0.113.9, \
        cidr-closed: '', cidr-edge: 198.18.0.0/32, allow-share-shop: true, interface-db: eth1, skip-end-ips-in-cidr: true, \
        reservations: {db/s0: 192.0.2.9}";
    let services = || {
        let keys = ["dev", "qa", "closed", "edge", "shop", "db", "other"].map(|ns| (0..3).map(move |n| (ns, n)));
        keys.into_iter().flatten().map(|(namespace, n)| service(&format!("{namespace}/s{n}"), 80 + n, json!({})))
    };
    for order in ["", "search-order: desc,", "search-order: desc, order: ascending,"] {
        let before = format!("{{{order} {keys}}}");
        let after = vipam("import --pools -o json --settings -", &before);
        assert_eq!(planned(&after.has(0, "\"name\": \"cidr-dev\"").stdout, services()), planned(&before, services()));
    }
}

#[test]
fn quoted_scalars_are_read_and_a_wrong_type_is_named() {
    let pool = |more: &str| {
        object("metallb.io/v1beta1", "IPAddressPool", "lan", &format!("spec: {{addresses: [192.0.2.0/28], {more}}}"))
    };
    let read = settings(&import(&[&pool("autoAssign: 'false', serviceAllocation: {priority: '5', namespaces: [12]}")]));
    assert_eq!([&read["pools"][0]["autoAssign"], &read["pools"][0]["namespaces"]], [&json!(false), &json!(["12"])]);
    import(&[&pool("serviceAllocation: {priority: high}")]).has(2, "IPAddressPool lan: serviceAllocation.priority has");
}
