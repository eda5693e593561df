//! The flags that name a board, and the `device` commands.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, Subcommand, value_parser};

use super::{Address, Device};

#[derive(Subcommand)]
pub(crate) enum DeviceCommand {
    /// Print a board's identity, its use of memory and its limits
    Info(InfoArgs),
    /// Decode a board's log, from its second UART or from a file
    Logs(LogsArgs),
}

#[derive(Args)]
#[command(next_help_heading = "On a board")]
pub(crate) struct DeviceArgs {
    /// Let the board on this serial port or TCP address do the work
    #[arg(long, value_name = "PATH|tcp:HOST:PORT", conflicts_with = "profile")]
    #[arg(value_parser = OsStringValueParser::new().try_map(Address::parse))]
    device: Option<Address>,
    /// The serial port's speed
    #[arg(long, value_name = "RATE", default_value_t = 115_200, requires = "device")]
    #[arg(value_parser = value_parser!(u32).range(1200..), hide_short_help = true)]
    baud: u32,
    /// Give up when the board has been silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 20, requires = "device")]
    #[arg(value_parser = value_parser!(u32).range(1..), hide_short_help = true)]
    device_timeout: u32,
}

impl DeviceArgs {
    /// The board to use, if one was named.
    pub(crate) fn device(&self) -> Option<Device> {
        let timeout = Duration::from_secs(self.device_timeout.into());
        Some(Device { address: self.device.clone()?, baud: self.baud, timeout })
    }

    /// The board of a command that has no meaning without one.
    pub(super) fn required(&self) -> Device {
        self.device().expect("the command requires --device")
    }
}

#[derive(Args)]
#[command(mut_arg("device", |arg| arg.required(true).help("The board's first UART")))]
pub(crate) struct InfoArgs {
    /// Print canonical JSON
    #[arg(long)]
    pub(super) json: bool,
    #[command(flatten)]
    pub(super) board: DeviceArgs,
}

#[derive(Args)]
#[command(mut_arg("device", |arg| arg.required(true).help("The board's second UART, or a file")))]
pub(crate) struct LogsArgs {
    /// The image that the board runs, which holds the text of its messages
    #[arg(long, value_name = "ELF")]
    pub(super) image: PathBuf,
    #[command(flatten)]
    pub(super) board: DeviceArgs,
}
