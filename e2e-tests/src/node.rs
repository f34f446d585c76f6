//! A cluster of one real node: containerd, the kubelet, kube-proxy, the scheduler and the controller manager.

use std::fs;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::{ControlPlane, Network, Pki, Process, binary, eventually, run, source};

const ISOLATED: &str = "VIPAM_ISOLATED";
const CONTAINERD: &str = "/run/containerd/containerd.sock";

/// Runs the calling test again in namespaces of its own, and there runs `test`.
pub fn isolated(test: impl FnOnce()) {
    if std::env::var_os(ISOLATED).is_some() {
        return test();
    }
    let mut again = Command::new(source("scripts/isolate.sh"));
    again.arg(std::env::current_exe().unwrap()).args([
        "--exact",
        std::thread::current().name().unwrap(),
        "--nocapture",
    ]);
    let output = run(again.env(ISOLATED, "1"), "").exits(0).says("1 passed").stdout;
    output.lines().filter(|line| line.starts_with("seen:")).for_each(|line| println!("{line}"));
}

pub struct Node {
    /// The primary family first.
    pub networks: Vec<Network>,
    _daemons: Vec<Process>,
    plane: ControlPlane,
}

impl Deref for Node {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.plane
    }
}

impl Node {
    /// The image of `vipam-probe`, which also holds each Pod's namespaces.
    pub const PROBE: &str = "registry.example.com/probe:v1";

    /// Where the node is ready to pull from, and its `user:password` in base64.
    pub const REGISTRY: &str = "192.0.2.1:5000";
    pub const LOGIN: &str = "dmlwYW06c2VjcmV0";

    pub fn start(networks: &[Network]) -> Self {
        assert!(std::env::var_os(ISOLATED).is_some(), "a node runs only inside `isolated`");
        Network::set_up(networks);
        let all = |part: fn(&Network) -> &str| networks.iter().map(part).collect::<Vec<_>>().join(",");
        let plane = ControlPlane::start_with(
            1,
            &[
                "--bind-address=::".into(),
                format!("--advertise-address={}", networks[0].node),
                format!("--service-cluster-ip-range={}", all(|network| network.services)),
                // With this etcd, the cache cannot start a watch at the newest version, as kube-vip asks it to.
                "--watch-cache=false".into(),
                "--allow-privileged".into(),
                "--kubelet-preferred-address-types=InternalIP".into(),
            ],
        );
        let spawn = |program: &str, flags: &[String]| {
            let mut command = plane.command(program);
            command.args(flags);
            Process::spawn(command, &plane.path(&format!("{program}.log")))
        };
        let file = |flag: &str, path: &Path| format!("--{flag}={}", path.display());
        let (admin, Pki { ca, key, .. }) = (file("kubeconfig", &plane.kubeconfig), &plane.pki);
        let alone = [admin.clone(), "--leader-elect=false".into(), "--secure-port=0".into()];

        let mut containerd =
            spawn("containerd", &[file("config", &plane.write("containerd.toml", &containerd_config(networks, ca)))]);
        containerd.wait_until("containerd listens", || Path::new(CONTAINERD).exists());
        load_program(Self::PROBE, &binary("vipam-probe"), "/vipam-probe");
        let kubelet_flags = [
            admin.clone(),
            file("config", &plane.write("kubelet.json", &kubelet_config().to_string())),
            format!("--node-ip={}", all(|network| network.node)),
        ];
        let proxy_flags = [
            admin,
            format!("--cluster-cidr={}", all(|network| network.pods)),
            "--proxy-mode=nftables".into(),
            // It would set the machine's own limits.
            "--conntrack-max-per-core=0".into(),
            "--oom-score-adj=0".into(),
        ];
        let signing = [
            file("root-ca-file", ca),
            file("service-account-private-key-file", key),
            "--flex-volume-plugin-dir=/var/lib/volumes".into(),
        ];
        let daemons = vec![
            spawn("kubelet", &kubelet_flags),
            spawn("kube-proxy", &proxy_flags),
            spawn("kube-scheduler", &alone),
            spawn("kube-controller-manager", &[alone, signing].concat()),
            containerd,
        ];
        let node = Self { networks: networks.to_vec(), _daemons: daemons, plane };
        eventually("the node is ready", || {
            let ready = node.kubectl("wait node/node --for=condition=Ready --timeout=1s", "").code == Some(0);
            (ready && node.api.get("/api/v1/namespaces/default/serviceaccounts/default").succeeded()).then_some(())
        });
        node
    }

