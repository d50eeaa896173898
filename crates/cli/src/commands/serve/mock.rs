//! Serves the mock. It is a bare server, so that a client is tried on A2A alone, without a hub's rules.

use a2ax_config::{
    hub::{OWNER, StoreAddress},
    own_token::OwnToken,
};
use a2ax_server::{Agent, Auth, Server};
use a2ax_testkit::Mock;

use super::process::{Greeting, Process, Signals};
use crate::{
    args::ServerFlags,
    failure::{Exit, Failure},
    output::Output,
};

pub fn mock(flags: ServerFlags, output: &Output) -> Result<Exit, Failure> {
    let process = Process { hosting: flags.hosting()?, output };
    process.run(serve(Mock::default(), &process))
}

async fn serve(mock: Mock, process: &Process<'_>) -> Result<Exit, Failure> {
    let hosting = &process.hosting;
    let listener = hosting.bind().await?;
    let bound = listener.address();
    let mut own_token = OwnToken::new(bound);
    let auth = match hosting.auth() {
        Some(auth) => auth,
        None if bound.ip().is_loopback() => Auth::anonymous(),
        None => Auth::tokens([(OWNER, own_token.hold()?)]),
    };
    auth.check_issuers().await?;
    let store = hosting.store.clone().unwrap_or(StoreAddress::Memory);
    let name = mock.card().name;
    let server = hosting.configure(Server::builder(mock, auth)).shared_store(store.open().await?).build()?;
    let signals = Signals::to_stop()?;
    process.greet(Greeting { what: &name, path: "", bound, store: &store, token: own_token.held() });
    Ok(process.until_signal(&server, signals, |stop| server.serve(listener, stop)).await)
}
