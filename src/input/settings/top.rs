//! The settings as a whole.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::options::{ObjectName, Options, RaceGuard, Scan};
use super::read::{Reader, Setting, property};
use super::reservations::TopLevelSettings;
use super::{kube_vip, recheck};
use crate::model::settings::kube_vip::{is_key, is_pool_key};
use crate::model::text::{bare, listed};
use crate::model::{Coverage, Family, Mistakes, Peers, Pools, PortRange, Service, ServiceKey, TopLevel};

const POOLS: &str = "pools";

/// Where the pools come from.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    List(Box<RawValue>),
    KubeVipKeys(Map<String, Value>),
    ConfigMap { namespace: String, name: String },
}

/// The policy's settings.
#[derive(Clone, Debug)]
pub struct Settings {
    pub(crate) options: Options,
    pub(crate) coverage: Coverage,
    pub(crate) source: Source,
    /// In the settings of the recheck, the account that runs it.
    pub(crate) recheck_as: Option<ServiceKey>,
    /// Like the pools, these can be long, and few requests need them.
    top_level: Vec<(String, Box<RawValue>)>,
    pools: OnceLock<Result<Pools, Mistakes>>,
}

impl Settings {
    /// Reads and checks settings.
    pub fn parse(json: &str) -> Result<Self, Mistakes> {
        let mut reader = Reader::default();
        let settings = Self::read(json, &mut reader);
        if let Some(Err(mistakes)) = settings.as_ref().map(Self::pools) {
            reader.mistakes.extend(mistakes.0.iter().cloned());
        }
        settings.filter(|_| reader.mistakes.is_empty()).ok_or(Mistakes(reader.mistakes))
    }

    /// Like [`Self::parse`], but reads the pools only when a decision needs them, and reports their mistakes then.
    pub fn parse_lazily(json: &str) -> Result<Self, Mistakes> {
        let mut reader = Reader::default();
        Self::read(json, &mut reader).filter(|_| reader.mistakes.is_empty()).ok_or(Mistakes(reader.mistakes))
    }

    /// A JSON Schema that accepts all that [`Self::parse`] accepts.
    pub fn schema() -> Value {
        let mut schema = Options::schema();
        schema["properties"][POOLS] = property::<Pools>("The address pools.");
        for key in TopLevelSettings::KEYS {
            schema["properties"][key] = TopLevelSettings::schema()["properties"][key].take();
        }
        kube_vip::extend_schema(&mut schema);
        schema["title"] = json!("vipam settings");
        schema
    }

    /// Whether vipam looks after `service`.
    pub fn serves(&self, service: &Service) -> bool {
        self.coverage.serve(service)
    }

    /// The `loadBalancerClass` values served.
    pub fn classes(&self) -> impl Iterator<Item = &str> {
        self.coverage.classes.iter().map(String::as_str)
    }

    /// Whether Services without a class are served.
    pub fn serves_classless(&self) -> bool {
        self.coverage.classless
    }

    /// The namespace and name of the ConfigMap that holds the pools.
    pub fn config_map(&self) -> Option<(&str, &str)> {
        match &self.source {
            Source::ConfigMap { namespace, name } => Some((namespace, name)),
            _ => None,
        }
    }

    /// The namespace and name of the ConfigMap that holds the [`Memory`](crate::Memory).
    pub fn memory(&self) -> Option<(&str, &str)> {
        self.options.memory.as_ref().map(|ObjectName { namespace, name }| (&*namespace.0, &*name.0))
    }

    /// Whether decisions can depend on the labels of Namespaces.
    pub fn reads_namespaces(&self) -> bool {
        self.pools().is_ok_and(|pools| pools.iter().any(|pool| pool.scope.namespace_selector.is_some()))
            || self.has_teams()
    }

    /// Whether a quota counts by a label of the Namespace.
    pub fn has_teams(&self) -> bool {
        let mut quotas = self.pools().into_iter().flat_map(Pools::iter).flat_map(|pool| &pool.quota);
        quotas.any(|quota| quota.per_namespace_label.is_some())
    }

    /// Whether decisions can depend on IPAddress objects.
    pub fn reads_ip_addresses(&self) -> bool {
        self.options.check_ip_addresses
    }

    /// Whether `scan` is `exposed`.
    pub fn scans_exposed_only(&self) -> bool {
        self.options.scan == Scan::Exposed
    }

    /// Whether the ClusterIP guard is on. It acts only where ServiceCIDRs and IPAddresses can be read.
    pub fn guards_cluster_ips(&self) -> bool {
        self.options.cluster_ip_guard.unwrap_or(self.options.race_guard != RaceGuard::Off)
    }

    /// If these are the settings of the recheck, the ServiceAccount that runs it.
    pub fn recheck_account(&self) -> Option<&ServiceKey> {
        self.recheck_as.as_ref()
    }

    /// The range that the guard takes its nodePorts from, unless it is off.
    pub fn node_port_range(&self) -> Option<std::ops::RangeInclusive<i32>> {
        let PortRange { first, last } = self.options.node_port_range;
        (self.options.race_guard != RaceGuard::Off).then_some(first..=last)
    }

