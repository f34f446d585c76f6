use serde_json::{Value, json};
use vipam::Settings;

use crate::support::{World, lb, yaml};

fn mistakes(settings: &Value) -> Vec<String> {
    Settings::parse(&settings.to_string()).unwrap_err().iter().collect()
}

#[test]
fn every_mistake_is_listed_with_its_path_and_value() {
    let settings = yaml(
        "{ordr: spread, whenFull: wait, nodePortRange: 5-1, pools: [
            {name: a, addresses: ['192.0.2.9-192.0.2.1', '192.0.2.0/33, ::ffff:192.0.2.1'], priority: high},
            {name: a, addresses: 192.0.2.1, reservations: {web: 192.0.2.1, x/y: 192.0.2.2}, quota: {}},
            {name: b, adresses: 192.0.2.1, serviceSelector: {matchExpressions: [{key: k, operator: In}]}}]}",
    );
    assert_eq!(
        mistakes(&settings),
        [
            "ordr: unknown key; did you mean \"order\"?",
            "whenFull: expected one of reject, pending, found \"wait\"",
            "nodePortRange: expected a range such as 30000-32767, found \"5-1\"",
            "pools[0].addresses[0]: \"192.0.2.9-192.0.2.1\" ends before it starts",
            "pools[0].addresses[1]: \"192.0.2.0/33\" has an impossible prefix length",
            "pools[0].addresses[1]: \"::ffff:192.0.2.1\" is IPv4-mapped; write it as IPv4",
            "pools[0].priority: expected a whole number, found \"high\"",
            "pools[1].reservations.web: the key must be namespace/name",
            "pools[1].quota.max: is required",
            "pools[1].reservations.x/y: 192.0.2.2 is not in this pool",
            "pools[2].adresses: unknown key; did you mean \"addresses\"?",
            "pools[2].addresses: is required",
            "pools[2].serviceSelector.matchExpressions[0].values: In and NotIn need at least one value",
            "pools: two pools are named \"a\"",
        ]
    );
}

#[test]
fn pools_come_from_exactly_one_place() {
    for none in ["{}", "null", "{pools: null}", "{pools: []}", "{search-order: asc}"] {
        assert!(mistakes(&yaml(none))[0].contains("no pools"), "{none}");
    }
    assert!(
        mistakes(&yaml("{cidr-a: 192.0.2.0/24, configMap: {namespace: a, name: b}}"))[0]
            .contains("both kube-vip's keys (cidr-a) and configMap")
    );
}

#[test]
fn every_order_goes_with_kube_vips_keys() {
    for order in ["spread", "random", "ascending", "descending"] {
        World::new(&format!("{{order: {order}, cidr-global: 192.0.2.1/32}}")).create(lb("a/web")).gets("192.0.2.1");
    }
}

#[test]
fn the_policy_and_the_schema_accept_values_as_people_type_them() {
    let schema = jsonschema::validator_for(&Settings::schema()).unwrap();
    let pool = json!({
        "name": 7, "addresses": " 192.0.2.77/24 ,\r\n2001:DB8::A - 2001:db8::F,", "priority": "+5", "draining": " FALSE",
        "sharing": "None", "exclude": null, "quota": {"max": 3.0}, "namespaces": ["a", 1],
        "serviceSelector": {"matchExpressions": [{"key": "k", "operator": "notin", "values": [true]}]},
    });
    for settings in [
        json!({"pools": [pool], "order": "ASCENDING", "raceGuard": false, "classless": "True", "nodePortRange": "30000 - 32767"}),
        json!({"range-global": ["192.0.2.1-192.0.2.9"], "allow-share-a": 1, "search-order": "Asc", "skip-end-ips-in-cidr": "F"}),
    ] {
        World::new(&settings.to_string()).create(lb("a/web")).gets("192.0.2.1");
        schema.validate(&settings).unwrap();
    }
    for wrong in [json!({"ordr": "spread"}), json!({"order": "sideways"}), json!({"pools": [{"name": "a"}]})] {
        assert!(!schema.is_valid(&wrong), "{wrong}");
    }
}

