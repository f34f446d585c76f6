//! Whether the policy is installed properly, and works.

use anyhow::Result;
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use kube::Api;
use kube::api::{ListParams, PostParams};
use serde_json::json;
use vipam::{ServiceCidr, Settings, names};

use super::report::Report;
use crate::cluster::{Cluster, Kind, call};
use crate::common::Common;
use crate::documents::{Document, items};
use crate::{installation, probe};

const POLICY_SERVER: Kind = Kind::new("policies.kubewarden.io", "v1", "PolicyServer", "policyservers");
const LEASE: Kind = Kind::new("coordination.k8s.io", "v1", "Lease", "leases");

/// Proves that the policy answers, and that it can do its lookups.
pub async fn dry_run(cluster: &Cluster, settings: &Settings, common: &Common, report: &mut Report) {
    if let Err(error) = probe::policy_answers(cluster, settings).await {
        return report.add(
            "policy",
            format!("{error:#}"),
            "check that it is installed, in protect mode, and that its Pods are ready",
        );
    }
    let namespace = common.namespace.as_deref().unwrap_or(cluster.0.default_namespace());
    let spec =
        json!({"type": "LoadBalancer", "loadBalancerClass": probe::served_class(settings), "ports": [{"port": 80}]});
    let create = async {
        let service = serde_json::from_value(
            json!({"apiVersion": "v1", "kind": "Service", "metadata": {"generateName": "vipam-doctor-"}, "spec": spec}),
        )?;
        call(
            cluster
                .api(Kind::SERVICE, Some(namespace))
                .create(&PostParams { dry_run: true, field_manager: None }, &service),
        )
        .await
    };
    let problem = match create.await {
        Ok(service) if service.metadata.annotations.as_ref().is_some_and(|all| all.contains_key(names::ADDRESSES)) => {
            return;
        }
        Ok(_) => "gets no address".to_owned(),
        // That a namespace has no pool can be just as intended.
        Err(error) if common.namespace.is_none() && error.to_string().contains("no pool offers") => return,
        Err(error) => format!("is refused: {error:#}"),
    };
    report.add(
        "dry-run",
        format!("a new LoadBalancer in {namespace} {problem}"),
        "follow the message, or try another namespace with -n",
    );
}

pub async fn installation(cluster: &Cluster, settings: &Settings, report: &mut Report) -> Result<()> {
    let Some(found) = installation::find(cluster).await? else { return Ok(()) };
    let mut needs = needs(settings);
    let (namespace, account) = if found.is("", "ConfigMap") {
        let (namespace, account) =
            (found.namespace().unwrap_or_default(), format!("{}webhook", found.name().trim_end_matches("settings")));
        let object = (Some(namespace.clone()), Some(format!("{account}-claims")));
        needs.push(Need { kind: LEASE, verbs: &["get", "create", "update"], object, purpose: Purpose::Claims });
        (namespace, account)
    } else {
        kubewarden_policy(&found, &needs, report);
        kubewarden_account(cluster, &found).await?
    };
    let user = format!("system:serviceaccount:{namespace}:{account}");
    for Need { kind, verbs, object: (within, name), purpose } in needs {
        for verb in verbs {
            let review = json!({"spec": {
                "user": user,
                "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{namespace}")],
                "resourceAttributes": {"group": kind.group, "resource": kind.plural, "verb": verb, "namespace": within, "name": name},
            }});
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

/// A right that the policy's host needs.
struct Need {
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
}

impl Purpose {
    fn report(self, lack: String, remedy: String, report: &mut Report) {
        match self {
            Self::Decisions => report.add("rbac", lack, remedy),
            Self::ClusterIpGuard => report.add(
                "cluster-ip-guard",
                format!("the ClusterIP guard cannot act: {lack}"),
                format!("{remedy}; to do without it, set clusterIPGuard: false"),
            ),
            Self::Claims => report.add("rbac", format!("the webhook's replicas cannot share claims: {lack}"), remedy),
        }
    }
}

fn needs(settings: &Settings) -> Vec<Need> {
    const ONE: &[&str] = &["get"];
    const ALL: &[&str] = &["get", "list", "watch"];
    let need = |kind, verbs, purpose| Need { kind, verbs, object: (None, None), purpose };
    let mut needs = vec![need(Kind::SERVICE, ALL, Purpose::Decisions)];
    if settings.reads_namespaces() {
        needs.push(need(Kind::NAMESPACE, ONE, Purpose::Decisions));
    }
    if let Some((namespace, name)) = settings.config_map() {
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

fn kubewarden_policy(policy: &Document, needs: &[Need], report: &mut Report) {
    let (spec, origin) = (&policy.value["spec"], &policy.origin);
    if spec["mode"] == "monitor" {
        report.add(
            "monitor-mode",
            format!("{origin} is in monitor mode, which discards the addresses that it gives"),
            "set spec.mode to protect",
        );
    }
    if spec["mutating"] != true {
        report.add("policy", format!("{origin} may not change Services"), "set spec.mutating to true");
    }
    for Need { kind, purpose, .. } in needs {
        if items(&spec["contextAwareResources"]).iter().all(|allowed| allowed["kind"] != kind.name) {
            let remedy = format!("add {} to spec.contextAwareResources", kind.name);
            purpose.report(format!("{origin} may not look at {}", kind.plural), remedy, report);
        }
    }
}

/// A PolicyServer does not say in which namespace it runs, but its Deployment does.
async fn kubewarden_account(cluster: &Cluster, policy: &Document) -> Result<(String, String)> {
    let server = policy.value["spec"]["policyServer"].as_str().unwrap_or("default");
    let deployments = cluster
        .list(Kind::DEPLOYMENT, ListParams::default().fields(&format!("metadata.name=policy-server-{server}")))
        .await?;
    let namespace = deployments.first().and_then(Document::namespace).unwrap_or_else(|| "kubewarden".into());
    let object = cluster
        .get(POLICY_SERVER, None, server)
        .await?
        .ok_or_else(|| anyhow::anyhow!("its PolicyServer {server} does not exist"))?;
    Ok((namespace, object.value["spec"]["serviceAccountName"].as_str().unwrap_or("default").to_owned()))
}
