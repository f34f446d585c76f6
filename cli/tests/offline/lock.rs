//! `vipam lock`

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::{Output, folder, service, shell, vipam};

pub const LAN: &str = "{order: ascending, pools: [{name: lan, addresses: 192.0.2.1-192.0.2.9}]}";

pub struct Project(pub tempfile::TempDir);

impl Project {
    pub fn new(settings: &str) -> Self {
        let project = Self(folder(&[]));
        project.configure(settings);
        project
    }

    fn configure(&self, settings: &str) {
        self.write("values.yaml", &format!("settings: {settings}"));
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    /// `@` in `arguments` stands for its folder.
    pub fn vipam(&self, arguments: &str, manifests: &[Value]) -> Output {
        vipam(&arguments.replace('@', self.0.path().to_str().unwrap()), json!(manifests).to_string())
    }

    pub fn lock(&self, flags: &str, manifests: &[Value]) -> Output {
        self.vipam(&format!("lock --settings @/values.yaml --file @/lock.yaml {flags} -"), manifests)
    }

    pub fn lock_beside(&self, stored: &[Value], manifests: &[Value]) -> Output {
        self.write("stored.json", &json!(stored).to_string());
        self.lock("--services @/stored.json", manifests)
    }

    fn text(&self) -> String {
        fs::read_to_string(self.0.path().join("lock.yaml")).unwrap()
    }

    /// Its entries on one line, without the common start of the addresses.
    pub fn entries(&self) -> String {
        let text = self.text().replace("192.0.2", "").replace(['[', ']', ':'], "");
        text.lines().skip(4).map(str::trim).collect::<Vec<_>>().join("; ")
    }
}

pub fn lb(key: &str) -> Value {
    service(key, 80, json!({}))
}

pub fn with(mut service: Value, annotation: &str, value: &str) -> Value {
    service["metadata"]["annotations"][annotation] = value.into();
    service
}

pub fn pinned(key: &str, last: u8) -> Value {
    with(lb(key), "kube-vip.io/loadbalancerIPs", &format!("192.0.2.{last}"))
}

pub fn assigned(key: &str, last: u8) -> Value {
    with(pinned(key, last), "vipam.io/assigned", &format!("192.0.2.{last}"))
}

fn sharer(key: &str, port: u16) -> Value {
    with(service(key, port, json!({})), "vipam.io/sharing-key", "k")
}

#[test]
fn the_example_is_up_to_date() {
    let arguments =
        "lock --check --settings @/values.yaml --file @/vipam.lock.yaml @/apps".replace('@', "../examples/gitops");
    assert_eq!(vipam(&arguments, "").has(0, "is up to date").stderr, "");
}

#[test]
fn stored_and_named_addresses_are_placed_before_the_rest() {
    let project = Project::new(LAN);
    let manifests = [lb("a/new"), sharer("a/udp", 53), lb("a/live"), pinned("a/pin", 1), sharer("a/tcp", 80)];
    project.lock_beside(&[assigned("a/live", 2), assigned("b/chart", 3)], &manifests).has(0, "is written");
    assert_eq!(project.entries(), "a/live .2; a/new .4; a/pin .1; a/tcp .5; a/udp .5; b/chart .3");
}

#[test]
fn a_sharer_joins_a_pinned_or_locked_partner_whatever_comes_first() {
    let project = Project::new(LAN);
    let first = with(sharer("a/tcp", 80), "kube-vip.io/loadbalancerIPs", "192.0.2.7");
    project.lock("", &[sharer("a/udp", 53), first.clone()]);
    let neighbour = with(service("a/ssh", 22, json!({})), "kube-vip.io/loadbalancerIPs", "192.0.2.7");
    project.lock("", &[neighbour, sharer("a/udp", 53), first]).has(0, "is written");
    assert_eq!(project.entries(), "a/ssh .7; a/tcp .7; a/udp .7");
}

#[test]
fn every_order_gives_the_locked_addresses_also_in_a_larger_pool() {
    let project = Project::new("{range-global: 192.0.2.1-192.0.2.12}");
    let mut manifests: Vec<_> =
        (0..8).map(|n| lb(&format!("a/s{n}x"))).chain([pinned("b/x", 3), pinned("b/y", 4)]).collect();
    project.lock("", &manifests).has(0, "is written");
    let (text, mut plans) = (project.text(), Vec::new());
    project.configure("{range-global: 192.0.2.1-192.0.2.99}");
    for _ in 0..manifests.len() {
        manifests.rotate_left(1);
        let plan = project.vipam("plan -o json --settings @/values.yaml --settings @/lock.yaml -", &manifests);
        let rows = serde_json::from_str::<Value>(&plan.has(0, "reserved").stdout).unwrap()["services"].take();
        let rows =
            rows.as_array().unwrap().iter().map(|row| (row["service"].to_string(), row["addresses"].to_string()));
        plans.push(rows.collect::<BTreeMap<_, _>>());
        project.lock("--check", &manifests).has(0, "is up to date");
    }
    plans.dedup();
    assert_eq!((plans.len(), project.text()), (1, text));
}

#[test]
fn an_entry_moves_only_with_its_manifest() {
    let project = Project::new(
        "{order: ascending, pools: [{name: lan, addresses: 192.0.2.1-192.0.2.5}, {name: x, addresses: 192.0.2.9}]}",
    );
    project.lock("", &[lb("a/x"), lb("a/y"), lb("a/z")]);
    project.lock("", &[lb("a/new"), lb("a/z")]);
    assert_eq!(project.entries(), "a/new .4; a/x .1; a/y .2; a/z .3");
    project.lock("", &[pinned("a/x", 2), pinned("a/y", 1), with(lb("a/z"), "vipam.io/pool", "x")]).has(0, "is written");
    assert_eq!(project.entries(), "a/new .4; a/x .2; a/y .1; a/z .9");
    project.lock_beside(&[assigned("a/new", 5)], &[]).has(0, "a/new holds 192.0.2.5, but is locked to 192.0.2.4");
    project.lock("--prune", &[lb("a/x")]).has(0, "add --cluster");
    assert_eq!(project.entries(), "a/x .2");
}

#[test]
fn a_renamed_service_takes_the_entry_of_the_one_that_it_replaces() {
    let project = Project::new(LAN);
    project.lock("", &[pinned("a/old", 5), pinned("a/pin", 6)]);
    let renamed =
        [with(lb("a/new"), "vipam.io/replaces", "old"), with(pinned("a/pin2", 6), "vipam.io/replaces", "pin")];
    project.lock("", &renamed).has(0, "is written");
    project.lock("--prune", &renamed);
    assert_eq!(project.entries(), "a/new .5; a/pin2 .6");
}

#[test]
fn a_stale_entry_is_a_warning_until_the_cluster_shows_where_the_service_went() {
    let project = Project::new(LAN);
    project.lock("", &[lb("a/web")]);
    project.configure(
        "{pools: [{name: lan, addresses: 192.0.2.1, draining: true}, {name: new, addresses: 192.0.2.16/28}]}",
    );
    project.lock("--check", &[lb("a/web")]).has(0, "its pool is draining");
    project.lock_beside(&[assigned("a/web", 1)], &[lb("a/web")]).has(0, "is up to date");
    project.lock_beside(&[assigned("a/web", 20)], &[lb("a/web")]).has(0, "is written");
    assert_eq!(project.entries(), "a/web .20");
}

#[test]
fn no_lock_makes_strangers_share_or_lets_a_tenant_out_of_its_scope() {
    let project = Project::new(
        "{pools: [{name: lan, addresses: 192.0.2.1}, {name: b, addresses: 192.0.2.2-192.0.2.3, namespaces: [b]}]}",
    );
    project.lock("", &[pinned("a/sly", 2)]).has(1, "is not for this Service");
    project.lock("", &[lb("a/web")]);
    let stored = [assigned("c/other", 1), assigned("b/x", 2), assigned("b/y", 2), pinned("c/far", 77)];
    let output = project.lock_beside(&stored, &[]);
    output.has(0, "is locked for a/web").has(0, "b/y gets no reservation").has(0, "192.0.2.77, which is in no pool");
    assert_eq!(project.entries(), "a/web .1; b/x .2");
}

#[test]
fn a_failure_or_a_check_leaves_the_file_as_it_was() {
    let project = Project::new(LAN);
    project.lock("--check", &[]).has(1, "is out of date");
    assert!(!project.0.path().join("lock.yaml").exists());
    project.lock("", &[lb("a/web")]);
    let before = project.text();
    project.lock("--check", &[lb("a/new")]).has(1, "a/new");
    project.lock("", &[lb("a/new"), pinned("b/pin", 1)]).has(1, "b/pin: 192.0.2.1 is reserved for a/web");
    project.lock("", &Vec::from_iter((0..9).map(|n| lb(&format!("a/s{n}"))))).has(1, "no IPv4 address is free");
    project.lock("@/missing.yaml", &[lb("a/new")]).has(2, "missing.yaml");
    assert_eq!(project.text(), before);

    for (text, cause) in [
        ("settings: {pools: []}", "is no lock"),
        ("<<<<<<< HEAD\nsettings: {}\n=======\n", "lock.yaml"),
        ("settings: {reservations: {a/web: [192.0.2.256]}}", "is not one address"),
    ] {
        project.write("lock.yaml", text);
        project.lock("", &[lb("a/new")]).has(2, cause);
        assert_eq!(project.text(), text);
    }
}

#[test]
fn what_was_written_by_hand_stays_in_force() {
    let project =
        Project::new("{range-global: 192.0.2.1-192.0.2.4, reservations: {a/db: 192.0.2.1}, onRequest: 192.0.2.2}");
    let release = json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "spec": {"values": {"loadBalancerIP": "192.0.2.3"}}});
    project.lock("--settings @/lock.yaml", &[lb("a/db"), lb("a/web"), release]).has(0, "is written");
    assert_eq!(project.entries(), "a/web .4; onRequest; - .2; - .3");
    project.lock("--prune --settings @/lock.yaml", &[lb("a/web")]);
    assert_eq!(project.entries(), "a/web .4");
}

