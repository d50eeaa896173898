//! Puts a hub's file and the settings beside it together into what a hub is started or reloaded with.

use std::{
    mem,
    path::{Path, PathBuf},
};

use a2ax_hub::{Hub, Member, Notifications, Roster};
use a2ax_program::Introduction;
use a2ax_server::{Agents, Auth, Builder, Listener, Principal, SigningKeys};
use futures_util::future::try_join_all;

use super::{
    Hosting, HubFile, LimitSettings, ProgramPlan, ServeError, ServerSettings, StoreAddress, StoreOwner, TlsFiles,
    agents::{self, Planned},
    callers::Callers,
    default_store::SINGLE_AGENT,
    identity::{self, Vouching},
};
use crate::{
    AgentConfig, Error, FileKind,
    files::{Document, FileKindHints, KeyPath},
    own_token::OwnToken,
    text,
};

/// The caller who holds the token that a server makes when nothing says who may call.
pub const OWNER: &str = "owner";

/// What a hub is made from: a file, and settings that come before the file's, as flags do.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct HubSources {
    /// The hub's file.
    pub file: Option<PathBuf>,
    /// Settings that come before the file's.
    pub hosting: Hosting,
    /// More upstreams, each with its name.
    pub upstreams: Vec<(String, AgentConfig)>,
    /// A program to serve as the agent `default`. Alone, it makes a hub of one, whose default store is its own.
    pub program: Option<ProgramPlan>,
    /// The names of more callers who are operators.
    pub operators: Vec<String>,
}

/// A hub's agents, callers and settings, with every secret read. No agent has been called or started yet.
///
/// # Examples
///
/// ```no_run
/// use a2ax_config::hub::{HubPlan, HubSources, StartedHub};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let mut sources = HubSources::default();
/// sources.file = Some("a2ax.toml".into());
/// let StartedHub { hub, listener, .. } = HubPlan::read(&sources, Vec::new())?.start().await?;
/// hub.serve(listener, std::future::pending()).await;
/// # Ok(())
/// # }
/// ```
pub struct HubPlan {
    /// Where and for whom the hub listens.
    pub hosting: Hosting,
    /// The part of the file that a reload cannot apply.
    pub restart_settings: RestartSettings,
    /// Whose default store it uses if it is given none.
    pub store_owner: StoreOwner,
    callers: Callers,
    agents: Vec<(String, Planned)>,
    notifications: Option<Notifications>,
    identity_keys: Option<SigningKeys>,
}

/// The settings of a hub's file that only a restart changes. Compare two to learn whether one is needed.
#[derive(Clone, Default, PartialEq)]
pub struct RestartSettings {
    server: ServerSettings,
    tls: Option<TlsFiles>,
    /// The public halves, since a rotation changes the file and not its name.
    card_keys: Option<serde_json::Value>,
    limits: LimitSettings,
}

/// A hub that is ready to serve.
#[non_exhaustive]
pub struct StartedHub {
    /// The hub.
    pub hub: Hub,
    /// What it is to serve on.
    pub listener: Listener,
    /// Where it keeps its tasks.
    pub store: StoreAddress,
    /// Its own token, which the user's clients find for as long as this is kept.
    pub own_token: OwnToken,
}

