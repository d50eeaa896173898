//! A server in a process of its own, and its memory.

use std::{
    fs,
    io::{self, BufRead, BufReader},
    process::{Child, Command, Stdio},
    thread,
};

use crate::Result;

/// Each caller's token is their name and `-token`.
pub const CALLERS: [&str; 4] = ["ada", "bob", "cyd", "polite"];

/// It is killed when this is dropped.
pub struct Served {
    pub url: String,
    process: Child,
}

impl Served {
    /// `arguments` start with the command's name.
    pub fn start(arguments: &[&str]) -> Result<Self> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_a2ax"));
        command.args([arguments[0], "--listen", "0"]);
        for caller in CALLERS {
            command.args(["--token", &format!("{caller}={caller}-token")]);
        }
        let process = command.args(&arguments[1..]).stderr(Stdio::piped()).spawn()?;
        let mut served = Self { url: String::new(), process };
        let mut log = BufReader::new(served.process.stderr.take().ok_or("no pipe")?);
        let mut greeting = String::new();
        while !greeting.contains("http://") {
            if log.read_line(&mut greeting)? == 0 {
                return Err(format!("the server did not start: {greeting}").into());
            }
        }
        let after_scheme = greeting.split("http://").nth(1).unwrap_or_default();
        let address = after_scheme.split(|c: char| c == '/' || c.is_whitespace()).next().unwrap_or_default();
        served.url = format!("http://{address}");
        thread::spawn(move || io::copy(&mut log, &mut io::sink()));
        Ok(served)
    }

    /// The most resident memory that it has had, which is what a container's limit is held against.
    pub fn peak_mib(&mut self) -> Result<u64> {
        if let Some(status) = self.process.try_wait()? {
            return Err(format!("the server has ended ({status})").into());
        }
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
        Ok(kib.ok_or("no VmHWM")?.parse::<u64>()? / 1024)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}
