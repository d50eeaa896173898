//! How much memory the server holds after a burst, with a reader that keeps up and with one that
//! has read nothing. Tasks are on SQLite, so the stream itself takes none. Linux only.

use std::{
    error::Error,
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Command, Stdio},
    time::Duration,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const CHUNK_BYTES: usize = 100;

fn main() -> Result<()> {
    println!("| Chunks | Fast reader, MiB | Stalled reader, MiB |\n|---|---|---|");
    for chunks in [10_000, 100_000, 500_000] {
        println!("| {chunks} | {:.1} | {:.1} |", measure(chunks, false)?, measure(chunks, true)?);
    }
    Ok(())
}

fn measure(chunks: usize, stall: bool) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let store = format!("sqlite:{}", folder.path().join("tasks.db").display());
    let mut server = Command::new(env!("CARGO_BIN_EXE_a2ax"));
    let mut server = server.args(["mock", "--listen", "0", "--store", &store]).stderr(Stdio::piped()).spawn()?;
    let mut greeting = BufReader::new(server.stderr.take().ok_or("no pipe")?).lines();
    let first = greeting.next().ok_or("the server did not start")??;
    let result = burst(first.rsplit("//").next().unwrap_or_default(), server.id(), chunks, stall);
    server.kill().and_then(|()| server.wait())?;
    result
}

fn burst(address: &str, server: u32, chunks: usize, stall: bool) -> Result<f64> {
    let body = format!(
        r#"{{"message":{{"messageId":"m","role":"ROLE_USER","parts":[{{"text":"burst {chunks} {CHUNK_BYTES}"}}]}}}}"#
    );
    let stream = request(address, "POST /message:stream", &body)?;
    let mut held = None;
    if stall {
        while !reply(request(address, "GET /tasks", "")?)?.contains("COMPLETED") {
            std::thread::sleep(Duration::from_millis(200));
        }
        held = Some(resident_mib(server)?);
    }
    let received = reply(stream)?.matches("artifactUpdate").count();
    if received != chunks {
        return Err(format!("{received} of {chunks} chunks arrived").into());
    }
    held.map_or_else(|| resident_mib(server), Ok)
}

/// HTTP/1.0, so that the reply is not chunked.
fn request(address: &str, line: &str, body: &str) -> Result<TcpStream> {
    let mut socket = TcpStream::connect(address)?;
    socket.write_all(format!("{line} HTTP/1.0\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    Ok(socket)
}

fn reply(mut socket: TcpStream) -> Result<String> {
    let mut text = String::new();
    socket.read_to_string(&mut text)?;
    Ok(text)
}

fn resident_mib(process: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"));
    Ok(kib.ok_or("no VmRSS")?.parse::<f64>()? / 1024.0)
}