    /// Turns the nodePort guard off, and leaves the ClusterIP guard as it is.
    pub(crate) fn drop_node_port_guard(&mut self) {
        self.options.cluster_ip_guard = Some(self.guards_cluster_ips());
        self.options.race_guard = RaceGuard::Off;
    }

    /// The pools that stand in the settings themselves: none if they come from a ConfigMap.
    pub(crate) fn pools(&self) -> Result<&Pools, &Mistakes> {
        let read = || {
            let mut reader = Reader::default();
            let pools = match &self.source {
                Source::List(raw) => reader.at(POOLS, |reader| Pools::read(&to_value(raw, reader)?, reader)),
                Source::KubeVipKeys(map) => Some(kube_vip::read(map, &mut reader)),
                Source::ConfigMap { .. } => None,
            };
            let top_level = self.read_top_level(&mut reader);
            reader.finish(pools.unwrap_or_default().with(top_level))
        };
        self.pools.get_or_init(read).as_ref()
    }

    /// For pools that come from a ConfigMap.
    pub(crate) fn top_level(&self) -> Result<TopLevel, Mistakes> {
        let mut reader = Reader::default();
        let top_level = self.read_top_level(&mut reader);
        reader.finish(top_level)
    }

    fn read_top_level(&self, reader: &mut Reader) -> TopLevel {
        let value =
            |(key, raw): &(String, Box<_>)| Some((key.clone(), reader.at(key, |reader| to_value(raw, reader))?));
        let keys = self.top_level.iter().filter_map(value).collect();
        TopLevelSettings::read_keys(&keys, reader).into()
    }

    fn read(json: &str, reader: &mut Reader) -> Option<Self> {
        let top = serde_json::from_str::<Option<BTreeMap<String, &RawValue>>>(json);
        let mut top = top
            .ok()
            .or_else(|| reader.refuse(format_args!("expected a map, found {}", bare(json))))?
            .unwrap_or_default();
        let list = top.remove(POOLS).filter(|raw| !is_null_or_empty_list(raw));
        let top_level = TopLevelSettings::KEYS.iter().filter_map(|key| top.remove_entry(*key));
        let top_level = top_level.map(|(key, raw)| (key, raw.to_owned())).collect();

        let known = [Options::KEYS, TopLevelSettings::KEYS, &[POOLS], kube_vip::SAMPLE_KEYS].concat();
        let mut own = Map::new();
        let mut kube_vip_keys = Map::new();
        for (key, raw) in top {
            let map = match key.as_str() {
                key if Options::KEYS.contains(&key) => &mut own,
                key if is_key(key) => &mut kube_vip_keys,
                key => {
                    reader.unknown_key(key, &known);
                    continue;
                }
            };
            let value = reader.at(&key, |reader| to_value(raw, reader)).filter(|value| !value.is_null());
            map.extend(value.map(|value| (key, value)));
        }

        let options = Options::read_keys(&own, reader);
        if let [_, _, _, ..] | [Family::IPv4, Family::IPv4] | [Family::IPv6, Family::IPv6] =
            options.cluster_families[..]
        {
            reader.at("clusterIPFamilies", |reader| reader.report("names a family twice"));
        }
        let source = source(list, kube_vip_keys, &options, reader)?;
        let mut coverage = Coverage {
            classes: options.classes.iter().map(|class| class.0.clone()).collect(),
            classless: options.classless,
            peers: if options.peer_annotations { Peers::Honoured } else { Peers::Ignored },
        };
        let account = options.recheck.clone().map(|recheck| recheck.service_account);
        let account = account.map(|ObjectName { namespace, name }| ServiceKey { namespace: namespace.0, name: name.0 });
        let recheck_as = account.or_else(|| recheck::migrate(&mut coverage));
        Some(Self { options, coverage, source, recheck_as, top_level, pools: OnceLock::new() })
    }
}

/// Rancher's form starts with an empty list of pools.
fn is_null_or_empty_list(raw: &RawValue) -> bool {
    raw.get() == "null" || raw.get().strip_prefix('[').is_some_and(|rest| rest.trim_start() == "]")
}

fn to_value(raw: &RawValue, reader: &mut Reader) -> Option<Value> {
    serde_json::from_str(raw.get()).map_err(|error| reader.report(error)).ok()
}

fn source(list: Option<&RawValue>, keys: Map<String, Value>, options: &Options, reader: &mut Reader) -> Option<Source> {
    let given = [
        list.map(|_| POOLS.to_owned()),
        (!keys.is_empty()).then(|| format!("kube-vip's keys ({})", listed(keys.keys().map(|key| bare(key))))),
        options.config_map.as_ref().map(|_| "configMap".to_owned()),
    ];
    if let [first, second, ..] = &given.into_iter().flatten().collect::<Vec<_>>()[..] {
        reader.report(format_args!("both {first} and {second} are set, but pools come from one place; remove one"));
    }
    match (list, &options.config_map) {
        (Some(raw), _) => Some(Source::List(raw.to_owned())),
        (_, Some(ObjectName { namespace, name })) => {
            Some(Source::ConfigMap { namespace: namespace.0.clone(), name: name.0.clone() })
        }
        _ if keys.keys().any(|key| is_pool_key(key)) => Some(Source::KubeVipKeys(keys)),
        _ => reader.refuse("no pools; set pools, configMap, or kube-vip's cidr- and range- keys"),
    }
}
