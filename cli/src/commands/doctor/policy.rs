//! Whether the policy is installed properly, and works.

use anyhow::Result;
use kube::api::ListParams;
use vipam::Settings;

use super::report::Report;
use super::rights;
use super::rights::Account;
use crate::commands::probe;
use crate::common::Common;
use crate::load::cluster::{Cluster, Kind};
use crate::load::documents::Document;
use crate::load::documents::kubewarden::{self, Policy};
use crate::load::installation;

const POLICY_SERVER: Kind = Kind::new(kubewarden::GROUP, "v1", "PolicyServer", "policyservers");

/// A guard's refusal comes from the API server, and cannot name vipam.
const GUARDS: &str = "if a LoadBalancer is refused with 422, \"provided IP is already allocated\" or \"provided port is already \
    allocated\", for a value that you did not set, vipam has kept it off an address that another took at the same \
    instant; send it again";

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
    let create = async {
        let cluster = Cluster::connect_without_retries(common).await?;
        probe::new_service(&cluster, namespace, &probe::served_class(settings)).await
    };
    match create.await {
        Ok(_) => {}
        // A namespace may be meant to have no pool.
        Err(error) if common.namespace.is_none() && error.to_string().contains("no pool offers") => {}
        Err(error) => report.add("dry-run", error.to_string(), "follow the message, or try another namespace with -n"),
    }
}

pub async fn installation(cluster: &Cluster, settings: &Settings, report: &mut Report) -> Result<()> {
    let Some(found) = installation::find(cluster).await? else { return Ok(()) };
    let mut needs = rights::for_decisions(settings);
    let Some(found) = Policy::of(&found) else {
        let name = format!("{}webhook", found.name().trim_end_matches("settings"));
        let account = Account { namespace: found.namespace().unwrap_or_default(), name };
        needs.push(rights::for_claims(&account));
        return rights::check_granted(cluster, &account, &needs, report).await;
    };
    kubewarden_policy(&found, report);
    registration(&found, report);
    rights::check_declared(&found, &needs, report);
    rights::check_granted(cluster, &kubewarden_account(cluster, &found).await?, &needs, report).await?;
    recheck(cluster, &found, report).await
}

fn kubewarden_policy(Policy { origin, spec, .. }: &Policy, report: &mut Report) {
    if spec.mode == "monitor" {
        report.add(
            "monitor-mode",
            format!("{origin} is in monitor mode, which discards the addresses that it gives"),
            "set spec.mode to protect",
        );
    }
    if !spec.mutating {
        report.add("policy", format!("{origin} may not change Services"), "set spec.mutating to true");
    }
    report.note("guards", GUARDS.into());
}

/// What holds for both of Kubewarden's policies.
fn registration(Policy { origin, spec, status, .. }: &Policy, report: &mut Report) {
    if spec.match_conditions.is_empty() && spec.failure_policy != "Ignore" {
        report.add(
            "match-conditions",
            format!("{origin} has no matchConditions, so while its policy-server is down no Service can be written"),
            "copy those of examples/kubewarden/policy.yaml, or install the chart",
        );
    }
    if let Some(condition) = status.find("PolicyActive", false) {
        let cause = condition.message.as_deref().unwrap_or("PolicyActive is False");
        report.add(
            "inactive",
            format!("{origin} is not in force: {cause}"),
            "wait for its policy-server to roll out; if that does not start, its log names the policy that is at fault",
        );
    }
}

/// The second policy, beside the `first`.
async fn recheck(cluster: &Cluster, first: &Policy, report: &mut Report) -> Result<()> {
    const UPGRADE: &str = "install or upgrade the chart, or apply deploy/kubewarden.yaml with both policies";
    let Some(second) = installation::find_recheck(cluster).await? else {
        let problem = "the recheck is not installed, so some creates at the same instant can share an address or overshoot a quota";
        let is_meant =
            first.metadata.annotations.iter().any(|all| all.get("vipam.io/recheck").is_some_and(|it| it == "false"));
        report.add_if(
            !is_meant,
            "recheck",
            problem.into(),
            if is_meant { "kubewarden.recheck turns it on" } else { UPGRADE },
        );
        return Ok(());
    };
    registration(&second, report);
    let origin = &second.origin;
    let account = kubewarden_account(cluster, &second).await?;
    if second.spec.mode == "monitor" {
        report.add("recheck", format!("{origin} is in monitor mode, and refuses nothing"), "set spec.mode to protect");
    }
    let Account { namespace, name } = &account;
    if second.recheck_account().as_ref() != Some(&account) {
        let remedy = format!("set recheck.serviceAccount to {{namespace: {namespace}, name: {name}}} in its settings");
        report.add("recheck", format!("{origin} asks for the rights of another account than its own"), remedy);
    }
    let settings = second.spec.settings.iter().filter(|(key, _)| *key != "recheck");
    if first.spec.module != second.spec.module || !settings.eq(&first.spec.settings) {
        report.add("recheck", format!("{origin} has another module or other settings than {}", first.origin), UPGRADE);
    }
    let needs = rights::for_recheck();
    rights::check_declared(&second, &needs, report);
    rights::check_granted(cluster, &account, &needs, report).await
}

/// A PolicyServer does not say in which namespace it runs, but its Deployment does.
async fn kubewarden_account(cluster: &Cluster, policy: &Policy) -> Result<Account> {
    let server = policy.spec.policy_server.as_deref().unwrap_or("default");
    let deployments = cluster
        .list(Kind::DEPLOYMENT, ListParams::default().fields(&format!("metadata.name=policy-server-{server}")))
        .await?;
    let namespace = deployments.first().and_then(Document::namespace).unwrap_or_else(|| "kubewarden".into());
    let object = cluster
        .get(POLICY_SERVER, None, server)
        .await?
        .ok_or_else(|| anyhow::anyhow!("its PolicyServer {server} does not exist"))?;
    Ok(Account { namespace, name: object.at("/spec/serviceAccountName").as_str().unwrap_or("default").to_owned() })
}
