//! Addresses that outlast their Services, by the lock or by the memory.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};
use vipam_e2e::{
    Api, ControlPlane, HostKind, Lab, Output, addresses, binary, eventually, in_parallel, load_balancer, run, source,
    yaml,
};

use crate::{holdings, key};

fn vipam(plane: &ControlPlane, arguments: &str) -> Output {
    run(plane.command(binary("vipam")).args(arguments.split_whitespace()), "")
}

/// What Helm makes of these values files.
fn merged(files: [std::path::PathBuf; 2]) -> Value {
    let [mut values, later] = files.map(|path| yaml(&std::fs::read_to_string(path).unwrap()));
    json_patch::merge(&mut values, &later);
    values["settings"].take()
}

fn delete_all(api: &Api) {
    holdings(api).keys().for_each(|key| _ = api.delete(key).ok());
}

fn rebuild_in_twenty_orders(kind: HostKind) {
    let example = |name: &str| source(&format!("examples/gitops/{name}"));
    let mut settings = merged([example("values.yaml"), example("vipam.lock.yaml")]);
    let locked = settings["reservations"].as_object().unwrap().iter();
    let locked: BTreeMap<_, _> =
        locked.map(|(key, entry)| (key.clone(), entry[0].as_str().unwrap().to_owned())).collect();
    let mut lab = Lab::install(ControlPlane::start(1), kind, &settings.to_string());

    let built = lab.kubectl(&format!("kustomize {}", example("apps").display()), "").ok();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&built).unwrap();
    let (mut services, namespaces): (Vec<_>, Vec<_>) =
        objects.into_iter().partition(|object| object["kind"] == "Service");
    namespaces.iter().for_each(|namespace| _ = lab.api.post("/api/v1/namespaces", namespace).ok());
    // Kubernetes would pick the nodePort of a second port at random, and now and then meet one that vipam derives.
    let later_ports =
        services.iter_mut().flat_map(|service| &mut service["spec"]["ports"].as_array_mut().unwrap()[1..]);
    later_ports.zip(30_000..).for_each(|(port, number)| port["nodePort"] = number.into());

    for round in 0..20 {
        if round == 10 {
            settings["pools"][0]["addresses"] = json!(["192.0.2.196-192.0.2.250"]);
            lab.configure(&settings.to_string());
        }
        services.sort_by_cached_key(|service| {
            let mut hasher = DefaultHasher::new();
            (round, key(service)).hash(&mut hasher);
            hasher.finish()
        });
        // Flux's apply engine sends four at a time, and Helm all at once.
        for batch in services.chunks(if round % 2 == 0 { 4 } else { services.len() }) {
            in_parallel(batch.len(), batch.len(), |index| lab.api.create(&batch[index]).ok());
        }
        assert_eq!(holdings(&lab.api), locked, "round {round}");
        delete_all(&lab.api);
    }
}

#[test]
fn a_locked_repository_is_rebuilt_alike_on_the_webhook() {
    rebuild_in_twenty_orders(HostKind::webhook(""));
}

#[test]
#[ignore = "`make e2e-tests` runs it if POLICY_SERVER is set"]
fn a_locked_repository_is_rebuilt_alike_on_kubewarden() {
    rebuild_in_twenty_orders(HostKind::policy_server_with(2));
}

