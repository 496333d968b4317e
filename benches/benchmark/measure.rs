//! Timing a program, and printing what was found.

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::background::Background;
use crate::support::*;

pub const AS_STOPWATCH: &str = "--stopwatch";
/// Until a file is this old, the worker reads it again at every poll and refresh.
pub const COOLING: Duration = Duration::from_millis(2100);

pub struct Sample {
    pub milliseconds: f64,
    /// With that of the children that it waited for.
    pub cpu_ms: f64,
    pub peak_mib: f64,
    pub stdout: String,
}

/// The binary that is measured. `World::run` would start the unoptimised one.
pub fn binary() -> String {
    std::env::var("AGENT_WORKER_BIN").unwrap()
}

pub fn worker(world: &World, args: &[&str]) -> Sample {
    worker_exiting(world, args, 0)
}

pub fn worker_exiting(world: &World, args: &[&str], code: i32) -> Sample {
    sample(world.command(std::env::current_exe().unwrap()), &binary(), args, code)
}

pub fn daemon(world: &World) -> Background {
    let mut command = world.command(binary());
    command.arg("run");
    Background::start(command)
}

/// Its Notion is behind TLS, like the real one. It trusts the system's certificates and the stand-in's.
pub fn world_over_https() -> (World, TlsFront) {
    let mut world = World::new(Board::Notion);
    let (front, file) = (TlsFront::start(world.notion().url()), world.path("authorities.pem"));
    let system = std::fs::read_to_string("/etc/ssl/certs/ca-certificates.crt").unwrap_or_default();
    std::fs::write(&file, system + front.authority).unwrap();
    world.configure(&format!("notion: {{base_url: \"{}\"}}", front.url));
    world.set_env("SSL_CERT_FILE", file.to_str().unwrap());
    (world, front)
}

/// The real Claude Code on its own, against the scripted model.
pub fn claude(world: &World, folder: &Path, args: &[&str]) -> Sample {
    let mut command = world.command(std::env::current_exe().unwrap());
    command.env("ANTHROPIC_BASE_URL", world.model.url()).current_dir(folder);
    sample(command, "claude", args, 0)
}

/// One turn of the real Claude Code against the scripted model, which answers at once.
pub fn bare_claude(world: &World) -> Sample {
    world.model.script([say("Hello.")]);
    let sample = claude(world, &world.home, &["-p", "Say hello."]);
    assert_has(&sample.stdout, &["Hello."]);
    sample
}

/// Through a fresh copy of this program, since the kernel keeps one peak for all of a process's children.
fn sample(mut own: Command, program: &str, args: &[&str], code: i32) -> Sample {
    let output = own.args([AS_STOPWATCH, program]).args(args).stdin(Stdio::null()).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "{program} {args:?} failed: {stderr}");
    let (milliseconds, cpu_ms, peak_mib) = serde_json::from_str(stderr.lines().last().unwrap()).unwrap();
    Sample { milliseconds, cpu_ms, peak_mib, stdout: String::from_utf8_lossy(&output.stdout).into() }
}

pub fn stopwatch(argv: &[String]) -> ExitCode {
    let start = Instant::now();
    let status = Command::new(&argv[0]).args(&argv[1..]).status().unwrap();
    let milliseconds = start.elapsed().as_secs_f64() * 1000.0;
    let per_mib = if cfg!(target_os = "macos") { 1024.0 * 1024.0 } else { 1024.0 };
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    let cpu_ms = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1000.0;
    let peak_mib = usage.max_rss() as f64 / per_mib;
    eprintln!("\n{}", json!([milliseconds, cpu_ms, peak_mib]));
    ExitCode::from(status.code().map_or(u8::MAX, |code| code as u8))
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = sorted(values);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// `median (least to most)`
pub fn spread(values: impl IntoIterator<Item = f64>) -> String {
    let values = sorted(values);
    let (middle, least, most) = (median(values.clone()), values[0], values[values.len() - 1]);
    let digits = usize::from(middle < 100.0);
    format!("{middle:.digits$} ({least:.digits$} to {most:.digits$})")
}

pub fn print_heading() {
    println!("| What | Runs | Time, ms | Peak memory, MiB |\n|---|---|---|---|");
}

pub fn print_row(what: &str, samples: &[Sample]) {
    let time = spread(samples.iter().map(|sample| sample.milliseconds));
    let memory = spread(samples.iter().map(|sample| sample.peak_mib));
    println!("| {what} | {} | {time} | {memory} |", samples.len());
}

pub fn load() -> String {
    let text = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    text.split(' ').next().filter(|load| !load.is_empty()).unwrap_or("unknown").into()
}

pub fn machine() -> String {
    let text = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = text.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let (model, cores) = (
        model.map_or(std::env::consts::ARCH, |(_, name)| name),
        std::thread::available_parallelism().unwrap(),
    );
    format!(
        "{model}, {cores} cores, {}. Load average at the start: {}. Figures are medians, with ranges.",
        std::env::consts::OS,
        load()
    )
}