#[test]
fn the_schema_catches_the_usual_typos_in_a_pool() {
    let schema = jsonschema::validator_for(&Settings::schema()).unwrap();
    let with = |key: &str, value: Value| {
        let mut pool = json!({"name": "lan", "addresses": "192.0.2.0/24"});
        pool[key] = value;
        json!({"pools": [pool]})
    };
    let typos = [
        "192.0.2.300",
        "192.0.2",
        "192.0.2.0/33",
        "192.0.2.10-20",
        "192.0.2.01",
        "192.0.2.1-2001:db8::1",
        "::/129",
        "${POOL}",
    ];
    let lists = typos.map(|typo| json!([typo])).into_iter().chain([json!([]), json!(""), json!("192.0.2.1;192.0.2.2")]);
    let others = [
        with("name", json!("")),
        with("reservations", json!({"web": "192.0.2.1"})),
        json!({"cidr-global": "192.0.2/24"}),
    ];
    for wrong in lists.map(|list| with("addresses", list)).chain(others) {
        assert!(!schema.is_valid(&wrong) && Settings::parse(&wrong.to_string()).is_err(), "{wrong}");
    }
    for right in
        ["0.0.0.0,::", "\u{a0}192.0.2.0 / +024\u{a0}", "192.0.2.1\n192.0.2.3\t-\t192.0.2.255", "64:ff9b::192.0.2.1/128"]
    {
        let right = with("addresses", json!(right));
        assert!(schema.is_valid(&right) && Settings::parse(&right.to_string()).is_ok(), "{right}");
    }
}

/// Kubewarden's UI fills in each question's default, and leaves what the user clears in a pool as empty text.
#[test]
fn the_defaults_of_the_form_mean_what_their_absence_means() {
    let defaults = |questions: &Value| -> Value {
        let questions = questions.as_array().unwrap().iter();
        let lists = questions.clone().filter(|question| question["type"].as_str().unwrap().ends_with('['));
        assert!(lists.clone().count() > 0 && lists.clone().all(|question| question["default"].is_array()));
        questions.map(|question| (question["variable"].as_str().unwrap(), question["default"].clone())).collect()
    };
    let form = yaml(&std::fs::read_to_string("questions-ui.yml").unwrap());
    let (mut settings, mut pool) =
        (defaults(&form["questions"]), defaults(&form["questions"][0]["sequence_questions"]));
    let mut with_keys = settings.clone();
    with_keys["cidr-global"] = "192.0.2.0/24".into();
    json_patch::merge(&mut pool, &json!({"name": "cidr-global", "addresses": ["192.0.2.0/24"], "interface": ""}));
    settings["pools"] = json!([pool]);

    for service in [lb("a/web"), lb("a/web").spec("loadBalancerClass: kube-vip.io/kube-vip-class")] {
        let expected = World::new("cidr-global: 192.0.2.0/24").create(service.clone()).service;
        for filled_in in [&settings, &with_keys] {
            assert_eq!(World::new(&filled_in.to_string()).create(service.clone()).service, expected);
        }
    }
}

#[test]
fn the_limits_are_reachable_and_no_more() {
    let address = |n: u32| std::net::Ipv4Addr::from_bits(0xC612_0000 + n * 2).to_string();
    let pools = |count: u32, each: u32| {
        let pool =
            |p: u32| json!({"name": p, "addresses": (0..each).map(|n| address(p * each + n)).collect::<Value>()});
        json!({"pools": (0..count).map(pool).collect::<Value>()})
    };
    let mut world = World::lan("");
    world.settings = Settings::parse(&pools(4_096, 16).to_string()).unwrap();
    world.create(lb("a/web")).admitted();
    assert_eq!(mistakes(&pools(4_097, 1)), ["pools: 4097 pools, but the limit is 4096"]);
    assert_eq!(
        mistakes(&pools(1, 65_537)),
        ["pools[0].addresses[65536]: more than 65536 address entries in all; use ranges or CIDRs"]
    );

    let asks = |count: u32| lb("b/many").ips(&(1000..1000 + count).map(address).collect::<Vec<_>>().join(","));
    world.create(asks(33)).denied("the limit for one Service is 32");
    world.create(asks(32)).admitted();
}