    /// Builds the Dockerfile as `make image` does, and gives the image to the node.
    pub fn load_vipam(&self, tag: &str, binaries: &Path, module: &Path) {
        run(Command::new(source("scripts/image.sh")).arg(tag).arg(binaries).arg(module).arg("buildah"), "").ok();
        import(tag);
    }

    /// Gives the node an image that has just `program`, as its entry point `path`.
    pub fn load_program(&self, tag: &str, program: &Path, path: &str) {
        load_program(tag, program, path);
    }
}

impl Drop for Node {
    /// The namespaces take every log with them, so a failed test copies them out first.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        for command in ["get pods,services -A -o wide", "get events -A --field-selector type=Warning"] {
            eprintln!("{}", self.kubectl(command, "").stdout);
        }
        let kept = binary("vipam").with_file_name("node-logs").join(std::thread::current().name().unwrap_or_default());
        let keep = r#"rm -rf "$0" && mkdir -p "$0" && cp -r *.log /var/log/pods "$0""#;
        run(self.command("sh").args(["-c", keep]).arg(&kept), "");
        eprintln!("The logs are in {}.", kept.display());
    }
}

fn load_program(tag: &str, program: &Path, path: &str) {
    let folder = tempfile::tempdir().unwrap();
    let files = folder.path().join("files");
    run(Command::new(source("scripts/stage.sh")).arg(&files).arg(program), "").ok();
    fs::rename(files.join("usr/local/bin").join(program.file_name().unwrap()), files.join(&path[1..])).unwrap();
    // policy-server wants some system authority, and this one has signed nothing.
    let (authority, certificates) = (Pki::new(&folder.path().join("pki")).ca, files.join("etc/ssl/certs"));
    fs::create_dir_all(&certificates)
        .and_then(|()| fs::copy(authority, certificates.join("ca-certificates.crt")))
        .unwrap();
    fs::write(
        folder.path().join("Dockerfile"),
        format!("FROM scratch\nCOPY files /\nUSER 65532\nENTRYPOINT [{path:?}]\n"),
    )
    .unwrap();
    run(Command::new("buildah").args(["build", "--tag", tag]).arg(folder.path()), "").ok();
    import(tag);
}

fn import(tag: &str) {
    let archive = tempfile::tempdir().unwrap().keep().join("image.tar");
    run(Command::new("buildah").args(["push", tag, &format!("docker-archive:{}:{tag}", archive.display())]), "").ok();
    run(Command::new("ctr").args(["--address", CONTAINERD, "--namespace=k8s.io", "images", "import"]).arg(archive), "")
        .ok();
}

fn containerd_config(networks: &[Network], authority: &Path) -> String {
    let route = |network: &Network| json!({"dst": if network.node.contains(':') { "::/0" } else { "0.0.0.0/0" }});
    let ranges: Vec<_> = networks.iter().map(|network| json!([{"subnet": network.pods}])).collect();
    let ipam =
        json!({"type": "host-local", "ranges": ranges, "routes": networks.iter().map(route).collect::<Vec<_>>()});
    let cni = json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": ipam}]});
    fs::create_dir_all("/run/cni").and_then(|()| fs::write("/run/cni/pods.conflist", cni.to_string())).unwrap();
    format!(
        r#"version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{}"
        restrict_oom_score_adj = true
        disable_apparmor = true
        disable_hugetlb_controller = true
        cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "/run/cni" }}
        registry.configs."{}" = {{ tls.ca_file = {authority:?}, auth.auth = "{}" }}"#,
        Node::PROBE,
        Node::REGISTRY,
        Node::LOGIN
    )
}

fn kubelet_config() -> Value {
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": format!("unix://{CONTAINERD}"),
        "address": "::",
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupDriver": "cgroupfs", "cgroupsPerQOS": false, "enforceNodeAllocatable": [], "oomScoreAdj": 0, "failSwapOn": false,
        "evictionHard": {"memory.available": "1Mi"}, "imageGCHighThresholdPercent": 100,
        "makeIPTablesUtilChains": false, "resolvConf": "", "volumePluginDir": "/var/lib/volumes",
        // So that a changed ConfigMap reaches its Pods within seconds.
        "syncFrequency": "3s",
    })
}
