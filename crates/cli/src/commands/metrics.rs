//! `hsaprof metrics`.

use std::fs;
use std::io::{IsTerminal, Write};
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use hsaprof_render::printable;
use tiny_http::{Header, Method, Request, Response, Server};

use crate::live::exporter::{Exporter, Options};
use crate::live::{CONTENT_TYPE, RunDirectory};
use crate::terminal::{self, say};

/// How often the captures are read on, and the file is written.
const POLL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// The run's output directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Serve them at /metrics. A port alone listens on loopback, and 0.0.0.0:PORT on every address
    #[arg(long, value_name = "ADDR", value_parser = address, conflicts_with = "textfile")]
    listen: Option<SocketAddr>,
    /// Keep them up to date in this file, for the node exporter's textfile collector
    #[arg(long, value_name = "FILE")]
    textfile: Option<PathBuf>,
    /// How many kernels get a label. The others count as "(other)"
    #[arg(long, value_name = "N", default_value_t = 200)]
    max_kernels: usize,
    /// The range that marks a step, where the guess is wrong
    #[arg(long, value_name = "NAME")]
    step: Option<String>,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.to_socket_addrs().ok().and_then(|mut all| all.next());
    found.ok_or_else(|| "give a port such as 9464, or an address such as 0.0.0.0:9464".into())
}

pub fn run(args: Args) -> Result<ExitCode> {
    let is_once = args.listen.is_none() && args.textfile.is_none();
    let (directory, members) = if is_once {
        RunDirectory::open(&args.directory)?
    } else {
        RunDirectory::open_running(&args.directory)?
    };
    if members.is_empty() {
        directory.refuse_if_finished(&members)?;
    } else if directory.has_finished(&members) {
        say("the run has finished, and these are its last totals");
    }
    let options = Options {
        most_kernels: args.max_kernels,
        step: args.step,
        is_once,
    };
    let mut exporter = Exporter::new(directory, members, options)?;
    exporter.poll()?;
    if let Some(address) = args.listen {
        return serve(exporter, address);
    }
    if let Some(path) = args.textfile {
        return keep_file(exporter, &path);
    }
    let mut text = exporter.text();
    if std::io::stdout().is_terminal() {
        text = text
            .split_terminator('\n')
            .map(|line| printable(line) + "\n")
            .collect();
    }
    terminal::print(text)?;
    Ok(ExitCode::SUCCESS)
}

/// An exporter outlasts trouble, and tells of it once.
#[derive(Default)]
struct LastError(String);

impl LastError {
    fn report(&mut self, result: Result<()>) {
        let text = result.err().map(|error| format!("{error:#}"));
        if let Some(text) = text.filter(|text| *text != self.0) {
            say(&text);
            self.0 = text;
        }
    }
}

fn serve(mut exporter: Exporter, address: SocketAddr) -> Result<ExitCode> {
    let server =
        Server::http(address).map_err(|error| anyhow!("cannot listen on {address}: {error}"))?;
    say(&format!("serving http://{}/metrics", server.server_addr()));
    let mut last_error = LastError::default();
    loop {
        let request = server.recv_timeout(POLL).context("cannot take requests")?;
        last_error.report(exporter.poll());
        if let Some(request) = request {
            last_error.report(answer(request, &exporter));
        }
    }
}

fn answer(request: Request, exporter: &Exporter) -> Result<()> {
    let is_read = matches!(request.method(), Method::Get | Method::Head);
    let response = if is_read && request.url().split('?').next() == Some("/metrics") {
        let kind = Header::from_bytes("Content-Type", CONTENT_TYPE).expect("it is ASCII");
        Response::from_data(exporter.text()).with_header(kind)
    } else {
        Response::from_string("the metrics are at /metrics\n").with_status_code(404)
    };
    // A client that does not read must hold up nobody else.
    std::thread::Builder::new().spawn(move || request.respond(response))?;
    Ok(())
}

fn keep_file(mut exporter: Exporter, path: &Path) -> Result<ExitCode> {
    ensure!(
        path.symlink_metadata()
            .ok()
            .is_none_or(|file| file.is_file()),
        "{} is not a regular file, and --textfile would replace it",
        path.display()
    );
    let write = |text: String| {
        let replace = || {
            let place = std::path::absolute(path)?;
            let mut fresh = tempfile::Builder::new()
                .permissions(fs::Permissions::from_mode(0o644))
                .tempfile_in(place.parent().unwrap_or(&place))?;
            fresh.write_all(text.as_bytes())?;
            fresh.persist(path).map_err(|failure| failure.error)?;
            std::io::Result::Ok(())
        };
        replace().with_context(|| format!("cannot write {}", path.display()))
    };
    write(exporter.text())?;
    let mut last_error = LastError::default();
    loop {
        std::thread::sleep(POLL);
        last_error.report(exporter.poll().and(write(exporter.text())));
    }
}
