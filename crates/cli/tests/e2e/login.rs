//! `a2ax login` at `oidc-provider`, a certified OpenID Connect issuer, with a script in place of the person.

use std::{fs, path::Path, time::Duration};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tempfile::tempdir;
use tokio::time::{sleep, timeout};
use url::Url;

use crate::{
    docs::{console::check, page::blocks, read},
    issuer::Issuer,
    mcp_host::Host,
    peer::two_free_ports,
    support::{
        HUNG, Ran, a2ax, finish, home, run,
        served::{Served, at_home},
        signing_in::{SigningIn, change_grant, expire_token, grant_file, grant_files, open, stored_grant},
    },
};

/// An issuer, and a server that takes its tokens if they are for the server's own address.
struct Site {
    issuer: Issuer,
    server: Served,
}

impl Site {
    async fn start(options: Value) -> Self {
        let issuer = Issuer::start_with(options).await;
        Self { server: serve(&issuer, &["mock", "--list-grpc"]).await, issuer }
    }

    async fn begin(&self, home: &Path, flags: &[&str]) -> SigningIn {
        SigningIn::start(home, &[&["-u", &self.server.url], flags].concat()).await
    }

    /// Where the issuer sends the browser once this person has signed in.
    async fn redirect(&self, login: &SigningIn, person: &str) -> String {
        self.issuer.authorize(&login.page, Some(person)).await
    }

    async fn sign_in(&self, home: &Path, person: &str, flags: &[&str]) -> Ran {
        let login = self.begin(home, flags).await;
        let redirect = self.redirect(&login, person).await;
        deliver(login, &redirect).await
    }

    async fn send(&self, home: &Path) -> Ran {
        self.server.call(home, &["send", "-otext", "hi"]).await
    }

    async fn count(&self, event: &str) -> usize {
        self.issuer.events().await.iter().filter(|one| *one == event).count()
    }
}

async fn serve(issuer: &Issuer, arguments: &[&str]) -> Served {
    let address = format!("127.0.0.1:{}", two_free_ports());
    let audience = format!("http://{address}");
    let jwt = ["--listen", &address, "--jwt-issuer", &issuer.url, "--jwt-audience", &audience];
    Served::start(&home(), &[arguments, &jwt].concat()).await
}

async fn deliver(login: SigningIn, redirect: &str) -> Ran {
    assert_eq!(open(redirect).await, 200);
    login.end().await
}

fn parameter(url: &str, name: &str) -> String {
    Url::parse(url).unwrap().query_pairs().find(|(key, _)| key == name).unwrap().1.into_owned()
}

/// The address with another value for one parameter, or without it.
fn with(url: &str, name: &str, value: Option<&str>) -> String {
    let mut url = Url::parse(url).unwrap();
    let others: Vec<_> = url.query_pairs().into_owned().filter(|(key, _)| key != name).collect();
    url.query_pairs_mut().clear().extend_pairs(others).extend_pairs(value.map(|value| (name, value)));
    url.into()
}

