//! `a2ax login` and `a2ax logout`: signs a person in to an agent, and out again.

use std::{
    env,
    io::{self, IsTerminal},
    process::{Command, Stdio},
};

use a2ax_client::{
    Client, ClientBuilder, Error, Retry,
    login::{Grant, Prompt},
};
use a2ax_config::{CredentialsConfig, Secret, Target, grants::Grants};
use a2ax_proto::{ErrorKind, new_id};
use serde_json::{Value, json};

use crate::{
    args::{LoginFlags, LogoutFlags},
    failure::{Exit, Failure},
    hints,
    interrupt::bounded,
    output::{Output, describe},
    verbose,
};

pub async fn login(flags: LoginFlags, output: &Output) -> Result<Exit, Failure> {
    let grants = Grants::of_user()?;
    if flags.list {
        return list(&grants, output);
    }
    bounded(flags.connection.deadline, sign_in(&flags, &grants, output)).await
}

async fn sign_in(flags: &LoginFlags, grants: &Grants, output: &Output) -> Result<Exit, Failure> {
    let mut target = flags.connection.catalog()?.addressed()?;
    let mut stranger = target.clone();
    stranger.config.credentials.remove_authorization();
    let client = without_own_token(stranger, output)?;
    let agent = client.url_below(&[]);
    let typed = target.overrides.config.credentials.oauth.clone();
    let settings = flags.settings(&typed, grants.last_settings(&agent))?;

    let grant = settings.run(&client, |prompt| show(prompt, flags.no_browser, output)).await.map_err(explained)?;
    if typed.client_id.is_some() {
        target.config.credentials.remove_authorization();
    }
    if target.uses_grant() {
        check_token(target, &grant).await?;
    } else {
        output.note("calls with these settings will not use the sign-in, since another credential comes before it");
    }
    grants.save(&agent, &settings, grant.clone()).await?;
    let person = grant.person.as_ref().map(|person| format!(" as {person}")).unwrap_or_default();
    output.value(&summary(&grant), || format!("signed in to {}{person}\n", grant.agent))?;
    if !grant.is_renewable() {
        output.note("the issuer gave no refresh token, so you will have to sign in again when this token expires");
    }
    Ok(Exit::Done)
}

/// An issuer gives a token for whichever audience it likes, so only the agent can say that it is the right one.
/// One that it refuses must not replace a grant that works.
async fn check_token(mut target: Target, grant: &Grant) -> Result<(), Failure> {
    target.config.credentials.bearer = Some(Secret::Literal(grant.access_token().to_owned()));
    match target.builder()?.retry(Retry::never()).build()?.get_task(new_id()).await {
        Err(error) if error.kind() == Some(ErrorKind::Unauthenticated) => {
            let message = format!("the agent refuses the new token, so it is not kept: {error}");
            Err(Failure::new(Exit::Error, "unauthenticated", message, hints::login::WRONG_TOKEN))
        }
        Err(Error::OtherHost { host, .. }) => {
            let message =
                format!("the sign-in is not kept, because the agent points to {host}, where the token may not go");
            let hint = format!("if you trust that host, add --allow-host {host} to this command and to the later ones");
            Err(Failure::new(Exit::Error, "credentials_withheld", message, hint))
        }
        _ => Ok(()),
    }
}

pub async fn logout(flags: LogoutFlags, output: &Output) -> Result<Exit, Failure> {
    bounded(flags.connection.deadline, sign_out(&flags, output)).await
}

