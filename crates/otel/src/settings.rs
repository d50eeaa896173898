//! Decides from the `OTEL_*` variables whether to export. Pure. The exporter reads the other variables itself.

const ENDPOINT: [&str; 2] = ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"];
const PROTOCOL: [&str; 2] = ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"];
const COMPRESSION: [&str; 2] = ["OTEL_EXPORTER_OTLP_TRACES_COMPRESSION", "OTEL_EXPORTER_OTLP_COMPRESSION"];

/// Why spans cannot be exported as the variables say. It never quotes an address or a header.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// This variable has a value that cannot be used.
    #[error("{variable} must be {expected}")]
    Variable {
        /// Its name.
        variable: &'static str,
        /// What would work.
        expected: &'static str,
    },
    /// The exporter refused its other settings.
    #[error("the exporter of traces cannot start; check the OTEL_EXPORTER_OTLP_* variables")]
    Exporter,
}

/// Whether the variables ask for an export. `read` gives one's value.
pub(crate) fn wants_export(read: impl Fn(&str) -> Option<String>) -> Result<bool, Error> {
    // The specification takes an empty value for none, and a name in any case.
    let first_of = |variables: &[&'static str]| {
        let values = variables.iter().filter_map(|name| Some((*name, read(name)?.trim().to_lowercase())));
        values.into_iter().find(|(_, value)| !value.is_empty())
    };
    let require = |variables: &[&'static str], is_good: fn(&str) -> bool, expected| match first_of(variables) {
        Some((variable, value)) if !is_good(&value) => Err(Error::Variable { variable, expected }),
        _ => Ok(()),
    };
    let is_wanted = match first_of(&["OTEL_TRACES_EXPORTER"]) {
        _ if first_of(&["OTEL_SDK_DISABLED"]).is_some_and(|(_, value)| value == "true") => false,
        None => first_of(&ENDPOINT).is_some(),
        Some((_, names)) if names.split(',').any(|name| name.trim() == "otlp") => true,
        Some((_, name)) if name == "none" => false,
        Some((variable, _)) => return Err(Error::Variable { variable, expected: "otlp or none" }),
    };
    if is_wanted {
        let is_url = |value: &str| value.starts_with("http://") || value.starts_with("https://");
        require(&ENDPOINT, is_url, "a URL, such as http://localhost:4318")?;
        require(&PROTOCOL, |value| value == "http/protobuf", "http/protobuf, which collectors take on port 4318")?;
        require(&COMPRESSION, |value| matches!(value, "gzip" | "none"), "gzip or none")?;
    }
    Ok(is_wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    type Variable = (&'static str, &'static str);

    #[test]
    fn export_is_off_unless_it_is_asked_for() {
        let endpoint = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector:4318");
        let grpc = ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc");
        let cases: [(&[Variable], _); _] = [
            (&[], Ok(false)),
            (&[("OTEL_SERVICE_NAME", "hub"), grpc], Ok(false)),
            (&[("OTEL_EXPORTER_OTLP_ENDPOINT", " ")], Ok(false)),
            (&[endpoint], Ok(true)),
            (&[("OTEL_TRACES_EXPORTER", "console, OTLP")], Ok(true)),
            (&[endpoint, ("OTEL_TRACES_EXPORTER", "none")], Ok(false)),
            (&[endpoint, grpc, ("OTEL_SDK_DISABLED", "True")], Ok(false)),
            (&[endpoint, grpc, ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf")], Ok(true)),
            (&[endpoint, grpc], Err(grpc.0)),
            (&[endpoint, (COMPRESSION[1], "GZIP")], Ok(true)),
            (&[endpoint, (COMPRESSION[1], "zstd")], Err(COMPRESSION[1])),
            (&[("OTEL_TRACES_EXPORTER", "zipkin")], Err("OTEL_TRACES_EXPORTER")),
            (&[(endpoint.0, "collector:4318")], Err(endpoint.0)),
        ];
        for (set, expected) in cases {
            let read = |name: &str| set.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned());
            let blamed = |error| if let Error::Variable { variable, .. } = error { variable } else { "" };
            assert_eq!(wants_export(read).map_err(blamed), expected, "{set:?}");
        }
    }
}
