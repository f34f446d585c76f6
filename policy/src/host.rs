//! The cluster, seen through Kubewarden's host calls.
//!
//! The requests are the SDK's types. The answers go to the engine as text, since it reads only a small part of them.

use std::cell::OnceCell;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use k8s_openapi::Resource;
use k8s_openapi::api::authorization::v1::SubjectAccessReviewStatus;
use k8s_openapi::api::core::v1;
use kubewarden_policy_sdk::host_capabilities::kubernetes::{
    CanIRequest, GetResourceRequest, ListAllResourcesRequest, ResourceAttributes, SubjectAccessReview,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use vipam::{
    Cluster, Inventory, IpAddress, IpAddresses, Labels, LiveCluster, Service, ServiceCidr, ServiceKey, ServiceLists,
    ServiceQuery, unreadable,
};

/// An API version and a kind.
type Kind = (&'static str, &'static str);

const SERVICE: Kind = kind::<v1::Service>();
const NAMESPACE: Kind = kind::<v1::Namespace>();
const CONFIG_MAP: Kind = kind::<v1::ConfigMap>();
// These two kinds are newer than the oldest Kubernetes that vipam is built for.
const IP_ADDRESS: Kind = ("networking.k8s.io/v1", "IPAddress");
const SERVICE_CIDR: Kind = ("networking.k8s.io/v1", "ServiceCIDR");

const fn kind<T: Resource>() -> Kind {
    (T::API_VERSION, T::KIND)
}

/// Whether the host may answer a get from its cache of a few seconds.
#[derive(PartialEq)]
enum Cache {
    Use,
    Bypass,
}

/// Makes one host call, given its namespace, operation and payload. An error is the host's text.
pub type Call<'a> = &'a dyn Fn(&str, &str, &[u8]) -> Result<Vec<u8>, String>;

/// Keeps the lists that it lends to the engine.
pub struct Host<'a> {
    call: Call<'a>,
    started: Instant,
    services: ServiceLists,
    ip_addresses: OnceCell<IpAddresses>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Object {
    metadata: Metadata,
    data: Option<Labels>,
}

#[derive(Deserialize, Default)]
struct Metadata {
    labels: Option<Labels>,
}

impl Cluster for Host<'_> {
    fn services(&self, query: &ServiceQuery) -> Result<&Inventory, String> {
        self.services.read(query, |selector, masks| self.list(SERVICE, selector, masks))
    }

    fn api_service(&self) -> Result<Option<Service>, String> {
        parsed(self.get(SERVICE, Some("default"), "kubernetes", Cache::Use)?, Service::from_json)
    }

    fn namespace_labels(&self, name: &str) -> Result<Option<Labels>, String> {
        Ok(self.get_object(NAMESPACE, None, name)?.map(|object| object.metadata.labels.unwrap_or_default()))
    }

    fn config_map(&self, namespace: &str, name: &str) -> Result<Option<Labels>, String> {
        Ok(self.get_object(CONFIG_MAP, Some(namespace), name)?.map(|object| object.data.unwrap_or_default()))
    }

    fn ip_addresses(&self) -> Result<&IpAddresses, String> {
        // Kubewarden's default RBAC lacks this kind, and a forbidden list hangs where a forbidden get says why.
        self.get(IP_ADDRESS, None, "0.0.0.0", Cache::Use)?;
        let json = text(self.ip_address_list(0)?)?;
        let objects = IpAddresses::from_list(&json).map_err(unreadable)?;
        Ok(self.ip_addresses.get_or_init(|| objects))
    }

    fn service_cidr(&self) -> Result<Option<ServiceCidr>, String> {
        parsed(self.get(SERVICE_CIDR, None, ServiceCidr::DEFAULT, Cache::Use)?, ServiceCidr::from_json)
    }

    fn current_ip_address(&self, name: IpAddr) -> Result<Option<IpAddress>, String> {
        parsed(self.get(IP_ADDRESS, None, &name.to_string(), Cache::Bypass)?, IpAddress::from_json)
    }

    fn current_service(&self, key: &ServiceKey) -> Result<Option<Service>, String> {
        parsed(self.get(SERVICE, Some(&key.namespace), &key.name, Cache::Bypass)?, Service::from_json)
    }

    fn live(&self) -> Option<&dyn LiveCluster> {
        Some(self)
    }
}

