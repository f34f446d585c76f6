//! One entry point for each parser. `make fuzz` feeds them from libFuzzer, and `make test` from seeded mutations.
//!
//! Each panics if the code under test does, or if what comes out breaks a promise.

// These modules of the CLI do no I/O. Its library would bring a Kubernetes client into every fuzz build.
#[allow(dead_code, unused_imports)]
#[path = "../../cli/src/load"]
mod load {
    pub mod documents;
    #[path = "repository/mentions.rs"]
    pub mod mentions;
}
#[allow(dead_code, unused_imports)]
#[path = "../../cli/src/commands/import/translate/mod.rs"]
mod translate;

use std::cell::OnceCell;
use std::net::IpAddr;

use serde_json::value::RawValue;
use serde_json::{Value, json};
use vipam::{
    Cluster, Inventory, IpAddresses, Labels, Request, Service, ServiceQuery, Settings, Simulator, Snapshot, names,
};

use crate::load::{documents, mentions};

const SETTINGS: &str = include_str!("../seeds/settings/pools.json");
const LIST: &str = include_str!("../seeds/list/services.json");

/// A host that answers every lookup with one text.
#[derive(Default)]
struct Host<'a> {
    reply: &'a str,
    services: OnceCell<Inventory>,
    ip_addresses: OnceCell<IpAddresses>,
}

