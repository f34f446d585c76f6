//! What the policy's host must be allowed to read, and whether it is.

use anyhow::Result;
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use kube::Api;
use kube::api::PostParams;
use serde_json::json;
use vipam::{ServiceCidr, Settings};

use super::report::Report;
use crate::load::cluster::{Cluster, Kind, call};
use crate::load::documents::kubewarden::Policy;

const ACCESS_REVIEW: Kind = Kind::new("authorization.k8s.io", "v1", "SubjectAccessReview", "subjectaccessreviews");
const ONE: &[&str] = &["get"];
const ALL: &[&str] = &["get", "list", "watch"];

/// The namespace and name of a ServiceAccount.
pub type Account = vipam::ServiceKey;

/// A right that the policy's host needs.
pub struct Need {
    kind: Kind,
    verbs: &'static [&'static str],
    /// The namespace and the name, as far as it is limited to one.
    object: (Option<String>, Option<String>),
    purpose: Purpose,
}

#[derive(Clone, Copy)]
enum Purpose {
    Decisions,
    ClusterIpGuard,
    Claims,
    Recheck,
}

impl Purpose {
    fn report(self, lack: String, remedy: String, report: &mut Report) {
        match self {
            Self::Decisions => report.add("rbac", lack, remedy),
            Self::ClusterIpGuard => report.add(
                "cluster-ip-guard",
                format!("the ClusterIP guard has only the list of Services to go by: {lack}"),
                remedy,
            ),
            Self::Claims => report.add("rbac", format!("the webhook's replicas cannot share claims: {lack}"), remedy),
            Self::Recheck => report.add("recheck", format!("the recheck cannot act: {lack}"), remedy),
        }
    }
}

fn need(kind: Kind, verbs: &'static [&'static str], purpose: Purpose) -> Need {
    Need { kind, verbs, object: (None, None), purpose }
}

pub fn for_decisions(settings: &Settings) -> Vec<Need> {
    let mut needs = vec![need(Kind::SERVICE, ALL, Purpose::Decisions)];
    if settings.reads_namespaces() {
        needs.push(need(Kind::NAMESPACE, ONE, Purpose::Decisions));
    }
    for (namespace, name) in settings.config_map().into_iter().chain(settings.memory()) {
        let object = (Some(namespace.into()), Some(name.into()));
        needs.push(Need { object, ..need(Kind::CONFIG_MAP, ONE, Purpose::Decisions) });
    }
    if settings.reads_ip_addresses() {
        needs.push(need(Kind::IP_ADDRESS, ALL, Purpose::Decisions));
    }
    if settings.guards_cluster_ips() {
        let object = (None, Some(ServiceCidr::DEFAULT.into()));
        needs.push(Need { object, ..need(Kind::SERVICE_CIDR, ONE, Purpose::ClusterIpGuard) });
        needs.push(need(Kind::IP_ADDRESS, ONE, Purpose::ClusterIpGuard));
    }
    needs
}

pub fn for_claims(account: &Account) -> Need {
    let object = (Some(account.namespace.clone()), Some(format!("{}-claims", account.name)));
    Need { object, ..need(Kind::LEASE, &["get", "create", "update"], Purpose::Claims) }
}

pub fn for_recheck() -> [Need; 3] {
    [(Kind::SERVICE, ALL), (Kind::IP_ADDRESS, ALL), (ACCESS_REVIEW, &["create"])]
        .map(|(kind, verbs)| need(kind, verbs, Purpose::Recheck))
}

/// Checks a ClusterAdmissionPolicy's `contextAwareResources`. Kubewarden makes an access review without an entry there.
pub fn check_declared(policy: &Policy, needs: &[Need], report: &mut Report) {
    for Need { kind, purpose, .. } in needs.iter().filter(|need| need.kind.name != ACCESS_REVIEW.name) {
        if policy.spec.context_aware_resources.iter().all(|allowed| allowed.kind.as_deref() != Some(kind.name)) {
            let remedy = format!("add {} to spec.contextAwareResources", kind.name);
            purpose.report(format!("{} may not look at {}", policy.origin, kind.plural), remedy, report);
        }
    }
}

pub async fn check_granted(cluster: &Cluster, account: &Account, needs: &[Need], report: &mut Report) -> Result<()> {
    let user = format!("system:serviceaccount:{}:{}", account.namespace, account.name);
    let groups =
        ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{}", account.namespace)];
    for Need { kind, verbs, object: (within, name), purpose } in needs {
        for verb in *verbs {
            let attributes =
                json!({"group": kind.group, "resource": kind.plural, "verb": verb, "namespace": within, "name": name});
            let review = json!({"spec": {"user": user, "groups": groups, "resourceAttributes": attributes}});
            let reviews = Api::<SubjectAccessReview>::all(cluster.0.clone());
            let review = call(reviews.create(&PostParams::default(), &serde_json::from_value(review)?)).await?;
            if !review.status.is_some_and(|status| status.allowed) {
                let remedy = "grant that, or upgrade the chart with the same settings";
                purpose.report(format!("{user} may not {verb} {}", kind.plural), remedy.into(), report);
            }
        }
    }
    Ok(())
}