#[tokio::test]
async fn one_sign_in_in_a_browser_serves_every_command_until_the_sign_out() {
    let (home, site) = (home(), Site::start(json!({"claims": {"ana": {"email": "ana@example.com"}}})).await);
    let url = &site.server.url;
    site.send(&home).await.exits(1).says(&format!("sign in with `a2ax login -u {url}`"));
    a2ax(&["agent", "add", "desk", url]).await.exits(0);
    let mut host = Host::start("auto", &["--allow-any-url"]);
    host.reply().await;
    let mut over_mcp = async |agent: &str| host.result("a2a_call", json!({"agent": agent, "message": "hi"})).await;
    assert!(over_mcp("desk").await["error"].as_str().unwrap().contains("a2ax login"));

    let login = site.begin(&home, &["-v"]).await;
    assert_eq!(parameter(&login.page, "code_challenge_method"), "S256");
    assert_eq!(&parameter(&login.page, "resource"), url);
    let redirect = site.redirect(&login, "ana").await;
    let signed_in = deliver(login, &redirect).await.exits(0);
    assert_eq!((&signed_in.json()["agent"], &signed_in.json()["renewable"]), (&json!(url), &json!(true)));
    assert_eq!(site.issuer.events().await, ["registered", "authorization_code"]);

    let mut shown = format!("{signed_in:?}");
    for line in [
        "send -a desk -v hi",
        "stream -a desk -p rest hi",
        "send -a desk -p grpc hi",
        "task list -a desk",
        "task get last",
        "doctor -a desk --send hi",
        "broadcast --all hi",
        "chain 'desk hi | desk'",
        "login --list",
    ] {
        let words = shlex::split(line).unwrap();
        shown += &format!("{:?}", run(at_home(&home, &[]).args(words), b"").await.exits(0));
    }
    run(&mut at_home(&home, &["chat", "-a", "desk"]), b"hi\n").await.exits(0).prints("hi\n");
    assert_eq!(over_mcp("desk").await["text"], "hi");
    assert!(over_mcp(&format!("{url}/?chosen=by-the-model")).await["error"].as_str().unwrap().contains("401"));
    let grant = stored_grant(&home);
    for secret in [&grant["access_token"], &grant["refresh_token"], &json!(parameter(&redirect, "code"))] {
        assert!(!shown.contains(secret.as_str().unwrap()), "{secret} is in {shown}");
    }

    let (path, copy) = (grant_file(&home), fs::read(grant_file(&home)).unwrap());
    assert_eq!(a2ax(&["logout", "desk"]).await.exits(0).json(), json!([{"agent": url, "revoked": true}]));
    assert!(grant_files(&home).is_empty());
    site.send(&home).await.exits(1).says("401");
    assert!(over_mcp("desk").await["error"].as_str().unwrap().contains("401"));
    fs::write(path, copy).unwrap();
    expire_token(&home);
    site.send(&home).await.exits(1).says("has ended: invalid_grant");
}

#[tokio::test]
async fn a_code_for_another_device_signs_in_once() {
    let (home, site) = (home(), Site::start(json!({})).await);
    let (login, denied) = tokio::join!(site.begin(&home, &["--device"]), site.begin(&home, &["--device"]));
    let page = login.page.clone();
    let mistyped = with(&page, "user_code", Some("BBBB-BBBB"));
    assert!(!site.issuer.confirm_device(&mistyped, Some("eve")).await.contains("Signed in"));
    assert!(site.issuer.confirm_device(&page, Some("ana")).await.contains("Signed in"));
    assert!(!site.issuer.confirm_device(&page, Some("eve")).await.contains("Signed in"));
    site.issuer.confirm_device(&denied.page, None).await;

    let code = format!("Your code is: {}", parameter(&page, "user_code"));
    assert_eq!(login.end().await.exits(0).says(&code).json()["person"], "ana");
    denied.end().await.exits(1).says("access_denied");
    expire_token(&home);
    site.send(&home).await.exits(0).prints("hi\n");
    assert_eq!(site.count("refresh_token").await, 1);
}

#[tokio::test]
async fn expired_codes_sign_nobody_in() {
    let (home, site) = (home(), Site::start(json!({"codeSeconds": 1, "deviceCodeSeconds": 2})).await);
    let login = site.begin(&home, &[]).await;
    let redirect = site.redirect(&login, "ana").await;
    // The device's code is younger and lasts longer, so the other has expired by the time that it has.
    site.begin(&home, &["--device"]).await.end().await.exits(1).says("before the request expired");
    deliver(login, &redirect).await.exits(1).says("invalid_grant");
    assert!(grant_files(&home).is_empty());
}

#[tokio::test]
async fn a_redirect_without_this_sign_ins_state_is_turned_away_and_ends_nothing() {
    let (home, site) = (home(), Site::start(json!({})).await);
    let (login, others) = tokio::join!(site.begin(&home, &[]), site.begin(&home, &[]));
    let redirect = site.redirect(&login, "ana").await;
    let others_redirect = site.redirect(&others, "eve").await;
    let others_code = with(&redirect, "code", Some(&parameter(&others_redirect, "code")));
    for state in [None, Some(""), Some("guessed"), Some(&*parameter(&others_redirect, "state"))] {
        assert_eq!(open(&with(&others_code, "state", state)).await, 400, "{state:?}");
    }
    assert_eq!(open(&redirect.replace("/callback", "/other")).await, 400);
    assert_eq!(site.count("authorization_code").await, 0);
    assert_eq!(deliver(login, &redirect).await.exits(0).json()["person"], "ana");
}

