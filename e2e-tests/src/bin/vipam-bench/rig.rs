//! One control plane, and hosts that come and go so that idle ones do not take its two cores.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use vipam_e2e::{
    ControlPlane, Host, HostKind, Recheck, addresses, binary, eventually, free_port, in_parallel, module, run, source,
    yaml,
};

use crate::workload::{NAMESPACES, memory, new_service, stored_service};

pub struct Rig {
    pub plane: ControlPlane,
    pub size: Cell<usize>,
    pub has_candidate: bool,
    grown: Cell<Instant>,
}

impl Rig {
    pub fn start(yardsticks: &Path, candidate: Option<PathBuf>) -> Self {
        let plane = ControlPlane::start(1);
        (0..NAMESPACES).for_each(|number| plane.api.create_namespace(&format!("team-{number}"), json!({})));
        plane
            .kubectl("create clusterrolebinding hosts --clusterrole=cluster-admin --group=system:serviceaccounts", "")
            .ok();
        plane.kubectl("apply -f -", &memory(0).to_string()).ok();
        let has_candidate = candidate.is_some();
        let modules = ["accept.wasm", "floor.wasm", "guard_floor.wasm", "first_free.wasm"]
            .map(|name| (name, yardsticks.join(name)));
        for (name, module) in modules.into_iter().chain(candidate.map(|path| ("candidate.wasm", path))) {
            let mut annotate = Command::new(binary("xtask"));
            run(annotate.current_dir(source("")).arg("annotate").arg(module).arg(plane.path(name)), "").ok();
        }
        Self { plane, size: Cell::new(0), has_candidate, grown: Cell::new(Instant::now()) }
    }

    pub fn grow_to(&self, size: usize) {
        let from = self.size.replace(size);
        let api = &self.plane.api;
        in_parallel(16, size - from, |number| {
            eventually("it is stored", || api.create(&stored_service(from + number)).succeeded().then_some(()))
        });
        self.plane.kubectl("apply -f -", &memory(size).to_string()).ok();
        self.grown.set(Instant::now());
    }

    /// The recheck reads the Services of the last two minutes with more care, and a real cluster has few of those.
    pub fn wait_until_services_are_old(&self) {
        std::thread::sleep(Duration::from_secs(121).saturating_sub(self.grown.get().elapsed()));
    }

    /// Starts hosts for `(kind, module, settings)`, where the module is `vipam` or a yardstick's name.
    pub fn hosts<'a>(&self, cases: impl IntoIterator<Item = (&'a HostKind, &'a str, Value)>) -> Vec<Host> {
        let start = |(kind, name, settings): (&HostKind, &str, Value)| {
            let module = if name == "vipam" { module() } else { self.plane.path(&format!("{name}.wasm")) };
            let port = free_port();
            let mut host = Host::spawn(&self.plane, kind.clone(), port, &self.account(port), &module, &settings);
            host.wait_until_ready();
            let client = host.client(&self.plane);
            let review = review(&new_service("default", "warm-up"));
            eventually("its cache is filled", || {
                (client.post(kind.route(), &review).body["response"]["allowed"] == true).then_some(())
            });
            host
        };
        cases.into_iter().map(start).collect()
    }

    /// A kubeconfig for a new ServiceAccount. Webhooks with one account would take each other for replicas.
    fn account(&self, number: u16) -> PathBuf {
        self.plane.kubectl(&format!("create serviceaccount host-{number}"), "").ok();
        self.plane.kubeconfig_for(&format!("default/host-{number}"), self.plane.servers[0].port)
    }

    /// Sends each host the creates that are labelled `bench` with its index: to its recheck too, where that is `true`.
    pub fn register(&self, hosts: &[(&Host, bool)]) {
        let webhook = |index, url| self.webhook(index, url);
        self.plane.kubectl("delete mutatingwebhookconfiguration,validatingwebhookconfiguration --all", "").ok();
        let mut mutating = Vec::new();
        let mut validating = Vec::new();
        for (index, (host, rechecks)) in hosts.iter().enumerate() {
            mutating.push(webhook(index, host.url()));
            validating.extend(rechecks.then(|| webhook(index, host.url().replace(host.kind.route(), Recheck::ROUTE))));
        }
        // A yardstick leaves no trace, so one more webhook, which nothing answers, shows that these are in force.
        let mark = format!("https://127.0.0.1:{}/", free_port());
        mutating.push(webhook(usize::MAX, mark.clone()));
        for (kind, webhooks) in [("validating", validating), ("mutating", mutating)] {
            let path = format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations");
            self.plane.api.post(&path, &json!({"metadata": {"name": "bench"}, "webhooks": webhooks})).ok();
        }
        let probe = routed(new_service("default", "probe"), Some(usize::MAX));
        eventually("it is registered", || self.plane.api.dry_run(&probe).message().contains(&mark).then_some(()));
    }

    /// Starts vipam's webhook for the creates of that index, with the chart's `matchConditions` and its secret path.
    pub fn as_the_chart_runs_it(&self, index: usize, settings: &Value) -> Host {
        let (port, kind) = (free_port(), HostKind::webhook("--secret-route=chart-webhook"));
        let manifests = std::fs::read_to_string(source("deploy/webhook.yaml")).unwrap();
        let chart = yaml(manifests.split("\n---\n").find(|it| it.contains("\nkind: MutatingWebhookConf")).unwrap());
        let mut webhook = self.webhook(index, format!("https://127.0.0.1:{port}{}", kind.route()));
        webhook["matchConditions"] = chart["webhooks"][0]["matchConditions"].clone();
        let path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
        self.plane.api.post(path, &json!({"metadata": {"name": "chart-webhook"}, "webhooks": [webhook]})).ok();
        let mut host = Host::spawn(&self.plane, kind, port, &self.account(port), &module(), settings);
        host.wait_until_ready();
        let probe = routed(new_service("default", "probe"), Some(index));
        eventually("it answers", || (!addresses(&self.plane.api.dry_run(&probe).body).is_empty()).then_some(()));
        host
    }

    fn webhook(&self, index: usize, url: String) -> Value {
        json!({
            "name": format!("host-{index}.bench.vipam.io"), "admissionReviewVersions": ["v1"], "sideEffects": "NoneOnDryRun",
            "clientConfig": {"url": url, "caBundle": self.plane.pki.ca_bundle()},
            "objectSelector": {"matchLabels": {"bench": index.to_string()}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["services"], "operations": ["CREATE"]}],
        })
    }
}

/// Labels `service` for the registered host of that index, or for none.
pub fn routed(mut service: Value, host: Option<usize>) -> Value {
    service["metadata"]["labels"]["bench"] = host.map_or("none".into(), |index| index.to_string()).into();
    service
}

/// A dry-run create, as the API server would send it.
pub fn review(service: &Value) -> Value {
    let kind = json!({"group": "", "version": "v1", "kind": "Service"});
    let resource = json!({"group": "", "version": "v1", "resource": "services"});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "bench", "kind": kind, "resource": resource, "operation": "CREATE", "userInfo": {"username": "bench"}, "dryRun": true,
        "namespace": service["metadata"]["namespace"], "name": service["metadata"]["name"], "object": service,
    }})
}