impl HubPlan {
    /// Reads the file and all that it names. The hub also serves `built_in`, the program's own agents.
    ///
    /// # Errors
    ///
    /// [`Error::Mistakes`] lists all that is wrong in the file, and [`Error::ProjectAsHubFile`] says that it is a
    /// project's file. [`Error::Serve`] is about the other sources.
    pub fn read(sources: &HubSources, built_in: Vec<(String, Member)>) -> Result<Self, Error> {
        let mut plan = Self {
            hosting: sources.hosting.clone(),
            restart_settings: RestartSettings::default(),
            store_owner: StoreOwner::Hub { file: None, agents: Vec::new() },
            callers: Callers::default(),
            agents: Vec::new(),
            notifications: None,
            identity_keys: sources.hosting.server.identity_key.as_deref().map(identity::read_keys).transpose()?,
        };
        if let Some(path) = &sources.file {
            plan.read_file(path, sources)?;
        }
        let mut own: Vec<_> = built_in.into_iter().map(|(name, member)| (name, Planned::ready(member))).collect();
        if let Some(program) = &sources.program {
            program.card(Introduction::default())?;
            own.push((SINGLE_AGENT.into(), Planned::program(program.clone())));
        }
        for (name, member) in own {
            if plan.has_agent(&name) || sources.upstreams.iter().any(|(upstream, _)| *upstream == name) {
                return Err(ServeError::NameOfBuiltIn(name).into());
            }
            plan.agents.push((name, member));
        }
        for (name, config) in &sources.upstreams {
            if plan.has_agent(name) {
                return Err(ServeError::DuplicateName(name.clone()).into());
            }
            let forwarder = agents::forwarder(name, config.clone(), &plan.hosting.limits)
                .map_err(|error| ServeError::Upstream { name: name.clone(), source: Box::new(error) })?;
            plan.agents.push((name.clone(), Planned::ready(Member::upstream(forwarder))));
        }
        if let (Some(identity_keys), Some(card_keys)) = (&plan.identity_keys, &plan.hosting.card_keys)
            && identity_keys.shares_a_key_with(card_keys)
        {
            return Err(ServeError::SharedKey.into());
        }
        if plan.agents.is_empty() {
            return Err(ServeError::NoAgents.into());
        }
        plan.store_owner = match &sources.program {
            Some(program) if plan.agents.len() == 1 => program.store_owner(),
            _ => StoreOwner::Hub { file: sources.file.clone(), agents: plan.names() },
        };
        plan.callers.operators.extend(sources.operators.iter().map(|name| name.trim().to_owned()));
        if plan.hosting.server.no_auth {
            plan.callers.operators.insert(Principal::anonymous().id.to_string());
        }
        Ok(plan)
    }

