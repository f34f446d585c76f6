//! Memory and size.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use vipam_e2e::{HostKind, module};
use vipam_webhook::Module;

use crate::rig::{Rig, review};
use crate::workload::{new_service, settings};
use crate::{peak_mebibytes, table};

pub fn measure(rig: &Rig) {
    let (wasm, size) = (fs::read(module()).unwrap(), rig.size.get());
    let mut rows = vec![vec!["annotated-policy.wasm".into(), format!("{} KB", wasm.len() / 1_000)]];
    let single =
        |number: usize| format!("198.{}.{}.{}", 18 + (number >> 15), number >> 7 & 255, (number & 127) * 2 + 1);
    let pools = |count: usize, each: usize| -> Value {
        let entries = |pool: usize| (pool * each..(pool + 1) * each).map(single).collect::<Value>();
        (0..count).map(|pool| json!({"name": pool, "addresses": entries(pool)})).collect()
    };
    let cases = [
        [size / 10, size].map(|count| (format!("{count} Services"), count, settings("auto")["pools"].take())),
        [400, 4_000].map(|count| (format!("{count} pools"), 1, pools(count, 1))),
        [6_000, 60_000].map(|count| (format!("{count} entries"), 1, pools(1, count))),
    ];
    for (name, services, pools) in cases.into_iter().flatten() {
        rows.push(vec![format!("guest memory, {name}"), format!("{} MiB", guest_memory(rig, &wasm, services, pools))]);
    }
    let hosts = rig.hosts([(&HostKind::webhook(""), "vipam", settings("auto"))]);
    let (client, review) = (hosts[0].client(&rig.plane), review(&new_service("default", "new")));
    vipam_e2e::in_parallel(16, 200, |_| client.post("/mutate", &review).ok());
    rows.push(vec![
        format!("vipam-webhook's peak resident memory, {size} Services, 16 clients"),
        peak_mebibytes(hosts[0].process.id()).map_or("not measured".into(), |peak| format!("{peak:.0} MiB")),
    ]);
    table(&["Footprint", ""], rows);
}

/// The least limit under which the module allocates, given whole Services: more than any host sends.
fn guest_memory(rig: &Rig, wasm: &[u8], count: usize, pools: Value) -> usize {
    let mut list = rig.plane.api.get(&format!("/api/v1/services?limit={count}")).ok();
    list["items"].as_array_mut().unwrap().iter_mut().for_each(|item| item["metadata"]["managedFields"] = json!([]));
    let list = Arc::new(list.to_string().into_bytes());
    let settings = json!({"clusterIPFamilies": ["IPv4"], "pools": pools});
    let payload =
        json!({"request": review(&new_service("default", "new"))["request"], "settings": settings}).to_string();
    let fails = |mebibytes: &usize| {
        let (module, list) = (Module::new(wasm, Duration::from_secs(60), mebibytes << 20).unwrap(), Arc::clone(&list));
        let reply = module.call("validate", payload.as_bytes(), move |namespace, _, _| {
            Ok(if namespace == "tracing" { Vec::new() } else { list.to_vec() })
        });
        !reply.is_ok_and(|reply| reply.starts_with(br#"{"accepted":true"#))
    };
    (0..64).collect::<Vec<_>>().partition_point(fails)
}
