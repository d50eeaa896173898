//! `a2ax serve --upstream` and `a2ax serve --config`.

use std::net::SocketAddr;

use a2ax_client::Credentials;
use a2ax_hub::{Forwarder, Hub, Member, Roster};
use a2ax_server::{Auth, Principal};

use super::{
    OWNER,
    process::{Greeting, Hangups, Signals, callable, in_runtime, tell},
    settings::secrets,
};
use crate::{
    args::{Fronting, Hosting},
    failure::{Exit, Failure},
    hub_file::{self, Fixed, Flagged, HubFile},
    output::Output,
    own_token::{self, Held},
};

/// What the flags and the file say together.
pub(super) struct Plan {
    hosting: Hosting,
    file: HubFile,
}

impl Plan {
    fn read(given: &Fronting, flags: &Hosting) -> Result<Self, Failure> {
        Self::with(Vec::new(), given, flags)
    }

    /// Serves these agents too.
    pub fn with(built_in: Vec<(String, Member)>, given: &Fronting, flags: &Hosting) -> Result<Self, Failure> {
        let (mut hosting, upstreams) = (flags.clone(), given.named_upstreams()?);
        let names: Vec<_> = upstreams.iter().map(|(name, _)| *name).collect();
        let file = given.config.as_ref().map(|path| {
            hub_file::read(path, &mut hosting, &Flagged { upstreams: &names, operators: &given.operators })
        });
        let mut file = file.transpose()?.unwrap_or_default();
        if let Some((name, _)) = built_in.iter().find(|(name, _)| names.contains(&name.as_str())) {
            return Err(Failure::usage(
                format_args!("a sample agent is named {name}"),
                "give your upstream another name",
            ));
        }
        file.agents.extend(built_in);

        let tokens = secrets(&given.upstream_tokens, "NAME")?;
        if let Some((name, _)) = tokens.iter().find(|(name, _)| !names.contains(name)) {
            let message = format_args!("there is a token for {name}, but no --upstream of that name");
            return Err(Failure::usage(message, "an agent in a file takes its credentials there"));
        }
        for (name, url) in upstreams {
            let own = tokens.iter().filter(|(holder, _)| *holder == name);
            let credentials = own.fold(Credentials::new(), |credentials, (_, token)| credentials.bearer(*token));
            let client = hub_file::agents::client(name, url, &hosting).credentials(credentials);
            let forwarder = Forwarder::tapped(name, client).map_err(|error| {
                Failure::usage(format_args!("the upstream {name}: {error}"), "write --upstream NAME=URL")
            })?;
            file.agents.push((name.to_owned(), Member::upstream(forwarder)));
        }
        if file.agents.is_empty() {
            return Err(Failure::usage(
                "there is no agent to serve",
                "add an [agents.NAME] section with an upstream or a command",
            ));
        }
        file.callers.auth = hosting.auth()?.into_iter().chain(file.callers.auth).reduce(Auth::or);
        file.callers.operators.extend(given.operators.iter().map(|name| name.trim().to_owned()));
        if hosting.callers.no_auth {
            file.callers.operators.insert(Principal::anonymous().id.to_string());
        }
        Ok(Self { hosting, file })
    }

    pub fn names(&self) -> Vec<String> {
        self.file.agents.iter().map(|(name, _)| name.clone()).collect()
    }

    /// `own_token` is asked only if nothing says who may call.
    pub fn roster(self, own_token: impl FnOnce() -> Result<String, Failure>) -> Result<(Roster, Fixed), Failure> {
        let HubFile { mut callers, agents, fixed } = self.file;
        let auth = match callers.auth.take() {
            Some(auth) => auth,
            None => {
                callers.operators.insert(OWNER.into());
                Auth::tokens([(OWNER, own_token()?)])
            }
        };
        let roster =
            agents.into_iter().fold(Roster::new(callers.access(auth)), |all, (name, member)| all.agent(&name, member));
        roster.check()?;
        Ok((roster, fixed))
    }
}