impl LiveCluster for Host<'_> {
    fn may_watch_ip_addresses(&self, account: &ServiceKey) -> Result<bool, String> {
        let ServiceKey { namespace, name } = account;
        let may = |verb: &str| {
            let resource_attributes = ResourceAttributes {
                group: Some("networking.k8s.io".into()),
                resource: "ipaddresses".into(),
                verb: verb.into(),
                ..ResourceAttributes::default()
            };
            let user = format!("system:serviceaccount:{namespace}:{name}");
            let groups = [
                "system:authenticated".into(),
                "system:serviceaccounts".into(),
                format!("system:serviceaccounts:{namespace}"),
            ];
            let subject_access_review = SubjectAccessReview { user, groups: Some(groups.into()), resource_attributes };
            let reply =
                self.call("kubernetes", "can_i", &CanIRequest { subject_access_review, disable_cache: false })?;
            serde_json::from_slice(&reply).map(|status: SubjectAccessReviewStatus| status.allowed).map_err(unreadable)
        };
        Ok(may("list")? && may("watch")?)
    }

    fn ip_address_list(&self, watch: u8) -> Result<Vec<u8>, String> {
        // Kubewarden keeps one watch for each set of masks, so a mask that matches no field gives another.
        let spare = format!("spare{watch}");
        let mut masks = IpAddresses::FIELD_MASKS.to_vec();
        masks.extend((watch > 0).then_some(spare.as_str()));
        self.list(IP_ADDRESS, None, &masks)
    }

    fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }
}

impl<'a> Host<'a> {
    pub fn new(call: Call<'a>) -> Self {
        Self { call, started: Instant::now(), services: ServiceLists::default(), ip_addresses: OnceCell::new() }
    }

    pub fn log(&self, level: &str, message: &str) {
        // A lost log line is no reason to change the verdict.
        let _ = self.call("tracing", "log", &json!({"level": level, "message": message}));
    }

    fn list(&self, (api_version, kind): Kind, field_selector: Option<&str>, masks: &[&str]) -> Result<Vec<u8>, String> {
        let request = ListAllResourcesRequest {
            api_version: api_version.into(),
            kind: kind.into(),
            label_selector: None,
            field_selector: field_selector.map(String::from),
            field_masks: Some(masks.iter().map(|mask| (*mask).to_owned()).collect()),
        };
        self.call("kubernetes", "list_resources_all", &request)
    }

    fn get(
        &self,
        (api_version, kind): Kind,
        namespace: Option<&str>,
        name: &str,
        cache: Cache,
    ) -> Result<Option<String>, String> {
        let request = GetResourceRequest {
            api_version: api_version.into(),
            kind: kind.into(),
            name: name.into(),
            namespace: namespace.map(String::from),
            disable_cache: cache == Cache::Bypass,
            field_masks: None,
        };
        match self.call("kubernetes", "get_resource", &request) {
            // "Cannot find" alone is also what the host says of a kind that the cluster does not serve.
            Err(error) if error.contains("Cannot find") && error.contains(" named '") => Ok(None),
            reply => text(reply?).map(Some),
        }
    }

    fn get_object(&self, kind: Kind, namespace: Option<&str>, name: &str) -> Result<Option<Object>, String> {
        parsed(self.get(kind, namespace, name, Cache::Use)?, |json| serde_json::from_str(json))
    }

    fn call(&self, namespace: &str, operation: &str, request: &impl Serialize) -> Result<Vec<u8>, String> {
        let payload = serde_json::to_vec(request).map_err(|error| error.to_string())?;
        (self.call)(namespace, operation, &payload)
    }
}

fn parsed<T>(json: Option<String>, parse: fn(&str) -> serde_json::Result<T>) -> Result<Option<T>, String> {
    json.map(|json| parse(&json).map_err(unreadable)).transpose()
}

fn text(reply: Vec<u8>) -> Result<String, String> {
    String::from_utf8(reply).map_err(unreadable)
}