#[test]
fn a_family_is_added_to_an_entry_and_ipv6_is_quoted() {
    let project = Project::new("{order: ascending, cidr-global: '192.0.2.0/28,2001:db8::/64'}");
    project.lock("", &[lb("a/x"), lb("a/y")]);
    let mut dual = lb("a/y");
    dual["spec"]["ipFamilyPolicy"] = "RequireDualStack".into();
    project.lock("", &[dual]);
    assert!(project.text().ends_with("    a/y: [192.0.2.2, \"2001:db8::\"]\n"), "{}", project.text());
}

#[test]
fn two_names_on_one_address_need_the_services_own_consent() {
    let project = Project::new(LAN);
    project.write("lock.yaml", "settings: {reservations: {a/web: [192.0.2.1], z/db: [192.0.2.1]}}");
    project.lock("--check", &[lb("a/web"), service("z/db", 5432, json!({}))]).has(1, "is reserved for a/web too");
    project.lock("--check", &[lb("a/web"), lb("z/db")]).has(1, "delete an entry");

    let project = Project::new(LAN);
    let mut other = assigned("z/db", 1);
    other["spec"]["ports"][0]["port"] = 5432.into();
    project.lock_beside(&[assigned("a/web", 1), other], &[]).has(0, "against the sharing rules");
    assert_eq!(project.entries(), "a/web .1");
}

