//! The Pod behind a Service, its client, and with no arguments the process that holds a Pod's namespaces.

use std::io::{Read, Result, Write};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::time::Duration;

use clap::Parser;

#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Sends the greeting to whoever connects to port 8080
    Serve { greeting: String },
    /// Prints the greeting
    Connect { address: IpAddr, port: u16 },
}

fn main() -> Result<()> {
    match Args::parse().command {
        Some(Command::Serve { greeting }) => {
            for connection in TcpListener::bind("[::]:8080")?.incoming() {
                connection?.write_all(greeting.as_bytes()).ok();
            }
        }
        Some(Command::Connect { address, port }) => {
            let mut connection = TcpStream::connect_timeout(&(address, port).into(), Duration::from_secs(3))?;
            let mut greeting = String::new();
            connection.set_read_timeout(Some(Duration::from_secs(3)))?;
            connection.read_to_string(&mut greeting)?;
            print!("{greeting}");
        }
        None => std::thread::sleep(Duration::MAX),
    }
    Ok(())
}
