//! The commands that need no cluster. Only what is about the process itself starts one.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use vipam_cli::Console;

const VIPAM: &str = env!("CARGO_BIN_EXE_vipam");
const PLAN: &str = "plan --settings ../examples/dual-stack.yaml";

#[derive(Debug, PartialEq)]
struct Output {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Output {
    #[track_caller]
    fn has(&self, code: i32, text: &str) -> &Self {
        assert!(
            self.code == Some(code) && (self.stdout.contains(text) || self.stderr.contains(text)),
            "{text:?}: {self:#?}"
        );
        self
    }
}

/// Runs a shell line in which `vipam` is the binary, with 1 GiB of address space and 60 s of processor time.
fn shell(line: &str, input: impl AsRef<[u8]>) -> Output {
    let script = format!("set -o pipefail; ulimit -v 1048576 -t 60; vipam() {{ \"$0\" \"$@\"; }}; {line}");
    let mut command = Command::new("bash");
    // Each thread would reserve address space of its own.
    command.args(["-c", &script, VIPAM]).envs([
        ("KUBECONFIG", "/dev/null"),
        ("TOKIO_WORKER_THREADS", "1"),
        ("MALLOC_ARENA_MAX", "1"),
    ]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_ref()).ok();
    let (output, text) = (child.wait_with_output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
    Output { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn vipam(arguments: &str, input: impl AsRef<[u8]>) -> Output {
    let (console, arguments) =
        (Console::in_memory(input.as_ref().to_vec()), ["vipam"].into_iter().chain(arguments.split_whitespace()));
    let code = tokio::runtime::Runtime::new().unwrap().block_on(vipam_cli::run(arguments, &console));
    let (stdout, stderr) = console.captured();
    Output { code: Some(code.into()), stdout, stderr }
}

fn service(key: &str, port: u16, labels: Value) -> Value {
    let (namespace, name) = key.split_once('/').unwrap();
    let metadata = json!({"namespace": namespace, "name": name, "labels": labels});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"type": "LoadBalancer", "ports": [{"port": port}]}})
}

/// The first address that each Service is planned, or `denied`.
fn planned(settings: &str, services: impl IntoIterator<Item = Value>) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, settings).unwrap();
    let output =
        vipam(&format!("plan -o json --settings {} -", file.path().display()), Value::from_iter(services).to_string());
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    report["services"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["addresses"][0].as_str().unwrap_or("denied").to_owned())
        .collect()
}

#[test]
fn check_reads_every_kind_of_settings_file() {
    let policy =
        "{apiVersion: policies.kubewarden.io/v1, kind: ClusterAdmissionPolicy, spec: {settings: {ordr: a, cidr-a: b}}}";
    vipam("check -", policy).has(1, "did you mean \"order\"").has(1, "cidr-a: \"b\"");
    vipam("check tests/data/kube-vip.yaml", "").has(0, "range-qa is never used, because cidr-global comes first");
    vipam("check -", "settings: {pools: [{name: a, addresses: 192.0.2.255}]}").has(0, "nothing to assign");
    vipam("check ../deploy/kubewarden.yaml", "").has(0, "valid");
    vipam("check ../deploy/webhook.yaml", "").has(0, "valid");
    vipam("check -", "").has(1, "no pools");
    vipam("check tests/data/kube-router.yaml", "").has(2, "vipam import");
}

