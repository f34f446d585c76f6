//! One etcd member on loopback.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::{Api, Pki, Process, free_port};

pub(crate) struct Etcd {
    pub url: String,
    process: Process,
    data: PathBuf,
    /// Its JSON gateway, in which keys and values are base64.
    gateway: Api,
}

impl Etcd {
    pub fn start(folder: &Path, pki: &Pki) -> Self {
        let [url, peers] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let data = folder.join("etcd");
        let mut etcd = Command::new("etcd");
        etcd.arg("--data-dir").arg(&data).args([
            format!("--listen-client-urls={url}"),
            format!("--advertise-client-urls={url}"),
            format!("--listen-peer-urls={peers}"),
            format!("--initial-advertise-peer-urls={peers}"),
            format!("--initial-cluster=default={peers}"),
        ]);
        let process = Process::spawn(etcd, &folder.join("etcd.log"));
        Self { gateway: Api::new(&url, pki, json!({})), url, process, data }
    }

    /// Copies every key to an empty etcd, whose revisions start at 1.
    pub fn start_afresh(&mut self) {
        let everything = self.gateway.post("/v3/kv/range", &json!({"key": "AA==", "range_end": "AA=="})).ok();
        self.process.kill();
        fs::remove_dir_all(&self.data).unwrap();
        self.process.restart();
        self.process.wait_until("etcd is healthy", || self.gateway.get("/health").succeeded());
        let put = |entry: &Value| json!({"requestPut": {"key": entry["key"], "value": entry["value"]}});
        for entries in everything["kvs"].as_array().unwrap().chunks(100) {
            self.gateway.post("/v3/kv/txn", &json!({"success": entries.iter().map(put).collect::<Value>()})).ok();
        }
    }
}