async fn sign_out(flags: &LogoutFlags, output: &Output) -> Result<Exit, Failure> {
    let grants = Grants::of_user()?;
    let catalog = flags.connection.catalog()?;
    let targets: Vec<Target> = if flags.all {
        grants.list()?.iter().map(|grant| catalog.at_address(&grant.agent)).collect()
    } else {
        vec![catalog.addressed()?]
    };
    let mut rows = Vec::new();
    let mut lines = String::new();
    for mut target in targets {
        // Only the issuer is called, so a secret that is missing must not stand in the way.
        target.config.credentials = CredentialsConfig::default();
        for signed_out in grants.sign_out(&without_own_token(target, output)?).await? {
            let agent = signed_out.agent;
            if let Err(error) = &signed_out.revoked {
                output.note(&format!("the grant for {agent} is gone from here, but its issuer kept it: {error}"));
            }
            lines += &format!("signed out of {agent}\n");
            rows.push(json!({"agent": agent, "revoked": signed_out.revoked.unwrap_or(false)}));
        }
    }
    if flags.all {
        grants.clear().await?;
    }
    output.values(&rows, || lines)?;
    if rows.is_empty() {
        output.remark("you were not signed in");
    }
    Ok(Exit::Done)
}

fn without_own_token(mut target: Target, output: &Output) -> Result<Client, Failure> {
    if target.is_exposed_by_project {
        let message = "the project's file sets override_host, cacert or verify_tls, so this agent gets no sign-in";
        return Err(Failure::usage(message, "name the agent with -u and without --config, or repeat --cacert or -k"));
    }
    target.may_use_own_token = false;
    Ok(verbose::build(target.builder()?, output, ClientBuilder::build)?)
}

fn list(grants: &Grants, output: &Output) -> Result<Exit, Failure> {
    let all = grants.list()?;
    let row = |grant: &Grant| {
        let person = grant.person.clone().unwrap_or_default();
        vec![grant.agent.clone(), person, grant.issuer.clone(), grant.scopes.join(" ")]
    };
    let table = || describe::table_if_any(&["AGENT", "AS", "ISSUER", "SCOPES"], all.iter().map(row).collect());
    output.values(&all.iter().map(summary).collect::<Vec<_>>(), table)?;
    if all.is_empty() {
        output.remark("you are signed in nowhere; sign in with: a2ax login -u URL");
    }
    Ok(Exit::Done)
}

fn summary(grant: &Grant) -> Value {
    let Grant { agent, person, issuer, scopes, .. } = grant;
    json!({"agent": agent, "person": person, "issuer": issuer, "scopes": scopes, "renewable": grant.is_renewable()})
}

/// The general hints for an issuer name the flags of the client-credentials grant.
fn explained(error: Error) -> Failure {
    let hint = hints::login::while_signing_in(&error);
    Failure { hint, ..error.into() }
}

fn show(prompt: &Prompt, no_browser: bool, output: &Output) {
    let resource = prompt.resource.as_ref().map(|resource| format!(" for {resource}")).unwrap_or_default();
    let scopes = if prompt.scopes.is_empty() { "no scope".into() } else { prompt.scopes.join(", ") };
    output.aside(&format!("The agent will get your token{resource}, with {scopes}."));
    output.instruct(&format!("To sign in, open: {}", prompt.url));
    if let Some(code) = &prompt.user_code {
        output.instruct(&format!("Your code is: {code}"));
    } else if !no_browser {
        open_browser(prompt.url.as_str());
    }
}

/// The address has been printed, so a browser that does not start is no error.
fn open_browser(url: &str) {
    let chosen = env::var("BROWSER").ok().and_then(|command| shlex::split(&command)).filter(|words| !words.is_empty());
    let usual: &[&str] = match env::consts::OS {
        _ if !io::stderr().is_terminal() => &[],
        "macos" => &["open"],
        "windows" => &["rundll32", "url.dll,FileProtocolHandler"],
        // Without a display, xdg-open would start a text browser in this terminal.
        _ if env::var_os("DISPLAY").is_some() || env::var_os("WAYLAND_DISPLAY").is_some() => &["xdg-open"],
        _ => &[],
    };
    let words = chosen.unwrap_or_else(|| usual.iter().map(ToString::to_string).collect());
    if let Some((program, arguments)) = words.split_first() {
        let mut browser = Command::new(program);
        browser.args(arguments).arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        drop(browser.spawn());
    }
}
