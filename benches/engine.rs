//! How the engine's cost grows, natively and without a host. Each iteration starts from JSON, as the module does.

use std::cell::OnceCell;
use std::net::Ipv4Addr;

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use serde_json::{Value, json};
use vipam::{Cluster, Inventory, IpAddresses, Labels, Request, Service, ServiceQuery, Settings};

const NO_SERVICES: &str = r#"{"items": []}"#;

/// A cluster that parses its list on demand.
struct Listed<'a>(&'a str, OnceCell<Inventory>);

impl Cluster for Listed<'_> {
    fn services(&self, _: &ServiceQuery) -> Result<&Inventory, String> {
        Ok(self.1.get_or_init(|| Inventory::from_list(self.0.into()).unwrap()))
    }

    fn api_service(&self) -> Result<Option<Service>, String> {
        Ok(None)
    }

    fn namespace_labels(&self, _: &str) -> Result<Option<Labels>, String> {
        Ok(None)
    }

    fn config_map(&self, _: &str, _: &str) -> Result<Option<Labels>, String> {
        Ok(None)
    }

    fn ip_addresses(&self) -> Result<&IpAddresses, String> {
        Err("not listed".into())
    }

    fn service_cidr(&self) -> Result<Option<vipam::ServiceCidr>, String> {
        Ok(None)
    }

    fn current_ip_address(&self, _: std::net::IpAddr) -> Result<Option<vipam::IpAddress>, String> {
        Err("offline".into())
    }

    fn current_service(&self, _: &vipam::ServiceKey) -> Result<Option<vipam::Service>, String> {
        Err("offline".into())
    }

    fn live(&self) -> Option<&dyn vipam::LiveCluster> {
        None
    }
}

fn address(index: u32) -> String {
    Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 1).to_bits() + index).to_string()
}

fn list(held: impl Iterator<Item = String>) -> String {
    let item = |(index, address)| {
        let metadata = json!({"namespace": "shop", "name": format!("s{index}"), "annotations": {vipam::names::ADDRESSES: address}});
        json!({"metadata": metadata, "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}})
    };
    json!({"items": held.enumerate().map(item).collect::<Value>()}).to_string()
}

fn pools(addresses: impl IntoIterator<Item = Value>) -> String {
    let pools =
        addresses.into_iter().enumerate().map(|(name, addresses)| json!({"name": name, "addresses": addresses}));
    json!({"pools": pools.collect::<Value>()}).to_string()
}

fn allocate(settings: &str, list: &str) {
    let object = r#"{"metadata": {"name": "web"}, "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}"#;
    let request = format!(r#"{{"operation": "CREATE", "namespace": "new", "object": {object}}}"#);
    let verdict = vipam::admit(
        &Request::parse(&request),
        &Settings::parse_lazily(settings).unwrap(),
        &Listed(list, OnceCell::new()),
    );
    assert!(matches!(verdict, Ok(admission) if admission.grants.len() == 1));
}

fn pool_size(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("pool size");
    // The same 253 holders throughout. `exclude` takes all of each pool but them and one more.
    let ipv4 = || list((0..253).map(address));
    let ipv6 = || list((1..=253).map(|last| format!("2001:db8::{last:x}")));
    for (pool, exclude, held) in [
        ("198.18.0.0/24", "198.18.0.0, 198.18.0.255", ipv4()),
        ("198.0.0.0/8", "198.0.0.0-198.18.0.0, 198.18.0.255-198.255.255.255", ipv4()),
        ("2001:db8::/120", "2001:db8::, 2001:db8::ff", ipv6()),
        ("2001:db8::/32", "2001:db8::, 2001:db8::ff-2001:db8:ffff:ffff:ffff:ffff:ffff:ffff", ipv6()),
    ] {
        let nearly_full = json!({"pools": [{"name": "lan", "addresses": pool, "exclude": exclude}]}).to_string();
        for (state, settings, list) in
            [("empty", &pools([json!(pool)]), NO_SERVICES), ("one left", &nearly_full, &held)]
        {
            group.bench_function(BenchmarkId::new(state, pool), |bencher| bencher.iter(|| allocate(settings, list)));
        }
    }
}

fn growth(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("growth");
    for tenfold in [1, 10] {
        let (services, count, entries) = (1_000 * tenfold, 400 * tenfold, 6_000 * tenfold);
        for (name, size, settings, list) in [
            ("Services", services, pools([json!("198.18.0.0/15")]), &*list((0..services).map(address))),
            ("pools", count, pools((0..count).map(|index| json!(address(index * 2)))), NO_SERVICES),
            ("entries", entries, pools([(0..entries).map(|index| address(index * 2)).collect()]), NO_SERVICES),
        ] {
            group.bench_function(BenchmarkId::new(name, size), |bencher| bencher.iter(|| allocate(&settings, list)));
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20).warm_up_time(std::time::Duration::from_secs(1)).measurement_time(std::time::Duration::from_secs(2));
    targets = pool_size, growth
}
criterion_main!(benches);
