//! The numbers that spread order and the guard derive are a stored format, the same natively and on wasm32.
//! A failure here would give users' Services other addresses: mend the code, not the table.

use serde_json::{Value, json};
use vipam::{Request, ServiceCidr, Settings, Snapshot, names};

/// A new Service with two ports, as it is admitted to an empty cluster.
fn admitted(addresses: &str, metadata: &Value) -> Value {
    let settings = Settings::parse(&json!({"pools": [{"name": "lan", "addresses": addresses}]}).to_string()).unwrap();
    let ports = json!([{"port": 80}, {"port": 53, "protocol": "UDP"}]);
    let spec = json!({"type": "LoadBalancer", "ipFamilyPolicy": "PreferDualStack", "ports": ports});
    let request =
        json!({"uid": "1", "operation": "CREATE", "namespace": "shop", "object": {"metadata": metadata, "spec": spec}});
    let (mut cluster, cidr) =
        (Snapshot::default(), r#"{"metadata": {}, "spec": {"cidrs": ["10.96.0.0/12", "fd00:96::/64"]}}"#);
    cluster.set_service_cidr(ServiceCidr::from_json(cidr).unwrap());
    let Ok(admission) = vipam::admit(&Request::parse(&request.to_string()), &settings, &cluster) else {
        panic!("denied")
    };
    admission.object.unwrap()
}

/// Its addresses and nodePorts.
fn derive(addresses: &str, metadata: &Value) -> String {
    let service = admitted(addresses, metadata);
    let (address, ports) = (&service["metadata"]["annotations"][names::ADDRESSES], &service["spec"]["ports"]);
    format!("{} {} {}", address.as_str().unwrap(), ports[0]["nodePort"], ports[1]["nodePort"])
}

#[cfg_attr(target_arch = "wasm32", wasm_bindgen_test::wasm_bindgen_test)]
#[cfg_attr(not(target_arch = "wasm32"), test)]
fn derived_numbers_never_change() {
    let named = json!({"name": "web"});
    let keyed = json!({"name": "web", "annotations": {names::SHARING_KEY: "dns"}});
    let generated = json!({"generateName": "web-"});
    let mirror = json!({"name": "a1", "labels": {
        "cluster.x-k8s.io/cluster-name": "red",
        "cluster.x-k8s.io/tenant-service-namespace": "shop",
        "cluster.x-k8s.io/tenant-service-name": "web",
    }});
    let derived = [
        derive("192.0.2.0/24", &named),
        derive("198.18.0.0/15", &named),
        derive("2001:db8::/32", &named),
        derive("192.0.2.0/24, 2001:db8::/64", &named),
        derive("192.0.2.0/24, 2001:db8::/112", &named),
        derive("198.18.0.0/15", &keyed),
        derive("198.18.0.0/15", &generated),
        derive("198.18.0.0/15", &mirror),
    ];
    assert_eq!(
        derived,
        [
            "192.0.2.5 30454 null",
            "198.18.156.5 31688 null",
            "2001:db8:bab2:ee71:b485:9506:c29a:5ecc 32030 null",
            "192.0.2.5,2001:db8::c000:205 30454 30703",
            "192.0.2.5,2001:db8::5 30454 31547",
            "198.18.95.97 30762 30206",
            "198.19.132.33 32104 null",
            "198.18.36.43 30508 null"
        ]
    );
}

#[cfg_attr(target_arch = "wasm32", wasm_bindgen_test::wasm_bindgen_test)]
#[cfg_attr(not(target_arch = "wasm32"), test)]
fn derived_cluster_ips_never_change() {
    let named = json!({"name": "web"});
    let keyed = json!({"name": "web", "annotations": {names::SHARING_KEY: "dns"}});
    let derived = [("192.0.2.0/24", &named), ("192.0.2.0/24, 2001:db8::/64", &named), ("192.0.2.0/24", &keyed)]
        .map(|(addresses, metadata)| admitted(addresses, metadata)["spec"]["clusterIPs"].to_string());
    assert_eq!(derived, [r#"["10.99.134.143"]"#, r#"["10.99.134.143","fd00:96::944c:54e0"]"#, r#"["10.107.4.181"]"#]);
}

#[cfg_attr(target_arch = "wasm32", wasm_bindgen_test::wasm_bindgen_test)]
#[cfg_attr(not(target_arch = "wasm32"), test)]
fn the_picks_of_numbered_names_never_change() {
    let pick = |number: u8| derive("192.0.2.1-192.0.2.4", &json!({"name": format!("kafka-{number}-external")}));
    assert_eq!(
        [0, 1, 2, 3, 4, 15, 16].map(pick),
        [
            "192.0.2.3 30452 null",
            "192.0.2.1 30450 null",
            "192.0.2.2 30451 null",
            "192.0.2.4 30453 null",
            "192.0.2.3 30452 null",
            "192.0.2.4 30453 null",
            "192.0.2.2 30451 null"
        ]
    );
}