#[test]
fn a_reservation_by_hand_takes_the_place_of_an_entry_and_a_variable_does_not() {
    let project = Project::new(LAN);
    project.lock("", &[lb("a/x"), lb("a/y")]);
    project.configure(&LAN.replace("{order", "{reservations: {a/x: 192.0.2.9}, order"));
    project.lock("--prune", &[lb("a/x"), with(lb("a/y"), "kube-vip.io/loadbalancerIPs", "${IP}")]);
    assert_eq!(project.entries(), "a/y .2");
    project.lock("", &[pinned("a/x", 2)]).has(1, "reserved for a/y");
}

#[test]
fn an_entry_crosses_namespaces_only_by_hand_or_with_its_owners_manifest() {
    let project = Project::new(LAN);
    project.lock("", &[lb("a/web"), lb("a/db")]);
    let taker = |service| with(service, "vipam.io/replaces", "a/web");
    project.lock("--prune", &[taker(pinned("b/web", 1))]).has(1, "rename the entry in the lock by hand");
    let known: Vec<_> = (0..20).map(|number| format!("a/s{number}")).collect();
    let among_many = with(pinned("b/web", 1), "vipam.io/replaces", &format!("{},a/web", known.join(",")));
    let crowd: Vec<_> = known.iter().map(|key| lb(key)).chain([among_many]).collect();
    project.lock("--prune", &crowd).has(1, "it replaces a/web, which has no manifest here");
    project.lock("", &[taker(pinned("b/web", 1)), lb("a/web")]).has(1, "must reserve the address for this Service");
    project.lock("", &[taker(pinned("b/web", 1)), pinned("a/web", 7)]).has(0, "is written");

    project.write("lock.yaml", &project.text().replace("a/db", "b/db"));
    let moved = with(lb("b/db"), "vipam.io/replaces", "a/db");
    project.lock_beside(&[assigned("a/db", 2)], &[moved]).has(0, "is locked for b/db").has(0, "b/db replaces a/db");
    assert_eq!(project.entries(), "b/db .2; a/web .7; b/web .1");
}