#[test]
fn a_running_cluster_is_locked_and_follows_an_edit_only_when_asked() {
    const POOL: &str = "order: ascending, pools: [{name: lan, addresses: 192.0.2.1-192.0.2.9}]";
    let mut lab = Lab::start(&format!("{{{POOL}}}"));
    let names = ["default/a", "default/b", "default/c"];
    names.iter().for_each(|name| _ = lab.api.create(&load_balancer(name, "")).ok());
    lab.api.create(&load_balancer("default/pin", "spec: {loadBalancerIP: 192.0.2.8}")).ok();
    vipam(&lab, "doctor").says("192.0.2.8 of default/pin").says("order of creation for default/b, default/c");

    lab.write("values.yaml", &format!("settings: {{{POOL}}}"));
    vipam(&lab, "lock --settings values.yaml --cluster").ok();
    vipam(&lab, "lock --settings values.yaml --cluster --check").says("is not what the cluster has").exits(1);
    lab.configure(&merged([lab.path("values.yaml"), lab.path("vipam.lock.yaml")]).to_string());
    vipam(&lab, "lock --settings values.yaml --cluster --check").ok();
    let findings = |lab: &Lab| {
        let report: Value = serde_json::from_str(&vipam(lab, "doctor -o json").stdout).unwrap();
        let all = report["findings"].as_array().unwrap().iter().chain(report["notes"].as_array().unwrap());
        let checks = all.map(|each| each["check"].as_str().unwrap().to_owned());
        checks
            .filter(|check| check.contains("reserv") || ["excluded", "lock"].contains(&check.as_str()))
            .collect::<Vec<_>>()
    };
    assert_eq!(findings(&lab), [""; 0]);

    let traded =
        "reservations: {default/a: 192.0.2.2, default/b: 192.0.2.1, default/pin: 192.0.2.8, default/gone: 192.0.2.9}";
    lab.configure(&format!("{{{}, {traded}}}", POOL.replace("}]", ", exclude: 192.0.2.3}]")));
    let expected =
        ["reserved", "off-reservation", "reserved", "off-reservation", "excluded", "unused-reservation", "lock"];
    assert_eq!(findings(&lab), expected);
    vipam(&lab, "reconcile").says("Nothing to do");
    vipam(&lab, "reconcile --follow-settings").ok();
    let held = names.map(|name| lab.api.addresses(name));
    assert!(held[..2] == ["192.0.2.2", "192.0.2.1"] && held[2] != "192.0.2.3", "{held:?}");
}

#[test]
fn the_reconciler_remembers_with_the_charts_rights() {
    let settings = |last: u8| {
        format!(
            "{{memory: {{namespace: vipam, name: vipam-memory}}, pools: [{{name: lan, addresses: 192.0.2.1-192.0.2.{last}}}]}}"
        )
    };
    let mut lab = Lab::start(&settings(6));
    let _reconciler = lab.start_reconciler();
    let record = "/api/v1/namespaces/vipam/configmaps/vipam-memory";
    let running = |lab: &Lab, count: usize| {
        let text = || lab.api.get(record).body["data"]["holders"].as_str().map(str::to_owned);
        eventually(&format!("the record has {count} holders"), || {
            text().filter(|text| text.matches(" -\n").count() == count)
        });
    };

    let services = ["a", "b", "c", "d", "e"].map(|name| load_balancer(&format!("default/{name}"), ""));
    services.iter().for_each(|service| _ = lab.api.create(service).ok());
    let before = holdings(&lab.api);
    running(&lab, 5);
    let event = format!("has the address {}", before["default/a"]);
    eventually("the Event", || {
        lab.kubectl("get events --field-selector reason=AddressHeld", "").ok().contains(&event).then_some(())
    });
    delete_all(&lab.api);
    running(&lab, 0);
    vipam(&lab, &format!("status {}", before["default/a"])).says("is free").says("UNTIL").says("default/a   20");
    lab.write("values.yaml", "addresses: 192.0.2.1-192.0.2.6");
    lab.write("again.json", &services[4].to_string());
    vipam(&lab, "plan --cluster --settings values.yaml again.json").says(&before["default/e"]).says("had it before");

    lab.configure(&settings(7));
    eventually("the host has the record", || {
        let returns = |service: &Value| addresses(&lab.api.dry_run(service).body) == before[&key(service)];
        services.iter().all(returns).then_some(())
    });
    for name in ["default/x", "default/y"] {
        let address = addresses(&lab.api.create(&load_balancer(name, "")).ok());
        assert!(before.values().all(|old| *old != address), "{address} was another's");
    }
    in_parallel(services.len(), services.len(), |index| lab.api.create(&services[index]).ok());
    assert!(before.iter().all(|(key, address)| lab.api.addresses(key) == *address));

    // The reconciler still has the smaller pool, and so leaves one of the seven out.
    running(&lab, 6);
    lab.api.merge(record, &json!({"data": {"holders": "\u{1}nonsense"}})).ok();
    lab.api.delete("default/a").ok();
    eventually("a newcomer gets the last address", || {
        lab.api.create(&load_balancer("default/late", "")).succeeded().then_some(())
    });
    running(&lab, 6);
}
