//! A stand-in for another validating webhook that takes its time, as Kyverno or Gatekeeper may.

use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::control_plane::url;
use crate::{ControlPlane, eventually, free_port, load_balancer};

/// It keeps each connection waiting and then closes it, which its `failurePolicy` turns into an admission.
pub struct SlowWebhook {
    port: u16,
    is_wanted: Arc<()>,
}

impl SlowWebhook {
    /// For the creates of Services that the label `selector` matches. It must match `slow: yes`.
    pub fn register(plane: &ControlPlane, delay: Duration, selector: Value) -> Self {
        let port = free_port();
        let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
        let webhook = json!({
            "name": "slow.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": url(port)}, "failurePolicy": "Ignore", "objectSelector": selector,
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["services"], "operations": ["CREATE"]}],
        });
        let registration = json!({"metadata": {"name": "slow"}, "webhooks": [webhook]});
        plane.api.post("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", &registration).ok();

        let is_wanted = Arc::new(());
        let wanted = Arc::downgrade(&is_wanted);
        let (called, calls) = std::sync::mpsc::channel();
        thread::spawn(move || {
            for connection in listener.incoming().take_while(|_| wanted.strong_count() > 0) {
                called.send(()).ok();
                thread::spawn(move || {
                    thread::sleep(delay);
                    drop(connection);
                });
            }
        });
        eventually("it is called", || {
            plane.api.dry_run(&load_balancer("default/probe", "metadata: {labels: {slow: 'yes'}}"));
            calls.try_recv().ok()
        });
        Self { port, is_wanted }
    }
}

impl Drop for SlowWebhook {
    fn drop(&mut self) {
        self.is_wanted = Arc::default();
        TcpStream::connect(("127.0.0.1", self.port)).ok();
    }
}
