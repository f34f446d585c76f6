//! `vipam`, the operator's tool.

use std::process::ExitCode;

use vipam_cli::Console;

#[tokio::main]
async fn main() -> ExitCode {
    vipam_cli::run(std::env::args_os(), &Console::standard()).await.into()
}