#[test]
fn nothing_is_pruned_on_the_word_of_a_source_that_gave_nothing() {
    let project = Project::new(LAN);
    project.lock("", &[lb("a/web"), lb("a/db")]);
    project.write("empty/README.md", "");
    project.write("none.json", "[]");
    project.write("broken/kustomization.yaml", "resources: [missing.yaml]");
    project.lock("--prune", &[]).has(2, "no manifest was read from standard input");
    for (source, cause) in
        [("@/empty", "/empty"), ("--services @/none.json", "no Service was read"), ("@/broken", "did not build")]
    {
        project.lock(&format!("--prune {source}"), &[lb("a/web")]).has(2, "nothing is pruned").has(2, cause);
    }
    assert_eq!(project.entries(), "a/db .2; a/web .1");
}

#[test]
fn values_that_repeat_the_lock_lose_nothing_and_cannot_prune() {
    let project = Project::new(LAN);
    let manifests = [lb("a/web"), lb("a/db"), json!({"dns": "192.0.2.9"})];
    project.lock("", &manifests);
    project.configure(
        &LAN.replace("{order", "{reservations: {a/web: 192.0.2.1, a/db: 192.0.2.2}, onRequest: [192.0.2.9], order"),
    );
    project.lock("", &manifests).has(0, "is up to date");
    project.lock("--prune", &[lb("a/web")]).has(2, "helm get values");
}

#[test]
fn comments_and_the_mode_stay() {
    let project = Project::new(LAN);
    let (path, old) = (
        project.0.path().join("lock.yaml"),
        "# Ours.\r\nsettings:\r\n  reservations: # All.\r\n    # Gone.\r\n    a/old: [192.0.2.3]\r\n\
        \r\n    # Ask first.\r\n    'a/web': # In DNS.\r\n      - 192.0.2.1 # Since May.\r\n  onRequest:\r\n  - 192.0.2.9 # The printer.\r\n# The end.\r\n",
    );
    project.write("lock.yaml", old);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o666)).unwrap();
    project
        .lock("--prune", &[lb("a/web"), lb("a/new"), json!({"printer": "192.0.2.9"})])
        .has(0, "the comments on a/old");
    let new = "# Ours.\nlock: true\nsettings:\n  reservations: # All.\n    a/new: [192.0.2.2]\n    # Ask first.\n    \
        a/web: [192.0.2.1] # In DNS. # Since May.\n  onRequest:\n    - 192.0.2.9 # The printer.\n# The end.\n";
    assert_eq!((project.text().as_str(), path.metadata().unwrap().permissions().mode() & 0o777), (new, 0o666));
}

#[test]
fn runs_at_once_lose_no_entry() {
    let project = Project::new(LAN);
    (0..8).for_each(|number| project.write(&format!("s{number}.json"), &lb(&format!("a/s{number}")).to_string()));
    let runs = "for each in s?.json; do vipam lock --settings values.yaml --file lock.yaml $each & done; wait";
    shell(&format!("cd {}; {runs}", project.0.path().display()), "");
    let mut addresses: Vec<_> = project.entries().split("; ").map(|entry| entry[5..].to_owned()).collect();
    addresses.sort();
    assert_eq!(addresses.concat(), ".1.2.3.4.5.6.7.8");
}
