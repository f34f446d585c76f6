//! The commands that need no cluster. Only what is about the process itself starts one.

mod check;
mod files;
mod fixture;
mod import;
mod lock;
mod pins;
mod plan;
mod repository;
mod status;

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use vipam_cli::Console;

const VIPAM: &str = env!("CARGO_BIN_EXE_vipam");
const PLAN: &str = "plan --settings ../examples/dual-stack.yaml";

#[derive(Debug, PartialEq)]
struct Output {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Output {
    #[track_caller]
    fn has(&self, code: i32, text: &str) -> &Self {
        assert!(
            self.code == Some(code) && (self.stdout.contains(text) || self.stderr.contains(text)),
            "{text:?}: {self:#?}"
        );
        self
    }
}

/// Runs a shell line in which `vipam` is the binary, with 1 GiB of address space and 60 s of processor time.
fn shell(line: &str, input: impl AsRef<[u8]>) -> Output {
    let script = format!("set -o pipefail; ulimit -v 1048576 -t 60; vipam() {{ \"$0\" \"$@\"; }}; {line}");
    let mut command = Command::new("bash");
    // Each thread would reserve address space of its own.
    command.args(["-c", &script, VIPAM]).envs([
        ("KUBECONFIG", "/dev/null"),
        ("TOKIO_WORKER_THREADS", "1"),
        ("MALLOC_ARENA_MAX", "1"),
    ]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_ref()).ok();
    let (output, text) = (child.wait_with_output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
    Output { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn vipam(arguments: &str, input: impl AsRef<[u8]>) -> Output {
    let (console, arguments) =
        (Console::in_memory(input.as_ref().to_vec()), ["vipam"].into_iter().chain(arguments.split_whitespace()));
    let code = tokio::runtime::Runtime::new().unwrap().block_on(vipam_cli::run(arguments, &console));
    let (stdout, stderr) = console.captured();
    Output { code: Some(code.into()), stdout, stderr }
}

fn service(key: &str, port: u16, labels: Value) -> Value {
    let (namespace, name) = key.split_once('/').unwrap();
    let metadata = json!({"namespace": namespace, "name": name, "labels": labels});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"type": "LoadBalancer", "ports": [{"port": port}]}})
}

/// The first address that each Service is planned, or `denied`.
fn planned(settings: &str, services: impl IntoIterator<Item = Value>) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, settings).unwrap();
    let output =
        vipam(&format!("plan -o json --settings {} -", file.path().display()), Value::from_iter(services).to_string());
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    report["services"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["addresses"][0].as_str().unwrap_or("denied").to_owned())
        .collect()
}

/// A folder with these files in it.
fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    folder
}

#[test]
fn output_survives_head_and_carries_no_control_characters() {
    let many = Value::from_iter((0..3_000).map(|number| service(&format!("a/s{number}"), 80, json!({}))));
    let output = shell("vipam plan --settings ../examples/dhcp.yaml - | head -1", many.to_string());
    assert_eq!((output.code, output.stderr.as_str()), (Some(0), ""));

    let evil = "\u{1b}]0;x\u{7}\u{9b}\u{202e}\r";
    let mut hostile = service(&format!("a/{evil}"), 80, json!({}));
    hostile["metadata"]["annotations"] =
        json!({"kube-vip.io/loadbalancerIPs": format!("192.0.2.200,{evil}"), format!("metallb.io/{evil}"): ""});
    for command in [
        format!("{PLAN} -"),
        format!("{PLAN} --services /dev/fd/3 -"),
        "status --settings ../examples/dual-stack.yaml --services -".into(),
        "import tests/data/metallb.yaml --pin -".into(),
    ] {
        for format in ["table", "json", "yaml"] {
            let output = shell(
                &format!("s=$(cat); CLICOLOR_FORCE=1 NO_COLOR=1 vipam {command} -o {format} <<<$s 3<<<$s"),
                hostile.to_string(),
            );
            let all = output.stdout + &output.stderr;
            assert!(
                all.contains("a/") && !all.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}', '\r']),
                "{command} {format}: {all:?}"
            );
        }
    }
}

#[test]
fn completions_are_printed() {
    vipam("completions zsh", "").has(0, "--include-unmarked");
}

#[test]
fn the_guide_shows_real_output() {
    let (guide, folder) = (fs::read_to_string("../docs/guide.md").unwrap(), folder(&[]));
    fs::create_dir(folder.path().join("apps")).unwrap();
    let mut commands = 0;
    for block in guide.split("```").skip(1).step_by(2) {
        if let Some(file) = block.strip_prefix("yaml\n# ") {
            let (name, text) = file.split_once('\n').unwrap();
            fs::write(folder.path().join(name), text).unwrap();
        }
        for example in block.strip_prefix("console").into_iter().flat_map(|text| text.trim_end().split("\n$ ").skip(1))
        {
            let (command, shown) = example.split_once('\n').unwrap();
            let output = shell(&format!("cd {} && {command} 2>&1", folder.path().display()), "");
            assert_eq!((output.code, output.stdout.trim_end()), (Some(0), shown), "{command}");
            commands += 1;
        }
    }
    assert!(commands > 4);
}
