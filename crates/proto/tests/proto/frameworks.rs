//! Which framework an agent's shape shows. The shapes are cut down from what the real ones send.

use a2ax_proto::{
    AgentCard, DEDUPE_EXTENSION, Event,
    reading::{
        Conduct,
        Framework::{self, *},
        HttpRefusal,
    },
};
use serde_json::{Value, json};

/// A bare SDK's card with these fields changed.
fn card(changes: &Value) -> AgentCard {
    let mut card = json!({
        "name": "n", "description": "d", "url": "http://host/", "protocolVersion": "0.3.0",
        "defaultInputModes": ["text"], "defaultOutputModes": ["text"], "capabilities": {"streaming": true},
        "skills": [{"id": "s", "name": "Search", "description": "Finds things", "tags": ["llm"]}],
    });
    card.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_str(&card.to_string()).unwrap()
}

fn adk_skills() -> Value {
    json!([{"id": "n", "name": "model", "tags": ["llm"]}])
}

fn status(state: &str, message: &Value) -> Value {
    json!({"statusUpdate": {"taskId": "t", "contextId": "c", "status": {"state": state, "message": message}}})
}

fn said(metadata: &Value) -> Value {
    json!({"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": "one two"}], "metadata": metadata})
}

fn artifact(id: &str, name: Option<&str>) -> Value {
    let artifact = json!({"artifactId": id, "name": name, "parts": [{"text": "one"}]});
    json!({"artifactUpdate": {"taskId": "t", "contextId": "c", "artifact": artifact}})
}

fn conduct(refusal: Option<(u16, &str)>, updates: &[Value]) -> Conduct {
    let event = |event: &Value| serde_json::from_str::<Event>(&event.to_string()).unwrap();
    let opening = event(&json!({"task": {"id": "t", "contextId": "c", "status": {"state": "submitted"}}}));
    let Event::Task(mut task) = opening.clone() else { unreachable!() };
    let mut first_events = vec![opening];
    for update in updates {
        task.apply(event(update)).unwrap();
        first_events.push(event(update));
    }
    let refusal = refusal.map(|(status, body)| HttpRefusal { status, body: body.into() });
    Conduct { refusal, first_events, task: Some(task) }
}

#[test]
fn a_card_shows_its_framework_or_none() {
    let rest = json!([{"url": "http://host/rest", "transport": "HTTP+JSON"}]);
    let by_mastra = json!({"organization": "Mastra", "url": "https://mastra.ai"});
    let cards = [
        (json!({}), None),
        (json!({"skills": adk_skills()}), Some(Adk)),
        (
            json!({"skills": adk_skills(), "url": "http://host/jsonrpc", "additionalInterfaces": rest}),
            Some(AdkTypeScript),
        ),
        (json!({"url": "http://host/jsonrpc", "additionalInterfaces": rest}), None),
        (json!({"capabilities": {"extensions": [{"uri": "urn:ag2:client-tools:v1"}]}}), Some(Ag2)),
        (json!({"url": "http://host/a2a/agents/n/v1/message:stream", "skills": [{"tags": ["agno"]}]}), Some(Agno)),
        (json!({"skills": [{"id": "n", "tags": ["agno", "langgraph"]}]}), None),
        (json!({"url": "http://host/a2a/7", "skills": [{"id": "7-main"}]}), Some(LangGraph)),
        (json!({"url": "http://host/api/a2a/n", "provider": by_mastra}), Some(Mastra)),
        (json!({"provider": by_mastra}), None),
    ];
    for (changes, expected) in cards {
        assert_eq!(Framework::of_card(&card(&changes)), expected, "{changes}");
    }
}

#[test]
fn conduct_shows_a_framework_only_where_no_plain_agent_would_do_the_same() {
    let crash = Some((500, "Internal Server Error"));
    let unknown = Some((400, r#"{"error":{"code":-32601,"message":"Unknown method 'a2ax/doctor'","data":{}}}"#));
    let plain = json!({});
    let own_skill = json!({"skills": [{"id": "n", "name": "n", "description": "d", "tags": []}]});
    let media_types = json!({"defaultInputModes": ["text/plain"]});
    let submitted = || status("submitted", &Value::Null);
    let closing = || status("completed", &said(&Value::Null));
    let mut by_adk = status("working", &Value::Null);
    by_adk["statusUpdate"]["metadata"] = json!({"adk_app_name": "n"});
    let by_agno = json!({"message": said(&json!({"agno_content_category": "content"}))});
    let mut by_model = artifact("a", None);
    by_model["artifactUpdate"]["artifact"]["metadata"] = json!({"system_fingerprint": null});
    let agents = [
        (&plain, None, vec![submitted(), artifact("a", Some("result")), closing()], None),
        (&plain, None, vec![by_adk], Some(Adk)),
        (&plain, None, vec![by_agno], Some(Agno)),
        (&plain, None, vec![artifact("a", Some("result_t"))], Some(CrewAi)),
        (&plain, None, vec![artifact("a", Some("result_1"))], None),
        (&plain, None, vec![artifact("t:response:text", Some("response.txt"))], Some(Mastra)),
        (&plain, None, vec![artifact("a", Some("response.txt"))], None),
        (&plain, None, vec![artifact("a", Some("agent_response"))], Some(Strands)),
        (&media_types, None, vec![artifact("a", Some("agent_response"))], None),
        (&plain, crash, vec![artifact("a", None), artifact("a", Some("result"))], Some(PydanticAi)),
        (&plain, crash, vec![artifact("a", Some("result"))], None),
        (&plain, None, vec![artifact("a", None), artifact("a", Some("result"))], None),
        (&own_skill, None, vec![submitted(), closing()], Some(BeeAi)),
        (&own_skill, None, vec![closing()], None),
        (&plain, None, vec![submitted(), closing()], None),
        (&plain, None, vec![submitted(), status("working", &said(&json!({})))], Some(MicrosoftAgentFramework)),
        (&plain, None, vec![submitted(), by_model], Some(MicrosoftAgentFramework)),
        (&plain, None, vec![submitted(), status("working", &said(&Value::Null))], None),
        (&json!({"url": "http://host/a2a/n"}), unknown, vec![], Some(VoltAgent)),
        (&plain, unknown, vec![], None),
    ];
    for (changes, refusal, updates, expected) in agents {
        let found = Framework::of_agent(&card(changes), &conduct(refusal, &updates));
        assert_eq!(found, expected, "{changes} {refusal:?} {updates:?}");
    }
}

#[test]
fn a_hub_is_never_taken_for_the_framework_behind_it() {
    let interface =
        |binding| json!({"url": "http://host/agents/a", "protocolBinding": binding, "protocolVersion": "1.0"});
    for (uri, expected) in [(DEDUPE_EXTENSION, Some(A2ax)), ("urn:ag2:client-tools:v1", None)] {
        let hub = card(&json!({
            "supportedInterfaces": [interface("JSONRPC"), interface("HTTP+JSON")], "skills": adk_skills(),
            "capabilities": {"pushNotifications": true, "extensions": [{"uri": uri}]},
        }));
        assert_eq!(Framework::of_agent(&hub, &conduct(None, &[artifact("a", Some("agent_response"))])), expected);
    }
}
