//! How the time grows where several parts of the input grow at once.

use std::fs;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use vipam::names;
use vipam_e2e::{load_balancer, module};
use vipam_webhook::Module;

use crate::growth::run;
use crate::rig::review;
use crate::{medians, table, timed};

enum Runner {
    /// It gets the first manifest.
    Module,
    Cli(&'static str),
}

#[derive(Default)]
struct Input {
    pools: Value,
    stored: Vec<Value>,
    manifests: Vec<Value>,
}

/// Makes the input at so many tenths of its full size.
type Crowd = fn(usize) -> Input;

const CASES: [(&str, Runner, Crowd); 6] = [
    ("the module, 500 full pools over one range that pack by port, 2,000 Services", Runner::Module, full_pools),
    ("status, 500 tenants' pools with quotas over one range, 20,000 Services", Runner::Cli("status"), tenants),
    ("status, 2,000 sharers of one address", Runner::Cli("status"), sharers),
    (
        "plan, 1,000 manifests on 20,000 LoadBalancers that fill the first pools",
        Runner::Cli("plan manifests.json"),
        overflow,
    ),
    ("the module, an update of a Service with 8,000 addresses", Runner::Module, long_annotation),
    ("the module, 30,000 names in vipam.io/replaces, 2,000 neighbours", Runner::Module, long_replaces),
];

fn address(number: usize) -> String {
    Ipv4Addr::new(198, 18, (number / 254) as u8, (number % 254 + 1) as u8).to_string()
}

fn range(first: usize, count: usize) -> String {
    format!("{}-{}", address(first), address(first + count - 1))
}

fn holder(namespace: &str, number: usize, addresses: &str) -> Value {
    let mut service = load_balancer(&format!("{namespace}/s{number}x"), "");
    service["metadata"]["annotations"] = json!({names::ADDRESSES: addresses, names::ASSIGNED: addresses});
    service
}

fn holders(count: usize) -> Vec<Value> {
    (0..count).map(|number| holder("default", number, &address(number))).collect()
}

fn newcomers(count: usize) -> Vec<Value> {
    (0..count).map(|number| load_balancer(&format!("default/new{number}x"), "")).collect()
}

fn spare_pool() -> Value {
    json!({"name": "spare", "addresses": "198.19.0.0/16"})
}

fn full_pools(tenths: usize) -> Input {
    let pool = |number| json!({"name": number, "addresses": range(0, 200 * tenths), "sharing": "ports"});
    let pools = (0..50 * tenths).map(pool).chain([spare_pool()]).collect();
    Input { pools, stored: holders(200 * tenths), manifests: newcomers(1) }
}

fn tenants(tenths: usize) -> Input {
    let team = |number: usize| format!("team-{}", number % (50 * tenths));
    let pool = |number| json!({"name": number, "addresses": "198.18.0.0/16", "namespaces": [team(number)], "quota": {"max": 50}});
    let stored = (0..2_000 * tenths).map(|number| holder(&team(number), number, &address(number * 3))).collect();
    Input { pools: (0..50 * tenths).map(pool).collect(), stored, ..Input::default() }
}

fn sharers(tenths: usize) -> Input {
    let sharer = |number| {
        let mut service = holder(&format!("team-{}", number % 20), number, &address(0));
        service["spec"]["ports"][0]["port"] = (number + 1).into();
        service
    };
    let pools = json!([{"name": "lan", "addresses": range(0, 10), "sharing": "ports"}]);
    Input { pools, stored: (0..200 * tenths).map(sharer).collect(), ..Input::default() }
}

fn overflow(tenths: usize) -> Input {
    let pool = |number: usize| json!({"name": number, "addresses": range(number * 500 * tenths, 500 * tenths)});
    let pools = (0..4).map(pool).chain([spare_pool()]).collect();
    Input { pools, stored: holders(2_000 * tenths), manifests: newcomers(100 * tenths) }
}

fn long_annotation(tenths: usize) -> Input {
    let stored = holder("default", 0, &(0..800 * tenths).map(address).collect::<Vec<_>>().join(","));
    let mut edited = stored.clone();
    edited["spec"]["ports"][0]["port"] = 81.into();
    Input {
        pools: json!([{"name": "lan", "addresses": "198.18.0.0/16"}]),
        stored: vec![stored],
        manifests: vec![edited],
    }
}

fn long_replaces(tenths: usize) -> Input {
    let mut manifests = newcomers(1);
    let gone: Vec<_> = (0..3_000 * tenths).map(|number| format!("g{number}")).collect();
    manifests[0]["metadata"]["annotations"] = json!({names::REPLACES: gone.join(",")});
    Input { pools: json!([spare_pool()]), stored: holders(200 * tenths), manifests }
}

pub fn measure(folder: &Path) {
    let module = Module::new(&fs::read(module()).unwrap(), Duration::from_secs(60), 128 << 20).unwrap();
    let row = |(name, runner, crowd): (&str, Runner, Crowd)| {
        let runs = [1, 10].map(|tenths| prepare(&runner, crowd(tenths), &folder.join(tenths.to_string()), &module));
        let times = medians(2, 5, |index| timed(&runs[index]));
        vec![name.to_owned(), format!("{:.0} to {:.0} ms: {:.1} times", times[0], times[1], times[1] / times[0])]
    };
    table(&["From a tenth of this to all of it", "Time"], CASES.map(row));
}

fn prepare<'a>(runner: &Runner, input: Input, folder: &Path, module: &'a Module) -> Box<dyn Fn() + 'a> {
    let Input { pools, stored, manifests } = input;
    let settings = json!({"clusterIPFamilies": ["IPv4"], "clusterIPGuard": false, "pools": pools});
    if let Runner::Cli(command) = *runner {
        fs::create_dir_all(folder).unwrap();
        for (name, content) in [("settings", settings), ("stored", stored.into()), ("manifests", manifests.into())] {
            fs::write(folder.join(name).with_extension("json"), content.to_string()).unwrap();
        }
        let folder = folder.to_owned();
        return Box::new(move || _ = run(&folder, command, "stored.json"));
    }
    let mut request = review(&manifests[0])["request"].take();
    if let Some(old) = stored.iter().find(|old| old["metadata"]["name"] == request["name"]) {
        request["operation"] = "UPDATE".into();
        request["oldObject"] = old.clone();
    }
    let payload = json!({"request": request, "settings": settings}).to_string();
    let list = Arc::new(json!({"items": stored}).to_string().into_bytes());
    Box::new(move || {
        let list = Arc::clone(&list);
        let reply = module.call("validate", payload.as_bytes(), move |_, _, _| Ok(list.to_vec())).unwrap();
        assert!(reply.starts_with(br#"{"accepted":true"#), "{}", String::from_utf8_lossy(&reply));
    })
}
