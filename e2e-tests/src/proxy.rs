//! A loopback TCP proxy, to stand in for a Service in front of replicas, or for a network that stalls.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::free_port;

pub struct Proxy {
    pub port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    /// Connections are numbered as they are accepted, and those below this number carry nothing.
    stalled_below: AtomicUsize,
    accepted: AtomicUsize,
    closed: AtomicBool,
    connections: Mutex<Vec<TcpStream>>,
}

impl Proxy {
    /// Gives each connection to the next of `backends` that accepts it.
    pub fn start(backends: Vec<u16>) -> Self {
        let proxy = Self { port: free_port(), state: Arc::default() };
        let (listener, state) = (TcpListener::bind(("127.0.0.1", proxy.port)).unwrap(), Arc::clone(&proxy.state));
        thread::spawn(move || {
            let mut turns = backends.iter().cycle();
            for client in listener.incoming().flatten().take_while(|_| !state.closed.load(Ordering::Relaxed)) {
                let server =
                    turns.by_ref().take(backends.len()).find_map(|port| TcpStream::connect(("127.0.0.1", *port)).ok());
                let Some(server) = server else { continue };
                let number = state.accepted.fetch_add(1, Ordering::Relaxed);
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to, state) = (from.try_clone().unwrap(), to.try_clone().unwrap(), Arc::clone(&state));
                    thread::spawn(move || forward(from, to, number, &state));
                }
                state.connections.lock().unwrap().push(client);
            }
        });
        proxy
    }

    /// While stalled, connections stay open and carry nothing.
    pub fn set_stalled(&self, stalled: bool) {
        self.state.stalled_below.store(if stalled { usize::MAX } else { 0 }, Ordering::Relaxed);
    }

    /// Stalls a watch, and lets new connections work.
    pub fn stall_open_connections(&self) {
        self.state.stalled_below.store(self.state.accepted.load(Ordering::Relaxed), Ordering::Relaxed);
    }

    /// Makes clients connect anew, and so spread over the backends again.
    pub fn cut_connections(&self) {
        self.state.connections.lock().unwrap().drain(..).for_each(|connection| _ = connection.shutdown(Shutdown::Both));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.closed.store(true, Ordering::Relaxed);
        self.set_stalled(false);
        self.cut_connections();
        TcpStream::connect(("127.0.0.1", self.port)).ok();
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, number: usize, state: &State) {
    let mut buffer = [0; 16_384];
    to.set_nodelay(true).ok();
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        while number < state.stalled_below.load(Ordering::Relaxed) {
            thread::sleep(Duration::from_millis(10));
        }
        if to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    to.shutdown(Shutdown::Both).ok();
}
