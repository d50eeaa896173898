//! What HTTP/2 says of a request that failed.

use a2ax_client::{Client, Error, Retry, proto::Binding};
use h2::Reason;
use tokio::net::TcpListener;

/// The error of a send to a server that resets the requests for these reasons in turn.
async fn reset_with(reasons: Vec<Reason>) -> Error {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let mut connection = h2::server::handshake(listener.accept().await.unwrap().0).await.unwrap();
        let mut reasons = reasons.into_iter();
        while let Some(Ok((_, mut reply))) = connection.accept().await {
            reply.send_reset(reasons.next().unwrap());
        }
    });
    let client = Client::builder(url).without_card().binding(Binding::Grpc).without_proxy().retry(Retry::never());
    client.build().unwrap().send_message("hi").await.unwrap_err()
}

#[tokio::test]
async fn only_a_refused_stream_has_surely_not_run_and_is_repeated_at_once() {
    assert!(!reset_with(vec![Reason::REFUSED_STREAM; 3]).await.may_have_run());
    assert!(reset_with(vec![Reason::REFUSED_STREAM, Reason::INTERNAL_ERROR]).await.may_have_run());
}
