//! `status`, `cost` and the dashboard's overview, with a long past.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use crate::background::Background;
use crate::measure::{self, print_row};
use crate::support::*;

const SIZES: [u32; 2] = [10_000, 100_000];
const RUNS_A_DAY: u32 = 100;
const ROUNDS: usize = 15;
const TITLE: &str = "Fix the greeting";

/// Copies of the one real run, going back in time at an even pace, two to a task.
fn seed(world: &World, size: u32) {
    let db = rusqlite::Connection::open(world.state_dir().join("state.db")).unwrap();
    let (copies, step) = (size - 1, 86_400_000 / RUNS_A_DAY);
    db.execute_batch(&format!(
        "BEGIN;
         UPDATE runs SET seq = {size};
         CREATE TEMP TABLE copies AS
             WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {copies})
             SELECT runs.*, n FROM numbers, runs;
         UPDATE copies SET seq = n, id = printf('%012x', n), subject = 'past-' || (n / 2),
             session_id = 'past-' || (n / 2), started_at = started_at - ({size} - n) * {step};
         UPDATE copies SET doc = json_set(doc, '$.id', id, '$.subject', subject, '$.session_id', session_id,
             '$.started_at', strftime('%FT%TZ', started_at / 1000, 'unixepoch'),
             '$.ended_at', strftime('%FT%TZ', started_at / 1000 + 300, 'unixepoch'));
         ALTER TABLE copies DROP COLUMN n;
         INSERT INTO runs SELECT * FROM copies;
         COMMIT;"
    ))
    .unwrap();
}

fn get(address: &str, path: &str, cookie: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let request =
        format!("GET {path} HTTP/1.1\r\nHost: {address}\r\nCookie: {cookie}\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

/// A worker with its dashboard, and a browser that has followed the link which `status` prints.
struct Site {
    _daemon: Background,
    world: World,
    address: String,
    path: String,
    cookie: String,
}

impl Site {
    fn with(size: u32) -> Site {
        let mut world = World::new(Board::Folder);
        world.add(task(TITLE));
        measure::worker(&world, &["once"]);
        seed(&world, size);
        let cost: Value = serde_json::from_str(&measure::worker(&world, &["cost", "--json"]).stdout).unwrap();
        assert_eq!(cost["total"]["runs"], size);

        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        world.configure(&format!("dashboard: \"{address}\""));
        let daemon = measure::daemon(&world);
        daemon.wait_for_output("started as pid");
        wait_until("the dashboard listens", || TcpStream::connect(&address).is_ok());
        let status = measure::worker(&world, &["status"]).stdout;
        let link = status.split_whitespace().find_map(|word| word.strip_prefix(&format!("http://{address}")));
        let link = link.expect("`status` prints no link");
        let reply = get(&address, link, "");
        let cookie = reply.lines().find_map(|line| line.strip_prefix("set-cookie: ")?.split(';').next());
        let (path, cookie) = cookie.map_or((link, ""), |cookie| ("/", cookie));
        Site { _daemon: daemon, path: path.into(), cookie: cookie.into(), world, address }
    }

    fn overview_milliseconds(&self) -> f64 {
        let start = Instant::now();
        let page = get(&self.address, &self.path, &self.cookie);
        let milliseconds = start.elapsed().as_secs_f64() * 1000.0;
        assert_has(&page, &["HTTP/1.1 200", TITLE]);
        milliseconds
    }
}

/// The sizes take turns, so that a busy machine slows both alike.
fn in_turns<T>(sites: &[Site; 2], sample: impl Fn(&Site) -> T) -> [Vec<T>; 2] {
    let (small, large) = (0..ROUNDS).map(|_| (sample(&sites[0]), sample(&sites[1]))).unzip();
    [small, large]
}

fn growth(what: &str, times: [Vec<f64>; 2]) -> String {
    let [small, large] = times.map(measure::median);
    format!("{what} takes {:.2} times as long at {} runs as at {}.", large / small, SIZES[1], SIZES[0])
}

pub fn run() {
    let sites = SIZES.map(Site::with);
    measure::print_heading();
    let mut verdicts = Vec::new();
    for args in [&["status"][..], &["cost"], &["cost", "--since", "30d"], &["cost", "--by", "task"]] {
        let what = format!("`{}`", args.join(" "));
        let samples = in_turns(&sites, |site| measure::worker(&site.world, args));
        for (size, samples) in SIZES.iter().zip(&samples) {
            print_row(&format!("{what}, {size} runs"), samples);
        }
        verdicts.push(growth(
            &what,
            samples.map(|samples| samples.iter().map(|sample| sample.milliseconds).collect()),
        ));
    }
    let times = in_turns(&sites, Site::overview_milliseconds);
    for (size, times) in SIZES.iter().zip(&times) {
        println!(
            "| The overview page, {size} runs | {} | {} | |",
            times.len(),
            measure::spread(times.clone())
        );
    }
    verdicts.push(growth("The overview", times));
    println!("\n{}", verdicts.join("\n"));
}