    /// The names of the agents.
    pub fn names(&self) -> Vec<String> {
        self.agents.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Finds the mistakes that would only show when the hub starts, without listening, opening its store or
    /// starting a worker.
    ///
    /// # Errors
    ///
    /// Fails with the first of them.
    pub fn check(self) -> Result<(), Error> {
        self.hosting.configure(Builder::new(Auth::anonymous())).check()?;
        if let Some(files) = &self.hosting.tls {
            files.read()?;
        }
        for (name, _) in &self.agents {
            Agents::check_name(name)?;
        }
        self.into_roster(Vec::new(), || Ok("unused".into())).map(drop)
    }

    /// Binds the address, starts the workers, opens the store and starts the hub. If nothing says who may call, [`OWNER`] is the only
    /// caller and an operator.
    ///
    /// # Errors
    ///
    /// Fails if the address, the store or the token's file cannot be used, if a worker does not start, or if the
    /// hub refuses a setting.
    pub async fn start(mut self) -> Result<StartedHub, Error> {
        let hosting = self.hosting.clone();
        let store_owner = self.store_owner.clone();
        self.check_issuers().await?;
        let listener = hosting.bind().await?;
        let members = self.start_agents().await?;
        let mut own_token = OwnToken::new(listener.address());
        let roster = self.into_roster(members, || own_token.hold().map(str::to_owned))?;
        let store = hosting.store_or_file(listener.address(), &store_owner).await?;
        let builder = Hub::builder(roster).store(store.open().await?).server(|server| hosting.configure(server));
        Ok(StartedHub { hub: builder.start().await?, listener, store, own_token })
    }

    /// Gives a running hub these agents, callers and notifications. Open streams and running tasks go on. Workers
    /// are started anew, and the old ones end with their last run.
    ///
    /// # Errors
    ///
    /// Fails if the hub refuses a name or a credential, or a worker does not start. Nothing has changed then.
    pub async fn reload(mut self, hub: &Hub, own_token: &mut OwnToken) -> Result<(), Error> {
        self.check_issuers().await?;
        let members = self.start_agents().await?;
        Ok(hub.reload(self.into_roster(members, || own_token.hold().map(str::to_owned))?).await?)
    }

    async fn check_issuers(&self) -> Result<(), Error> {
        for auth in [&self.hosting.callers, &self.callers.auth].into_iter().flatten() {
            auth.check_issuers().await?;
        }
        Ok(())
    }

    async fn start_agents(&mut self) -> Result<Vec<(String, Member)>, Error> {
        let agents = mem::take(&mut self.agents).into_iter();
        try_join_all(agents.map(|(name, agent)| async { Ok((name, agent.start().await?)) })).await
    }

    fn into_roster(
        self,
        members: Vec<(String, Member)>,
        own_token: impl FnOnce() -> Result<String, Error>,
    ) -> Result<Roster, Error> {
        let Self { hosting, mut callers, notifications, identity_keys, .. } = self;
        let auth = match hosting.auth().into_iter().chain(callers.auth.take()).reduce(Auth::or) {
            Some(auth) => auth,
            None => {
                callers.operators.insert(OWNER.into());
                Auth::tokens([(OWNER, own_token()?)])
            }
        };
        let mut roster = Roster::new(callers.into_access(auth));
        for (name, member) in members {
            roster = roster.agent(&name, member);
        }
        if let Some(notifications) = notifications {
            roster = roster.notifications(notifications);
        }
        if let Some(keys) = identity_keys {
            roster = roster.identity_keys(keys);
        }
        roster.check()?;
        Ok(roster)
    }

    fn has_agent(&self, name: &str) -> bool {
        self.agents.iter().any(|(known, _)| known == name)
    }

    fn read_file(&mut self, path: &Path, sources: &HubSources) -> Result<(), Error> {
        let text = text::read(path).map_err(Error::read(path))?;
        let mut document = Document::parse(path, FileKind::Hub, &text)?;
        let marks = FileKindHints::in_document(&document);
        if marks.of_project && !marks.of_hub {
            return Err(Error::ProjectAsHubFile(path.to_owned()));
        }
        let file: HubFile = document.read(&KeyPath::default(), |key| key != "agents");
        self.hosting = sources.hosting.clone().merge(file.hosting(&mut document));

        if self.identity_keys.is_none()
            && let Some(path) = &self.hosting.server.identity_key
        {
            self.identity_keys = document.check(&KeyPath::of("server").join("identity_key"), identity::read_keys(path));
        }
        let vouching = Vouching { hosting: &self.hosting, keys: self.identity_keys.as_ref() };
        let agents = agents::read(vouching, &mut document);
        let other_names: Vec<_> = sources.upstreams.iter().map(|(name, _)| name.as_str()).collect();
        let all_names: Vec<_> = agents.iter().map(|agent| agent.name.as_str()).chain(other_names.clone()).collect();
        self.callers = Callers::read(&file, &all_names, &mut document);

        let has_operator = self.callers.has_operator() || !sources.operators.is_empty();
        for agent in agents {
            if other_names.contains(&agent.name.as_str()) {
                document.note(&agent.table, "--upstream names this agent too");
            }
            if agent.is_operator_only && !has_operator {
                let at = agent.table.join("approvals").join("operator_only");
                document.note(&at, "nobody could answer: add an [operators.NAME] section");
            }
            self.agents.extend(agent.member.map(|member| (agent.name, member)));
        }
        if let Some(section) = &file.notifications {
            self.notifications = section.read(self.hosting.server.public_url.as_deref(), &mut document);
        }
        // A reload applies these two.
        let server = ServerSettings { no_auth: false, identity_key: None, ..file.server };
        let card_keys = self.hosting.card_keys.as_ref().map(SigningKeys::jwks);
        self.restart_settings = RestartSettings { server, tls: file.tls, card_keys, limits: file.limits };
        document.finish()
    }
}
