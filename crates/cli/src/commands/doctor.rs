//! `a2ax doctor`: examines an agent or a card, and prints the report.

use a2ax_fleet::doctor::{self, Answer, Compatibility, Delivery, Recognized, Report, Severity, Signature};

use crate::{
    args::ConnectionFlags,
    compose::Input,
    failure::{Exit, Failure},
    interrupt::bounded,
    output::Output,
    screen::{excerpt, table},
};

pub async fn run(message: Option<&str>, flags: &ConnectionFlags, output: &Output) -> Result<Exit, Failure> {
    let catalog = flags.catalog()?;
    let is_an_address = |text: &str| text.contains("://") && !text.contains(char::is_whitespace);
    if message.is_some_and(is_an_address) && !catalog.overrides.names_an_agent() {
        return Err(Failure::usage("--send took the address for its text", "put the address before --send"));
    }
    let target = catalog.addressed()?;
    let report = match target.config.card_file() {
        Some(_) if message.is_some() => return Err(Failure::usage("a card file takes no message", "give -u URL")),
        Some(path) => {
            let served = Input::up_to(target.config.limits().max_body).file(path)?;
            match bounded(flags.deadline, async { Ok(target.config.verify_card(&served).await?) }).await? {
                Some(covered) => doctor::examine_verified_card(&served, covered),
                None => doctor::examine_card(&served),
            }
        }
        None if target.config.endpoint => {
            return Err(Failure::usage("the examination starts from the card, which --endpoint skips", "use -u URL"));
        }
        None => bounded(flags.deadline, async { Ok(doctor::examine(target.builder()?, message).await?) }).await?,
    };
    output.value(&report, || describe(&report))?;
    let exit = |code| match code {
        "unreachable" | "tls" => Exit::Unreachable,
        "no_card" | "not_a_card" => Exit::NoCard,
        _ => Exit::Error,
    };
    Ok(if report.ok { Exit::Done } else { report.findings.first().map_or(Exit::Done, |finding| exit(finding.code)) })
}

fn describe(report: &Report) -> String {
    let places = report
        .looked_at
        .iter()
        .map(|place| vec![place.status.map_or("no reply".into(), |status| status.to_string()), place.url.clone()]);
    let interfaces = report.interfaces.iter().map(|one| {
        let verdict = one.answers.map_or("not tried", |answers| if answers { "answers" } else { "fails" });
        vec![verdict.into(), format!("{} {}", one.binding, one.version), one.url.clone()]
    });
    let clients = report.clients.iter().map(|client| {
        let verdict = match client.fares {
            Compatibility::Works => "fits",
            Compatibility::MayFail => "may fail",
            Compatibility::Fails => "fails",
        };
        vec![verdict.into(), client.name.into()]
    });
    let none = (report.authentication.is_empty() && report.name.is_some()).then(|| "none is declared".to_owned());
    let signature = report.signature.map(|signature| match signature {
        Signature::Verified => "verified",
        Signature::Refused => "refused",
        _ => "not checked",
    });
    let sections = [
        ("Agent", table(report.name.iter().map(|name| vec![name.clone()]))),
        ("Framework", report.framework.as_ref().map(describe_framework).unwrap_or_default()),
        ("Signature", signature.unwrap_or_default().to_owned()),
        ("Looked for the card at", table(places)),
        ("Interfaces", table(interfaces)),
        ("Authentication", table(report.authentication.iter().chain(&none).map(|line| vec![line.clone()]))),
        ("Official clients", table(clients)),
        ("Answer", report.answer.as_ref().map(describe_answer).unwrap_or_default()),
    ];
    let sections = sections.into_iter().filter(|(_, lines)| !lines.is_empty());
    let sections = sections.map(|(title, lines)| {
        format!("{title}\n{}\n", String::from_iter(lines.lines().map(|line| format!("  {line}\n"))))
    });
    let findings = report.findings.iter().map(|finding| {
        let severity = format!("{:?}", finding.severity).to_lowercase();
        format!("{severity}: {}\n  fix: {}\n", excerpt(&finding.message, 1000), finding.fix)
    });
    let count = |severity| report.findings.iter().filter(|finding| finding.severity == severity).count();
    let total = format!("errors: {}, warnings: {}\n", count(Severity::Error), count(Severity::Warning));
    sections.chain(findings).chain([total]).collect()
}

fn describe_framework(framework: &Recognized) -> String {
    let expect = framework.expect;
    let rows = [
        ("live text", expect.live_text),
        ("--async", expect.send_async),
        ("cancel", expect.cancel),
        ("pauses", expect.pauses),
        ("memory", expect.memory),
        ("hub", expect.hub),
    ];
    let rows = rows.map(|(topic, sentence)| vec![topic.to_owned(), sentence.to_owned()]);
    format!("{}, as seen in {}\n{}", framework.name, framework.seen_in, table(rows))
}

fn describe_answer(answer: &Answer) -> String {
    let came = match answer.delivery {
        Delivery::AllAtOnce => "all at once",
        Delivery::Chunks => "in chunks of an artifact",
        Delivery::TokensInStatuses => "as tokens in statuses",
        Delivery::TokensInMessages => "as tokens in messages",
        Delivery::TextSoFar => "as updates that repeat the text so far",
    };
    let reread = match answer.same_when_reread {
        Some(true) => "the same answer",
        Some(false) => "another answer",
        None => "no task to read",
    };
    table([
        vec!["text".into(), excerpt(&answer.text, 1000)],
        vec!["came".into(), came.into()],
        vec!["read again".into(), reread.into()],
    ])
}
