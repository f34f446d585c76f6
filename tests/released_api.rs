//! The public items of every release, with their signatures. This has only to compile, but for the trait's defaults.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use serde_json::Value;
use vipam::survey::{Gap, Pair, Standing, Survey, Usage};
use vipam::{
    Admission, Cluster, Family, Grant, Inventory, IpAddresses, Labels, Mistakes, Port, Reason, Request, Service,
    ServiceKey, ServiceQuery, Settings, Snapshot, Verdict, names,
};

/// A cluster with only the methods of format 1.
struct Released(Inventory);

impl Cluster for Released {
    fn services(&self, query: &ServiceQuery) -> Result<&Inventory, String> {
        let _: (Option<&'static str>, &[&str]) = (query.field_selector(), ServiceQuery::FIELD_MASKS);
        Ok(&self.0)
    }

    fn api_service(&self) -> Result<Option<Service>, String> {
        Ok(None)
    }

    fn namespace_labels(&self, _: &str) -> Result<Option<Labels>, String> {
        Ok(Some(BTreeMap::<String, String>::new()))
    }

    fn config_map(&self, _: &str, _: &str) -> Result<Option<Labels>, String> {
        Ok(None)
    }

    fn ip_addresses(&self) -> Result<&IpAddresses, String> {
        Err(IpAddresses::FIELD_MASKS.join(","))
    }
}

#[test]
fn a_cluster_of_format_1_still_gets_addresses() {
    let settings = Settings::parse(r#"{"cidr-global": "192.0.2.1/32"}"#).unwrap();
    let request = r#"{"operation": "CREATE", "object": {"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}}"#;
    let cluster = Released(Inventory::from_list(br#"{"items": []}"#.to_vec()).unwrap());
    match vipam::admit(&Request::parse(request), &settings, &cluster) {
        Verdict::Admit(Admission { object: Some(Value::Object(_)), warnings, grants, .. }) => {
            assert_eq!((warnings, grants[0].address), (Vec::<String>::new(), IpAddr::from([192, 0, 2, 1])));
        }
        Verdict::Admit(admission) => panic!("{admission:?}"),
        Verdict::Deny(message) => panic!("{message}"),
    }
}

#[expect(dead_code, reason = "it is only compiled")]
fn functions(settings: &Settings, service: &Service, snapshot: &mut Snapshot, request: &Request, mistakes: &Mistakes) {
    let _: fn(&str) -> Result<Settings, Mistakes> = Settings::parse;
    let _: fn(&str) -> Result<Settings, Mistakes> = Settings::parse_lazily;
    let _: (Value, bool, Vec<&str>) = (Settings::schema(), settings.serves(service), settings.classes().collect());
    let _: (Option<(&str, &str)>, Option<RangeInclusive<i32>>) = (settings.config_map(), settings.node_port_range());
    let _: [bool; 3] = [settings.reads_namespaces(), settings.reads_ip_addresses(), request.is_routine()];
    let _: Vec<String> = mistakes.iter().collect();

    let _: fn(&str) -> serde_json::Result<Service> = Service::from_json;
    let _: fn(&str) -> serde_json::Result<IpAddresses> = IpAddresses::from_list;
    let ServiceKey { namespace, name } = service.key();
    let _: (BTreeSet<Port>, Vec<IpAddr>, Vec<i32>) =
        (service.ports(), service.addresses().collect(), service.node_ports().collect());
    let _: [bool; 3] =
        [service.is_terminating(), service.has_dynamic_address(), service.was_assigned(service.status()[0])];

    snapshot.set_service(Service::default());
    snapshot.remove_service(service.key());
    snapshot.set_namespace(namespace, Labels::new());
    snapshot.set_config_map(namespace, name, Labels::new());
    snapshot.set_ip_addresses(IpAddresses::default());
    let _: Option<&Service> = snapshot.service(service.key());

    use names::*;
    let _: [&str; 6] = [ADDRESSES, IGNORE, INTERFACE, LEASE, DHCP_LEASE, LEGACY_LABEL];
    let _: ([&str; 6], (&str, &str)) = ([ASSIGNED, POOL, SHARING_KEY, SHARE_WITH, REPLACES, REASSIGN], IMPLEMENTATION);
}

#[expect(dead_code, reason = "it is only compiled")]
fn surveys<'a>(settings: &'a Settings, cluster: &'a dyn Cluster, address: IpAddr) -> Result<Vec<&'a Service>, String> {
    let survey: Survey<'a> = Survey::new(settings, cluster)?;
    let served: Vec<&'a Service> = survey.served().collect();
    let Usage { pool, family: Family::IPv4 | Family::IPv6, size, used, free, dhcp, draining, .. } = survey.usage()[0];
    let _: ([u128; 3], [bool; 2], Family) = ([size, used, free], [dhcp, draining], Family::of(address));
    let _: (Vec<RangeInclusive<IpAddr>>, Vec<&str>) =
        (survey.ranges(pool), survey.pools_overlapping(address..=address));
    let _: (BTreeSet<IpAddr>, Vec<String>, Option<&'a Service>) =
        (survey.held(), survey.surprises(), survey.rival(served[0], &[]));
    let [pair, _]: [Pair<'a>; 2] = [survey.duplicates()[0], survey.split_leases()[0]];
    let _: (IpAddr, [&'a Service; 2], bool) = (pair.address, pair.services, pair.cooperates());
    match survey.standing(address) {
        Standing::Reserved([ServiceKey { .. }, ..] | []) => {}
        Standing::Held | Standing::IpAddressObject | Standing::Excluded | Standing::Draining => {}
        Standing::OnRequest | Standing::Free | Standing::Outside => {}
    }
    match survey.gap(served[0]) {
        Some(Gap::MissingFamily(Family::IPv4 | Family::IPv6)) => {}
        Some(Gap::Legacy | Gap::Adoptable | Gap::ForeignStatus | Gap::Pending | Gap::Untidy) | None => {}
    }
    Ok(survey.holders(address))
}

#[expect(dead_code, reason = "it is only compiled")]
fn types(Grant { address, pool, reason, .. }: Grant, partner: ServiceKey) {
    let _: (IpAddr, Option<String>) = (address, pool);
    let _ = [reason, Reason::Requested, Reason::Restored, Reason::Reserved, Reason::Packed, Reason::Free, Reason::Dhcp];
    let _ = [Reason::SharedWith, Reason::TakenOverFrom].map(|variant| variant(partner.clone()));

    fn shared<T: Send + Sync>() {}
    fn stored<T: Clone + Debug + Default + Send + Sync>() {}
    fn compared<T: Clone + Debug + PartialEq + Send + Sync>() {}
    fn ordered<T: Clone + Debug + Display + Ord>() {}
    fn error<T: std::error::Error>() {}
    fn key<T: Hash>() {}
    fn serialized<T: serde::Serialize + serde::de::DeserializeOwned + Copy>() {}
    shared::<(Survey, Settings, Request, ServiceQuery)>();
    stored::<(Service, ServiceKey, Snapshot, Inventory, IpAddresses, Admission)>();
    compared::<(Verdict, Grant, Reason, Mistakes, Gap, Standing)>();
    let _ = [ordered::<ServiceKey>, ordered::<Port>, ordered::<Family>];
    error::<Mistakes>();
    key::<(ServiceKey, Family)>();
    serialized::<Family>();
}
