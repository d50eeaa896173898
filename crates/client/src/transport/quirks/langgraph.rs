//! Requests that langgraph-api 0.16 refuses before it runs anything, and takes in another form.

use std::sync::{Arc, atomic::Ordering};

use a2ax_proto::{Content, Context, ErrorKind, Reply, Request, Response, Version, codec::Codec};

use crate::{
    Error,
    transport::{Route, Transport, is_wrong_version},
};

impl Transport {
    /// LangGraph refuses a `historyLength` above 10, but gives the whole history if there is none.
    pub(in crate::transport) async fn call_minding_history(
        self: &Arc<Self>,
        route: &Arc<Route>,
        context: &Context,
        request: &Request,
    ) -> Result<Reply<Error>, Error> {
        let Some(length) = history_length(request) else {
            return self.call_minding_files(route, context, request).await;
        };
        if length <= route.longest_history.load(Ordering::Relaxed) {
            match Box::pin(self.call_minding_files(route, context, request)).await {
                Err(error) if length > 0 && refuses_history_length(&error) => {
                    route.longest_history.fetch_min(length - 1, Ordering::Relaxed);
                }
                result => return result,
            }
        }
        let unbounded = Box::new(without_history_length(request));
        let mut reply = Box::pin(self.call_minding_files(route, context, &unbounded)).await?;
        match &mut reply {
            Reply::Single(Response::Task(task)) => task.trim_history(Some(length)),
            Reply::Single(Response::Tasks(page)) => {
                for task in &mut page.tasks {
                    task.trim_history(Some(length));
                }
            }
            _ => {}
        }
        Ok(reply)
    }

    /// LangGraph's card claims 1.0, but it reads a file only as 0.3 spells it. Later calls stay in
    /// 1.0, which can list tasks.
    async fn call_minding_files(
        self: &Arc<Self>,
        route: &Arc<Route>,
        context: &Context,
        request: &Request,
    ) -> Result<Reply<Error>, Error> {
        let may_switch = route.codec() == Codec::JsonRpc(Version::V1_0) && self.preferences.version.is_none();
        let refusal = match self.call_in_either_version(route, context, request).await {
            Err(error) if may_switch && refuses_kind_of_part(&error) && has_file(request) => error,
            result => return result,
        };
        match Box::pin(self.exchange(route, Codec::JsonRpc(Version::V0_3), context, request)).await {
            Err(error) if is_wrong_version(&error) || matches!(error, Error::Unsendable(_)) => Err(refusal),
            result => result,
        }
    }
}

fn history_length(request: &Request) -> Option<u32> {
    match request {
        Request::GetTask(get) => get.history_length,
        Request::ListTasks(list) => list.history_length,
        Request::SendMessage(send) | Request::SendStreamingMessage(send) => send.configuration.history_length,
        _ => None,
    }
}

fn without_history_length(request: &Request) -> Request {
    let mut request = request.clone();
    match &mut request {
        Request::GetTask(get) => get.history_length = None,
        Request::ListTasks(list) => list.history_length = None,
        Request::SendMessage(send) | Request::SendStreamingMessage(send) => send.configuration.history_length = None,
        _ => {}
    }
    request
}

fn refuses_history_length(error: &Error) -> bool {
    let Error::Refused(refusal) = error else { return false };
    let words = refusal.message.to_ascii_lowercase().replace(['_', ' '], "");
    refusal.kind == ErrorKind::InvalidParams && words.contains("historylength")
}

/// The code alone would also match an agent that turns a file down for its media type.
fn refuses_kind_of_part(error: &Error) -> bool {
    let Error::Refused(refusal) = error else { return false };
    refusal.kind == ErrorKind::ContentTypeNotSupported && refusal.message.contains("Unsupported part type")
}

fn has_file(request: &Request) -> bool {
    let Some(message) = request.message() else { return false };
    message.parts.iter().any(|part| matches!(part.content, Content::Raw(_) | Content::Url(_)))
}
