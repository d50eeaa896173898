//! A server in its own process, and a client that costs next to nothing.

use std::process::Stdio;

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    process::{Child, Command},
};

pub struct Replica {
    pub address: String,
    pub process: Child,
}

impl Replica {
    pub async fn start(store: &str, arguments: &[&str]) -> Self {
        let mut a2ax = Command::new(env!("CARGO_BIN_EXE_a2ax"));
        a2ax.arg(arguments[0]).args(["--no-auth", "--listen", "127.0.0.1:0", "--store", store]).args(&arguments[1..]);
        let mut process = a2ax.stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines();
        let address = loop {
            let line = lines.next_line().await.unwrap().expect("the server did not start");
            if let Some((_, rest)) = line.strip_prefix("Serving").and_then(|rest| rest.split_once("http://")) {
                break rest.split([' ', '/']).next().unwrap().to_owned();
            }
        };
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        Self { address, process }
    }

    pub fn client(&self) -> a2ax_client::Client {
        a2ax_client::Client::new(&self.address).unwrap()
    }

    pub async fn connect(&self) -> Connection {
        let socket = TcpStream::connect(&self.address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        Connection(BufReader::new(socket))
    }
}

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    /// The body of a reply with status 200.
    pub async fn call(&mut self, line: &str, body: &str) -> String {
        let headers = "host: localhost\r\na2a-version: 1.0\r\ncontent-type: application/json";
        let request = format!("{line} HTTP/1.1\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        self.0.write_all(request.as_bytes()).await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert!(self.0.read_line(&mut head).await.unwrap() > 0, "the server hung up");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        self.0.read_exact(&mut body).await.unwrap();
        let body = String::from_utf8(body).unwrap();
        assert!(head.starts_with("HTTP/1.1 200"), "{head}{body}");
        body
    }

    /// Sends a new message and waits for its task to complete.
    pub async fn send(&mut self, text: &str) {
        let id = fastrand::u128(..);
        let body =
            format!(r#"{{"message":{{"messageId":"{id:x}","role":"ROLE_USER","parts":[{{"text":"{text}"}}]}}}}"#);
        let task = self.call("POST /message:send", &body).await;
        assert!(task.contains("TASK_STATE_COMPLETED"), "{task}");
    }
}