#[tokio::test]
async fn wrong_replayed_and_someone_elses_codes_sign_nobody_in() {
    let (home, eves, site) = (home(), tempdir().unwrap(), Site::start(json!({})).await);
    // With one client and one address, only PKCE tells the codes apart.
    let callback = format!("http://127.0.0.1:{}/callback", two_free_ports());
    let flags = ["--client-id", "cli", "--redirect-uri", &callback];

    let login = site.begin(eves.path(), &flags).await;
    let unused = site.redirect(&login, "eve").await;
    deliver(login, &with(&unused, "code", Some("guessed"))).await.exits(1).says("invalid_grant");
    let login = site.begin(eves.path(), &flags).await;
    let used = site.redirect(&login, "eve").await;
    deliver(login, &used).await.exits(0);

    for eves_redirect in [&unused, &used] {
        let login = site.begin(&home, &flags).await;
        assert_eq!(open(eves_redirect).await, 400);
        let injected = with(eves_redirect, "state", Some(&parameter(&login.page, "state")));
        deliver(login, &injected).await.exits(1).says("invalid_grant");
    }
    for issuer in [None, Some(&*site.server.url)] {
        let login = site.begin(&home, &flags).await;
        let redirect = with(&site.redirect(&login, "ana").await, "iss", issuer);
        deliver(login, &redirect).await.exits(1).says("its code was not used");
    }
    let login = site.begin(&home, &flags).await;
    let denial = site.issuer.authorize(&login.page, None).await;
    deliver(login, &denial).await.exits(1).says("access_denied");
    assert!(grant_files(&home).is_empty());
    assert_eq!(site.count("authorization_code").await, 1);
}

#[tokio::test]
async fn wrong_expired_replayed_and_someone_elses_tokens_are_refused() {
    let (home, bobs, site) = (home(), tempdir().unwrap(), Site::start(json!({})).await);
    site.sign_in(&home, "late", &[]).await.exits(1).says("refuses the new token").says("has expired");
    site.sign_in(&home, "ana", &["--client-id", "cli"]).await.exits(0);
    let for_another = site.sign_in(&home, "ana", &["--resource", "urn:other"]).await;
    for_another.exits(1).says("another audience").says("--resource URI");

    site.sign_in(bobs.path(), "bob", &[]).await.exits(0);
    let id = site.server.call(&home, &["send", "ask"]).await.exits(9).id();
    site.server.call(bobs.path(), &["task", "get", &id]).await.exits(1).says("no such task");
    change_grant(bobs.path(), "refresh_token", stored_grant(&home)["refresh_token"].take());
    expire_token(bobs.path());
    site.send(bobs.path()).await.exits(1).says("has ended: invalid_grant").says("a2ax login -u");

    // A token that the agent refuses is replaced, which uses up the refresh token.
    let spent = stored_grant(&home)["refresh_token"].take();
    change_grant(&home, "access_token", "forged");
    site.send(&home).await.exits(0).prints("hi\n");
    change_grant(&home, "refresh_token", spent);
    expire_token(&home);
    site.send(&home).await.exits(1).says("has ended: invalid_grant");
    assert_eq!(stored_grant(&home), Value::Null);

    let again = site.begin(&home, &[]).await;
    assert_eq!(parameter(&again.page, "client_id"), "cli");
    let redirect = site.redirect(&again, "ana").await;
    deliver(again, &redirect).await.exits(0);
    site.server.call(&home, &["task", "get", &id]).await.exits(0);
}