impl Cluster for Host<'_> {
    fn services(&self, _: &ServiceQuery) -> Result<&Inventory, String> {
        let inventory = Inventory::from_list(self.reply.into())?;
        Ok(self.services.get_or_init(|| inventory))
    }

    fn api_service(&self) -> Result<Option<Service>, String> {
        Ok(Service::from_json(self.reply).ok())
    }

    fn namespace_labels(&self, _: &str) -> Result<Option<Labels>, String> {
        Ok(None)
    }

    fn config_map(&self, _: &str, _: &str) -> Result<Option<Labels>, String> {
        Ok(serde_json::from_str(self.reply).ok())
    }

    fn ip_addresses(&self) -> Result<&IpAddresses, String> {
        let objects = IpAddresses::from_list(self.reply).map_err(|error| error.to_string())?;
        Ok(self.ip_addresses.get_or_init(|| objects))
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

fn assert_printable(message: &str) {
    assert!(!message.is_empty() && !message.contains(char::is_control), "{message:?}");
}

/// Returns the addresses granted.
fn decide(request: &str, settings: &Settings, list: &str) -> Vec<IpAddr> {
    match vipam::admit(&Request::parse(request), settings, &Host { reply: list, ..Host::default() }) {
        Err(vipam::Refusal { message, .. }) => {
            assert_printable(&message);
            Vec::new()
        }
        Ok(admission) => {
            admission.warnings.iter().for_each(|warning| assert_printable(warning));
            let written = admission
                .object
                .map(|object| Service::from_json(&object.to_string()).expect("its own output is readable"));
            let concrete =
                admission.grants.iter().map(|grant| grant.address).filter(|address| !address.is_unspecified());
            let granted: Vec<_> = concrete.collect();
            assert!(
                written
                    .is_none_or(|service| granted.iter().all(|address| service.addresses().any(|own| own == *address)))
            );
            granted
        }
    }
}

fn create(annotations: Value) -> String {
    let spec =
        json!({"type": "LoadBalancer", "ipFamilyPolicy": "PreferDualStack", "ports": [{"port": 80}, {"port": 443}]});
    json!({"operation": "CREATE", "namespace": "a", "object": {"metadata": {"name": "new", "annotations": annotations}, "spec": spec}}).to_string()
}

fn use_settings(json: &str) {
    match Settings::parse(json) {
        Err(mistakes) => assert_printable(&mistakes.to_string()),
        Ok(settings) => {
            let granted = decide(&create(json!({})), &settings, LIST);
            let simulator = Simulator::new(settings);
            if simulator.pool_error().is_none() {
                simulator.settings_warnings().iter().for_each(|surprise| assert_printable(surprise));
                assert!(simulator.usage().iter().all(|usage| usage.free <= usage.size));
                assert!(granted.into_iter().all(|address| !simulator.pools_overlapping(address..=address).is_empty()));
            }
        }
    }
}

fn fixed_settings() -> Settings {
    Settings::parse(SETTINGS).expect("the seed is valid")
}

/// The settings, and the same text as a live ConfigMap's data.
pub fn settings(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    use_settings(&text);
    let live = Settings::parse(r#"{"configMap": {"namespace": "a", "name": "b"}}"#).expect("valid");
    decide(&create(json!({})), &live, &text);
}

/// An address list, as a pool and as each annotation that holds addresses.
pub fn addresses(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (pool, exclude) = text.split_once('|').unwrap_or((&text, ""));
    for order in ["spread", "ascending", "descending"] {
        use_settings(
            &json!({"order": order, "pools": [{"name": "p", "addresses": pool, "exclude": exclude, "skipEnds": true}]})
                .to_string(),
        );
    }
    decide(&create(json!({names::ADDRESSES: pool, names::ASSIGNED: exclude})), &fixed_settings(), LIST);
    decide(&create(json!({names::REASSIGN: pool})), &fixed_settings(), LIST);
}

/// The admission request.
pub fn request(input: &[u8]) {
    let lenient =
        SETTINGS.replacen('{', r#"{"onConflict": "reassign", "whenFull": "pending", "writeExternalIPs": true,"#, 1);
    for settings in [fixed_settings(), Settings::parse(&lenient).expect("valid")] {
        decide(&String::from_utf8_lossy(input), &settings, LIST);
    }
}

/// Every Service of a well-formed list, parsed in full.
fn parsed_in_full(list: &str) -> Option<Snapshot> {
    #[derive(serde::Deserialize)]
    struct List<'a> {
        #[serde(borrow)]
        items: Vec<&'a RawValue>,
    }
    // serde also reads a struct from an array, and a key with escapes, neither of which a host sends.
    let (mut snapshot, mut arrays) = (Snapshot::default(), false);
    let value: Value =
        serde_json::from_str(list).ok().filter(|_| list.contains("\"items\"") && list.matches("items").count() == 1)?;
    for (raw, item) in serde_json::from_str::<List>(list).ok()?.items.iter().zip(value.get("items")?.as_array()?) {
        let service = Service::from_json(raw.get()).ok().filter(|service| snapshot.service(service.key()).is_none())?;
        let lists =
            ["/spec/ports", "/status/loadBalancer/ingress"].map(|path| item.pointer(path).and_then(Value::as_array));
        let structs = ["", "/metadata", "/spec", "/status", "/status/loadBalancer"].map(|path| item.pointer(path));
        arrays |= structs.into_iter().flatten().chain(lists.into_iter().flatten().flatten()).any(Value::is_array);
        snapshot.set_service(service);
    }
    (!arrays).then_some(snapshot)
}

/// The host's answer to a list. The quick scan of it must lead to the same verdicts as parsing all of it.
pub fn list(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let in_full = parsed_in_full(&text);
    let plain = r#"{"order": "ascending", "clusterIPFamilies": ["IPv4", "IPv6"], "nodePortRange": "30004-30022",
        "pools": [{"name": "a", "addresses": "192.0.2.1, 192.0.2.4", "quota": {"max": 2}}, {"name": "all", "addresses": "0.0.0.0/0, ::/0"}]}"#;
    let plain = Settings::parse(plain).expect("valid");
    for annotations in [
        json!({}),
        json!({names::SHARING_KEY: "k"}),
        json!({names::ADDRESSES: "192.0.2.1"}),
        json!({names::REPLACES: "web"}),
        json!({names::SHARING_KEY: "k", names::SHARE_WITH: "*"}),
        json!({names::ADDRESSES: "198.51.100.1,2001:db8::1"}),
    ] {
        let request = create(annotations);
        decide(&request, &fixed_settings(), &text);
        let verdict = |cluster: &dyn Cluster| vipam::admit(&Request::parse(&request), &plain, cluster);
        if let Some(snapshot) = &in_full {
            assert_eq!(verdict(&Host { reply: &text, ..Host::default() }), verdict(snapshot));
        }
    }
}

/// A file for `vipam import`, through the reader that every command uses.
pub fn import(input: &[u8]) {
    let packed = documents::parse("input", input).map(|parsed| parsed.documents).unwrap_or_default();
    let text = String::from_utf8_lossy(input);
    assert!(mentions::find(&text, &packed).iter().all(|(_, line)| (1..=text.lines().count()).contains(line)));
    let documents: Vec<_> = packed.iter().map(documents::Packed::unpack).collect();
    for as_pools in [false, true] {
        if let Ok(import) = translate::translate(&documents, as_pools) {
            assert!(!import.changes.is_empty());
            use_settings(&serde_json::to_string(&import.settings).expect("settings are JSON"));
        }
    }
}
