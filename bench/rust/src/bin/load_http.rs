//! Posts a body over HTTP/1.1. After the usual arguments: `PATH BODY EXPECTED [TOKEN]`.
//! `@` in the body and in the expected text stands for each call's own text. The reply is a task, or a chat completion.

use a2ax_bench::{Error, argument, load::Load};
use http_body_util::BodyExt;
use hyper::{Request, client::conn::http1};
use hyper_util::rt::TokioIo;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let (load, path, body, expected) = (Load::from_arguments()?, argument(5)?, argument(6)?, argument(7)?);
    let is_chat = path.ends_with("/chat/completions");
    let mut head = Request::post(path)
        .header("host", &load.address)
        .header("content-type", "application/json")
        .header("a2a-version", "1.0");
    if let Ok(token) = argument(8) {
        head = head.header("authorization", format!("Bearer {token}"));
    }
    if is_chat {
        // OpenAI's SDKs send this, and the hub then prepares for a retry.
        head = head.header("x-stainless-retry-count", "0");
    }
    let (head, ()) = head.body(())?.into_parts();

    let connect = async || {
        let socket = tokio::net::TcpStream::connect(&load.address).await?;
        socket.set_nodelay(true)?;
        let (sender, connection) = http1::handshake::<_, String>(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        Ok(sender)
    };
    load.run(connect, async |sender, text| {
        sender.ready().await?;
        let reply = sender.send_request(Request::from_parts(head.clone(), body.replace('@', text))).await?;
        let reply = reply.into_body().collect().await?.to_bytes();
        let reply = str::from_utf8(&reply)?;
        let (start, ending) =
            if is_chat { (r#""content""#, r#""stop""#) } else { (r#""artifacts""#, "TASK_STATE_COMPLETED") };
        let answer = reply.split_once(start).unwrap_or_default().1;
        let answer = answer.split(r#""history""#).next().unwrap_or_default();
        match reply.contains(ending) && answer.contains(&expected.replace('@', text)) {
            true => Ok(()),
            false => Err(format!("a wrong reply: {reply:.300}").into()),
        }
    })
    .await
}