#[tokio::test]
async fn ten_processes_at_once_refresh_one_time() {
    let (home, site) = (home(), Site::start(json!({})).await);
    site.sign_in(&home, "ana", &[]).await.exits(0);
    expire_token(&home);

    // The lock is held here until each of the ten has read the stale token and waits for its turn.
    let lock_path = grant_file(&home).with_extension("lock").canonicalize().unwrap();
    let lock = fs::File::open(&lock_path).unwrap();
    lock.lock().unwrap();
    let send = |_| at_home(&home, &["send", "-u", &site.server.url, "-otext", "hi"]).spawn().unwrap();
    let processes: Vec<_> = (0..10).map(send).collect();
    let is_waiting = |process: &tokio::process::Child| {
        let files = fs::read_dir(format!("/proc/{}/fd", process.id().unwrap())).unwrap();
        files.flatten().any(|file| fs::read_link(file.path()).is_ok_and(|target| target == lock_path))
    };
    let all_wait = async {
        while !processes.iter().all(is_waiting) {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(HUNG, all_wait).await.unwrap();
    lock.unlock().unwrap();

    for ran in join_all(processes.into_iter().map(finish)).await {
        ran.exits(0).prints("hi\n");
    }
    assert_eq!(site.issuer.events().await, ["registered", "authorization_code", "refresh_token"]);
    expire_token(&home);
    site.send(&home).await.exits(0).prints("hi\n");
}

#[tokio::test]
async fn an_issuer_without_registration_takes_a_named_client() {
    let (home, site) = (home(), Site::start(json!({"registration": false})).await);
    site.server.call(&home, &["login"]).await.exits(1).says("registers no new client").says("--client-id");
    let mistaken = site.sign_in(&home, "ana", &["--client-id", "private", "--client-secret", "mistaken"]).await;
    mistaken.exits(1).says("invalid_client");

    let flags = ["--client-id", "private", "--client-secret", "secret", "--scope", "agent:call"];
    let signed_in = site.sign_in(&home, "ana", &flags).await.exits(0);
    assert_eq!(signed_in.json()["scopes"], json!(["agent:call", "openid", "offline_access"]));
    site.sign_in(&home, "ana", &["--client-secret", "rotated"]).await.exits(1).says("invalid_client");
    expire_token(&home);
    site.send(&home).await.exits(0).prints("hi\n");
    assert_eq!(a2ax(&["logout", "--all"]).await.exits(0).json()[0]["revoked"], true);
    assert_eq!(site.count("revoked").await, 1);
}

#[tokio::test]
async fn a_sign_in_at_one_of_a_hubs_agents_serves_the_whole_hub() {
    let (home, issuer) = (home(), Issuer::start().await);
    let path = home.join("a2ax.toml");
    fs::write(&path, "agents.a.command = ['cat']\nagents.b.command = ['printenv', 'A2A_CALLER']").unwrap();
    let server = serve(&issuer, &["serve", "--config", path.to_str().unwrap()]).await;
    let site = Site { issuer, server };
    let hub = site.server.root();
    let who = async || a2ax(&["send", "-u", &format!("{hub}/agents/b"), "-otext", "who"]).await;

    for (address, person) in [(format!("{hub}/agents/a"), "ana"), (hub.to_owned(), "bob")] {
        assert_eq!(site.sign_in(&home, person, &["-u", &address]).await.exits(0).json()["agent"], hub);
        who().await.exits(0).prints(&format!("{}#{person}\n\n", site.issuer.url));
    }
    a2ax(&["approvals", "list", "-u", hub]).await.exits(0).prints("[]\n");
    a2ax(&["agent", "discover", "--hub", hub]).await.exits(0);
    a2ax(&["send", "-a", "a", "-otext", "hi"]).await.exits(0);
    a2ax(&["logout", "-a", "a"]).await.exits(0);
    who().await.exits(1).says("401");
}

#[tokio::test]
async fn the_login_page_prints_what_it_shows() {
    let (home, site) = (home(), Site::start(json!({})).await);
    let browser = format!(
        "const body = JSON.stringify({{ url: process.argv[2], person: 'ana' }});
         const visited = await fetch('{}/test/visit', {{ method: 'POST', body }});
         await fetch((await visited.json()).redirect);",
        site.issuer.url
    );
    fs::write(home.join("browser.mjs"), browser).unwrap();
    let block = blocks(&read("docs/login.md"), "console").concat().replace("127.0.0.1:8080", site.server.address());
    check("docs/login.md", &format!("$ export BROWSER='node browser.mjs'\n{block}"), &home).await;
}
