//! `a2ax listen`: receives push notifications and prints them.

use a2ax_config::{hub::listen_address, text::filled};
use a2ax_fleet::Webhook;
use a2ax_proto::{Event, Message, new_id};
use tokio::{net::TcpListener, sync::mpsc};

use super::serve::survive_signals;
use crate::{
    args::Listen,
    failure::{Exit, Failure},
    output::Output,
    screen::excerpt,
};

pub async fn run(given: Listen, output: &Output) -> Result<Exit, Failure> {
    survive_signals()?;
    let cannot = |error| Failure::io(format!("cannot listen on {}: {error}", given.listen), "choose another --listen");
    let listener = TcpListener::bind(listen_address(&given.listen)).await.map_err(cannot)?;
    let url = format!("http://{}/", listener.local_addr().map_err(cannot)?);
    let token = filled(&given.token).map_or_else(new_id, str::to_owned);

    // A push is printed before it is acknowledged, so a slow reader puts backpressure on the sender.
    let (failures, mut failure) = mpsc::channel(1);
    let printer = output.clone();
    let webhook = Webhook::standalone(&token)?.on_push(move |event| {
        let printed = if printer.is_json() { printer.event(event) } else { printer.line(&describe(event)) };
        if let Err(failure) = printed {
            // The first failure ends the command, so a later one may be dropped.
            let _ = failures.try_send(failure);
        }
    });
    let shown = if filled(&given.token).is_some() { "TOKEN" } else { &token };
    output.aside(&format!("Listening at {url}\nTry: a2ax task push create last {url} --token {shown}"));
    let router = axum::Router::new().fallback_service(webhook.route());
    tokio::select! {
        served = axum::serve(listener, router) => served.map_err(cannot)?,
        Some(failure) = failure.recv() => return Err(failure),
        Ok(()) = tokio::signal::ctrl_c() => {}
    }
    Ok(Exit::Done)
}

fn describe(event: &Event) -> String {
    let (what, text) = match event {
        Event::Task(task) => {
            (task.status.state.to_string(), task.question().or(task.reason()).unwrap_or(task.answer()))
        }
        Event::Status(update) => {
            (update.status.state.to_string(), update.status.message.as_ref().map(Message::answer).unwrap_or_default())
        }
        Event::Artifact(update) => ("artifact".into(), update.artifact.answer_text()),
        Event::Message(message) => ("message".into(), message.answer()),
    };
    format!("{}\t{what}\t{}", excerpt(event.task_id().unwrap_or("-"), 100), excerpt(&text, usize::MAX))
}
