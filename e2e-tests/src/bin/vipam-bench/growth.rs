//! How the CLI's time and memory grow with its input.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use vipam_e2e::binary;

use crate::workload::{new_service, settings, stored};
use crate::{medians, peak_mebibytes, table, timed};

/// The largest file that the CLI reads.
const LIMIT: usize = 128 << 20;

/// A command, and what it reads.
#[derive(Clone, Copy)]
struct Case {
    command: &'static str,
    manifests: usize,
    pools: usize,
    stored: usize,
}

pub fn measure() {
    let folder = tempfile::tempdir().unwrap();
    tenfold(folder.path());
    repository(folder.path());
    at_the_limit(folder.path());
}

fn tenfold(folder: &Path) {
    let plan = Case { command: "plan manifests.json", manifests: 100, pools: 1, stored: 1_000 };
    let status = Case { command: "status", ..plan };
    let rows = [
        ("plan, 1,000 to 10,000 manifests", [1_000, 10_000].map(|manifests| Case { manifests, ..plan })),
        ("plan, 400 to 4,000 pools", [400, 4_000].map(|pools| Case { pools, ..plan })),
        ("plan, 3,000 to 30,000 stored", [3_000, 30_000].map(|stored| Case { stored, ..plan })),
        ("status, 400 to 4,000 pools", [400, 4_000].map(|pools| Case { pools, ..status })),
        ("status, 3,000 to 30,000 stored", [3_000, 30_000].map(|stored| Case { stored, ..status })),
    ];
    let row = |(name, cases): (&str, [Case; 2])| {
        let folders = ["small", "large"].map(|name| folder.join(name));
        let mut peaks = [0.0; 2];
        cases.iter().zip(&folders).for_each(|(case, folder)| write_inputs(*case, folder));
        let times =
            medians(2, 5, |index| timed(|| peaks[index] = run(&folders[index], cases[index].command, "stored.json")));
        let growth =
            |[small, large]: [f64; 2], unit| format!("{small:.0} to {large:.0} {unit}: {:.1} times", large / small);
        vec![name.to_owned(), growth([times[0], times[1]], "ms"), growth(peaks, "MiB")]
    };
    table(&["The CLI, with ten times the input", "Time", "Peak memory"], rows.map(row));
}

/// One file in ten is a LoadBalancer. There is no kustomization, so none of the time is kustomize's.
fn repository(folder: &Path) {
    let folders = [1_000, 10_000].map(|files| {
        let folder = folder.join(format!("files-{files}"));
        write_inputs(Case { command: "", manifests: 0, pools: 1, stored: 0 }, &folder);
        for number in 0..files {
            let mut object = new_service("default", &format!("s{number}x"));
            object["spec"]["type"] = if number % 10 == 0 { "LoadBalancer" } else { "ClusterIP" }.into();
            let app = folder.join(format!("repository/app-{}", number / 10));
            let text = serde_saphyr::to_string(&object).unwrap();
            fs::create_dir_all(&app).and_then(|()| fs::write(app.join(format!("{number}.yaml")), text)).unwrap();
        }
        folder
    });
    let times = medians(2, 5, |index| {
        fs::remove_file(folders[index].join("vipam.lock.yaml")).ok();
        timed(|| _ = run(&folders[index], "lock repository", "stored.json"))
    });
    let growth = format!("{:.0} to {:.0} ms: {:.1} times", times[0], times[1], times[1] / times[0]);
    table(&["A first lock", "Time"], [vec!["1,000 to 10,000 files".to_owned(), growth]]);
}

fn write_inputs(case: Case, folder: &Path) {
    let write = |name: &str, content: Value| fs::write(folder.join(name), content.to_string()).unwrap();
    // They come first, and are for other namespaces, so that each is looked at.
    let team =
        |number| json!({"name": number, "addresses": format!("2001:db8:{number:x}::/64"), "namespaces": ["other"]});
    let mut settings = settings("auto");
    settings["pools"].as_array_mut().unwrap().extend((1..case.pools).map(team));
    fs::create_dir_all(folder).unwrap();
    write("settings.json", settings);
    write("stored.json", (0..case.stored).map(|number| stored(number, 5)).collect());
    write("manifests.json", (0..case.manifests).map(|number| new_service("default", &format!("s{number}x"))).collect());
}

/// Exports without `managedFields`, which have the most Services for their size.
fn at_the_limit(folder: &Path) {
    write_inputs(Case { command: "", manifests: 100, pools: 1, stored: 0 }, folder);
    let row = |name: &str, start: &str, item: fn(&Value) -> String, end: &str| {
        let mut text = start.to_owned();
        let mut count = 0;
        while text.len() < LIMIT - 4_096 {
            text += &item(&stored(count, 5));
            count += 1;
        }
        fs::write(folder.join("export"), text + end).unwrap();
        let peaks =
            ["status", "plan manifests.json"].map(|command| format!("{:.0} MiB", run(folder, command, "export")));
        [format!("{name}, {count} Services")].into_iter().chain(peaks).collect()
    };
    let rows = [
        row("JSON", "{\"items\": [", |service| format!("{service},"), "null], \"kind\": \"List\"}"),
        row("YAML", "items:\n", |service| serde_saphyr::to_string(&[service]).unwrap(), "kind: List\n"),
    ];
    table(&["An export of 128 MiB", "Peak memory of status", "of plan"], rows);
}

/// Returns the peak resident memory in MiB.
pub fn run(folder: &Path, command: &str, export: &str) -> f64 {
    let mut vipam = Command::new(binary("vipam"));
    vipam.current_dir(folder).args(command.split(' ')).args(["--settings=settings.json", "--services", export]);
    let log = folder.join("stderr");
    vipam.stdout(Stdio::null()).stderr(fs::File::create(&log).unwrap());
    let mut child = vipam.spawn().unwrap();
    let mut peak = 0.0;
    loop {
        peak = peak_mebibytes(child.id()).unwrap_or(peak);
        if let Some(status) = child.try_wait().unwrap() {
            assert!(status.success(), "vipam {command}: {status}\n{}", fs::read_to_string(log).unwrap());
            return peak;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