impl Fronting {
    fn named_upstreams(&self) -> Result<Vec<(&str, &str)>, Failure> {
        let mut named: Vec<(&str, &str)> = Vec::new();
        for given in &self.upstreams {
            // It is not quoted back: the URL may hold a password.
            let pair = given.split_once('=').filter(|(name, _)| !name.contains([':', '/']));
            let (name, url) =
                pair.ok_or_else(|| Failure::usage("an upstream has no name", "write --upstream NAME=URL"))?;
            if named.iter().any(|(other, _)| *other == name.trim()) {
                return Err(Failure::usage(format_args!("two upstreams are named {name}"), "give each its own name"));
            }
            named.push((name.trim(), url));
        }
        Ok(named)
    }
}

pub fn hub(given: &Fronting, flags: &Hosting, output: &Output) -> Result<Exit, Failure> {
    let plan = Plan::read(given, flags)?;
    if given.check {
        let (hosting, agents) = (plan.hosting.clone(), plan.file.agents.len());
        hosting.configure(a2ax_server::Builder::new(Auth::anonymous())).check()?;
        hosting.tls()?;
        drop(plan.roster(|| Ok("unused".into()))?);
        output.aside(&format!(
            "No mistakes found; it would serve {agents} {}",
            if agents == 1 { "agent" } else { "agents" }
        ));
        return Ok(Exit::Done);
    }
    in_runtime(&plan.hosting.clone(), output, run(plan, given, flags, output))
}

async fn run(plan: Plan, given: &Fronting, flags: &Hosting, output: &Output) -> Result<Exit, Failure> {
    let (hosting, mut hangups) = (plan.hosting.clone(), Hangups::new()?);
    let listener = hosting.listener().await?;
    let mut own = OwnToken { address: callable(listener.address()), held: None };
    let names = plan.names();
    let (roster, fixed) = plan.roster(|| own.token())?;
    let store = hosting.lasting_store(listener.address())?;
    let hub =
        Hub::builder(roster).store(store.open().await?).server(|server| hosting.configure(server)).start().await?;
    let signals = Signals::new()?;

    let path = if names.len() == 1 { String::new() } else { format!("/agents/{}", names[0]) };
    let greeting = Greeting {
        what: &names.join(", "),
        path: &path,
        bound: listener.address(),
        store: &store,
        held: own.held.as_ref(),
    };
    greeting.say(&hosting, output);
    if !hosting.callers.no_auth {
        tell(&hosting, output, &format!("The dashboard is at {}", greeting.dashboard(&hosting)));
    }
    let reloads = async {
        loop {
            hangups.next().await;
            match reload(&hub, given, flags, &mut own).await {
                Ok(now) if now == fixed => tracing::info!("reloaded the agents and callers"),
                Ok(_) => tracing::warn!("reloaded the agents and callers; [server], [tls] and [limits] need a restart"),
                Err(failure) => tracing::error!(cause = failure.message, "cannot reload, so nothing has changed"),
            }
        }
    };
    tokio::select! {
        exit = signals.stop(&hosting, output, |stop| hub.serve(listener, stop)) => Ok(exit),
        never = reloads => never,
    }
}

async fn reload(hub: &Hub, given: &Fronting, flags: &Hosting, own: &mut OwnToken) -> Result<Fixed, Failure> {
    let (roster, fixed) = Plan::read(given, flags)?.roster(|| own.token())?;
    hub.reload(roster).await?;
    Ok(fixed)
}

/// The token that the hub makes itself, once it needs one.
pub(super) struct OwnToken {
    pub address: SocketAddr,
    pub held: Option<Held>,
}

impl OwnToken {
    pub fn token(&mut self) -> Result<String, Failure> {
        let held = self.held.take().map_or_else(|| own_token::hold(self.address), Ok)?;
        Ok(self.held.insert(held).token.clone())
    }
}