#[test]
fn files_as_people_save_them_give_the_same_plan() {
    let clean = fs::read_to_string("tests/data/manifests.yaml").unwrap();
    let expected = vipam(&format!("{PLAN} -"), &clean);
    assert_eq!(expected.has(0, "default/ssh").stdout.matches("192.0.2.200").count(), 2);
    let anchored = clean.replacen("spec:\n", "spec:\n  <<: &common {sessionAffinity: None}\n  extra: *common\n", 1);
    for variant in [
        clean.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}# A comment\n---\n---\n{clean}---\n# Source: empty.yaml\n...\n").into_bytes(),
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        clean.replace("port: 80", "port: \"80\"").replace("\"2\"", "2").into_bytes(),
        format!("{clean}---\napiVersion: serving.example.com/v1\nkind: Service\nspec: {{}}").into_bytes(),
        anchored.into_bytes(),
    ] {
        assert_eq!(vipam(&format!("{PLAN} -"), &variant), expected, "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn plan_reads_folders_and_lists_and_keeps_what_exists() {
    vipam(&format!("{PLAN} ../examples/services"), "").has(1, "192.0.2.210 is held by default/denied");
    let mut stored = service("default/plain", 80, json!({}));
    stored["status"] = json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.130"}]}});
    stored.as_object_mut().unwrap().remove("kind");
    let list = json!({"apiVersion": "v1", "kind": "ServiceList", "items": [stored]}).to_string();
    vipam(&format!("{PLAN} --services - ../examples/services/plain.yaml"), &list).has(0, "192.0.2.130").has(0, "kept");
    vipam(&format!("{PLAN} --services - -n other ../examples/services/plain.yaml"), &list)
        .has(0, "other/plain")
        .has(0, "free");
}

#[test]
fn plan_sees_the_services_that_scan_exposed_lists() {
    let external = |kind: &str, last: u8| {
        let spec = json!({"type": kind, "externalIPs": [format!("192.0.2.{last}")], "ports": [{"port": 80, "nodePort": null}]});
        let mut holder = service(&format!("other/s{last}"), 80, json!({}));
        json_patch::merge(&mut holder["spec"], &spec);
        holder
    };
    let mut former = external("ClusterIP", 2);
    former["spec"]["ports"][0]["nodePort"] = 30_080.into();
    let services = [external("NodePort", 1), former, service("a/web", 80, json!({}))];
    assert_eq!(planned("{scan: exposed, order: ascending, cidr-global: 192.0.2.0/28}", services), ["192.0.2.2"]);
}

#[test]
fn plan_warns_of_services_that_would_collide_but_not_of_sharers() {
    let services = json!([service("a/x", 80, json!({})), service("a/y", 80, json!({}))]).to_string();
    vipam("plan --settings tests/data/kube-vip.yaml -", services).has(0, "a/y: would collide with a/x on 192.0.2.10");
    assert!(!vipam(&format!("{PLAN} tests/data/manifests.yaml"), "").stdout.contains("collide"));
}

#[test]
fn plan_says_what_a_collision_would_do() {
    let pair = |spec: Value, extra: &str| {
        let mut services = [service("a/x", 80, json!({})), service("a/y", 80, json!({}))];
        services.iter_mut().for_each(|service| json_patch::merge(&mut service["spec"], &spec));
        let settings = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&settings, format!("{{order: ascending, cidr-global: 192.0.2.0/24, {extra}}}")).unwrap();
        vipam(&format!("plan --settings {} -", settings.path().display()), json!(services).to_string())
    };
    let portless = || json!({"allocateLoadBalancerNodePorts": false});
    pair(portless(), "").has(0, "one is refused, and is again after a rollback");
    pair(portless(), "clusterIPGuard: false").has(0, "no guard would stop the duplicate");
    pair(json!({"ports": [{"port": 80, "nodePort": 30080}]}), "").has(0, "nodePort 30080, which both set");
}

#[test]
fn a_broken_file_gets_its_name_line_and_cause() {
    vipam(&format!("{PLAN} -"), "kind: Service\nspec:\n  type: a\n   b: c\n").has(2, "standard input").has(2, "line 4");
    vipam(&format!("{PLAN} -"), b"kind: Service\n# caf\xe9\n").has(2, "line 2 is not UTF-8");
    vipam(&format!("{PLAN} -"), "kind: Service\nspec:\u{a0}\n  type: a\n").has(2, "line 2 has a no-break space");
    vipam(&format!("{PLAN} -"), "{apiVersion: v1, kind: Service, metadata: {name: odd}, spec: {ports: 3}}")
        .has(2, "Service odd: spec.ports");
    let twice = vipam(&format!("{PLAN} -"), "kind: Service\nkind: Service\n");
    assert!(!twice.has(2, "duplicate").has(2, "line 2").stderr.contains("Options"));
    vipam(&format!("{PLAN} missing.yaml"), "").has(2, "missing.yaml");
    shell("vipam status", "").has(2, "cannot find a cluster");
}

