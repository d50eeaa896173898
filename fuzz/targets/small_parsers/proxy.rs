//! A proxy's name does not show its password, and no entry of `NO_PROXY` undoes another.

#[allow(dead_code, reason = "the reader is private to its crate, so its module is compiled in here")]
#[path = "../../../crates/client/src/net/native/proxy.rs"]
mod variables;

use http::Uri;
use variables::Proxies;

use crate::PASSWORD;

fn proxies(proxy: &str, exceptions: &str) -> Proxies {
    Proxies::read(|name| match name {
        "all_proxy" => Some(proxy.to_owned()),
        "no_proxy" => Some(exceptions.to_owned()),
        _ => None,
    })
}

/// The first line is what follows the start of the proxy's password, and the rest is `NO_PROXY`.
pub fn check(text: &str) {
    let (rest, exceptions) = text.split_once('\n').unwrap_or((text, ""));
    let proxy = format!("socks5://ana:{PASSWORD}{rest}");
    for agent in ["https://agent.example/", "http://[::1]:8080/"].map(Uri::from_static) {
        if let Ok(Some(chosen)) = proxies(&proxy, exceptions).choose(&agent, false) {
            assert!(!chosen.to_string().contains(PASSWORD), "{chosen}");
        }
        let with_ours = proxies(rest, &format!("{exceptions},.example,::1"));
        assert!(matches!(with_ours.choose(&agent, false), Ok(None)));
    }
}
