//! Child processes, and waiting for them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

/// Generous, because it only ever runs out when something is broken.
const PATIENCE: Duration = Duration::from_secs(120);

/// A server that is killed when this is dropped.
pub struct Process {
    command: Command,
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn spawn(mut command: Command, log: &Path) -> Self {
        let file = File::options().create(true).append(true).open(log).unwrap();
        command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        Self { command, child, log: log.to_owned() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn kill(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }

    pub fn restart(&mut self) {
        self.kill();
        self.child = self.command.spawn().unwrap();
    }

    pub fn terminate(&self) {
        run(Command::new("kill").args(["-TERM", &self.id().to_string()]), "").ok();
    }

    /// Waits for it to end, and returns whether it succeeded.
    pub fn wait(&mut self) -> bool {
        eventually("the process ends", || self.child.try_wait().unwrap()).success()
    }

    /// Waits until `ready`, and fails with the log if the process ends first.
    pub fn wait_until(&mut self, what: &str, mut ready: impl FnMut() -> bool) {
        eventually(what, || {
            assert!(self.child.try_wait().unwrap().is_none(), "it ended before {what}:\n{}", self.log());
            ready().then_some(())
        });
    }
}

impl Drop for Process {
    /// The log goes with the cluster's folder, so a failed test shows its end.
    fn drop(&mut self) {
        if thread::panicking() {
            let log = fs::read_to_string(&self.log).unwrap_or_default();
            let end = &log[log.ceil_char_boundary(log.len().saturating_sub(2_000))..];
            eprintln!("{} (ended: {:?}):\n{end}", self.log.display(), self.child.try_wait().ok().flatten());
        }
        self.kill();
    }
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

pub fn run(command: &mut Command, input: &str) -> Output {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
    child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// Runs `job` for each number below `count`, on `clients` threads. The results are in the order of the numbers.
pub fn in_parallel<T: Send>(clients: usize, count: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let numbers =
        || std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|number| *number < count);
    let client = || numbers().map(|number| (number, job(number))).collect::<Vec<_>>();
    let results: BTreeMap<_, _> = thread::scope(|scope| {
        let threads: Vec<_> = (0..clients).map(|_| scope.spawn(client)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    results.into_values().collect()
}

/// A port below the ephemeral range, so that no outgoing connection takes it before, or between, its servers' runs.
pub fn free_port() -> u16 {
    static HANDED_OUT: AtomicUsize = AtomicUsize::new(0);
    let start = std::process::id() as usize * 211;
    let candidates =
        std::iter::repeat_with(|| 12_000 + ((start + HANDED_OUT.fetch_add(1, Ordering::Relaxed)) % 16_000) as u16);
    candidates.take(1_000).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).expect("a free port")
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn results_keep_their_order_when_clients_take_turns() {
        let both = Barrier::new(2);
        let job = |number| {
            both.wait();
            number
        };
        assert_eq!(in_parallel(2, 4, job), [0, 1, 2, 3]);
    }
}
