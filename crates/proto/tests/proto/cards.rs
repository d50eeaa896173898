use a2ax_proto::{codec::from_json, *};
use serde_json::{Value, json};

use crate::{read, written};

pub fn full_card() -> AgentCard {
    read(json!({
        "name": "helper", "description": "Helps", "version": "2",
        "supportedInterfaces": [
            {"url": "https://a.test/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "acme"},
            {"url": "https://a.test/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "0.3"},
            {"url": "https://a.test/rest", "protocolBinding": "HTTP+JSON", "protocolVersion": "0.3"},
        ],
        "capabilities": {"streaming": true, "extendedAgentCard": true, "extensions": [{"uri": "urn:x", "required": true}]},
        "securitySchemes": {
            "key": {"apiKeySecurityScheme": {"location": "query", "name": "k"}},
            "oauth": {"oauth2SecurityScheme": {"flows": {"clientCredentials": {"tokenUrl": "https://a.test/t", "scopes": {"r": "read"}}}}},
            "tls": {"mtlsSecurityScheme": {}},
        },
        "securityRequirements": [{"schemes": {"oauth": {"list": ["r"]}}}],
        "skills": [{"id": "s", "name": "S", "description": "d", "tags": ["t"]}],
    }))
}

fn interfaces(card: Value) -> Vec<String> {
    let card: AgentCard = read(card);
    card.supported_interfaces
        .iter()
        .map(|i| format!("{} {} {}", i.protocol_binding, i.protocol_version, i.url))
        .collect()
}

#[test]
fn one_card_serves_both_generations() {
    let json = full_card().to_json_for_all_versions();
    let both: Value = json.parse().unwrap();
    assert_eq!((&both["url"], &both["protocolVersion"]), (&json!("https://a.test/rpc"), &json!("0.3.0")));
    assert_eq!(both["additionalInterfaces"][1], json!({"url": "https://a.test/rest", "transport": "HTTP+JSON"}));
    assert_eq!(both["security"], json!([{"oauth": ["r"]}]));
    assert_eq!(
        (&both["securitySchemes"]["key"]["type"], &both["securitySchemes"]["key"]["in"]),
        (&json!("apiKey"), &json!("query"))
    );
    assert_eq!(json.parse::<AgentCard>().unwrap(), full_card());
}

#[test]
fn old_cards_get_interfaces() {
    assert_eq!(interfaces(json!({"name": "a", "url": "u"})), ["JSONRPC 0.3 u"]);
    assert_eq!(interfaces(json!({"name": "a", "url": "u", "protocolVersion": 1.0})), ["JSONRPC 1.0 u"]);
    assert_eq!(interfaces(json!({"name": "a", "url": "", "protocolVersion": "0.3.0"})), ["JSONRPC 0.3 "]);
    assert_eq!(interfaces(json!({"name": "a", "skills": []})), [""; 0]);
    assert_eq!(
        interfaces(json!({"name": "a", "url": "u", "protocolVersion": "0.2.9", "preferredTransport": "grpc",
            "additionalInterfaces": [{"url": "u", "transport": "GRPC"}, {"url": "v", "transport": "http+json"}]})),
        ["GRPC 0.2.9 u", "HTTP+JSON 0.2.9 v"]
    );
}

#[test]
fn a_listed_interface_without_a_version_takes_the_card_s() {
    assert_eq!(
        interfaces(json!({"name": "a", "url": "old", "supportedInterfaces": [{"url": "u"}]})),
        ["JSONRPC 1.0 u"]
    );
    assert_eq!(
        interfaces(json!({"name": "a", "protocolVersions": ["0.2.6"], "supportedInterfaces": [{"url": "u"}]})),
        ["JSONRPC 0.2.6 u"]
    );
}

#[test]
fn a_0_1_card_with_booleans_as_text_reads() {
    let card: AgentCard = read(json!({"name": "a", "url": "u", "provider": null,
        "capabilities": {"streaming": "True", "pushNotifications": "False"},
        "authentication": {"schemes": ["public", "Bearer"], "credentials": null}}));
    assert!(card.capabilities.streaming && !card.capabilities.push_notifications);
    assert_eq!(written(&card)["securitySchemes"], json!({"Bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}}));
}

#[test]
fn every_spelling_of_security_reads_and_one_is_written() {
    let requirements =
        [json!([{"k": ["r"]}]), json!([{"schemes": {"k": ["r"]}}]), json!([{"schemes": {"k": {"list": ["r"]}}}])];
    let schemes = [
        json!({"type": "apiKey", "in": "header", "name": "X-K"}),
        json!({"type": "apiKey", "in_": "header", "name": "X-K"}),
        json!({"apiKeySecurityScheme": {"location": "header", "name": "X-K"}}),
    ];
    for (requirement, scheme) in requirements.iter().zip(&schemes) {
        for key in ["security", "securityRequirements"] {
            let card = written(&read::<AgentCard>(
                json!({"name": "a", "url": "u", key: requirement, "securitySchemes": {"k": scheme}}),
            ));
            assert_eq!((&card["securityRequirements"], &card["securitySchemes"]["k"]), (&requirements[2], &schemes[2]));
        }
    }
}

#[test]
fn an_unknown_scheme_stays_a_requirement() {
    let scheme = json!({"type": "handshake", "secret": "knock twice"});
    let card: AgentCard =
        read(json!({"name": "a", "url": "u", "securitySchemes": {"h": scheme}, "security": [{"h": []}]}));
    assert_eq!(card.security_schemes["h"], SecurityScheme::Unsupported(scheme.into()));
    assert_eq!(card.security_requirements, [SecurityRequirement::of("h")]);
}

#[test]
fn a_card_saved_on_windows_reads() {
    let card: AgentCard =
        from_json("\u{feff}{\r\n \"name\": \"a\",\r\n \"url\": \"u\"\r\n}\r\n".as_bytes(), 128).unwrap();
    assert_eq!(card, read(json!({"name": "a", "url": "u"})));
}

#[test]
fn other_json_is_not_a_card() {
    for other in ["{}", r#"{"detail": "Not Found"}"#, r#"{"name": "my-package", "version": "1"}"#, "[]"] {
        assert!(from_json::<AgentCard>(other.as_bytes(), 128).is_err(), "{other}");
    }
}
