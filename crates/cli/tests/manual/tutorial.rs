//! Follows the tutorial from its first command to its last, in one shell.

use std::net::TcpListener;

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::tempdir;

use crate::{
    console::{assert_shows, commands, shell},
    page::{self, blocks},
    support::finish,
};

const PAGE: &str = "docs/tutorial.md";
const PORTS: [&str; 3] = ["8080", "8081", "9999"];
const END_OF_BLOCK: &str = "--- end of block ---";

/// The reader has a terminal, where `pretty` is the default format.
const AS_ON_A_TERMINAL: &str = "shopt -s expand_aliases\nalias a2ax='a2ax -o pretty --no-color'\n";

/// Stops the shell's servers if the test fails before the tutorial has stopped them.
struct ProcessGroup(Pid);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = kill_process_group(self.0, Signal::KILL);
        }
    }
}

/// The hub has to come back on the same port, so the servers cannot ask for port 0.
fn with_free_ports(text: &str) -> String {
    let listeners = PORTS.map(|_| TcpListener::bind("127.0.0.1:0").unwrap());
    let mut result = String::new();
    // Whole numbers are compared, because a free port's number may contain a documented one.
    for piece in text.split_inclusive(|character: char| !character.is_ascii_digit()) {
        let number = piece.trim_end_matches(|character: char| !character.is_ascii_digit());
        match PORTS.iter().position(|port| *port == number) {
            Some(index) => result += &piece.replace(number, &listeners[index].local_addr().unwrap().port().to_string()),
            None => result += piece,
        }
    }
    result
}

/// A person types slowly enough for a process to start or die between two commands. A script has to wait for that.
fn at_a_person_s_pace(command: &str) -> String {
    if let Some(server) = command.strip_suffix(" &") {
        let (_, log) = server.rsplit_once("2>").unwrap();
        let until_serving = format!("until grep -qs ^Try: {log} || ! kill -0 $!; do sleep 0.05; done");
        return format!("rm -f {log}\n{command}\n{until_serving}\n");
    }
    if let Some(process) = command.strip_prefix("kill -9 ") {
        // The redirection hides the shell's own report of the killed job.
        return format!("{{ {command}; wait {process}; }} 2>/dev/null\n");
    }
    format!("{command}\n")
}

#[tokio::test]
async fn the_tutorial_prints_what_it_shows() {
    let text = with_free_ports(&page::read(PAGE));
    let steps = blocks(&text, "console");
    let mut script = AS_ON_A_TERMINAL.to_owned();
    for step in &steps {
        script.extend(commands(step).map(at_a_person_s_pace));
        script += &format!("echo '{END_OF_BLOCK}'\n");
    }

    let folder = tempdir().unwrap();
    let running = shell(&script, folder.path()).process_group(0).spawn().unwrap();
    let _servers = ProcessGroup(Pid::from_raw(running.id().unwrap().try_into().unwrap()).unwrap());
    let ran = finish(running).await;

    let separator = format!("{END_OF_BLOCK}\n");
    let outputs: Vec<_> = ran.stdout.split_terminator(&separator).collect();
    assert_eq!(outputs.len(), steps.len(), "{}", ran.stdout);
    for (step, printed) in steps.into_iter().zip(outputs) {
        assert_shows(PAGE, step, printed);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "the tutorial left files behind");
}
