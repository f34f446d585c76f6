//! MetalLB's controller as a local process, if `METALLB_CONTROLLER` names it.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{ControlPlane, Process, free_port, load_balancer, program};

pub struct MetalLb(PathBuf);

impl MetalLb {
    pub const FLAGS: [&str; 3] = ["--namespace=default", "--pod-name=controller", "--webhook-mode=disabled"];

    /// Registers its kinds, and gives it a pool of `addresses`.
    pub fn prepare(plane: &ControlPlane, addresses: &str) -> Option<Self> {
        let binary = program("METALLB_CONTROLLER")?;
        plane.stand_in_crd("metallb.io/v1beta2,v1beta1", "BGPPeer", "bgppeers", "Namespaced");
        for (kind, plural) in [
            ("IPAddressPool", "ipaddresspools"),
            ("BFDProfile", "bfdprofiles"),
            ("BGPAdvertisement", "bgpadvertisements"),
            ("L2Advertisement", "l2advertisements"),
            ("Community", "communities"),
            ("ServiceBGPStatus", "servicebgpstatuses"),
            ("ServiceL2Status", "servicel2statuses"),
            ("ConfigurationState", "configurationstates"),
        ] {
            plane.stand_in_crd("metallb.io/v1beta1", kind, plural, "Namespaced");
        }
        let pool = json!({"apiVersion": "metallb.io/v1beta1", "kind": "IPAddressPool", "metadata": {"name": "lan"}, "spec": {"addresses": [addresses]}});
        plane.api.post("/apis/metallb.io/v1beta1/namespaces/default/ipaddresspools", &pool).ok();

        // It looks its own Pod up, and a Pod needs a ServiceAccount.
        plane.kubectl("create serviceaccount metallb", "").ok();
        let spec = json!({"serviceAccountName": "metallb", "schedulerName": "none", "containers": [{"name": "none", "image": "none"}]});
        plane
            .api
            .post("/api/v1/namespaces/default/pods", &json!({"metadata": {"name": "controller"}, "spec": spec}))
            .ok();
        Some(Self(binary))
    }

    /// Returns once it serves Services of `class`.
    pub fn start(&self, plane: &ControlPlane, class: Option<&str>) -> Process {
        let mut command = plane.command(&self.0);
        command.args(Self::FLAGS);
        command.arg(format!("--port={}", free_port())).args(class.map(|class| format!("--lb-class={class}")));
        let mut controller = Process::spawn(command, &plane.path("metallb.log"));
        plane
            .api
            .create(&load_balancer("default/first", &format!("spec: {{loadBalancerClass: {}}}", json!(class))))
            .ok();
        controller.wait_until("MetalLB serves", || has_status(&plane.api.service("default/first").body));
        plane.api.delete("default/first").ok();
        controller
    }
}

pub fn has_status(service: &Value) -> bool {
    service["status"]["loadBalancer"]["ingress"][0]["ip"].is_string()
}
