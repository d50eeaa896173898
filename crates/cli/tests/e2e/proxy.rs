//! A TCP proxy that cuts its first connection at a chosen event, and passes later ones through.

use std::io;

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream, tcp::OwnedReadHalf},
    sync::oneshot,
    task::JoinSet,
};

#[derive(Clone, Copy, Debug)]
pub struct Cut {
    /// How many events get through whole.
    pub after: usize,
    /// Whether half of the next one gets through too.
    pub inside: bool,
    /// Whether the reply is ended as HTTP asks, as by a proxy that gives up, or just stops.
    pub tidy: bool,
}

pub struct Proxy {
    pub address: String,
    /// Fires once the cut has been made.
    pub cut_made: oneshot::Receiver<()>,
    _tasks: JoinSet<io::Result<()>>,
}

impl Proxy {
    pub async fn start(port: u16, http2: bool, cut: Cut) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (made, cut_made) = oneshot::channel();
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            let (mut made, mut connections) = (Some(made), JoinSet::new());
            loop {
                let (mut client, _) = listener.accept().await?;
                let mut agent = TcpStream::connect(("127.0.0.1", port)).await?;
                match made.take() {
                    Some(made) => connections.spawn(cutting(client, agent, http2, cut, made)),
                    None => connections
                        .spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut agent).await.map(drop) }),
                };
            }
        });
        Self { address, cut_made, _tasks: tasks }
    }
}

async fn cutting(
    client: TcpStream,
    agent: TcpStream,
    http2: bool,
    cut: Cut,
    made: oneshot::Sender<()>,
) -> io::Result<()> {
    let ((mut from_client, mut to_client), (from_agent, mut to_agent)) = (client.into_split(), agent.into_split());
    let mut reply =
        Reply { input: BufReader::new(from_agent), http2, in_stream: false, unsent: Vec::new(), frame: [0; 9] };
    let replying = async {
        let mut passed = 0;
        loop {
            let event = match reply.next().await? {
                Piece::Other(bytes) => {
                    to_client.write_all(&bytes).await?;
                    continue;
                }
                Piece::Event(event) => event,
            };
            if passed < cut.after {
                to_client.write_all(&reply.framed(&event)).await?;
                passed += 1;
                continue;
            }
            if cut.inside {
                to_client.write_all(&reply.framed(&event[..event.len() / 2])).await?;
            }
            if cut.tidy {
                to_client.write_all(&reply.end()).await?;
            }
            let _ = made.send(());
            return to_client.shutdown().await;
        }
    };
    tokio::select! {
        result = replying => result?,
        result = tokio::io::copy(&mut from_client, &mut to_agent) => return result.map(drop),
    }
    drop((to_agent, reply));
    // Closing with unread input would reset the connection and take back what was written.
    tokio::io::copy(&mut from_client, &mut tokio::io::sink()).await.map(drop)
}

enum Piece {
    Event(Vec<u8>),
    Other(Vec<u8>),
}

/// Splits what the agent sends into whole events and everything else.
struct Reply {
    input: BufReader<OwnedReadHalf>,
    http2: bool,
    in_stream: bool,
    unsent: Vec<u8>,
    /// The header of the last HTTP/2 data frame.
    frame: [u8; 9],
}

impl Reply {
    async fn next(&mut self) -> io::Result<Piece> {
        loop {
            if let Some(length) = self.event_length() {
                return Ok(Piece::Event(self.unsent.drain(..length).collect()));
            }
            if let Some(other) = if self.http2 { self.read_frame().await? } else { self.read_http1().await? } {
                return Ok(Piece::Other(other));
            }
        }
    }

    fn event_length(&self) -> Option<usize> {
        if self.http2 {
            let length = 5 + u32::from_be_bytes(self.unsent.get(1..5)?.try_into().unwrap()) as usize;
            return (self.unsent.len() >= length).then_some(length);
        }
        (1..=self.unsent.len())
            .find(|end| self.unsent[..*end].ends_with(b"\n\n") || self.unsent[..*end].ends_with(b"\r\n\r\n"))
    }

    async fn read_frame(&mut self) -> io::Result<Option<Vec<u8>>> {
        let header: [u8; 9] = self.read(9).await?.try_into().unwrap();
        let payload = self.read(u32::from_be_bytes([0, header[0], header[1], header[2]]) as usize).await?;
        if header[3] != 0 {
            return Ok(Some([&header[..], &payload].concat()));
        }
        self.frame = header;
        self.unsent.extend(payload);
        Ok(None)
    }

    async fn read_http1(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut text = String::new();
        if self.in_stream {
            self.input.read_line(&mut text).await?;
            let length = usize::from_str_radix(text.trim(), 16).map_err(io::Error::other)?;
            let chunk = self.read(length + 2).await?;
            self.unsent.extend(&chunk[..length]);
            return Ok((length == 0).then(|| self.end()));
        }
        while !text.ends_with("\r\n\r\n") {
            if self.input.read_line(&mut text).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let head = text.to_lowercase();
        self.in_stream = head.contains("text/event-stream");
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        Ok(Some([text.as_bytes(), &self.read(length.unwrap_or(0)).await?].concat()))
    }

    async fn read(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.input.read_exact(&mut bytes).await.map(|_| bytes)
    }

    fn framed(&self, data: &[u8]) -> Vec<u8> {
        match self.http2 {
            true => [&(data.len() as u32).to_be_bytes()[1..], &[0, 0], &self.frame[5..], data].concat(),
            false => [format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"].concat(),
        }
    }

    /// The last chunk, or an empty data frame that ends the stream without gRPC's trailers.
    fn end(&self) -> Vec<u8> {
        if self.http2 { [&[0, 0, 0, 0, 1], &self.frame[5..]].concat() } else { b"0\r\n\r\n".to_vec() }
    }
}
