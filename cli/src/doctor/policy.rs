//! Whether the policy is installed properly, and works.

use anyhow::Result;
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use kube::Api;
use kube::api::{ListParams, PostParams};
use serde_json::json;
use vipam::{Settings, names};

use super::Report;
use crate::cluster::{Cluster, Kind, call};
use crate::documents::{Document, items};
use crate::{Common, installation, probe};

const POLICY_SERVER: Kind = Kind::new("policies.kubewarden.io", "v1", "PolicyServer", "policyservers");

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
    let (namespace, account) = if found.is("", "ConfigMap") {
        (found.namespace().unwrap_or_default(), format!("{}webhook", found.name().trim_end_matches("settings")))
    } else {
        kubewarden_policy(&found, settings, report);
        kubewarden_account(cluster, &found).await?
    };
    let user = format!("system:serviceaccount:{namespace}:{account}");
    for (kind, verbs) in needs(settings) {
        let (within, name) = settings.config_map().filter(|_| kind.name == "ConfigMap").unzip();
        for verb in verbs {
            let review = json!({"spec": {
                "user": user,
                "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{namespace}")],
                "resourceAttributes": {"group": kind.group, "resource": kind.plural, "verb": verb, "namespace": within, "name": name},
            }});
            let reviews = Api::<SubjectAccessReview>::all(cluster.0.clone());
            if !call(reviews.create(&PostParams::default(), &serde_json::from_value(review)?))
                .await?
                .status
                .is_some_and(|status| status.allowed)
            {
                report.add(
                    "rbac",
                    format!("{user} may not {verb} {}", kind.plural),
                    "grant that, or upgrade the chart with the same settings",
                );
            }
        }
    }
    Ok(())
}

fn needs(settings: &Settings) -> impl Iterator<Item = (Kind, &'static [&'static str])> {
    const ONE: &[&str] = &["get"];
    const ALL: &[&str] = &["get", "list", "watch"];
    let needs = [
        Some((Kind::SERVICE, ALL)),
        settings.reads_namespaces().then_some((Kind::NAMESPACE, ONE)),
        settings.config_map().map(|_| (Kind::CONFIG_MAP, ONE)),
        settings.reads_ip_addresses().then_some((Kind::IP_ADDRESS, ALL)),
    ];
    needs.into_iter().flatten()
}

fn kubewarden_policy(policy: &Document, settings: &Settings, report: &mut Report) {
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
    for (kind, _) in needs(settings)
        .filter(|(kind, _)| items(&spec["contextAwareResources"]).iter().all(|allowed| allowed["kind"] != kind.name))
    {
        report.add(
            "rbac",
            format!("{origin} may not look at {}", kind.plural),
            format!("add {} to spec.contextAwareResources", kind.name),
        );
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
