//! Reads a connection URL into libpq's parameters. Pure.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

/// The variables that give a parameter which the URL leaves out.
const VARIABLES: [(&str, &str); 15] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

/// Parameters by their names in libpq. Each is taken out by the code that reads it.
#[derive(Default)]
pub(super) struct Parameters(BTreeMap<String, String>);

impl Parameters {
    pub fn of(url: &str) -> Result<Self, &'static str> {
        let url = url.trim_start_matches('\u{feff}').trim();
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        if !["postgres", "postgresql"].contains(&&*scheme.to_ascii_lowercase()) {
            return Err("its URL must look like postgres://USER:PASSWORD@HOST/DATABASE");
        }
        let (base, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = base.split_once('/').unwrap_or((base, ""));
        // Parts of a password with these characters would be taken for a host or a parameter, and
        // would then show in messages.
        if base.matches('@').count() > 1 || (!authority.contains('@') && rest.contains('@')) {
            return Err("percent-encode the @, / and ? in its URL's password and parameters, as %40, %2F and %3F");
        }
        let (login, servers) = authority.split_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();

        let mut parameters = Self::default();
        parameters.set("user", user);
        parameters.set("password", password);
        parameters.set("host", &hosts.join(","));
        if ports.iter().any(|port| !port.is_empty()) {
            parameters.set("port", &ports.join(","));
        }
        parameters.set("dbname", database);
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').ok_or("each parameter in its URL must look like NAME=VALUE")?;
            match (&*name.to_ascii_lowercase(), value) {
                // JDBC's spelling, which libpq takes too.
                ("ssl", "true") => parameters.set("sslmode", "require"),
                (name, value) => parameters.set(name, value),
            }
        }
        Ok(parameters)
    }

    fn set(&mut self, name: &str, encoded: &str) {
        if !encoded.is_empty() {
            self.0.insert(name.to_owned(), percent_decode_str(encoded).decode_utf8_lossy().into());
        }
    }

    pub fn complete_from(&mut self, variable: impl Fn(&str) -> Option<String>) {
        for (name, variable_name) in VARIABLES {
            if let Some(value) = variable(variable_name).filter(|value| !value.is_empty()) {
                self.0.entry(name.to_owned()).or_insert(value);
            }
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    /// A parameter whose value is one of a few words, in lower case.
    pub fn take_word(&mut self, name: &str) -> Option<String> {
        self.take(name).map(|word| word.to_ascii_lowercase())
    }

    /// A parameter that has a value for each server.
    pub fn take_list(&mut self, name: &str) -> Vec<String> {
        self.take(name).map(|list| list.split(',').map(str::to_owned).collect()).unwrap_or_default()
    }

    /// What is left, as the `name='value'` pairs that tokio-postgres reads.
    pub fn into_rest(self) -> String {
        let pair =
            |(name, value): (String, String)| format!("{name}='{}'", value.replace('\\', r"\\").replace('\'', r"\'"));
        self.0.into_iter().map(pair).collect::<Vec<_>>().join(" ")
    }
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((ipv6, port)) => (ipv6, port.trim_start_matches(':')),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_query_wins_over_the_rest_of_the_url_and_that_over_variables() {
        let variable = |name: &str| ["PGPORT", "PGUSER"].contains(&name).then(|| "from variable".to_owned());
        for (url, expected) in [
            ("postgres://", "port='from variable' user='from variable'"),
            ("postgres://u:p%40'@[::1]:1,b/d", r"dbname='d' host='::1,b' password='p@\'' port='1,' user='u'"),
            ("postgres://u@a/d?host=%2Frun&PORT=2&dbname=e", "dbname='e' host='/run' port='2' user='u'"),
            ("postgresql://u@:3?ssl=true&", "port='3' sslmode='require' user='u'"),
        ] {
            let mut parameters = Parameters::of(url).unwrap();
            parameters.complete_from(variable);
            assert_eq!(parameters.into_rest(), expected, "{url}");
        }
    }
}
