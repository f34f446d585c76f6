//! A blocking JSON client for loopback servers.

use std::sync::LazyLock;

use futures::AsyncBufReadExt;
use http::Method;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::Pki;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone)]
pub struct Api(kube::Client);

#[derive(Debug)]
pub struct Reply {
    /// 0 if there was no answer.
    pub code: u16,
    /// What is not JSON comes as a string.
    pub body: Value,
}

impl Reply {
    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.code)
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.succeeded(), "{self:?}");
        self.body
    }

    #[track_caller]
    pub fn fails(self, text: &str) {
        assert!(!self.succeeded() && self.message().contains(text), "expected {text:?}: {self:?}");
    }

    pub fn message(&self) -> &str {
        self.body.as_str().or(self.body["message"].as_str()).unwrap_or_default()
    }
}

pub(crate) fn kubeconfig(url: &str, pki: &Pki, user: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": {"server": url, "certificate-authority": pki.ca}}],
        "users": [{"name": "lab", "user": user}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
    })
}

impl Api {
    /// `user` is a kubeconfig's credentials.
    pub fn new(url: &str, pki: &Pki, user: Value) -> Self {
        let kubeconfig = Kubeconfig::from_yaml(&kubeconfig(url, pki, user).to_string()).unwrap();
        RUNTIME.block_on(async {
            let mut config =
                kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
            (config.proxy_url, config.default_retry) = (None, false);
            Self(config.try_into().unwrap())
        })
    }

    pub fn send(&self, method: Method, path: &str, content_type: &str, body: Vec<u8>) -> Reply {
        let request = http::Request::builder().method(method).uri(path).header("content-type", content_type);
        let exchange = async {
            let response = self.0.send(request.body(body.into()).unwrap()).await?;
            let (code, bytes) = (response.status().as_u16(), response.into_body().collect_bytes().await?);
            Ok(Reply {
                code,
                body: serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into()),
            })
        };
        RUNTIME
            .block_on(exchange)
            .unwrap_or_else(|error: kube::Error| Reply { code: 0, body: error.to_string().into() })
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(Method::GET, path, "application/json", Vec::new())
    }

    /// The object of each event of a watch, as it comes.
    pub fn watch(&self, path: &str) -> impl Iterator<Item = Value> + use<> {
        let request = http::Request::get(path).body(Vec::new()).unwrap();
        let client = self.0.clone();
        let mut lines = RUNTIME.block_on(async move { Box::pin(client.request_stream(request).await.unwrap()) });
        std::iter::from_fn(move || {
            let mut line = String::new();
            RUNTIME.block_on(lines.read_line(&mut line)).ok()?;
            Some(serde_json::from_str::<Value>(&line).ok()?["object"].take())
        })
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send(Method::POST, path, "application/json", body.to_string().into())
    }

    pub fn merge(&self, path: &str, patch: &Value) -> Reply {
        self.send(Method::PATCH, path, "application/merge-patch+json", patch.to_string().into())
    }

    pub fn create(&self, service: &Value) -> Reply {
        self.post(&collection(service), service)
    }

    pub fn dry_run(&self, service: &Value) -> Reply {
        self.post(&format!("{}?dryRun=All", collection(service)), service)
    }

    pub fn replace(&self, service: &Value) -> Reply {
        let path = format!("{}/{}", collection(service), service["metadata"]["name"].as_str().unwrap());
        self.send(Method::PUT, &path, "application/json", service.to_string().into())
    }

    /// `key` is `namespace/name`, and may go on with a subresource. `patch` is YAML.
    pub fn patch(&self, key: &str, patch: &str) -> Reply {
        self.merge(&path(key), &crate::yaml(patch))
    }

    pub fn delete(&self, key: &str) -> Reply {
        self.send(Method::DELETE, &path(key), "application/json", Vec::new())
    }

    pub fn service(&self, key: &str) -> Reply {
        self.get(&path(key))
    }

    /// The address annotation of the stored Service.
    #[track_caller]
    pub fn addresses(&self, key: &str) -> String {
        addresses(&self.service(key).ok())
    }

    pub fn load_balancers(&self) -> Vec<Value> {
        let mut list = self.get("/api/v1/services?fieldSelector=spec.type%3DLoadBalancer").ok();
        serde_json::from_value(list["items"].take()).unwrap()
    }

    pub fn create_namespace(&self, name: &str, labels: Value) {
        self.post("/api/v1/namespaces", &json!({"metadata": {"name": name, "labels": labels}})).ok();
    }
}

fn collection(service: &Value) -> String {
    format!("/api/v1/namespaces/{}/services", service["metadata"]["namespace"].as_str().unwrap())
}

fn path(key: &str) -> String {
    let (namespace, name) = key.split_once('/').unwrap();
    format!("/api/v1/namespaces/{namespace}/services/{name}")
}

/// A LoadBalancer on 80/TCP named `namespace/name`, with `patch` (YAML) merged in.
pub fn load_balancer(key: &str, patch: &str) -> Value {
    let (namespace, name) = key.split_once('/').unwrap();
    let mut service = json!({
        "apiVersion": "v1", "kind": "Service",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"type": "LoadBalancer", "ports": [{"name": "http", "port": 80}]},
    });
    json_patch::merge(&mut service, &crate::yaml(&format!("{{{patch}}}")));
    service
}

/// The address annotation, or nothing.
pub fn addresses(service: &Value) -> String {
    service["metadata"]["annotations"][vipam::names::ADDRESSES].as_str().unwrap_or_default().to_owned()
}
