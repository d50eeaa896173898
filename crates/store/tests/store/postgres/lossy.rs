//! A network that loses the database's answers.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::cluster::Cluster;

/// Passes connections on to the cluster. While the flag is set, it cuts one when the answer comes
/// to a statement that holds `marker`.
pub async fn lossy(cluster: &Cluster, marker: &'static [u8]) -> (String, Arc<AtomicBool>) {
    let (listener, port) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), cluster.port);
    let url = format!("postgres://a2ax@{}/postgres", listener.local_addr().unwrap());
    let losing = Arc::new(AtomicBool::new(false));
    let pass = move |mut near: TcpStream, losing: Arc<AtomicBool>| async move {
        let mut far = TcpStream::connect(("127.0.0.1", port)).await?;
        let (mut up, mut down, mut doomed) = (vec![0; 1 << 16], vec![0; 1 << 16], false);
        loop {
            tokio::select! {
                read = near.read(&mut up) => match &up[..read?] {
                    [] => return std::io::Result::Ok(()),
                    sent => {
                        doomed |= losing.load(Ordering::SeqCst) && sent.windows(marker.len()).any(|part| part == marker);
                        far.write_all(sent).await?;
                    }
                },
                read = far.read(&mut down) => match &down[..read?] {
                    answer if answer.is_empty() || doomed => return Ok(()),
                    answer => near.write_all(answer).await?,
                },
            }
        }
    };
    let flag = losing.clone();
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            tokio::spawn(pass(near, flag.clone()));
        }
    });
    (url, losing)
}
