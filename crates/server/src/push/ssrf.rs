//! Guards webhooks against SSRF: pushes go only to public addresses and to those on the allow-list.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::{Arc, LazyLock},
};

use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::{ConfigError, config_error::quoted};

/// IANA's special-purpose ranges. For IPv6, only those inside the global 2000::/3.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let ranges = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
        192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
        2001::/23 2001:db8::/32 2002::/16 3fff::/20";
    ranges.split_whitespace().filter_map(|range| range.parse().ok()).collect()
});

fn is_public(address: IpAddr) -> bool {
    match address {
        // NAT64 leads to the IPv4 address in the last 32 bits.
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            is_public(Ipv4Addr::from_bits(v6.to_bits() as u32).into())
        }
        IpAddr::V6(v6) if v6.segments()[0] & 0xe000 != 0x2000 => false,
        _ => !NOT_PUBLIC.iter().any(|range| range.contains(&address)),
    }
}

/// Reads an address or a CIDR network.
pub(crate) fn network(text: &str) -> Option<IpNet> {
    let text = text.trim();
    text.parse().ok().or_else(|| text.trim_matches(['[', ']']).parse::<IpAddr>().ok().map(IpNet::from))
}

#[derive(Debug, Default)]
pub(crate) struct AllowList {
    names: Vec<String>,
    networks: Vec<IpNet>,
}

impl AllowList {
    pub fn add(&mut self, host: &str) -> Result<(), ConfigError> {
        match (network(host), Host::parse(host.trim())) {
            (Some(network), _) => self.networks.push(network),
            (None, Ok(Host::Domain(name))) => self.names.push(name),
            _ => return Err(ConfigError::PushHost(quoted(host))),
        }
        Ok(())
    }

    fn has_address(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        is_public(address) || self.networks.iter().any(|network| network.contains(&address))
    }

    fn has_name(&self, name: &str) -> bool {
        self.names.iter().any(|allowed| allowed == name)
    }

    /// False if the URL can be refused without DNS. A name is checked when connecting, by [`Resolver`],
    /// because an earlier answer could change by then (DNS rebinding).
    pub fn may_allow(&self, url: &Url) -> bool {
        match url.host() {
            Some(Host::Ipv4(address)) => self.has_address(address.into()),
            Some(Host::Ipv6(address)) => self.has_address(address.into()),
            Some(Host::Domain(name)) if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") => {
                self.has_name(name) || self.has_address(Ipv4Addr::LOCALHOST.into())
            }
            Some(Host::Domain(_)) => true,
            None => false,
        }
    }
}

/// Gives the HTTP client only the addresses that it may connect to.
pub(super) struct Resolver(pub Arc<AllowList>);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let allowed = self.0.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let may = |address: &SocketAddr| allowed.has_name(name.as_str()) || allowed.has_address(address.ip());
            let usable: Vec<_> = found.filter(may).collect();
            if usable.is_empty() {
                return Err("it has no public address and is not on the allow-list".into());
            }
            Ok(Box::new(usable.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn may_allow(allowed: &AllowList, host: &str) -> bool {
        allowed.may_allow(&format!("http://{host}/hook").parse().unwrap())
    }

    #[test]
    fn private_addresses_are_refused_however_they_are_spelled() {
        let hosts = "127.0.0.1 2130706433 0x7f.1 0 localhost a.LOCALHOST. 10.1.2.3 172.31.0.1 192.168.0.1 169.254.0.9 \
            100.64.0.1 255.255.255.255 [::1] [::] [::ffff:10.0.0.1] [fd00::1] [fe80::1] [64:ff9b::a00:1] [2002:a00:1::]";
        for host in hosts.split_whitespace() {
            assert!(!may_allow(&AllowList::default(), host), "{host}");
        }
        for host in ["hooks.example", "172.32.0.1", "[2600::1]", "[64:ff9b::ac20:1]"] {
            assert!(may_allow(&AllowList::default(), host), "{host}");
        }
    }

    #[test]
    fn the_allow_list_opens_only_what_it_names() {
        let mut allowed = AllowList::default();
        allowed.add("10.1.0.0/16").unwrap();
        allowed.add(" [::1] ").unwrap();
        assert!(may_allow(&allowed, "10.1.2.3") && may_allow(&allowed, "[::1]"));
        assert!(!may_allow(&allowed, "10.2.0.1") && !may_allow(&allowed, "127.0.0.1"));
        assert!(allowed.add("http://hooks.example/").is_err());
    }

    #[tokio::test]
    async fn a_name_is_judged_by_what_it_resolves_to() {
        let resolve = |allowed| Resolver(Arc::new(allowed)).resolve("localhost".parse().unwrap());
        assert!(resolve(AllowList::default()).await.is_err());
        let mut allowed = AllowList::default();
        allowed.add("LocalHost").unwrap();
        assert!(resolve(allowed).await.is_ok());
    }
}
