//! What the peer agents and the load generators share.

pub mod load;
pub mod script;

pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// The program's argument at this place, counted from 1.
pub fn argument(place: usize) -> Result<String, Error> {
    std::env::args().nth(place).ok_or_else(|| format!("argument {place} is missing; bench/run supplies it").into())
}

/// Serves on the loopback port that the first argument names.
pub async fn serve(router: axum::Router) -> Result<(), Error> {
    use axum::serve::ListenerExt;
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", argument(1)?.parse()?)).await?;
    Ok(axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), router).await?)
}
