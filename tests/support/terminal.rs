//! `agent-worker` on a real terminal, where the kernel turns Ctrl-C into a signal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};

use nix::pty::{Winsize, openpty};
use nix::sys::termios::{LocalFlags, tcgetattr};

use super::{World, wait_for};

pub struct Terminal {
    child: Child,
    keys: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// Where the last expected text ended.
    seen: usize,
}

impl Terminal {
    pub fn start(world: &World, args: &[&str]) -> Terminal {
        let pty = openpty(&Winsize { ws_row: 24, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let side = || pty.slave.try_clone().unwrap();
        let mut command = world.command("setsid");
        command.args(["--ctty", env!("CARGO_BIN_EXE_agent-worker")]).args(args).env("TERM", "xterm");
        let child = command.stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();
        let (keys, screen) = (File::from(pty.master), Arc::new(Mutex::new(Vec::new())));
        let (mut output, shared) = (keys.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                shared.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Terminal { child, keys, screen, seen: 0 }
    }

    pub fn screen(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned()
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Terminal {
        self.seen +=
            wait_for(&format!("it shows `{text}`"), || self.screen()[self.seen..].find(text)) + text.len();
        self
    }

    pub fn press(&mut self, keys: &str) -> &mut Terminal {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// It must leave the terminal fit for a shell.
    #[track_caller]
    pub fn exits(&mut self, code: i32) {
        assert_eq!(wait_for("it ends", || self.child.try_wait().unwrap()).code(), Some(code));
        let modes = tcgetattr(&self.keys).unwrap().local_flags;
        assert!(modes.contains(LocalFlags::ECHO | LocalFlags::ICANON | LocalFlags::ISIG));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        println!("the terminal showed:\n{}", self.screen().replace('\x1b', "^["));
    }
}