#[test]
fn hostile_files_are_refused_under_a_cap() {
    let level = |n: usize| format!("l{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9));
    shell("vipam check -", format!("l0: &l0 [x]\n{}", (1..30).map(level).collect::<String>())).has(2, "alias");
    shell("vipam check -", format!("big: &big {}\nmany: [{}]", "x".repeat(1 << 20), "*big,".repeat(5_000)))
        .has(2, "standard input");
    shell("vipam check -", "[".repeat(1_000_000)).has(2, "standard input");
    shell("vipam check /dev/zero", "").has(2, "larger than 128 MiB");
    let mut at_the_limit = br#"{"cidr-global": "192.0.2.0/24"}"#.to_vec();
    at_the_limit.resize(128 << 20, b' ');
    shell("vipam check -", at_the_limit).has(0, "valid");
}

#[test]
fn output_survives_head_and_carries_no_control_characters() {
    let many = Value::from_iter((0..3_000).map(|number| service(&format!("a/s{number}"), 80, json!({}))));
    let output = shell("vipam plan --settings ../examples/dhcp.yaml - | head -1", many.to_string());
    assert_eq!((output.code, output.stderr.as_str()), (Some(0), ""));

    let evil = "\u{1b}]0;x\u{7}\u{9b}\u{202e}\r";
    let mut hostile = service(&format!("a/{evil}"), 80, json!({}));
    hostile["metadata"]["annotations"] =
        json!({"kube-vip.io/loadbalancerIPs": format!("192.0.2.200,{evil}"), format!("metallb.io/{evil}"): ""});
    for command in [
        format!("{PLAN} -"),
        format!("{PLAN} --services /dev/fd/3 -"),
        "status --settings ../examples/dual-stack.yaml --services -".into(),
        "import tests/data/metallb.yaml --pin -".into(),
    ] {
        for format in ["table", "json", "yaml"] {
            let output = shell(
                &format!("s=$(cat); CLICOLOR_FORCE=1 NO_COLOR=1 vipam {command} -o {format} <<<$s 3<<<$s"),
                hostile.to_string(),
            );
            let all = output.stdout + &output.stderr;
            assert!(
                all.contains("a/") && !all.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}', '\r']),
                "{command} {format}: {all:?}"
            );
        }
    }
}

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
fn metallb_keeps_its_order_selectors_and_zero() {
    let import = vipam("import tests/data/metallb.yaml", "");
    import
        .has(0, "the field \"novelty\"")
        .has(0, "rename metallb.io/allow-shared-ip to vipam.io/sharing-key")
        .has(0, "a full pool denies");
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
    vipam("import tests/data/metallb.yaml -", "{apiVersion: v1, kind: ConfigMap, metadata: {name: config}}")
        .has(0, "the ConfigMap \"config\"");
    vipam(&format!("{PLAN} -"), "{apiVersion: v1, kind: service, spec: {type: LoadBalancer}}").has(0, "skipped");
}

#[test]
fn a_file_that_lists_no_objects_is_not_an_empty_cluster() {
    let status = "status 192.0.2.220 --settings ../examples/home-lab.yaml --services -";
    vipam(status, "NAME   TYPE           EXTERNAL-IP\nweb    LoadBalancer   192.0.2.220\n")
        .has(2, "no Kubernetes object");
    vipam(status, "{apiVersion: v1, kind: service, spec: {type: LoadBalancer}}").has(0, "skipped");
    vipam(status, "{apiVersion: v1, kind: List, items: []}").has(0, "is free");
}

#[test]
fn check_warns_of_text_that_yaml_changed() {
    let pool =
        "{name: 7, addresses: 192.0.2.1, draining: no, namespaces: [no], serviceSelector: {matchLabels: {v: 1.10}}}";
    let output = vipam("check -", format!("pools: [{pool}]"));
    output.has(0, r#"pools[0].namespaces[0] is read as "false""#).has(0, r#"matchLabels.v is read as "1.1""#);
    assert_eq!(output.stdout.matches("quote it").count(), 2);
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
    import(disabled, "prod").has(0, "prod/web is not pinned to 192.0.2.7, which is in a draining pool");
}

#[test]
fn completions_are_printed() {
    vipam("completions zsh", "").has(0, "--include-unmarked");
}

#[test]
fn the_readme_shows_real_output() {
    let readme = fs::read_to_string("../README.md").unwrap();
    let examples: Vec<_> = readme
        .split("```console\n$ vipam ")
        .skip(1)
        .map(|block| block.split("```").next().unwrap().split_once('\n').unwrap())
        .collect();
    assert_eq!(examples.len(), 2);
    for (arguments, shown) in examples {
        assert_eq!(shell(&format!("cd .. && vipam {arguments}"), "").stdout, shown);
    }
}
